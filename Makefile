PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000

.PHONY: demo test lint bench

demo: $(VENV)/has-package
	$(VENV)/bin/openapi-mcp demo --port $(PORT)

test: $(VENV)/has-test
	$(VENV)/bin/python -m pytest -n auto $(ARGS)

lint: $(VENV)/has-ci
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

bench: $(VENV)/has-package
	$(VENV)/bin/python -m benchmarks $(ARGS)

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-package: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-test $(VENV)/has-ci: $(VENV)/has-%: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable '.[$*]'
	touch $@
