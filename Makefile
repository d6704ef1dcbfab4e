# CMake does the building. These are the everyday commands, with the packages that each needs.

BUILD ?= build
MODEL ?=
FUZZ_SECONDS ?= 600
PARSERS ?= safetensors quantized adapter gguf ollama mnn mnn_tower onnx qwick tokenizer tiktoken merges jinja schema regex gbnf tool_calls

VENV := .venv
FULL_VENV := .venv-full
SANITIZED := $(BUILD)/sanitized
# The CUDA kernels on an emulated GPU, and the layers under them that are quick to test. `make test-full` sanitizes all.
SANITIZED_LAYERS := base text cuda
THREADED := $(BUILD)/threaded
# The ThreadSanitizer of GCC 12 cannot start under the wide address randomisation of newer kernels.
FIXED_LAYOUT := setarch --addr-no-randomize
ARM := $(BUILD)/arm
WINDOWS := $(BUILD)/windows
LINTED := $(BUILD)/linted
WITH_CUDA := -DQWICK_CUDA_WITHOUT_CARD=ON
TEST_OPTIONS := -DQWICK_BUILD_TESTS=ON -DQWICK_WERROR=ON
# Warnings are errors in the main folder only for `make check`, so that `make test` builds on what `make chat` has made.
MAIN_OPTIONS = -DQWICK_BUILD_TESTS=ON $(WITH_CUDA) $(STRICT)
SANITIZED_OPTIONS := $(TEST_OPTIONS) -DQWICK_SANITIZE=ON -DQWICK_EMULATE_CUDA=ON
ARM_OPTIONS := $(TEST_OPTIONS) -DQWICK_HUB=OFF -DQWICK_SERVER=OFF -DCMAKE_SYSROOT=$(abspath $(ARM)/root) \
  -DCMAKE_TOOLCHAIN_FILE=$(abspath cmake/Aarch64.cmake)
WINDOWS_OPTIONS := -DCMAKE_TOOLCHAIN_FILE=$(abspath cmake/Windows.cmake) -DQWICK_WINDOWS_TOOLS=$(abspath $(WINDOWS)/tools)
# The tests find their libraries through WINEPATH. The zip is tested without it.
IN_WINE := WINEPATH=$(abspath $(WINDOWS)/tools/usr/bin) scripts/with-wine $(WINDOWS)/prefix
# An ARM machine builds, tests and lints its kernels without any of this.
CROSS := $(filter x86_64,$(shell uname -m))
CTEST := ctest --output-on-failure --no-tests=error --test-dir
# The tests of one file share its servers, so they stay in one process.
IN_PARALLEL := --numprocesses $$(scripts/count-jobs) --maxprocesses 4 --dist loadfile
DENO := env --chdir=web DENO_NO_UPDATE_CHECK=1 $(abspath $(VENV))/bin/deno
CXX_FILES = $(shell find examples include python src tests $(wildcard benchmarks) -name '*.cpp' -o -name '*.h' -o -name '*.cu*' \
  -o -name '*.kernel')
TYPED_PYTHON = $(shell find examples python scripts $(wildcard benchmarks tests/generators) -name '*.py' -o -name '*.pyi')

export QWICK_BUILD_DIR := $(abspath $(BUILD))
# These tests expect the bits of the CPU. `make gpu-pack` has those for a GPU.
test test-slow test-full: export CUDA_VISIBLE_DEVICES :=
# ccache would make the system root's path relative, and CMake would then put its headers before the compiler's own.
test-arm: export CCACHE_BASEDIR :=
test-windows test-windows-quick: export QWICK_BUILD_DIR := $(abspath $(WINDOWS))

.PHONY: all chat test test-sanitized test-arm test-ascend test-threads test-slow test-full test-real fuzz gpu-pack \
  deb windows test-windows test-windows-quick lint lint-arm lint-windows check format clean
.NOTPARALLEL:

all:
	@scripts/install-packages build grpc
	@scripts/build $(BUILD) all $(WITH_CUDA) -DQWICK_BUILD_TESTS=$$(pkg-config --exists gtest && echo ON || echo OFF)

# Standard input and output belong to the conversation. A first build leaves CUDA out unless there is an NVIDIA GPU.
chat:
	@scripts/install-packages build </dev/null >&2
	@scripts/build $(BUILD) qwick $(if $(wildcard $(BUILD)/build.ninja),,-DQWICK_CUDA_WITHOUT_CARD=OFF) </dev/null >&2
	@exec $(BUILD)/qwick chat $(if $(MODEL),"$(MODEL)")

