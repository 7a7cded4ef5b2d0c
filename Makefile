# Every target sets up what it needs in .venv. All it takes is Python 3.11+ and gcc or clang.
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=

BIN := $(abspath $(VENV))/bin
CYTHON := $(shell find w2rate -name '*.pyx' -o -name '*.pxd')
COMPILED := pyproject.toml setup.py $(CYTHON) $(wildcard w2rate/kernels/*.[ch])
ARM_TESTS := tests/words/test_step.py tests/words/test_queries.py \
	tests/classifier/test_classifier_step.py tests/sequences/test_forward_step.py \
	tests/documents/test_document_step.py tests/words/test_products.py \
	tests/words/test_copies.py tests/words/test_batches.py tests/events/test_event_step.py
SANITIZED := build/sanitize
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: demo test lint docs sanitize arm wheel lowest clean

demo: $(VENV)/installed
	"$(BIN)/w2rate" demo

test: $(VENV)/installed-dev
	PATH="$(BIN):$$PATH" python -m pytest -q -n auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

lint: $(VENV)/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON)
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

# A broken link, anchor or docstring fails it.
docs: $(VENV)/installed-dev
	PATH="$(BIN):$$PATH" mkdocs build
	@echo "Open build/site/index.html"

# The tests under AddressSanitizer and UBSan, with bounds checks on. Needs Linux and gcc. It works
# on a copy, so the checkout's own extensions stay fast. ASan must load before Python does, and
# needs libstdc++ by then to follow the C++ exceptions of SciPy and matplotlib.
sanitize: $(VENV)/installed-dev
	rm -rf $(SANITIZED) && mkdir -p $(SANITIZED)
	cp -R README.md pyproject.toml setup.py benchmarks docs tests w2rate $(SANITIZED)
	cd $(SANITIZED) && CC=gcc CFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)" W2RATE_CHECKED=1 \
		"$(BIN)/python" setup.py -q build_ext --inplace --force
	cd $(SANITIZED) && PATH="$(BIN):$$PATH" PYTHONPATH="$$PWD" PYTHONMALLOC=malloc \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
		python -m pytest -q --capture=sys $(PYTEST_ARGS)

# Tests that start a process are left out, as qemu-user runs only the one that it is given.
arm: $(VENV)/installed-dev
	tools/test-arm "$(BIN)/python" $(ARM_TESTS) -k "not environment" $(PYTEST_ARGS)

wheel: $(VENV)/bin/pip
	tools/test-wheel "$(BIN)/python"

# The tests that use each dependency, with the lowest version that pyproject.toml allows.
lowest: $(VENV)/installed
	"$(BIN)/python" tools/test-lowest $(PYTEST_ARGS)

clean:
	rm -rf build dist *.egg-info $(VENV)/installed $(VENV)/installed-dev
	find w2rate -name '*.so' -delete

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(sys.argv[1])' \
		"w2rate needs Python 3.11 or later: name one, as in make PYTHON=python3.12"
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(COMPILED) | $(VENV)/bin/pip
	@echo "Installing and compiling w2rate, which takes a minute or two"
	"$(BIN)/python" -m pip install -q --disable-pip-version-check -e .
	@touch $@

$(VENV)/installed-dev: $(COMPILED) | $(VENV)/bin/pip
	@echo "Installing the test tools and compiling w2rate, which takes a few minutes"
	"$(BIN)/python" -m pip install -q --disable-pip-version-check -e '.[dev]'
	@touch $@ $(VENV)/installed
