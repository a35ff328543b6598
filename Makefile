PYTHON ?= python3
BIN := .venv/bin
DATA := $(or $(HEMASTREAM_TEST_DATA),../shared/data)
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help demo test test-quick test-kafka lint kafka schemas models bench wheel

help:  ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

demo: .venv/with-product  ## Run everything on simulated data; ARGS=--exit stops afterwards
	@$(BIN)/hemastream demo $(ARGS)

test: .venv/with-test  ## Run the tests, skipping those that need outside data or a server
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-quick: .venv/with-test  ## Run some quick tests of most parts
	$(BIN)/pytest --numprocesses 2 --dist loadfile @tests/quick.txt $(ARGS)

test-kafka: .venv/with-test  ## Run the tests with real servers too (see .ci/install-servers)
	HEMASTREAM_TEST_SERVERS=1 $(MAKE) test

lint: .venv/with-lint  ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/with-test  ## Start one Kafka broker on 127.0.0.1:9092
	$(BIN)/python -m tests.servers.kafka

schemas: .venv/with-product  ## Regenerate JSON Schema and AsyncAPI
	$(BIN)/python -m hemastream_services.app.specification

models: .venv/with-product  ## Rebuild the bundled lab model from the outside data
	$(BIN)/hemastream labs train $(DATA)/aipal/patients.csv --from-scratch \
		--controls $(DATA)/labs/controls-vienna.csv --out shared/hemastream/labs/bundled \
		--credit "Patients: Alcazer et al., Lancet Digital Health 2024 (MIT)." \
		--credit "Controls: Ratzinger et al. 2014, doi 10.5281/zenodo.7554815 (CC BY 4.0)."

bench: .venv-bench/ready  ## Time everything beside its peers; ARGS picks benchmarks
	.venv-bench/bin/python -m benchmarks $(ARGS)

wheel: .venv/pyvenv.cfg  ## Build the wheel into dist/
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/with-product: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing Hemastream into .venv"
	@$(PIP) --editable .
	@touch $@

.venv/with-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing the $* tools into .venv"
	@$(PIP) --editable '.[$*]'
	@touch $@

# The peers hold other libraries back, and one is GPL, so they get an environment of their own.
.venv-bench/ready: pyproject.toml benchmarks/peers.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --editable '.[test]' --requirement benchmarks/peers.txt
	.venv-bench/bin/python -m pip install --quiet --no-deps quixstreams==3.28.1
	@touch $@
