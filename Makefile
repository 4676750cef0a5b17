PYTHON ?= python3
BIN := .venv/bin
DEMO := PATH="$(CURDIR)/$(BIN):$$PATH" REALM_HOME="$(CURDIR)/.demo"

.PHONY: demo test test-assistants bench smoke lint docs tables clean

demo: .venv/installed
	@echo '$$ realm validate examples/notes'
	@$(BIN)/realm validate examples/notes
	@echo; echo '$$ realm agent examples/notes -p question=... --script ...'
	@$(DEMO) realm agent examples/notes -p question='How long do customers have to return an item?' \
		--script examples/notes/script.yaml
	@echo; echo '$$ realm run inspect ... --verbose'
	@$(DEMO) realm run inspect --verbose \
		$$($(DEMO) realm run list --limit 1 2>/dev/null | awk 'NR == 2 { print $$1 }')

test: .venv/installed-dev tests/node/node_modules
	$(BIN)/pytest -q -n auto

# Installs four assistants' programs, about 1.2 GB. From then on, `make test` includes their tests.
test-assistants: .venv/installed-dev tests/assistants/node_modules
	$(BIN)/pytest -q -n auto tests/assistants

# A real local model, which is downloaded on first use. Not part of CI.
smoke: .venv/installed
	PYTHON="$(CURDIR)/$(BIN)/python" tests/smoke/setup.sh
	$(BIN)/python tests/smoke/run.py

# Realm beside its peers. Some rows only: make bench ARGS='step --rounds 1'
bench: .venv/installed
	@$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/generate.py

# After a change to expression.lark.
tables: .venv/installed
	$(BIN)/python -m realm_grammar.syntax.tables

clean:
	rm -rf .venv .demo dist tests/*/node_modules

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Realm needs Python 3.11 or newer. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	@touch $@ .venv/installed

# Without npm, the tests that need Node programs are skipped.
tests/node/node_modules: tests/node/package.json
	@if command -v npm >/dev/null; then \
		npm install --prefix tests/node --no-package-lock --no-audit --no-fund --silent && touch $@; \
	fi

tests/assistants/node_modules: tests/assistants/package.json
	npm install --prefix tests/assistants --ignore-scripts --no-package-lock --no-audit --no-fund --silent
	@touch $@
