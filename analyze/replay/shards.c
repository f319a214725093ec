#include "analyze/replay/shards.h"

#include "analyze/read/generated_code.h"
#include "collector/format/languages.h"

#include <sys/param.h>

// Fewer take a few hundredths of a second.
enum { LEAST_EVENTS = 1 << 20 };
enum { FIRST_MINOR_WITH_SPAN_NOTICE = 4 };
// No shard may have more of the trace than this.
#define GREATEST_SHARE 0.75

struct family {
    uint64_t start_ns, end_ns;
    uint64_t weight; // its chunks' decompressed bytes
    uint32_t shard;
};

typedef ARRAY(struct family) family_list;

// An exec does not reset the CPU clock, so a sampled image needs the one before it.
static bool joins_parent(const struct trace_process *process) {
    return process->parent != NO_ID && (process->is_fork || (process->is_exec && process->cpu_hz));
}

static void note_time(struct family *family, uint64_t time_ns) {
    family->end_ns = MAX(family->end_ns, time_ns);
}

// Fills in each process's index among the families.
static family_list find_families(const struct trace *trace, uint32_t *family_ids) {
    family_list families = {0};
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct trace_process *process = &trace->processes.items[id];
        family_ids[id] = joins_parent(process) ? family_ids[process->parent] : families.count;
        struct family *family = ARRAY_AT(&families, family_ids[id]);
        family->start_ns =
            joins_parent(process) ? MIN(family->start_ns, process->start_ns) : process->start_ns;
        note_time(family, MAX(MAX(process->start_ns, process->fork_ns), process->end_ns));
    }
    for (size_t i = 0; i < trace->chunks.count; i++) {
        const struct trace_chunk *chunk = &trace->chunks.items[i];
        struct family *family = ARRAY_AT(&families, family_ids[chunk->process]);
        family->weight += chunk->plain_bytes;
        note_time(family,
                  chunk->entry == NO_ID
                      ? MAX_TIME_NS
                      : trace_time_ns(trace, trace->entries.items[chunk->entry].written.ticks));
    }
    for (const struct trace_scan *scan = trace->scans.items;
         scan < trace->scans.items + trace->scans.count; scan++)
        note_time(ARRAY_AT(&families, family_ids[scan->process]), scan->time_ns);
    return families;
}

static int compare_starts(const void *left, const void *right, void *context) {
    const struct family *families = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return compare_numbers(families[a].start_ns, families[b].start_ns) ?: compare_numbers(a, b);
}

// Gives each family its shard, and each shard the start of its stretch. Returns how many there are.
static size_t cut_time(family_list families, uint64_t weight, size_t most_shards,
                       uint64_t *starts_ns) {
    uint32_t *order = xcalloc(families.count, sizeof *order);
    for (uint32_t i = 0; i < families.count; i++)
        order[i] = i;
    qsort_r(order, families.count, sizeof *order, compare_starts, families.items);
    size_t count = 1;
    uint64_t passed = 0;
    for (size_t i = 0; i < families.count; i++) {
        struct family *family = &families.items[order[i]];
        if (count < most_shards && passed &&
            passed + family->weight / 2 > weight / most_shards * count)
            starts_ns[count++] = family->start_ns;
        family->shard = (uint32_t)count - 1;
        passed += family->weight;
    }
    free(order);
    return count;
}

static enum process_role role_in(const struct family *family, size_t shard, uint64_t start_ns) {
    if (family->shard == shard)
        return PROCESS_OWNED;
    return family->shard < shard && family->end_ns >= start_ns ? PROCESS_OVERLAPPING
                                                               : PROCESS_ABSENT;
}

static struct trace_shards plan_shards(const struct trace *trace, size_t most_shards) {
    uint32_t *family_ids = xcalloc(trace->processes.count, sizeof *family_ids);
    family_list families = find_families(trace, family_ids);
    uint64_t weight = 0, heaviest = 0, starts_ns[MAX_PARALLEL_JOBS] = {0};
    for (size_t i = 0; i < families.count; i++)
        weight += families.items[i].weight;
    struct trace_shards shards = {.count = cut_time(families, weight, most_shards, starts_ns)};
    for (size_t shard = 0; shard < shards.count; shard++) {
        uint64_t played = 0;
        for (size_t i = 0; i < families.count; i++)
            if (role_in(&families.items[i], shard, starts_ns[shard]) != PROCESS_ABSENT)
                played += families.items[i].weight;
        heaviest = MAX(heaviest, played);
        shards.roles[shard] = xcalloc(trace->processes.count, sizeof **shards.roles);
        for (size_t id = 0; id < trace->processes.count; id++)
            shards.roles[shard][id] =
                role_in(ARRAY_AT(&families, family_ids[id]), shard, starts_ns[shard]);
    }
    if ((double)heaviest > GREATEST_SHARE * (double)weight)
        trace_shards_release(&shards);
    free(families.items);
    free(family_ids);
    return shards;
}

static bool has_only_heaps(const struct trace *trace) {
    if (trace->header.minor < FIRST_MINOR_WITH_SPAN_NOTICE || trace->damaged_bytes)
        return false;
    for (size_t id = 0; id < trace->processes.count; id++) {
        const struct trace_process *process = &trace->processes.items[id];
        // The names of a JVM's methods go into one table for the whole trace.
        if (process->has_spans || process->has_tasks || process->is_placeholder ||
            trace->code->processes.items[id].runtime & RUNTIME_JVM)
            return false;
    }
    return true;
}

struct trace_shards divide_trace(const struct trace *trace, size_t most_shards) {
    if (most_shards < 2 || trace->event_count < LEAST_EVENTS || trace->late_cause ||
        trace->is_running || trace->process_room || !has_only_heaps(trace))
        return (struct trace_shards){0};
    return plan_shards(trace, most_shards);
}

void trace_shards_release(struct trace_shards *shards) {
    for (size_t i = 0; i < shards->count; i++)
        free(shards->roles[i]);
    *shards = (struct trace_shards){0};
}
