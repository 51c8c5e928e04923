# Every target sets up what it needs. docs/development.md describes them.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
DEVICE ?= cuda
GPU_JOBS ?= $(shell nproc)
DEMO := .envs/demo
# Last, so that the environment's CMake and Ninja only stand in for missing ones.
WITH_TOOLS := env PATH="$$PATH:$(BIN)"
# Two at a time, each with one thread of PyTorch's. No more, since a slow test can take gigabytes.
PYTEST := env OMP_NUM_THREADS=1 "$(BIN)/python" -m pytest -n 2
# A fixed build folder keeps the compiler's arguments the same from one package build to the next, for ccache.
PIP_BUILD := --config-settings=build-dir=build-wheel

CXX_FILES = $(shell find $(wildcard src tests benchmarks) -name '*.cpp' -o -name '*.h' -o -name '*.cl')
# Folders are listed too, as deleting a file changes nothing else.
PACKAGE_SOURCES = CMakeLists.txt pyproject.toml \
  $(shell find $(wildcard cmake src python) \( -name __pycache__ -o -name bin -o -name '*.so' \) -prune -o -print)

.PHONY: build environment configure test test-full test-sanitized fuzz demo bench headers build-gpu test-gpu bench-gpu lint format wheel clean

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

# The system's own C++ library, as in every other build.
CLANG_FLAGS = --no-default-config --sysroot=/ --gcc-install-dir=$(dir $(shell g++ -print-libgcc-file-name))

build-%-sanitizer/build.ninja: | environment
	$(WITH_TOOLS) cmake -S . -B $(@D) -G Ninja --log-level=WARNING -DBURNISH_TESTS=ON -DBURNISH_SANITIZE=$* \
	  -DPython_EXECUTABLE="$(BIN)/python" -DBURNISH_PYTHON=OFF -DCMAKE_CXX_FLAGS="$(CLANG_FLAGS)" \
	  -DCMAKE_CXX_COMPILER="$$("$(BIN)/python" -m tools.conda clang)/bin/clang++"

# The suites that run on several threads. Their sanitizer does not see vectors of over 16 bytes.
CONCURRENT := base compiler runners

# Tests ask for more memory than there is.
test-sanitized: export ASAN_OPTIONS = allocator_may_return_null=1
test-sanitized: export TSAN_OPTIONS = allocator_may_return_null=1
test-sanitized: export LSAN_OPTIONS = suppressions=$(CURDIR)/tests/cpp/leaks.txt
test-sanitized: build-address-sanitizer/build.ninja build-thread-sanitizer/build.ninja
	$(WITH_TOOLS) cmake --build build-address-sanitizer
	$(WITH_TOOLS) ctest --test-dir build-address-sanitizer --output-on-failure --parallel 2
	$(WITH_TOOLS) cmake --build build-thread-sanitizer --target $(CONCURRENT:=_test)
	$(WITH_TOOLS) GTEST_FILTER='-*avx*' ctest --test-dir build-thread-sanitizer --output-on-failure -R '$(subst $() ,|,$(CONCURRENT))'

fuzz: build build-address-sanitizer/build.ninja
	$(WITH_TOOLS) cmake --build build-address-sanitizer --target fuzzer
	PYTHONPATH=python "$(BIN)/python" -m tools.fuzz $(FILTER)

demo: $(DEMO)/installed
	$(DEMO)/bin/burnish optimize sentence-transformers/all-MiniLM-L6-v2 -o out

$(DEMO)/installed: $(PACKAGE_SOURCES)
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install $(PIP_BUILD) '.[cpu]'
	touch $@

bench: build
	PYTHONPATH=python "$(BIN)/python" -m benchmarks $(FILTER)

# All that the build would fetch, whatever this machine has installed, to carry to one with no network.
headers: environment
	rm -rf .headers build-headers
	$(WITH_TOOLS) cmake -S . -B build-headers -G Ninja --log-level=WARNING -DBURNISH_TESTS=ON -DBURNISH_PYTHON=OFF \
	  -DPython_EXECUTABLE="$(BIN)/python" -DCMAKE_FIND_ROOT_PATH=/none -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY \
	  -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY
	mkdir -p .headers/deps
	cp -RL build-headers/deps/include .headers/deps
	cp -RL build-headers/test-deps .headers
	rm -rf build-headers

# These three install nothing. They use PYTHON as it is, with the PyTorch and ONNX Runtime that suit its GPU.
build-gpu:
	cmake -S . -B build-gpu -G Ninja --log-level=WARNING -DBURNISH_TESTS=ON \
	  -DPython_EXECUTABLE="$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	cmake --build build-gpu --target burnish _core gpu_test
	cmake --install build-gpu --prefix python

test-gpu: build-gpu
	seq 0 $$(($(GPU_JOBS) - 1)) | xargs -P $(GPU_JOBS) -I SHARD env BURNISH_TEST_DEVICE=$(DEVICE) BURNISH_TEST_SLOW=1 \
	  GTEST_TOTAL_SHARDS=$(GPU_JOBS) GTEST_SHARD_INDEX=SHARD build-gpu/tests/cpp/gpu_test --gtest_brief=1 \
	  --gtest_filter='-*Compilers*:*MatrixModels*'
	BURNISH_TEST_DEVICE=$(DEVICE) OMP_NUM_THREADS=1 $(PYTHON) -m pytest -n $(GPU_JOBS) -m '' tests/python/test_gpu_models.py

bench-gpu: build-gpu
	PYTHONPATH="python:$$PYTHONPATH" $(PYTHON) -m benchmarks.gpu_inference $(DEVICE)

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
	rm -rf build build-arm build-gpu build-*-sanitizer build-wheel dist out python/burnish/_core*.so python/burnish/bin
	rm -rf .hypothesis .mypy_cache .pytest_cache .ruff_cache
