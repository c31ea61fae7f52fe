PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/.run
	$(BIN)/meanfield figure early_stopping --out figures

test: .venv/.test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.test
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.test .venv/.dev: .venv/.%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@