test:
	@scripts/timed packages scripts/install-packages build grpc python deb test gpu browser
	@scripts/timed "Python packages" scripts/make-venv $(VENV) tests/requirements.txt
	@scripts/fetch-nginx $(BUILD)/nginx
	scripts/timed build scripts/build $(BUILD) all $(MAIN_OPTIONS)
	scripts/timed "unit tests" $(CTEST) $(BUILD) --parallel $$(scripts/count-jobs)
	scripts/timed "end-to-end tests" $(VENV)/bin/pytest tests/e2e $(IN_PARALLEL)
	scripts/timed "sanitized build" scripts/build $(SANITIZED) "$(SANITIZED_LAYERS:%=%_test)" $(SANITIZED_OPTIONS)
	scripts/timed "sanitized tests" $(CTEST) $(SANITIZED) --tests-regex "^($$(echo $(SANITIZED_LAYERS) | tr ' ' '|'))$$"

test-sanitized:
	@scripts/install-packages build test gpu
	scripts/timed "sanitized build of the rest" scripts/build $(SANITIZED) tests/all $(SANITIZED_OPTIONS)
	scripts/timed "all sanitized tests" $(CTEST) $(SANITIZED) --parallel $$(scripts/count-jobs)

test-arm:
	@scripts/install-packages build test arm
	@scripts/fetch-arm-libraries $(ARM)/root
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/timed "ARM build" scripts/build $(ARM) "cpu_test models_test ascend_test" $(ARM_OPTIONS)
	scripts/timed "ARM tests" $(VENV)/bin/pytest tests/arm --numprocesses $$(scripts/count-jobs)

test-ascend:
	@scripts/install-packages build test
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/build $(BUILD) "qwick api_test ascend_test" $(MAIN_OPTIONS)
	scripts/timed "Ascend's unit tests" $(CTEST) $(BUILD) --build-config Ascend --tests-regex '^ascend' \
	  --parallel $$(scripts/count-jobs)
	QWICK_ALL_SETTINGS=1 scripts/timed "Ascend's end-to-end tests" $(VENV)/bin/pytest tests/e2e/test_ascend.py \
	  --numprocesses $$(scripts/count-jobs)
	ASCEND_HOME_PATH=$(QWICK_BUILD_DIR)/simulated-cann scripts/timed "Ascend's rehearsal" scripts/ascend-check rehearse

# This build also shows that each source compiles alone, and so includes what it uses.
test-threads:
	@scripts/install-packages build test
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/timed "TSan build" scripts/build $(THREADED) "qwick engine_test models_test api_test" $(TEST_OPTIONS) \
	  -DQWICK_SANITIZE_THREADS=ON -DQWICK_UNITY=OFF
	scripts/timed "TSan unit tests" $(FIXED_LAYOUT) $(CTEST) $(THREADED) --tests-regex '^(engine|api)$$'
	scripts/timed "TSan tests of spread models" $(FIXED_LAYOUT) $(THREADED)/tests/models/models_test --gtest_brief=1 \
	  --gtest_filter='Placing.*:CachedExperts.*'
	QWICK_BUILD_DIR=$(abspath $(THREADED)) scripts/timed "TSan server test" $(FIXED_LAYOUT) $(VENV)/bin/pytest \
	  tests/e2e/test_serve_mix.py tests/e2e/test_serve_models.py

test-full: TIDY_OPTIONS := --all
test-full: check $(if $(CROSS),lint-arm lint-windows test-windows) test-sanitized test-ascend test-threads test-slow

test-slow:
	@scripts/install-packages build grpc python test gpu lint agents
	@scripts/timed "PyTorch and the exporters" scripts/make-venv $(FULL_VENV) tests/requirements.txt tests/requirements-full.txt
	scripts/build $(BUILD) all $(MAIN_OPTIONS)
	scripts/timed "slow tests" $(FULL_VENV)/bin/pytest tests/full --durations=10

test-real:
	@scripts/install-packages build test
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/build $(BUILD) qwick
	MODEL="$(MODEL)" $(VENV)/bin/pytest -rsP tests/real

