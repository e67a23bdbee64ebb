PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-export test-windows wheels lint bench

demo: .venv/installed-core
	$(BIN)/fadenet run src/fadenet/examples/fading_ring.toml --out results/demo

test: .venv/installed-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8

test-export: .venv/installed-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8 tests/verbs/export/matrix.py

test-windows:
	PYTHON=$(PYTHON) .ci/windows $(ARGS)

wheels: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	UV=$(BIN)/uv .ci/wheels

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --prefer-binary --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
