PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test test-all test-install lint install

run: $(INSTALLED)
	@$(BIN)/naon-order examples/shuffled.jsonl

test: $(INSTALLED)
	$(BIN)/pytest -q -n 2 -m "not slow"

test-all: $(INSTALLED)
	$(BIN)/pytest -q

test-install: $(INSTALLED)
	$(BIN)/python tests/installation.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install: $(INSTALLED)

# pip's report goes to standard error, so that `make run` can be piped. compileall does pip's
# compiling on all cores; it fails on the few files that packages ship for other Pythons.
$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv, which takes a few minutes the first time." >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[all,dev]" >&2
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	@touch $@
