PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/has-core
	$(BIN)/snakemake --cores all

# The second run takes the kernels' tests again, with every array access checked.
test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --dist worksteal
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses auto --dist worksteal tests/bpe

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m benchmarks $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
