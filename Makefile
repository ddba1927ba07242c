PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
PIP := "$(VENV)/bin/pip" install --quiet --constraint constraints.txt

# Quarto from the PATH if it is there, or else from conda-forge into the environment.
ifeq ($(shell command -v quarto),)
QUARTO := .venv/quarto
WITH_QUARTO := micromamba run --prefix "$(VENV)/quarto"
endif

.PHONY: demo test test-notebooks test-package lab docs export

demo: .venv/.base
	.venv/bin/mgrgcnn demo --out results

test: .venv/.dev
	bash .ci/check-export
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/ruff check --isolated --target-version py315 --select F mgrgcnn
	OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --jobs 2 --output-sync test-notebooks test-package

test-notebooks: .venv/.dev
	.venv/bin/nbdev-test --n-workers 0

test-package: .venv/.dev
	.venv/bin/mypy
	.venv/bin/pytest -q --numprocesses 2 --dist worksteal

lab: .venv/.dev
	.venv/bin/jupyter lab nbs

export: .venv/.dev
	.venv/bin/ruff format .
	.venv/bin/nbdev-export
	.venv/bin/nbdev-clean

docs: export PYTHONPATH := $(CURDIR)/nbs
docs: .venv/.dev $(QUARTO)
	$(WITH_QUARTO) .venv/bin/nbdev-docs --n-workers 0
	$(WITH_QUARTO) .venv/bin/nbdev-readme
	.venv/bin/python .ci/take_offline.py
	.venv/bin/python .ci/check_links.py

.venv/.base: settings.ini constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || { \
		echo "mgrgcnn needs Python 3.15 or later, and $(PYTHON) is $$($(PYTHON) --version 2>&1)." >&2; \
		echo "Delete any old .venv, and name a newer one: make $(MAKECMDGOALS) PYTHON=python3.15" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.dev: .venv/.base
	$(PIP) --editable ".[dev,brain,cluster,search]"
	touch $@

.venv/quarto: | .venv/.base
	@command -v micromamba >/dev/null || { echo "make docs needs Quarto or micromamba on the PATH." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(VENV)/quarto" --channel conda-forge quarto=1.9.38
