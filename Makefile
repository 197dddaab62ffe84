# Each target sets up what it needs in .venv. It takes Python 3.11 or later, and Rust.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find src -name '*.rs')
export PYO3_PYTHON := $(BIN)/python
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-oldest lint bench clean

demo: .venv/with-eqtl
	$(BIN)/python examples/demo.py
	mkdir -p data
	$(BIN)/factorindex demo data/demo

test: lint
	cargo test --locked --quiet
	$(BIN)/pytest --quiet --numprocesses 2

# The tests again, on the oldest version of each package that pyproject.toml allows.
test-oldest: .venv/with-dev
	$(BIN)/python -m pip install --quiet uv
	$(PYTHON) -m venv --clear target/oldest
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --extra all --no-emit-package factorindex \
	    pyproject.toml > target/oldest/floors.txt
	target/oldest/bin/python -m pip install --quiet --requirement target/oldest/floors.txt \
	    cyvcf2 hypothesis polars pytest pytest-xdist statsmodels
	PYTHONPATH=$(CURDIR)/python target/oldest/bin/pytest --quiet --numprocesses 2

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	cargo fmt --check
	cargo clippy --locked --quiet --all-targets --features python -- -D warnings

bench: .venv/with-dev
	$(BIN)/python benches/survey.py

clean:
	rm -rf .venv target python/factorindex/_core*.so

$(BIN)/maturin:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "maturin>=1.9.4,<2"

# An isolated build has a new folder each time, so Cargo would build again for each set of extras.
.venv/with-%: $(SOURCES) | $(BIN)/maturin
	@echo "Installing factorindex; the first build takes a few minutes."
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable ".[$*]"
	touch $@
