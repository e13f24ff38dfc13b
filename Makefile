PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-all test-lowest lint docs bench

run: $(VENV)/.installed
ifdef URL
	@$(BIN)/walker crawl "$$URL"
else
	@$(BIN)/python examples/demo.py
endif

test: $(VENV)/.developing
	@$(BIN)/python -m compileall -q walker  # or each process that a test starts may compile it again
	$(BIN)/python -m pytest -q -n 3 -m 'not slow and not application' $(TESTS)

# The quick tests, and then those of endurance, the browser, the manual and real applications.
test-all: test
	$(BIN)/python -m pytest -q -n 3 -m slow $(TESTS)
	$(BIN)/python -m pytest -q -n 2 -m application tests/applications

# With the lowest version of each dependency that setup.cfg allows.
test-lowest: | $(BIN)/python
	$(BIN)/python -m venv --clear build/lowest
	sed -n '/^install_requires/,/^dev =/ { s/\[.*\]//; s/^ *\(.*\)>=/\1==/p; }' setup.cfg > build/lowest/versions.txt
	build/lowest/bin/python -m pip install --quiet --disable-pip-version-check \
		--constraint build/lowest/versions.txt -e '.[dev,render,postgres,pdf,semantic,mcp]'
	build/lowest/bin/python -m pytest -q -n 3 $(TESTS)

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
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[dev,render,pdf,postgres,semantic,mcp]'
	@touch $@ $(VENV)/.installed
