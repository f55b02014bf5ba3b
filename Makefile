PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint setup java bench bench-replies constraints

demo: setup
	$(BIN)/protoedit demo --home protoedit-home

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: java .venv/installed

java:
	@sh scripts/install-java.sh

.venv/installed: pyproject.toml constraints.txt
	@sh scripts/make-venv.sh $(PYTHON) .venv
	sh scripts/install-gensim.sh $(BIN)/python
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	@touch $@

# CORPORA is a list of files of pairs. See docs/performance.md.
bench: .venv/installed .venv-peers/installed
	$(BIN)/python -m benchmarks.search $(CORPORA)
	$(BIN)/python -m benchmarks.mining $(CORPORA)
	$(BIN)/python -m benchmarks.decoding $(CORPORA)
	$(BIN)/python -m benchmarks.training $(CORPORA)

# HOME_FOLDER is a built home, and MORE a TSV of other pairs. See docs/performance.md.
bench-replies: .venv/installed
	$(BIN)/pip install ctranslate2
	$(BIN)/python -m benchmarks.serving $(HOME_FOLDER)
	$(BIN)/python -m benchmarks.embedding $(HOME_FOLDER)
	$(BIN)/python -m benchmarks.writing $(HOME_FOLDER)
	$(BIN)/python -m benchmarks.busy $(HOME_FOLDER)
	$(BIN)/python -m benchmarks.large $(HOME_FOLDER)
	$(BIN)/python -m benchmarks.refresh $(HOME_FOLDER) $(MORE)

# OpenNMT-py pins an old torch, so it is installed without its requirements. Those that it cannot
# do without have no build for today's Python.
PEERS_PYTHON ?= python3.11
.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PEERS_PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --requirement $<
	.venv-peers/bin/pip install --no-deps OpenNMT-py==3.5.1
	@touch $@

# Pin whatever .venv now holds.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//; s/^gensim @ .*gensim-/gensim==/' > constraints.txt
