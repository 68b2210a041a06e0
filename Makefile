PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-bench
LOWEST := .venv-lowest
MARABOU := .venv-marabou

# These need no download, and `make regress` holds them to the tables in results/.
OFFLINE := quickstart one-step-2 one-step-10 alpha exact loans transfer
DOWNLOADED := mnist mnist-3v7 mnist-softmax mnist-fgsm-training mnist-iterative mnist-alpha defences

.PHONY: run test test-lowest lint experiments regress bench bench-marabou clean

run: $(VENV)/.run
	$(BIN)/advcli run experiments/quickstart.yaml

test: $(VENV)/.dev
	$(BIN)/pytest -n auto -q

test-lowest: $(LOWEST)/.lowest
	$(LOWEST)/bin/pytest -n auto -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto

experiments: $(VENV)/.dev experiments/loans/model.skops
	$(BIN)/advcli run --quiet $(foreach name,$(OFFLINE) $(DOWNLOADED),experiments/$(name).yaml)
	PATH="$(abspath $(BIN)):$$PATH" sh experiments/sweep.sh results/sweep

# Training rounds differently on other processors, so an MLP's curve may move by a few rows.
regress: $(VENV)/.dev experiments/loans/model.skops
	$(BIN)/advcli run --quiet --out build/regress $(foreach name,$(OFFLINE),experiments/$(name).yaml)
	for name in $(OFFLINE); do $(BIN)/advcli compare --quiet --max-drop 0.03 results/$$name build/regress/$$name || exit; done

bench: $(PEERS)/.bench
	$(PEERS)/bin/python -m benchmarks $(ROWS)

bench-marabou: $(VENV)/.run $(MARABOU)/.marabou
	MARABOU_PYTHON=$(MARABOU)/bin/python $(BIN)/python -m benchmarks marabou

clean:
	rm -rf $(VENV) $(PEERS) $(LOWEST) $(MARABOU) build

experiments/loans/model.skops: experiments/loans/make.py | $(VENV)/.dev
	$(BIN)/python $<

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

# What users install is held at the lowest versions that pyproject.toml allows. The test tools are the newest that fit.
$(LOWEST)/.lowest: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps --extra all \
		--output-file $(LOWEST)/versions.txt pyproject.toml
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/versions.txt --editable ".[dev]"
	touch $@

# Marabou has no build for a later Python.
$(MARABOU)/.marabou:
	python3.11 -m venv $(MARABOU)
	$(MARABOU)/bin/python -m pip install --quiet maraboupy numpy
	touch $@

# torchattacks pins a `requests` too old for Foolbox and pooch, so it goes in without its own dependencies.
$(PEERS)/.bench: pyproject.toml
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --editable ".[bench]"
	$(PEERS)/bin/python -m pip install --quiet --no-deps torchattacks pyautoattack
	touch $@