fuzz:
	@scripts/install-packages build test fuzz
	CXX=clang++-19 scripts/build $(BUILD)/fuzzed fuzz -DQWICK_BUILD_TESTS=ON -DQWICK_FUZZ=ON -DQWICK_CUDA=OFF
	scripts/fuzz $(BUILD)/fuzzed $(FUZZ_SECONDS) $(PARSERS)

# The check also has the driver compile the kernels, so a list of architectures must include a virtual one.
gpu-pack:
	@scripts/install-packages build test gpu loaders
	CUDAARCHS="$${CUDAARCHS:+$$CUDAARCHS;90-virtual}" \
	  scripts/build $(BUILD) "qwick api_test cuda_gpu_test khronos_test" $(MAIN_OPTIONS)
	scripts/pack-gpu-check $(BUILD)

deb:
	@scripts/install-packages build grpc deb
	scripts/build $(BUILD) "qwick qwick_shared" $(WITH_CUDA)
	cd $(BUILD) && cpack

windows:
	@scripts/install-packages build windows
	@scripts/timed "tools for Windows" scripts/fetch-windows-tools $(WINDOWS)/tools
	scripts/timed "Windows build" scripts/build $(WINDOWS) "qwick qwick_shared" $(WINDOWS_OPTIONS) $(STRICT)
	cd $(WINDOWS) && cpack

test-windows: WINDOWS_TARGETS := all
test-windows: WINDOWS_END_TO_END := tests/e2e
test-windows-quick: WINDOWS_TARGETS := base_test
test-windows-quick: WINDOWS_UNIT := --tests-regex '^base$$'
test-windows-quick: WINDOWS_END_TO_END := tests/e2e/windows
# The Linux program is built too, to exchange models with.
test-windows test-windows-quick: windows
	@scripts/timed "packages for wine" scripts/install-packages test gpu browser wine
	@scripts/make-venv $(VENV) tests/requirements.txt
	@$(VENV)/bin/pip install --quiet --upgrade --no-deps --only-binary :all: --platform win_amd64 \
	  --target $(WINDOWS)/python/Lib/site-packages "$$(grep ^onnxruntime== tests/requirements.txt)"
	scripts/build $(BUILD) qwick
	scripts/timed "build of the tests for Windows" scripts/build $(WINDOWS) $(WINDOWS_TARGETS) -DQWICK_BUILD_TESTS=ON
	scripts/timed "unit tests under wine" env $(IN_WINE) $(CTEST) $(WINDOWS) $(WINDOWS_UNIT) --parallel $$(scripts/count-jobs)
	scripts/timed "end-to-end tests under wine" env $(IN_WINE) $(VENV)/bin/pytest $(WINDOWS_END_TO_END) $(IN_PARALLEL)

lint:
	@scripts/timed "packages for the lint" scripts/install-packages build grpc python test lint
	@scripts/make-venv $(VENV) tests/requirements.txt
	@clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	scripts/timed mypy $(VENV)/bin/mypy $(TYPED_PYTHON)
	$(DENO) fmt --check && $(DENO) lint && $(DENO) check scripts
	scripts/timed "CUDA's lint" scripts/build $(LINTED) "lint_cuda qwick_grpc" $(TEST_OPTIONS) -DQWICK_EMULATE_CUDA=ON \
	  -DQWICK_LINT_PYTHON=$(abspath $(VENV))/bin/python
	scripts/timed clang-tidy $(VENV)/bin/python scripts/tidy.py $(LINTED) --jobs $$(scripts/count-jobs) $(TIDY_OPTIONS)

lint-arm: test-arm lint
	scripts/timed "clang-tidy for ARM" $(VENV)/bin/python scripts/tidy.py $(ARM) --beyond $(LINTED) \
	  --jobs $$(scripts/count-jobs) $(TIDY_OPTIONS)

lint-windows: test-windows-quick lint
	scripts/timed "clang-tidy for Windows" $(VENV)/bin/python scripts/tidy.py $(WINDOWS) --beyond $(LINTED) \
	  --jobs $$(scripts/count-jobs) $(TIDY_OPTIONS)

check test-full lint-windows: STRICT := -DQWICK_WERROR=ON
check: test lint

format:
	@scripts/install-packages lint
	@scripts/make-venv $(VENV) tests/requirements.txt
	@clang-format-19 -i $(CXX_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format
	$(DENO) fmt

clean:
	rm -rf $(BUILD)
