// Entry 8 8 is the notice of CPU samples. Records 22 and 23 are a sample and a clock reading.
#include "tests/unit/played.h"
#include "tests/unit/unit.h"

TEST(cpu_sample_belongs_to_the_innermost_span_and_the_tracers_time_to_none) {
    PLAY("process 9 1; entry 8 8 1000; begin outer; record 22 0 100 7; begin inner;"
         "record 22 0 20 0; record 22 0 0 30; end; end; record 23 200 0; exit 0",
         NULL);
    CU_ASSERT_EQUAL(SPAN("inner", 0).self.sampled_cpu_ns, 20);
    CU_ASSERT_EQUAL(SPAN("outer", 0).self.sampled_cpu_ns, 100);
    CU_ASSERT_EQUAL(SPAN("outer", 0).total.sampled_cpu_ns, 120);
    const struct cpu_totals *cpu = &played.result->cpu;
    CU_ASSERT_EQUAL(cpu->requested_hz, 1000);
    CU_ASSERT_EQUAL(cpu->sample_count, 2);
    CU_ASSERT_EQUAL(cpu->tracer_ns, 37);
    CU_ASSERT_EQUAL(cpu->unsampled_ns, 43);
}

TEST(unsampled_time_counts_once_across_an_exec) {
    PLAY("process 9 1; entry 8 8 1000; @1 record 22 0 100 0; record 23 110 0; flush;"
         "@2 exec 9 next; @3 process 9 1; entry 8 8 1000; @4 record 22 0 50 0; record 23 165 0;"
         "exit 0",
         NULL);
    CU_ASSERT_EQUAL(played.result->cpu.sampled_ns, 150);
    CU_ASSERT_EQUAL(played.result->cpu.unsampled_ns, 15);
    CU_ASSERT_EQUAL(played.result->cpu.used_ns, 165);
}

TEST(window_has_only_its_own_unsampled_time) {
    PLAY("process 9 1; entry 8 8 1000; @1 record 22 0 100 0; record 23 400 0;"
         "@20 record 22 0 50 0; record 23 460 0; exit 0",
         &(struct replay_options){.from.time_ns = 10});
    CU_ASSERT_EQUAL(played.result->cpu.sampled_ns, 50);
    CU_ASSERT_EQUAL(played.result->cpu.unsampled_ns, 10);
}

TEST(program_without_cpu_samples_among_sampled_ones_is_reported) {
    PLAY("process 9 1; entry 8 8 1000; exit 0; process 10 9; exit 0", NULL);
    WARNS("1 program ran without SPANTRACE_CPU");
}
