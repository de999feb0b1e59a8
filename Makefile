PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
WINDOW = $(if $(shell command -v xvfb-run),xvfb-run --auto-servernum --server-args="-screen 0 1400x900x24")
DEBIAN_PACKAGES = xvfb xauth imagemagick fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri \
	libglib2.0-0 libglx-mesa0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 \
	libxcb-render-util0 libxcb-shape0 libxcb-xfixes0 libxcb-xinerama0 libxkbcommon-x11-0

.PHONY: demo test pictures setup system

demo: setup
	$(BIN)/paintreg demo --out demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(MAKE) --no-print-directory pytest

# A target of its own, so that WINDOW is looked up after `system` has installed Xvfb.
pytest:
	$(WINDOW) $(BIN)/pytest -q

pictures: setup
	$(WINDOW) $(BIN)/python -m tests.pictures

setup: system $(VENV)/installed

# On Debian and Ubuntu: the X and Qt libraries, and ImageMagick for the tests, if any is missing.
system:
	@if command -v apt-get >/dev/null && apt-get --simulate --no-upgrade install $(DEBIAN_PACKAGES) 2>&1 | grep -qE '^(Inst |E: )'; then \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(DEBIAN_PACKAGES); \
	fi

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[all,cluster,dev]"
	touch $@
