# A front for CMake. Every target but `all` first installs the Debian packages that it lacks.
#
#   make              build/fluoro
#   make demo         trace Debian's sqlite3 and show the report
#   make install      into PREFIX                       PREFIX=~/.local needs no root
#   make deb          build/fluoro_VERSION_amd64.deb
#   make reference    write docs/reference.md anew
#   make test         every test                        ARGS='-L unit' goes to ctest
#   make sanitize     tests under ASan and UBSan, then `make races`
#   make races        the recorder's threads under ThreadSanitizer
#   make lint         every linter                      ARGS='format tidy' picks some
#   make fuzz         each fuzz target for FUZZ_SECONDS ARGS='names' picks some
#   make bench        the targets, beside uftrace       ARGS='--help' lists the options
#   make bench-NAME   only bench/bench_NAME.py, such as bench-library
#   make crosscheck   call counts against callgrind's   ARGS='lua' picks workloads
#   make soak         stock programs and CPython's tests ARGS='-k gdb' picks some
#   make random       random programs, from SEEDS       SEEDS=17 is one
#   make faults       each kind of kill KILLS times
#   make limits       the most threads, frames and functions
#   make survey       plan all of /usr/bin and /usr/lib ARGS='/opt' picks other folders
#   make clean-room   the README and the package, in a bare Debian root
#   make clean

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60
SEEDS ?= 0-319
KILLS ?= 200
MAKEFLAGS += --no-print-directory

build_preset = cmake --preset $(1) --log-level=NOTICE && cmake --build --preset $(1) --parallel $(JOBS)

# Runs the Python tests of a folder, with the harness of the end-to-end tests.
python_tests = PYTHONPATH=tests/e2e python3 -B -m unittest discover --verbose $(ARGS) -s

.PHONY: all demo install deb reference clean-room test sanitize races lint fuzz bench crosscheck survey soak random faults limits clean
.NOTPARALLEL:

all:
	@$(call build_preset,default)

demo:
	@tools/packages build demo
	@$(call build_preset,default) --target fluoro
	build/fluoro record -- sqlite3 :memory: '.read bench/workloads/orders.sql' >/dev/null
	build/fluoro report

# Only bash expands the ~ of PREFIX=~/.local.
install:
	@tools/packages build
	@$(call build_preset,default)
	cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

deb:
	@tools/packages build deb
	@$(call build_preset,default)
	cd build && cpack && rm -rf _CPack_Packages

reference:
	@$(call build_preset,default) --target fluoro
	build/fluoro help --format markdown >docs/reference.md

clean-room:
	@tools/packages clean-room
	@tools/clean-room $(ARGS)

test:
	@tools/packages build test
	@$(call build_preset,default)
	ctest --preset default --parallel $(JOBS) $(ARGS)

sanitize:
	@tools/packages build test
	@$(call build_preset,sanitizer)
	ctest --preset sanitizer --parallel $(JOBS) $(ARGS)
	@$(if $(ARGS),,$(MAKE) races)

races:
	@tools/packages build test
	@$(call build_preset,races)
	ctest --preset races $(ARGS)

lint:
	@tools/packages build lint
	@tools/lint $(ARGS)

fuzz:
	@tools/packages build test fuzz
	@$(call build_preset,fuzz)
	@tools/fuzz $(FUZZ_SECONDS) $(ARGS)

bench:
	@tools/packages build bench
	@$(call build_preset,default)
	@bench/bench.py $(ARGS)
	@$(if $(ARGS),,for part in bench/bench_*.py; do echo; $$part || exit; done)

bench-%:
	@tools/packages build bench
	@$(call build_preset,default)
	@bench/bench_$*.py $(ARGS)

crosscheck:
	@tools/packages build crosscheck
	@$(call build_preset,default) --target fluoro
	@bench/callgrind.py $(ARGS)

soak:
	@tools/packages build soak
	@$(call build_preset,default) --target fluoro
	@$(python_tests) tests/soak

random faults limits:
	@tools/packages build test
	@$(call build_preset,default) --target fluoro
	@SEEDS=$(SEEDS) KILLS=$(KILLS) $(python_tests) tests/$@

survey:
	@tools/packages build survey
	@$(call build_preset,default) --target fluoro
	@bench/survey.py $(ARGS)

clean:
	rm -rf build build-sanitizer build-races build-fuzz build-lint
