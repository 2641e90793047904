PYTHON ?= python3
BIN := .venv/bin
KERNEL_TESTS := $(addprefix tests/,bpe problems text tokenizer training datasets/test_packing.py cli/test_fuzz.py)
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal

.PHONY: run test test-all test-oldest test-arm test-remote test-browser test-wheel lint bench

run: .venv/has-core
	$(BIN)/snakemake --cores all

test: .venv/has-test
	$(PYTEST) -m 'not (slow or download or server)'

# Also the slow tests and those that download; then the kernels' again, with every access checked.
test-all: test test-oldest .venv-peers/ready .venv-torch/ready
	$(PYTEST) -m '(slow or download) and not server'
	NUMBA_BOUNDSCHECK=1 $(PYTEST) -m 'not (download or server)' $(KERNEL_TESTS)

# The main job with the oldest Snakemake and Numba that we accept. `.venv` has the newest.
test-oldest: .venv-oldest/ready
	.venv-oldest/bin/pytest --numprocesses auto tests/problems tests/bpe tests/workflow/test_problems.py

test-arm: .venv/has-core
	$(BIN)/python -m scripts.check_arm

test-remote: .venv/has-test .venv/has-s3 .venv-s3/bin/weed
	$(BIN)/pytest -m server tests/corpus

# It needs chromium on the PATH.
test-browser: .venv/has-test .venv/has-browser
	$(BIN)/pytest -m server tests/cli

# On the newest Python, unless PYTHON names one.
test-wheel: .venv/has-core
	$(BIN)/python -m scripts.check_wheel $(if $(filter file,$(origin PYTHON)),,'$(PYTHON)')

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-test .venv/has-bench .venv-peers/ready .venv-torch/ready
	$(BIN)/python -m benchmarks $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter core,$*),,[$*])'
	touch $@

.venv-s3/bin/weed:
	micromamba create --quiet --yes --prefix ./.venv-s3 --channel conda-forge seaweedfs=4.18

.venv-oldest/ready: pyproject.toml tests/oldest.txt
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --requirement tests/oldest.txt --editable .
	touch $@

# Environments apart: peers whose versions clash with ours, and PyTorch, which `make test` lacks.
.venv-peers/ready .venv-torch/ready: .venv-%/ready: tests/%.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --requirement $<
	touch $@
