# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, linked with the analyzer's sources. It starts
# from $(FUZZ_BUILD)/NAME.corpus/, and from tests/fuzz/seeds/NAME/ if that exists.
FUZZ_SECONDS ?= 10
FUZZ_SEED ?= 1
ALL_FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(sort $(wildcard tests/fuzz/*_fuzz.c)))
FUZZERS ?= $(ALL_FUZZERS)

# Whatever is neither a source nor a fuzzer's folder of seeds would never be read.
STRAY_SEEDS = $(filter-out %.c %.h tests/fuzz/seeds $(ALL_FUZZERS:%=tests/fuzz/seeds/%), \
	$(wildcard tests/fuzz/* tests/fuzz/seeds/*))

FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(filter-out %/main.o,$(ANALYZER_SOURCES:%.c=$(FUZZ_BUILD)/%.o))

$(FUZZ_BUILD)/%.o: %.c
	@mkdir -p $(@D)
	clang $(PROJECT_FLAGS) $(WARNINGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

# An archive, so that each fuzzer carries only the code that it can reach.
$(FUZZ_BUILD)/analyzer.a: $(FUZZ_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

$(FUZZ_BUILD)/%_fuzz: $(FUZZ_BUILD)/tests/fuzz/%_fuzz.o $(FUZZ_BUILD)/analyzer.a
	clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(ANALYZER_LIBS)

$(FUZZ_BUILD)/write-seeds: $(FUZZ_BUILD)/tests/fuzz/write_seeds.o \
		$(FUZZ_BUILD)/tests/unit/trace_script.o $(FUZZ_BUILD)/analyzer.a
	clang $(FUZZ_FLAGS) -o $@ $^ $(ANALYZER_LIBS)

$(FUZZ_BUILD)/seeded: $(FUZZ_BUILD)/write-seeds
	mkdir -p $(@D)/container.corpus $(@D)/chunk.corpus
	$< $(@D)/container.corpus/seed $(@D)/chunk.corpus/seed && touch $@

.PHONY: fuzz check-seeds
fuzz: $(FUZZERS:%=fuzz-%) ## run each fuzzer for FUZZ_SECONDS

check-seeds:
	$(if $(STRAY_SEEDS),$(error no fuzzer reads $(STRAY_SEEDS): \
		the seeds of tests/fuzz/NAME_fuzz.c belong in tests/fuzz/seeds/NAME/))

fuzz-%: check-seeds $(FUZZ_BUILD)/%_fuzz $(FUZZ_BUILD)/seeded
	@mkdir -p $(FUZZ_BUILD)/$*.corpus
	$(FUZZ_BUILD)/$*_fuzz -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=60 \
		-rss_limit_mb=2048 -verbosity=0 -print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(FUZZ_BUILD)/$*.corpus $(wildcard tests/fuzz/seeds/$*)

.PRECIOUS: $(FUZZ_BUILD)/%.o $(FUZZ_BUILD)/%_fuzz
-include $(FUZZ_OBJECTS:.o=.d) $(wildcard $(FUZZ_BUILD)/tests/*/*.d)
