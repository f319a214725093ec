// CPU samples, and the time that none of them stands for.
#include "analyze/replay/state.h"

// Less than this is normal: a program's loading, and the end of each thread.
enum { NOTABLE_UNSAMPLED_NS = 50000000, NOTABLE_UNSAMPLED_DIVISOR = 10 };

void play_cpu_sample(struct replay *replay, struct stream *stream, struct cursor *payload) {
    struct thread_state *thread = stream->thread;
    struct process_state *process = stream->process;
    uint32_t stack = translate_id(stream, &stream->stacks, cursor_varint(payload), UNKNOWN_STACK);
    uint64_t cpu_ns = cursor_varint(payload);
    uint64_t tracer_ns = cursor_varint(payload);
    if (payload->failed)
        return;
    add_saturating(&process->cpu.explained_ns, saturating_sum(cpu_ns, tracer_ns));
    if (!thread->is_counted)
        return;
    struct cpu_totals *totals = &process->result->cpu;
    add_saturating(&totals->tracer_ns, tracer_ns);
    if (!cpu_ns)
        return;
    totals->sample_count++;
    add_saturating(&totals->sampled_ns, cpu_ns);
    process->result->faults.cut_cpu_samples += (stack & ID_IS_CUT) != 0;
    add_saturating(&thread->top->instance.self.sampled_cpu_ns, cpu_ns);
    NOTIFY(process, on_cpu_sample,
           &(struct cpu_sample){now_ns(replay), cpu_ns, stack & ~(uint32_t)ID_IS_CUT,
                                thread->top->instance.path, thread->id});
}

static uint64_t excess(uint64_t value, uint64_t part) {
    return value > part ? value - part : 0;
}

void play_cpu_clock(struct replay *replay, struct process_state *process, struct cursor *payload) {
    struct cpu_account *account = &process->cpu;
    uint64_t used_ns = excess(cursor_varint(payload), account->before_exec_ns);
    uint64_t flags = cursor_varint(payload);
    if (payload->failed || now_ns(replay) < replay->trace->start_ns)
        return;
    if (process->info->starts_late && !account->has_reading) // the earlier samples are gone
        account->explained_ns = account->used_before_from_ns = used_ns;
    account->has_reading = true;
    account->unsampled_ns = excess(used_ns, account->explained_ns);
    if (!replay->is_past_from) {
        account->used_before_from_ns = used_ns;
        account->unsampled_before_from_ns = account->unsampled_ns;
        return;
    }
    struct cpu_totals *totals = &process->result->cpu;
    totals->used_ns = excess(used_ns, account->used_before_from_ns);
    totals->unsampled_ns = excess(account->unsampled_ns, account->unsampled_before_from_ns);
    totals->is_user_only |= flags & CPU_USER_ONLY;
}

// An exec does not reset the process's clock.
void start_cpu_account(const struct replay *replay, struct process_state *process) {
    if (!process->info->is_exec || process->info->parent == NO_ID)
        return;
    const struct cpu_account *earlier = &replay->processes[process->info->parent].cpu;
    process->cpu.before_exec_ns = saturating_sum(
        earlier->before_exec_ns, saturating_sum(earlier->explained_ns, earlier->unsampled_ns));
}

void add_cpu_totals(struct replay_result *result, const struct trace_process *info,
                    const struct cpu_totals *part) {
    struct cpu_totals *sum = &result->cpu;
    sum->requested_hz = later_of(sum->requested_hz, info->cpu_hz);
    sum->sample_count += part->sample_count;
    add_saturating(&sum->sampled_ns, part->sampled_ns);
    add_saturating(&sum->tracer_ns, part->tracer_ns);
    add_saturating(&sum->unsampled_ns, part->unsampled_ns);
    add_saturating(&sum->used_ns, part->used_ns);
    sum->is_user_only |= part->is_user_only;
    sum->processes_left_out += !info->cpu_hz && !info->is_placeholder;
    if (info->cpu_errno)
        health_warn(&result->health, HEALTH_NOTE, "a thread's CPU time could not be sampled: %s",
                    strerror(info->cpu_errno));
}

void describe_cpu_totals(const struct cpu_totals *cpu, struct health *health) {
    if (cpu->requested_hz && cpu->processes_left_out)
        health_warn(health, HEALTH_NOTE,
                    "%s program%s ran without SPANTRACE_CPU, and gave no CPU samples",
                    format_count(cpu->processes_left_out).text, plural(cpu->processes_left_out));
    // A process that was killed has samples from after the last reading of its clock.
    uint64_t used_ns =
        later_of(cpu->used_ns, saturating_sum(cpu->unsampled_ns,
                                              saturating_sum(cpu->sampled_ns, cpu->tracer_ns)));
    if (cpu->unsampled_ns < NOTABLE_UNSAMPLED_NS ||
        cpu->unsampled_ns < used_ns / NOTABLE_UNSAMPLED_DIVISOR)
        return;
    health_warn(health, HEALTH_NOTE, "%s of %s of CPU time was not sampled, and is in no row: %s",
                format_duration(cpu->unsampled_ns).text, format_duration(used_ns).text,
                cpu->is_user_only
                    ? "before Linux 5.10, that includes all time in the kernel"
                    : "it went to starting programs, to short threads, or to threads that the "
                      "sampling signal cannot reach");
}
