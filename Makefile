PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
WINDOW = $(if $(shell command -v xvfb-run),xvfb-run --auto-servernum --server-args="-screen 0 1400x900x24")
DEBIAN_PACKAGES = xvfb xauth chromium chromium-driver libreoffice-writer imagemagick libij-java default-jdk-headless fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri \
	libglib2.0-0 libglx-mesa0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 \
	libxcb-render-util0 libxcb-shape0 libxcb-xfixes0 libxcb-xinerama0 libxkbcommon-x11-0

.PHONY: installers lock demo test test-pyqt test-windows engine-tests window-tests pictures setup system

demo: setup
	$(BIN)/paintreg demo --out demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q src
	OMP_WAIT_POLICY=passive $(MAKE) --no-print-directory --jobs 2 --output-sync engine-tests window-tests

# Targets of their own, so that WINDOW is looked up after `system` has installed Xvfb.
engine-tests:
	$(BIN)/pytest -q -m "not window"

window-tests:
	QT_API=pyside6 PYTEST_QT_API=pyside6 $(WINDOW) $(BIN)/pytest -q -m window
	QT_API=pyqt6 PYTEST_QT_API=pyqt6 $(WINDOW) $(BIN)/pytest -q tests/test_plain_napari.py tests/test_application.py -k "not plates_to_cracks"

test-pyqt: setup
	QT_API=pyqt6 PYTEST_QT_API=pyqt6 $(WINDOW) $(BIN)/pytest -q -m window

test-windows: setup
	$(MAKE) --no-print-directory system DEBIAN_PACKAGES="wine64 binutils-mingw-w64-x86-64"
	$(BIN)/pip install --quiet uv
	.ci/windows

installers: setup
	$(MAKE) --no-print-directory system DEBIAN_PACKAGES=nsis
	$(BIN)/pip install --quiet uv
	$(BIN)/python -m installers.build

lock: setup
	$(BIN)/pip install --quiet uv
	$(BIN)/python -m installers.lock

pictures: setup
	$(WINDOW) $(BIN)/python -m tests.pictures

setup: system $(VENV)/installed

# On Debian and Ubuntu: the X and Qt libraries, and the programs that the tests open our files with, if any is missing.
system:
	@if command -v apt-get >/dev/null && apt-get --simulate --no-upgrade install $(DEBIAN_PACKAGES) 2>&1 | grep -qE '^(Inst |E: )'; then \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(DEBIAN_PACKAGES); \
	fi

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	@# PyPI's torch for Linux pulls CUDA. Take a CPU wheel that pip has at hand, or else PyTorch's own.
	$(BIN)/pip install --quiet --no-index --no-deps torch==2.13.0+cpu 2>/dev/null || \
		$(BIN)/pip install --quiet --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[all,cluster,dev]"
	touch $@
