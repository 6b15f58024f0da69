# The front door to CMake, the tests and the benchmark. CONTRIBUTING.md describes each target.

VARIANT ?= release
BUILD ?= $(if $(filter release,$(VARIANT)),build,build-$(VARIANT))
JOBS ?= $(shell nproc)
# Debian's python3-* packages belong to this interpreter, whichever is first on PATH.
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 20

flags_release :=
flags_asan := -DCMAKE_C_COMPILER=clang -DHAWSER_SANITIZE=address,undefined
flags_tsan := -DCMAKE_C_COMPILER=clang -DHAWSER_SANITIZE=thread
flags_fuzz := -DCMAKE_C_COMPILER=clang -DHAWSER_SANITIZE=fuzzer-no-link,address,undefined
ifeq ($(origin flags_$(VARIANT)),undefined)
$(error VARIANT is release, asan, tsan or fuzz)
endif

CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(flags_$(VARIANT)) $(CMAKE_FLAGS)
NINJA = ninja -C $(BUILD) -j $(JOBS) -k 0 $(if $(MAKE_TERMOUT),,--quiet)
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
PYTEST = HAWSER_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all configure configure-tests target unit e2e fuzz bench lint format clean

all: configure
	@$(NINJA)

configure:
	@test -f $(BUILD)/build.ninja -a -z '$(CMAKE_FLAGS)' || $(CONFIGURE)

configure-tests:
	@grep -qs '^HAWSER_TESTS:BOOL=ON' $(BUILD)/CMakeCache.txt && test -f $(BUILD)/build.ninja || \
	    $(CONFIGURE) -DHAWSER_TESTS=ON -DHAWSER_WERROR=ON

target: configure-tests
	@$(NINJA) $(T)

unit: configure-tests
	@$(NINJA) $(if $(T),$(T:%=unit-test_%),unit)
	@cd $(BUILD) && ctest -j $(JOBS) --output-on-failure $(if $(T),-R '^test_($(subst $() ,|,$(T)))$$')

e2e: configure-tests
	@$(NINJA) $(if $(T),all $(P:%=program-%),all program example)
	@$(PYTEST) $(if $(T),$(T:%=tests/e2e/test_%.py),-n $(JOBS)) $(ARGS)

fuzz:
	@$(MAKE) target VARIANT=fuzz BUILD=build-fuzz T='$(if $(T),$(T:%=fuzz-fuzz_%),fuzz)'
	@scripts/fuzz build-fuzz $(FUZZ_SECONDS) $(T)

bench: configure-tests
	@$(NINJA) all program wanlink
	@$(AS_ROOT) env HAWSER_BUILD=$(abspath $(BUILD)) $(PYTHON) -Bm bench $(ARGS)

lint: configure-tests
	@PYTHON=$(PYTHON) scripts/lint $(BUILD) $(FILES)

format:
	@clang-format -i $(or $(FILES),$$(git ls-files -co --exclude-standard '*.[ch]'))

clean:
	rm -rf build build-*
