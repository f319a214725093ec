// What the CPU samples cover, in the same words and keys in every view.
#ifndef ANALYZE_PRESENT_CPU_H
#define ANALYZE_PRESENT_CPU_H

#include "analyze/present/output/json.h"
#include "analyze/replay/replay.h"

// "4.93 s in 1,231 samples, 250 a second", "besides, 3 ms in the tracer and …", and the two
// together. The caller frees them.
char *describe_sampled_cpu(const struct cpu_totals *cpu);
char *describe_other_cpu(const struct cpu_totals *cpu);
char *describe_cpu_samples(const struct cpu_totals *cpu);
// These two do nothing if CPU time was not sampled. `title` starts the line.
void print_cpu_samples(const char *title, const struct cpu_totals *cpu);
void json_cpu_samples(struct json *json, const char *key, const struct cpu_totals *cpu);

#endif
