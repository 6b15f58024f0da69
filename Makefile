# The front door to CMake, the tests and the benchmark. CONTRIBUTING.md describes each target.

PREFIX ?= /usr/local
VARIANT ?= release
BUILD ?= $(if $(filter release,$(VARIANT)),build,build-$(VARIANT))
JOBS ?= $(shell nproc)
# Tests spend much of their time waiting, so more of them run than there are cores.
TEST_JOBS ?= $(shell echo $$(($(JOBS) < 4 ? 2 * $(JOBS) : 8)))
# Debian's python3-* packages belong to this interpreter, whichever is first on PATH.
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 20
# A conda environment with the newest libssh and OpenSSH.
NEWEST ?= $(CURDIR)/build-conda

sanitize = -DCMAKE_C_COMPILER=clang -DHAWSER_SANITIZE=
flags_release :=
flags_asan := $(sanitize)address,undefined
flags_tsan := $(sanitize)thread
flags_fuzz := $(sanitize)fuzzer-no-link,address,undefined
flags_newest := -DCMAKE_PREFIX_PATH=$(NEWEST)
ifeq ($(origin flags_$(VARIANT)),undefined)
$(error VARIANT is release, asan, tsan, fuzz or newest)
endif

SETUP = scripts/setup $(if $(filter asan tsan fuzz,$(VARIANT)),sanitize)
CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(flags_$(VARIANT)) $(CMAKE_FLAGS)
NINJA = ninja -C $(BUILD) -j $(JOBS) -k 0 $(if $(MAKE_TERMOUT),,--quiet)
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
# After `sudo make install`, the build folder still belongs to the checkout's owner.
RETURN_BUILD = $(if $(and $(SUDO_UID),$(if $(AS_ROOT),,root)),chown -hR --reference=. $(BUILD),true)
PYTEST = $(PYTHON) -m pytest
E2E_TARGETS = commands preload-home program example
# As one shell word: ~ is the home folder, and a relative path starts here.
folder = "$$(realpath -ms -- '$(subst ','\'',$(if $(filter ~/%,$(firstword $(1))),$(subst ~,$(HOME),$(1)),$(1)))')"

export HAWSER_BUILD := $(if $(filter /%,$(BUILD)),,$(CURDIR)/)$(BUILD)
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all configure configure-tests demo test test-slow faults soak target unit e2e fuzz \
        bench bench-quick lint format installable install uninstall deb clean

all: setup-build configure
	@$(NINJA) commands

setup-%:
	@$(SETUP) $*

configure:
	@test -f $(BUILD)/build.ninja -a -z '$(CMAKE_FLAGS)' || $(CONFIGURE)

configure-tests:
	@grep -qs '^HAWSER_TESTS:BOOL=ON' $(BUILD)/CMakeCache.txt && test -f $(BUILD)/build.ninja || \
	    $(CONFIGURE) -DHAWSER_TESTS=ON -DHAWSER_WERROR=ON

ifeq ($(VARIANT),newest)
export HAWSER_TEST_SSHD := $(NEWEST)/bin/sshd
configure configure-tests: $(NEWEST)/bin/sshd
$(NEWEST)/bin/sshd:
	micromamba create -q -y -p $(NEWEST) -c conda-forge libssh openssh
endif

demo: setup-demo all
	@scripts/demo

test: unit e2e

test-slow: setup-slow configure-tests
	@$(NINJA) $(E2E_TARGETS)
	@$(PYTEST) -m slow -n $(TEST_JOBS) --dist loadgroup $(ARGS)

# The long forms of two of those.
faults:
	@HAWSER_FAULT_SEEDS=1000 HAWSER_FAULT_ALLOCATION_STEP=1 \
	    $(MAKE) test-slow ARGS='tests/e2e/test_faults.py -k "not soak"'

soak:
	@HAWSER_SOAK_SECONDS=1200 $(MAKE) test-slow ARGS='tests/e2e/test_faults.py -k soak -rP'

target: setup-test configure-tests
	@$(NINJA) $(T)

unit: setup-test configure-tests
	@$(NINJA) $(if $(T),$(T:%=unit-test_%),unit)
	@cd $(BUILD) && ctest -j $(JOBS) --output-on-failure $(if $(T),-R '^test_($(subst $() ,|,$(T)))$$')

e2e: setup-test configure-tests
	@$(NINJA) $(if $(T),commands preload-home $(P:%=program-%),$(E2E_TARGETS))
	@$(PYTEST) $(if $(T),$(T:%=tests/e2e/test_%.py),-m 'not slow' -n $(TEST_JOBS)) $(ARGS)

fuzz:
	@$(MAKE) target VARIANT=fuzz BUILD=build-fuzz T='$(if $(T),$(T:%=fuzz-fuzz_%),fuzz)'
	@scripts/fuzz build-fuzz $(FUZZ_SECONDS) $(T)

bench bench-quick: setup-bench configure-tests
	@$(NINJA) commands program wanlink
	@$(AS_ROOT) env HAWSER_BUILD="$$HAWSER_BUILD" $(PYTHON) -Bm bench $(if $(filter %-quick,$@),--quick) \
	    $(if $(wildcard $(NEWEST)/bin/ssh),--new-openssh $(NEWEST)) $(ARGS)

lint: setup-lint configure-tests
	@PYTHON=$(PYTHON) scripts/lint $(BUILD) $(FILES)

format:
	@clang-format -i $(or $(FILES),$$(git ls-files -co --exclude-standard '*.[ch]'))

installable: setup-install configure
	@$(NINJA) installable

install: installable
	@umask 022 && cmake --install $(BUILD) --prefix $(call folder,$(PREFIX))
	@$(RETURN_BUILD)

uninstall: installable
	@scripts/uninstall $(BUILD) $(call folder,$(PREFIX))
	@$(RETURN_BUILD)

deb: setup-package installable
	@umask 022 && cd $(BUILD) && cpack

clean:
	rm -rf build build-*
