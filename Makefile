# CMake does the building. These are the everyday commands, with the packages that each needs.

BUILD ?= build
MODEL ?=

VENV := .venv
FULL_VENV := .venv-full
SANITIZED := $(BUILD)/sanitized
TEST_OPTIONS := -DQWICK_BUILD_TESTS=ON -DQWICK_WERROR=ON
CTEST := ctest --output-on-failure --no-tests=error --test-dir
CXX_FILES = $(shell find include src tests $(wildcard benchmarks) -name '*.cpp' -o -name '*.h')
TYPED_PYTHON = $(shell find scripts $(wildcard benchmarks tests/generators) -name '*.py')

export QWICK_BUILD_DIR := $(abspath $(BUILD))

.PHONY: all chat test test-full test-real lint format clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	@scripts/build $(BUILD) all -DQWICK_BUILD_TESTS=$$(pkg-config --exists gtest && echo ON || echo OFF)

# Standard input and output belong to the conversation.
chat:
	@scripts/install-packages build </dev/null >&2
	@scripts/build $(BUILD) qwick </dev/null >&2
	@exec $(BUILD)/qwick chat $(if $(MODEL),"$(MODEL)")

test:
	@scripts/install-packages build test
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/build $(BUILD) all $(TEST_OPTIONS)
	$(CTEST) $(BUILD)
	$(VENV)/bin/pytest tests/e2e
	scripts/build $(SANITIZED) tests/all $(TEST_OPTIONS) -DQWICK_SANITIZE=ON
	$(CTEST) $(SANITIZED) --parallel $$(scripts/count-jobs)

test-full: TIDY_OPTIONS := --all
test-full: test lint
	@scripts/make-venv $(FULL_VENV) tests/requirements.txt tests/requirements-full.txt
	$(FULL_VENV)/bin/pytest tests/full

test-real:
	@scripts/install-packages build test
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/build $(BUILD) qwick
	MODEL="$(MODEL)" $(VENV)/bin/pytest -rsP tests/real

lint:
	@scripts/install-packages build test lint
	@scripts/make-venv $(VENV) tests/requirements.txt
	@clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy $(TYPED_PYTHON)
	scripts/build $(BUILD) build.ninja $(TEST_OPTIONS)
	$(VENV)/bin/python scripts/tidy.py $(BUILD) --jobs $$(scripts/count-jobs) $(TIDY_OPTIONS)

format:
	@scripts/install-packages lint
	@scripts/make-venv $(VENV) tests/requirements.txt
	@clang-format-19 -i $(CXX_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

clean:
	rm -rf $(BUILD)
