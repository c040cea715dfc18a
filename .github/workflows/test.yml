name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: test, python: "3.11" }
          - { target: test, python: "3.14" }
          - { target: test-oldest, python: "3.11" }
          - { target: wheels, python: "3.11" }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # Without the pin, uv chooses torch: a CPU build, and for test-oldest the floor.
      - run: make ${{ matrix.target }} TORCH=
        env:
          UV_TORCH_BACKEND: cpu
