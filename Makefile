PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
RIG := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python tests/rig/with_agents.py

# The tests start loopdeck hundreds of times, and without bytecode each start compiles all of it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow check wheel installs screenshots docs agents test-agents test-examples stress crash simulate bench soak

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# Opens the deck in a terminal, and runs headless where there is none.
demo: $(READY)
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/loopdeck demo; else $(BIN)/loopdeck demo --headless; fi

test: $(READY)
	$(BIN)/pytest -q -n 4 --dist worksteal -m 'not slow'

test-slow: $(READY)
	$(BIN)/pytest -q -n 4 --dist worksteal -m slow

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

agents: $(READY)
	$(BIN)/python tests/rig/with_agents.py --install

# With LATEST=1 it runs on the CLIs' newest versions, which are installed beside the pinned ones.
test-agents: agents
	$(RIG) pytest -q -n 2 --dist worksteal tests/real

# The long runs, outside CI.
test-examples: agents
	$(BIN)/python -m tests.rig.example_clis
	$(RIG) pytest -q tests/real/examples.py

stress: agents
	$(RIG) python -m tests.stress

crash: $(READY)
	$(BIN)/python -m tests.crash

simulate: $(READY)
	$(BIN)/python -m tests.loop.simulation --seeds 100000
	$(BIN)/python -m tests.loop.simulation --seeds 10000 --pulls

# With REPO=PATH GATE=COMMAND, and perhaps SETUP, COMMITS and PROVIDER, it only replays that repository.
bench: agents
ifdef REPO
	$(BIN)/python -m tests.bench.replay "$$REPO" --gate "$$GATE" --setup "$$SETUP" \
		--commits "$${COMMITS:-10}" --provider "$${PROVIDER:-claude}"
else
	$(BIN)/python -m tests.bench
endif

soak: $(READY)
	$(BIN)/python -m tests.bench.soak

# Installs the wheel outside the checkout, and runs the demo from there.
wheel: $(READY)
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$$away" .; \
	$(PYTHON) -m venv "$$away/venv"; cd "$$away"; \
	venv/bin/pip install --quiet --disable-pip-version-check loopdeck-*.whl; \
	HOME="$$away" TMPDIR="$$away" venv/bin/loopdeck demo --headless

installs: $(READY)
	$(BIN)/python -m tests.installs

screenshots: $(READY)
	$(BIN)/python -m tests.screenshots

docs: $(READY)
	$(BIN)/python -m tests.reference
