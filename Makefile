PYTHON ?= python3
ARGS ?= algo=ppo env=Walker2d seeds=10
BIN := .venv/bin

.PHONY: run test gpu install lint check-wheel

run: install
	$(BIN)/rlrun $(ARGS)

test: install
	$(BIN)/pytest -q -n auto --dist worksteal

gpu: install
	$(BIN)/pytest -q -m gpu -n 4
	$(BIN)/python benchmarks/gpu.py

install: .venv/.installed

.venv/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt
	$(BIN)/python -m scripts.ensure_cuda_torch
	$(BIN)/pip install -q --no-deps -e .
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: install
	bash scripts/check_wheel.sh
