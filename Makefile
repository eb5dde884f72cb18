# Needs only make and Python 3.11 or newer. To choose the Python: make demo PYTHON=python3.12
PYTHON ?= python3
INSTALL = .venv/bin/python -m pip install -c constraints.txt

.PHONY: demo test

demo: .venv/installed
	.venv/bin/canonode demo

# The tests' matrices are small, so processes use the cores better than threads do.
test: .venv/installed-test
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e .
	@touch $@

.venv/installed-test: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e '.[test]'
	@touch $@ .venv/installed

# pip comes last, so an environment that was left half made is made again.
.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "Canonode needs Python 3.11 or newer, but '$(PYTHON) --version' says: $$($(PYTHON) --version 2>&1)"; \
	  echo "Install a newer one and name it, as in: make $(or $(MAKECMDGOALS),demo) PYTHON=python3.12"; \
	  exit 1; } >&2
	$(PYTHON) -m venv .venv
