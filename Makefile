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
	for topic in breadth interrupts regression steps hciz shallow deep samplers descent pressure equations; do $(BIN)/python benchmarks/$$topic.py || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.test .venv/.dev: .venv/.%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@
