# Needs only make and Python 3.11 or newer. To choose the Python: make demo PYTHON=python3.12
PYTHON ?= python3
INSTALL = .venv/bin/python -m pip install -c constraints.txt
# The tests' matrices are small, so processes use the cores better than threads do.
PYTEST = OMP_NUM_THREADS=1 $(1)/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo docs test test-floors

demo: .venv/installed
	.venv/bin/canonode demo

docs: .venv/installed-docs
	.venv/bin/python -m mkdocs build --strict
	@echo "Open site/index.html, or for the search run: .venv/bin/mkdocs serve"

test: .venv/installed-test
	$(call PYTEST,.venv)

# The tests with each library at the lowest version that pyproject.toml allows. The lowest torch is a large
# download, and PINNED_TORCH=1 takes the one in constraints.txt instead.
test-floors: | .venv/bin/pip
	.venv/bin/python -m venv .venv-floors
	grep -oE '[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' $(if $(PINNED_TORCH),| grep -v ^torch== | cat constraints.txt -) \
	  > .venv-floors/floors.txt
	.venv-floors/bin/python -m pip install --quiet -c .venv-floors/floors.txt -e '.[test,text]'
	$(call PYTEST,.venv-floors)

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e .
	@touch $@

.venv/installed-docs: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e '.[docs]'
	@touch $@ .venv/installed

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
