BENCH := $(BUILD)/bench
BENCH_COMPILE = mkdir -p $(@D) && $(CC) $(PROJECT_FLAGS) $(WARNINGS) -Ipreload -O2 -g -pthread $< -o $@
ROUNDS ?= 9
SCALE ?= 1

$(BENCH)/churn: bench/workloads/churn.c
	@$(BENCH_COMPILE)

$(BENCH)/measure $(BENCH)/repeat $(BENCH)/heaps $(BENCH)/shares $(BENCH)/tasks: $(BENCH)/%: bench/programs/%.c preload/spantrace.h
	@$(BENCH_COMPILE)

$(BENCH)/forward.so: bench/programs/floor.c
	@$(BENCH_COMPILE) -shared -fPIC -fno-plt

$(BENCH)/clock.so: bench/programs/floor.c
	@$(BENCH_COMPILE) -shared -fPIC -fno-plt -DREAD_CLOCK

$(BENCH)/idle_thread.so: bench/programs/idle_thread.c
	@$(BENCH_COMPILE) -shared -fPIC

$(BENCH)/attached_host: tests/programs/attached_host.c
	@$(BENCH_COMPILE) -Wno-missing-prototypes

$(BENCH)/lookup.so: tests/programs/lookup_module.c
	@$(BENCH_COMPILE) -shared -fPIC

.PHONY: bench bench-programs
bench-programs: $(addprefix $(BENCH)/,attached_host churn heaps measure repeat shares tasks \
	forward.so clock.so idle_thread.so lookup.so)

bench: all bench-programs ## compare with heaptrack; takes ROUNDS, SCALE, SECTIONS, WORKLOADS and EARLIER
	@$(PYTHON) bench/run.py --build $(BUILD) --rounds $(ROUNDS) --scale $(SCALE) \
		$(if $(SECTIONS),--sections $(SECTIONS)) $(if $(WORKLOADS),--workloads $(WORKLOADS)) \
		$(if $(EARLIER),--earlier $(EARLIER))
