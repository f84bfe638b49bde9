# `make demo` and `make test` are the only set-up: each installs into .venv first, unless that is done.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed
PIP := $(BIN)/pip install --quiet --no-compile
PACKAGES := -r requirements-dev.txt --editable .
# The tests run in two processes, whose threads would only compete.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 NUMBA_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE
# Without its bytecode, every new process spends seconds compiling its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint pytest site tutorial options validate bench gpu

install: $(INSTALLED)

# uv is the faster installer, but only pip knows your mirrors and local wheels. So pip picks torch, and is the fallback.
$(INSTALLED): requirements-dev.txt pyproject.toml
	@$(PYTHON) --version || { echo "ksznet needs $(PYTHON); install it, or pass PYTHON=/path/to/python"; exit 1; }
	@$(BIN)/python -c 'import pip, sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null || $(PYTHON) -m venv --clear .venv || { echo "ksznet needs Python's venv module (python3-venv)"; exit 1; }
	$(PIP) --no-deps $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) $$(grep '^torch==' requirements-dev.txt)
	$(PIP) --no-deps $$(grep '^uv==' requirements-dev.txt)
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(PACKAGES) || $(PIP) $(PACKAGES)
	$(BIN)/python tools/precompile.py
	@touch $@

demo: install
	$(BIN)/ksznet demo $(ARGS)

test: install
	@$(MAKE) --no-print-directory --keep-going --jobs 2 pytest lint site

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: install
	$(BIN)/pytest -q tests/stats/test_pairwise.py -k number_of_threads
	$(ONE_THREAD) $(BIN)/pytest -q -n 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

# The manual, as site/index.html.
site: install
	$(BIN)/mkdocs build

# Runs the tutorial, and stores its outputs in it.
tutorial: install
	$(PIP) ipykernel
	$(BIN)/jupyter nbconvert --execute --inplace --ExecutePreprocessor.record_timing=False docs/tutorial.ipynb

# Writes the manual's page of options from their declarations.
options: install
	$(BIN)/python -m ksznet.config.reference > docs/options.md

# The science checks. ONLY=name runs one of them.
validate: install
	$(BIN)/python -m validation $(ONLY)

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

# On a machine with a GPU: compare its results with the CPU's, then time it.
gpu: install
	$(BIN)/pytest -q tests/test_gpu.py
	$(BIN)/python -m benchmarks gpu
