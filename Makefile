# Every target sets up what it needs, from Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile
# For development, uv installs the large packages. Only the modules that get imported are compiled, and those once.
UV := .tools/uv/bin/uv pip install --quiet --no-deps
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo bench bench-command bench-history bench-scale cost test test-unit test-upgrade lint format setup clean

run: .venv/.run ## Collect from the live clouds, alert and publish
	@$(BIN)/gpuradar run $(ARGS)

demo: .venv/.run ## The same against a built-in sample cloud, offline
	@$(BIN)/gpuradar demo $(ARGS)

cost: .venv/.dev ## What a stack costs in its twelfth month, counted over a simulated day
	@$(BIN)/python -m benchmarks.cost $(ARGS)

# In the order of the folders, so that the long files start first.
test: setup ## Every test, the deployed stack on an emulator included
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

test-unit: .venv/.dev ## The fast tests
	$(BIN)/pytest -n 2 --dist loadfile tests/unit $(ARGS)

test-upgrade: .venv/.dev .tools/sam/.ready .tools/emulator/.ready ## The first release's stack, upgraded on the emulator
	$(BIN)/pytest tests/promises/test_upgrade.py $(ARGS)

bench: .venv/.dev ## Reading the catalog, against gpuhunt
	$(BIN)/python benchmarks/read_catalog.py $(ARGS)

bench-command: .venv/.dev ## The query command's time, against the first release's
	$(BIN)/python benchmarks/command_start.py $(ARGS)

bench-history: .venv/.dev ## History and backtest on a year of hourly versions
	$(BIN)/python -m benchmarks.history $(ARGS)

bench-scale: .venv/.dev ## Each step's time and memory at scale, against its function's limits
	$(BIN)/python -m benchmarks.scale $(ARGS)

lint: .venv/.dev .tools/sam/.ready .tools/checkov/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy layers/core/gpuradar functions scripts
	$(BIN)/lint-imports
	$(BIN)/python scripts/offline_sam.py validate --lint --region us-east-1
	CKV_SKIP_PACKAGE_UPDATE_CHECK=true .tools/checkov/bin/checkov --skip-download --config-file requirements/checkov.yaml -f template.yaml

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

setup: .venv/.dev .tools/sam/.ready .tools/checkov/.ready .tools/emulator/.ready .tools/torchx/.ready .tools/skypilot/.ready

clean:
	rm -rf .venv .tools .aws-sam

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gpuradar needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.run: requirements/run.txt pyproject.toml | $(BIN)/python
	$(PIP) -r $< -e .
	@touch $@

.tools/uv/.ready: requirements/uv.txt | $(BIN)/python
	$(PIP) --upgrade --target $(@D) -r $<
	@touch $@

.venv/.dev: requirements/dev.txt .venv/.run | .tools/uv/.ready
	$(UV) --python $(BIN)/python -r $<
	@touch $@

# These tools pin versions that conflict with ours, so each has its own environment.
TOOL_PYTHON = $(PYTHON)
.tools/emulator/.ready: TOOL_PYTHON = "$$($(PYTHON) scripts/runtime_python.py)"
.tools/%/.ready: requirements/%.txt | .tools/uv/.ready
	$(TOOL_PYTHON) -m venv --clear --without-pip $(@D)
	$(UV) --python $(@D)/bin/python -r $<
	@touch $@
