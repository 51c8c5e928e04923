# Every target sets up what it needs. docs/development.md describes them.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
DEMO := .envs/demo
# Last, so that the environment's CMake and Ninja only stand in for missing ones.
WITH_TOOLS := env PATH="$$PATH:$(BIN)"
# Two at a time, each with one thread of PyTorch's. No more, since a slow test can take gigabytes.
PYTEST := env OMP_NUM_THREADS=1 "$(BIN)/python" -m pytest -n 2
# A fixed build folder keeps the compiler's arguments the same from one package build to the next, for ccache.
PIP_BUILD := --config-settings=build-dir=build-wheel

CXX_FILES = $(shell find $(wildcard src tests benchmarks) -name '*.cpp' -o -name '*.h')
# Folders are listed too, as deleting a file changes nothing else.
PACKAGE_SOURCES = CMakeLists.txt pyproject.toml \
  $(shell find $(wildcard cmake src python) \( -name __pycache__ -o -name bin -o -name '*.so' \) -prune -o -print)

.PHONY: build environment configure test test-full demo bench lint format wheel clean

build: configure
	$(WITH_TOOLS) cmake --build build
	$(WITH_TOOLS) cmake --install build --prefix python

environment:
	@$(PYTHON) tools/environments.py dev

configure: environment
	$(WITH_TOOLS) cmake -S . -B build -G Ninja --log-level=WARNING -DBURNISH_TESTS=ON -DBURNISH_WERROR=ON \
	  -DPython_EXECUTABLE="$(BIN)/python"

test: build
	$(WITH_TOOLS) ctest --test-dir build --output-on-failure --parallel 2
	$(PYTEST) --dist loadfile

test-full: test
	$(PYTEST) -m slow

demo: $(DEMO)/installed
	$(DEMO)/bin/burnish optimize sentence-transformers/all-MiniLM-L6-v2 -o out

$(DEMO)/installed: $(PACKAGE_SOURCES)
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install $(PIP_BUILD) '.[cpu]'
	touch $@

bench: build
	PYTHONPATH=python "$(BIN)/python" -m benchmarks $(FILTER)

lint: configure
	@echo clang-format; "$(BIN)/clang-format" --dry-run --Werror $(CXX_FILES) </dev/null
	"$(BIN)/python" -m tools.check_layers
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/python" -m tools.tidy

format: environment
	@echo clang-format; "$(BIN)/clang-format" -i $(CXX_FILES) </dev/null
	"$(BIN)/ruff" check --select I --fix
	"$(BIN)/ruff" format

wheel: environment
	"$(BIN)/python" -m pip wheel --no-deps --wheel-dir dist $(PIP_BUILD) .

clean:
	rm -rf build build-arm build-wheel dist out python/burnish/_core*.so python/burnish/bin
	rm -rf .hypothesis .mypy_cache .pytest_cache .ruff_cache
