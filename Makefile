# Each target sets up its own environment in .venv. It needs only make and Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin

.PHONY: demo test test-bounds test-torch lint docs bench paper wheel clean

demo: $(VENV)/.core
	$(BIN)/structmargin demo $(TASK)

# The tests run the code that `warmup` compiles, which is what a wheel ships.
test: $(VENV)/.test
	$(BIN)/structmargin warmup
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --ignore tests/torch $(ARGS)

test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(MAKE) test

# Only this target and `bench` install PyTorch. Once it is there, `lint` checks structmargin.torch against its types.
test-torch: $(VENV)/.test-torch
	$(BIN)/python -m pytest -q tests/torch $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.lint
	$(BIN)/mkdocs build --strict --site-dir build/site

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.speed $(DATA) $(ARGS)

paper: $(VENV)/.bench
	$(BIN)/python -m benchmarks.paper $(DATA) $(ARGS)

# A wheel with every kernel compiled, for this platform, Python and Numba.
wheel: $(VENV)/.wheel
	rm -rf build/wheel
	NUMBA_CACHE_DIR=build/wheel $(BIN)/structmargin warmup
	STRUCTMARGIN_KERNELS=build/wheel/structmargin $(BIN)/python -m hatchling build --target wheel

clean:
	rm -rf $(VENV) build

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e .
	@touch $@

# The tests import few of PyTorch's modules, and compiling them all would take longer than the tests.
$(VENV)/.test-torch: PIP_OPTIONS := --no-compile

$(VENV)/.test $(VENV)/.test-torch $(VENV)/.lint $(VENV)/.bench $(VENV)/.wheel: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check $(PIP_OPTIONS) -e '.[$*]'
	@touch $@
