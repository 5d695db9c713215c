PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo demo-page test test-slow lint gensim
.PRECIOUS: $(VENV)/installed-%

demo: $(VENV)/installed-fast
	$(BIN)/python cli.py train --config configs/demo.yaml

demo-page: $(VENV)/installed-plot
	$(BIN)/python cli.py train --config configs/demo.yaml --out outputs/demo --overwrite
	$(BIN)/python cli.py explore outputs/demo --out outputs/site/index.html --overwrite

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -rs -n auto -m "not slow"

test-slow: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -rs -n auto -m slow

lint: $(VENV)/installed-test $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# gensim has no build for Python 3.14 or later, so tests and benchmarks call it in an environment of its own.
gensim: .venv-gensim/installed

.venv-gensim/installed:
	python313=$$(.ci/find-python 3.13) && "$$python313" -m venv .venv-gensim
	.venv-gensim/bin/python -m pip install --quiet "gensim==4.4.0"
	touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("Set PYTHON to Python 3.14 or later.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
