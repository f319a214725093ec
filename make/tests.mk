# Debian's pytest belongs to the system's Python, which may not be the first on the path.
PYTHON ?= /usr/bin/python3
TEST_JOBS ?= 2

# Another make file may add to UNIT_EXTRA_SOURCES, to test code from outside analyze/.
UNIT_SOURCES := $(sort $(wildcard tests/unit/*.c)) $(UNIT_EXTRA_SOURCES)
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/analyzer/%.o)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(filter-out %/main.o,$(ANALYZER_OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcunit $(ANALYZER_LIBS)

-include $(UNIT_OBJECTS:.o=.d)

# $(call pytest,DIRECTORY) tests the analyzer in DIRECTORY with the ordinary recorder.
pytest = PYTHONUTF8=1 LIBSPANTRACE=$(abspath $(BUILD))/libspantrace.so \
	SPANANALYZE=$(abspath $1)/spananalyze UNIT_TESTS=$(abspath $1)/unit-tests \
	$(PYTHON) -m pytest -q -n $(TEST_JOBS)
run_tests = $(call pytest,$1) tests/e2e tests/unit $(PYTEST_FLAGS)

# $(call build_variant,NAME,CFLAGS) builds the analyzer and its unit tests in $(BUILD)/NAME.
build_variant = $(MAKE) BUILD=$(BUILD)/$1 CFLAGS='$2' $(BUILD)/$1/spananalyze $(BUILD)/$1/unit-tests

SANITIZE_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
TSAN_FLAGS := -O1 -g -fsanitize=thread
SOAK_ROUNDS ?= 20

.PHONY: test test-slow unit sanitize tsan soak coverage
test: all $(BUILD)/unit-tests ## run the unit and end-to-end tests
	@$(call run_tests,$(BUILD)) -m 'not slow'

test-slow: all ## run the tests of failing system calls, and of the page in Firefox
	@$(call run_tests,$(BUILD)) -m slow

unit: $(BUILD)/unit-tests ## run the unit tests alone
	$<

# Some tests preload the recorder into the analyzer, which puts ASan's runtime second.
sanitize: all ## run the analyzer's tests under ASan and UBSan
	+$(call build_variant,sanitize,$(SANITIZE_FLAGS))
	@ln -sf ../libspantrace.so $(BUILD)/sanitize/ # where `record` looks for it
	@ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
		$(call run_tests,$(BUILD)/sanitize) -m 'not recorder and not unsanitized'

tsan: all ## run the analyzer's threads under ThreadSanitizer
	+$(MAKE) CC=clang BUILD=$(BUILD)/tsan CFLAGS='$(TSAN_FLAGS)' $(BUILD)/tsan/spananalyze
	@TSAN_OPTIONS=exitcode=99:halt_on_error=1 $(call pytest,$(BUILD)/tsan) -m threaded \
		tests/e2e $(PYTEST_FLAGS)

soak: all $(BUILD)/unit-tests ## run the tests SOAK_ROUNDS times while every core is kept busy
	@scripts/soak $(SOAK_ROUNDS) env $(call run_tests,$(BUILD))

coverage: all ## show which of the analyzer's lines the tests reach
	+$(call build_variant,coverage,-O0 -g --coverage)
	find $(BUILD)/coverage -name '*.gcda' -delete
	@$(call run_tests,$(BUILD)/coverage)
	gcovr --filter analyze/ --txt --html-details $(BUILD)/coverage/index.html $(BUILD)/coverage
