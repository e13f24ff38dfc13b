PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint docs bench

run: $(VENV)/.installed
ifdef URL
	@$(BIN)/walker crawl "$$URL"
else
	@$(BIN)/python examples/demo.py
endif

test: $(VENV)/.developing
	$(BIN)/python -m pytest -q -n 3 $(TESTS)

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.developing
	rm -rf build/docs build/doctrees
	$(BIN)/python -m sphinx --quiet --fail-on-warning --doctree-dir build/doctrees docs build/docs
	$(BIN)/walker check --no-external build/docs

bench: $(VENV)/.developing
	@$(BIN)/python -m compileall -q walker  # as an installed copy is
	$(BIN)/python -m benchmarks $(BENCH)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e . >&2
	@touch $@

$(VENV)/.developing: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[dev,render,pdf,postgres]'
	@touch $@ $(VENV)/.installed
