# Every target is phony: build/ is a real folder, so `make build` would otherwise do nothing.
.PHONY: help build watch check test clients windows lint format bench pins

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# An editable install gets no bytecode, and where Python may not write any, every start would compile again.
BYTECODE := $(BIN)/python -m compileall -q build/playbind

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-7s %s\n", $$1, $$2}' Makefile

build: .venv/.run ## Compile content/ into dist/, and write schema/
	$(BIN)/playbind build
	$(BIN)/playbind schema

watch: .venv/.run ## Rebuild on every save
	$(BIN)/playbind watch

check: .venv/.run ## Fail if dist/ or schema/ has drifted
	$(BIN)/playbind check --schemas
	$(BIN)/playbind schema --check

test: .venv/.dev ## Run the tests
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --dist worksteal

clients: .venv/.dev ## Drive the five real command-line agent tools against a scripted model; needs Linux and npm
	bash tests/clients/install
	PLAYBIND_TEST_CLIENTS="$(CURDIR)/tests/clients" $(BIN)/pytest -n auto --timeout 600 -rP tests/clients

windows: ## Run the tests on Windows Python under Wine; ONLY=base runs tests/base alone
	bash tests/windows/install
	bash tests/windows/run python -m pytest --timeout 300 tests/$(ONLY)

lint: .venv/.dev ## Lint the content and the code, and check types and imports
	$(BIN)/playbind lint --strict
	$(BIN)/playbind route --test --strict
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

format: .venv/.dev ## Format the code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/.dev ## Measure speed; ONLY=build runs tests/benchmarks/bench_build.py alone
	set -e; for script in tests/benchmarks/bench_$(or $(ONLY),*).py; do PYTHONPATH=tests $(BIN)/python $$script; done

# `pip freeze` would pin what suits this Python alone. uv picks versions for every supported Python and system.
pins: .venv/pyvenv.cfg ## Pin new dependencies in constraints.txt; UPGRADE=1 also updates the others
	$(PIP) install uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11.0 --fork-strategy fewest \
		$(if $(UPGRADE),--upgrade) --quiet --no-header --no-annotate --output-file constraints.txt

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "playbind needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.run: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(PIP) install --constraint constraints.txt --editable .
	@$(BYTECODE)
	@touch $@

.venv/.dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(PIP) install --constraint constraints.txt --editable '.[dev]'
	@$(BYTECODE)
	@touch $@ .venv/.run
