#include "analyze/present/cpu.h"

#include "analyze/present/output/terminal.h"

#include <math.h>

// In each second of the program's CPU time.
static uint64_t real_hz(const struct cpu_totals *cpu) {
    return cpu->sampled_ns
               ? (uint64_t)round(1e9 * (double)cpu->sample_count / (double)cpu->sampled_ns)
               : 0;
}

char *describe_sampled_cpu(const struct cpu_totals *cpu) {
    char *rate = real_hz(cpu) < cpu->requested_hz - cpu->requested_hz / 10
                     ? xasprintf(" (of %s asked for)", format_count(cpu->requested_hz).text)
                     : xstrdup("");
    char *samples =
        cpu->sample_count
            ? xasprintf("%s%s in %s sample%s, %s a second%s", format_duration(cpu->sampled_ns).text,
                        cpu->is_user_only ? " outside the kernel" : "",
                        format_count(cpu->sample_count).text, plural(cpu->sample_count),
                        format_count(real_hz(cpu)).text, rate)
            : xstrdup("no sample");
    free(rate);
    return samples;
}

char *describe_other_cpu(const struct cpu_totals *cpu) {
    return xasprintf("besides, %s in the tracer and %s not sampled",
                     format_duration(cpu->tracer_ns).text, format_duration(cpu->unsampled_ns).text);
}

char *describe_cpu_samples(const struct cpu_totals *cpu) {
    char *samples = describe_sampled_cpu(cpu), *other = describe_other_cpu(cpu);
    char *text = xasprintf("%s; %s", samples, other);
    free(other);
    free(samples);
    return text;
}

void print_cpu_samples(const char *title, const struct cpu_totals *cpu) {
    if (!cpu->requested_hz)
        return;
    char *text = describe_cpu_samples(cpu);
    print_paragraph(STYLE_DIM, "%s: %s.", title, text);
    free(text);
}

void json_cpu_samples(struct json *json, const char *key, const struct cpu_totals *cpu) {
    if (!cpu->requested_hz)
        return;
    json_begin_object(json, key);
    json_uint(json, "requested_hz", cpu->requested_hz);
    json_uint(json, "real_hz", real_hz(cpu));
    json_uint(json, "samples", cpu->sample_count);
    json_uint(json, "sampled_cpu_ns", cpu->sampled_ns);
    json_uint(json, "tracer_cpu_ns", cpu->tracer_ns);
    json_uint(json, "unsampled_cpu_ns", cpu->unsampled_ns);
    json_boolean(json, "user_only", cpu->is_user_only);
    json_end_object(json);
}
