# Each target sets up what it needs in .venv. It takes Python 3.11 or later, and Rust.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find src -name '*.rs')
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test lint bench clean

demo: .venv/with-eqtl
	$(BIN)/python examples/demo.py
	mkdir -p data
	$(BIN)/factorindex demo data/demo

test: lint
	cargo test --locked --quiet
	$(BIN)/pytest --quiet --numprocesses 2

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --check
	cargo clippy --locked --quiet --all-targets --features python -- -D warnings

bench: .venv/with-dev
	$(BIN)/python benches/survey.py

clean:
	rm -rf .venv target python/factorindex/_core*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: $(SOURCES) | $(BIN)/python
	@echo "Building factorindex; the first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
