PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest lint benchmark

demo: .venv/.run
	$(BIN)/meanfield figure early_stopping --out figures

test: .venv/.test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	sed -nE 's/^ +([a-z-]+)(\[.*\])?>=(.*)/\1==\3/p' setup.cfg > .venv-oldest/floors.txt
	echo 'pyparsing<3.3' >> .venv-oldest/floors.txt  # later ones warn inside the oldest Matplotlib
	.venv-oldest/bin/python -m pip install --quiet -c .venv-oldest/floors.txt -e ".[test]"
	NUMBA_BOUNDSCHECK=1 .venv-oldest/bin/python -m pytest -q -n 2 --dist worksteal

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
