// The sums at the end of a replay: of all the chosen processes, or of those with one pid, and
// of the shards of a trace.
#include "analyze/replay/accounts.h"

static void add_faults(struct replay_faults *sum, const struct replay_faults *part) {
    enum { COUNT = sizeof *sum / sizeof(uint64_t) };
    uint64_t sums[COUNT], parts[COUNT];
    memcpy(sums, sum, sizeof sums);
    memcpy(parts, part, sizeof parts);
    for (size_t i = 0; i < COUNT; i++)
        sums[i] += parts[i];
    memcpy(sum, sums, sizeof sums);
}

void conclude_result(const struct replay *replay, struct replay_result *result) {
    const struct catalog *catalog = replay->catalog;
    (void)ARRAY_AT(&result->pools, catalog->pools.count - 1);
    struct heap_totals *heap = result->pool == HEAP_POOL ? &result->totals : result->pools.items;
    for (size_t id = 0; id < replay->trace->processes.count; id++) {
        const struct trace_process *info = &replay->trace->processes.items[id];
        struct process_result *process = &result->processes[id];
        if (!process->is_chosen)
            continue;
        result->running_count += info->end == PROCESS_RUNNING;
        result->thread_count += process->thread_count;
        result->span_count += process->span_count;
        result->tracer_ns += process->tracer_ns;
        add_cpu_totals(result, info, &process->cpu);
        add_faults(&result->faults, &process->faults);
        if (result->pool == HEAP_POOL)
            process->totals.sample_interval_bytes = info->sample_interval_bytes;
        if (info->sample_interval_bytes > heap->sample_interval_bytes)
            heap->sample_interval_bytes = info->sample_interval_bytes;
    }
    result->pools.items[result->pool] = result->totals;
    health_merge(&result->health, &replay->trace->health, "");
    // Every other sum of sizes is a part of one of these two.
    for (size_t pool = 0; pool < result->pools.count; pool++)
        if (result->pools.items[pool].allocated_bytes == SATURATED ||
            result->pools.items[pool].freed_bytes == SATURATED)
            health_warn(
                &result->health, HEALTH_NOTE,
                "the byte totals of '%s' pass 2^64: a sum shown as 16.0 EiB is at least that",
                catalog_pool_name(catalog, pool));
    describe_faults(&result->faults, &result->health);
    describe_cpu_totals(&result->cpu, &result->health);
}

// The peak is the greater one, which is right for processes that run one after another.
static void add_later_totals(struct heap_totals *sum, const struct heap_totals *part) {
    sum->allocations += part->allocations;
    add_saturating(&sum->allocated_bytes, part->allocated_bytes);
    sum->deallocations += part->deallocations;
    add_saturating(&sum->freed_bytes, part->freed_bytes);
    sum->temporary_allocations += part->temporary_allocations;
    sum->live_blocks += part->live_blocks;
    add_saturating(&sum->live_bytes, part->live_bytes);
    sum->left_blocks += part->left_blocks;
    add_saturating(&sum->left_bytes, part->left_bytes);
    sum->leaver_count += part->leaver_count;
    if (part->peak_bytes > sum->peak_bytes) {
        sum->peak_bytes = part->peak_bytes;
        sum->peak = part->peak;
    }
    sum->sample_count += part->sample_count;
    sum->allocations_variance += part->allocations_variance;
    sum->allocated_bytes_variance += part->allocated_bytes_variance;
    sum->live_bytes_variance += part->live_bytes_variance;
    sum->left_bytes_variance += part->left_bytes_variance;
}

struct replay_result *replay_result_of_pid(struct replay *replay, uint32_t pid) {
    const struct replay_result *whole = &replay->result;
    struct replay_result *result = &replay->pid_result;
    size_t count = replay->trace->processes.count;
    release_result(result);
    *result =
        (struct replay_result){.now = whole->now,
                               .pool = whole->pool,
                               .processes = xcalloc(count, sizeof *result->processes),
                               .faults = {.damaged_chunks = whole->faults.damaged_chunks,
                                          .malformed_records = whole->faults.malformed_records}};
    for (size_t id = 0; id < count; id++) {
        const struct process_result *process = &whole->processes[id];
        if (replay->trace->processes.items[id].pid != pid)
            continue;
        result->processes[id] = *process;
        add_later_totals(&result->totals, &process->totals);
        for (size_t pool = 0; pool < process->other_pools.count; pool++)
            add_later_totals(ARRAY_AT(&result->pools, pool), &process->other_pools.items[pool]);
    }
    conclude_result(replay, result);
    return result;
}

static bool has_earlier_peak(const struct heap_totals *totals, const struct heap_totals *than) {
    return totals->peak_bytes > than->peak_bytes ||
           (totals->peak_bytes == than->peak_bytes && totals->peak.time_ns < than->peak.time_ns);
}

// The shard's own totals have the overlapping processes too, so only their peak is of use.
static bool absorb_pool(struct replay *replay, struct replay *shard, uint32_t pool) {
    struct heap_totals *sum = pool_totals(replay, pool), peak = *pool_totals(shard, pool);
    bool has_peak = has_earlier_peak(&peak, sum);
    peak = has_peak ? peak : *sum;
    for (size_t id = 0; id < shard->process_count; id++) {
        const struct process_result *process = shard->processes[id].result;
        if (shard->processes[id].role != PROCESS_OWNED)
            continue;
        if (pool == HEAP_POOL)
            add_later_totals(sum, &process->totals);
        else if (pool < process->other_pools.count)
            add_later_totals(sum, &process->other_pools.items[pool]);
    }
    sum->peak_bytes = peak.peak_bytes;
    sum->peak = (struct moment){peak.peak.time_ns, 0};
    return has_peak;
}

bool replay_absorb(struct replay *replay, struct replay *shard) {
    struct replay_result *result = &replay->result;
    absorb_pool(replay, shard, MMAP_POOL);
    bool has_peak = absorb_pool(replay, shard, HEAP_POOL);
    for (size_t id = 0; id < shard->process_count; id++) {
        if (shard->processes[id].role == PROCESS_OWNED) {
            result->processes[id] = shard->result.processes[id];
            shard->result.processes[id] = (struct process_result){0};
        }
    }
    result->now = (struct moment){later_of(now_ns(replay), now_ns(shard)), 0};
    result->longest_flush_ns = later_of(result->longest_flush_ns, shard->result.longest_flush_ns);
    add_faults(&result->faults, &shard->result.faults);
    return has_peak;
}

void release_result(struct replay_result *result) {
    free(result->pools.items);
    free(result->processes);
    health_release(&result->health);
}
