# The programs of the benchmark's `baselines` section.
bench-programs: $(BENCH)/requests $(BENCH)/server

$(BENCH)/requests: bench/programs/requests.c preload/spantrace.h
	@$(BENCH_COMPILE)

$(BENCH)/server: bench/workloads/server.cpp preload/spantrace.h
	@mkdir -p $(@D) && $(CXX) -Ipreload -O2 -g $< -o $@
