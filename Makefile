PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest kernels lint docs

demo: .venv/installed
	$(BIN)/nearfar demo bikes

test: .venv/installed-test
	$(MAKE) -j3 kernels lint docs
	$(BIN)/pytest -q -n auto

# The same tests, with the oldest scikit-learn that pyproject.toml allows ahead of the newest.
test-oldest: .venv/installed-test
	$(BIN)/python -m pip install -q --no-deps --upgrade --target .venv-oldest scikit-learn==1.6.0
	SCIPY_ARRAY_API=1 PYTHONPATH=$(CURDIR)/.venv-oldest $(BIN)/pytest -q -n auto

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

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e .
	touch $@

# uv is several times faster, but only pip knows of its own mirrors and of a local CPU build of torch.
.venv/installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile --no-deps uv torch==2.13.0
	$(BIN)/uv pip install -q --python $(BIN)/python -e ".[test]" || $(BIN)/python -m pip install -q -e ".[test]"
	touch $@ .venv/installed
