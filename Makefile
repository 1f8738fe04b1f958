# `make demo` and `make test` each do all their own set-up. PYTHON=... chooses the interpreter of a new .venv.

BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test bench chaos chaos-sabotage check-deploy lint install prerequisites

demo: install
	@exec $(BIN)/cardwatch demo

test: lint
	@scripts/install-prerequisites --browser >/dev/null
	$(BIN)/pytest

# The JVM peers need a JDK. BENCH="race --seed 7" picks benchmarks and options.
bench: install
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt duckdb numpy
	bench/run build
	$(BIN)/python -m bench $(BENCH)

chaos: install
	$(BIN)/python -m tests.chaos

chaos-sabotage: install
	$(BIN)/python -m tests.chaos --seeds 1 --sabotage order
	$(BIN)/python -m tests.chaos --seeds 1 --sabotage fencing

check-deploy: install
	$(BIN)/pytest deploy/checks

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

install: $(INSTALLED)

prerequisites:
	@scripts/install-prerequisites >/dev/null

$(BIN)/pip: | prerequisites
	"$$(scripts/install-prerequisites)" -m venv .venv

# Installing compiles the modules in compiled.txt, and a compiled module hides later edits to its source.
$(INSTALLED): pyproject.toml constraints.txt setup.py compiled.txt $(shell grep -v '^\#' compiled.txt) | $(BIN)/pip prerequisites
	@echo "Installing cardwatch and its dependencies into .venv"
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
