PYTHON ?= python3
VENV ?= .venv
PYTHON_VERSION := $(shell cat .python-version)
COMMA := ,
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: repro test lint install check-python

repro: install
	$(VENV)/bin/dvc repro

test: install
	$(VENV)/bin/pytest --numprocesses 2 --dist loadfile

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/lint-imports
	$(VENV)/bin/mypy

install: $(VENV)/installed

# An existing environment determines the interpreter, so its version is checked in preference to $(PYTHON).
check-python:
	@interpreter=$(PYTHON); hint='Run make with PYTHON=/path/to/python$(PYTHON_VERSION).'; \
	if [ -e $(VENV)/pyvenv.cfg ]; then interpreter=$(VENV)/bin/python; hint="Delete $(VENV), and run make again."; fi; \
	$$interpreter -c 'import sys; sys.exit(sys.version_info < ($(subst .,$(COMMA),$(PYTHON_VERSION))))' 2>/dev/null || \
	{ echo "Error: $$interpreter is not Python $(PYTHON_VERSION) or newer. $$hint" >&2; exit 1; }

$(VENV)/installed: pyproject.toml constraints.txt | check-python
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
# DGL is optional, and has no build for some platforms. docs/models.md explains the options.
	-$(VENV)/bin/python -m pip install dgl==1.1.3 --python-version 3.11 --no-deps --upgrade --target $(VENV)/lib/python3.*/site-packages
	touch $@
