PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test test-slow lint generate clean

demo: $(VENV)/.installed
	$(BIN)/graphferry demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -m 'not slow'

test-slow: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(VENV)/.dev
	$(BIN)/python tools/generate_protos.py
	$(BIN)/python tools/generate_op_stubs.py
	$(BIN)/python tools/generate_operator_list.py
	$(BIN)/python tools/generate_api_page.py

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'

$(VENV)/.installed: pyproject.toml custom_ops/CMakeLists.txt $(shell find custom_ops/include custom_ops/src -type f) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
