// A bare read of the cycle counter: the least that timing an event can cost.
#ifndef BENCH_PROGRAMS_CYCLE_COUNTER_H
#define BENCH_PROGRAMS_CYCLE_COUNTER_H

static inline void read_cycle_counter(void) {
#ifdef __x86_64__
    __asm__ volatile("rdtsc" : : : "rax", "rdx");
#else
    __asm__ volatile("mrs x9, cntvct_el0" : : : "x9");
#endif
}

#endif
