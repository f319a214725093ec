# The programs of the benchmark's `baselines` and `gate` sections.
bench-programs: $(BENCH)/requests $(BENCH)/steps $(BENCH)/server

$(BENCH)/requests $(BENCH)/steps: $(BENCH)/%: bench/programs/%.c preload/spantrace.h
	@$(BENCH_COMPILE)

$(BENCH)/server: bench/workloads/server.cpp preload/spantrace.h
	@mkdir -p $(@D) && $(CXX) -Ipreload -O2 -g $< -o $@
