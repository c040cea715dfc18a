PYTHON ?= python3
PYTEST_ARGS ?= -n auto
# pip installs this first, and so finds a local CPU build, which uv would not. To leave the choice
# to uv: UV_TORCH_BACKEND=cpu make test TORCH=
TORCH ?= torch==2.13.0
BIN := .venv/bin
OLDEST := .venv-oldest/bin
# Packages are installed without bytecode, so each of the tests' processes would compile them anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest wheels kernels lint docs

demo: .venv/installed
	$(BIN)/nearfar demo bikes

test: .venv/installed-test
	$(MAKE) -j3 kernels lint docs
	$(BIN)/pytest -q $(PYTEST_ARGS)

# Two releases of numba would overwrite each other's cache.
test-oldest: export NUMBA_CACHE_DIR := $(CURDIR)/.venv-oldest/kernels
test-oldest: export SCIPY_ARRAY_API := 1
test-oldest: .venv-oldest/installed
	$(OLDEST)/python tests/compile_kernels.py
	$(OLDEST)/pytest -q $(PYTEST_ARGS)
	$(OLDEST)/sphinx-build -q -W --keep-going docs .venv-oldest/site

PLATFORMS := x86_64-manylinux_2_28 x86_64-pc-windows-msvc aarch64-apple-darwin x86_64-apple-darwin
PYTHONS := 3.11 3.12 3.13 3.14
RESOLVE := $(BIN)/uv pip compile -q --no-header --no-annotate pyproject.toml

# Installers prefer a newer release to a wheel, so what they choose freely must also have wheels.
wheels: | $(BIN)/uv
	@for platform in $(PLATFORMS); do for python in $(PYTHONS); do \
		echo "$$platform, Python $$python"; \
		target="--python-platform $$platform --python-version $$python"; \
		chosen=$$($(RESOLVE) $$target) || exit; \
		echo "$$chosen" | $(RESOLVE) $$target --only-binary :all: -c - >/dev/null || exit; \
	done; done

kernels: .venv/installed-test
	$(BIN)/python tests/compile_kernels.py

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-test
	$(BIN)/sphinx-build -q -W --keep-going docs site

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install -q uv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e .
	touch $@

# uv is several times faster, but only pip knows of its own mirrors.
.venv/installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile --no-deps uv $(TORCH)
	$(BIN)/uv pip install -q --python $(BIN)/python -e ".[test]" || $(BIN)/python -m pip install -q -e ".[test]"
	touch $@ .venv/installed

# Made anew, because uv keeps any installed release that a lowered floor still allows.
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	$(OLDEST)/python -m pip install -q --no-compile --no-deps uv $(TORCH)
	$(OLDEST)/uv pip install -q --python $(OLDEST)/python --resolution lowest-direct \
		--only-binary :all: -r pyproject.toml --all-extras $(TORCH)
	$(OLDEST)/uv pip install -q --python $(OLDEST)/python --no-deps -e .
	touch $@
