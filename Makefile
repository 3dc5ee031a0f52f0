PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kafka bench

demo: .venv/run.stamp
	@$(BIN)/streamocc demo

test: .venv/dev.stamp
	$(BIN)/pytest -n 4 --dist loadgroup $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:
	@$(PYTHON) -m tests.broker

bench: .venv/dev.stamp .venv/quix/stamp
	$(BIN)/python -m benchmarks.speed --quix-python .venv/quix/bin/python $(ARGS)

# A peer that needs an older confluent-kafka than ours.
.venv/quix/stamp: | $(BIN)/pip
	$(PYTHON) -m venv .venv/quix
	.venv/quix/bin/pip install --quiet quixstreams==3.28.1 river==0.28.0
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("streamocc needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/run.stamp
