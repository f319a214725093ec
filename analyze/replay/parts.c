#include "analyze/replay/parts.h"

#include "analyze/read/chunk_decoder.h"

#include <stdatomic.h>
#include <sys/param.h>

// Fewer take a few hundredths of a second.
enum { LEAST_EVENTS = 1 << 20 };
// No part may have more of the trace than this.
#define GREATEST_SHARE 0.75

struct family {
    uint64_t start_ns, end_ns;
    uint64_t weight; // its chunks' decompressed bytes
    uint32_t part;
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

// Gives each family its part, and each part the start of its stretch. Returns how many there are.
static size_t cut_time(family_list families, uint64_t weight, size_t most_parts,
                       uint64_t *starts_ns) {
    uint32_t *order = xcalloc(families.count, sizeof *order);
    for (uint32_t i = 0; i < families.count; i++)
        order[i] = i;
    qsort_r(order, families.count, sizeof *order, compare_starts, families.items);
    size_t count = 1;
    uint64_t passed = 0;
    for (size_t i = 0; i < families.count; i++) {
        struct family *family = &families.items[order[i]];
        if (count < most_parts && passed &&
            passed + family->weight / 2 > weight / most_parts * count)
            starts_ns[count++] = family->start_ns;
        family->part = (uint32_t)count - 1;
        passed += family->weight;
    }
    free(order);
    return count;
}

static enum process_role role_in(const struct family *family, size_t part, uint64_t start_ns) {
    if (family->part == part)
        return PROCESS_OWNED;
    return family->part < part && family->end_ns >= start_ns ? PROCESS_BYSTANDER : PROCESS_ABSENT;
}

static struct trace_parts plan_parts(const struct trace *trace, size_t most_parts) {
    uint32_t *family_ids = xcalloc(trace->processes.count, sizeof *family_ids);
    family_list families = find_families(trace, family_ids);
    uint64_t weight = 0, heaviest = 0, starts_ns[MAX_PARALLEL_JOBS] = {0};
    for (size_t i = 0; i < families.count; i++)
        weight += families.items[i].weight;
    struct trace_parts parts = {.count = cut_time(families, weight, most_parts, starts_ns)};
    for (size_t part = 0; part < parts.count; part++) {
        uint64_t played = 0;
        for (size_t i = 0; i < families.count; i++)
            if (role_in(&families.items[i], part, starts_ns[part]) != PROCESS_ABSENT)
                played += families.items[i].weight;
        heaviest = MAX(heaviest, played);
        parts.roles[part] = xcalloc(trace->processes.count, sizeof **parts.roles);
        for (size_t id = 0; id < trace->processes.count; id++)
            parts.roles[part][id] =
                role_in(ARRAY_AT(&families, family_ids[id]), part, starts_ns[part]);
    }
    if ((double)heaviest > GREATEST_SHARE * (double)weight)
        trace_parts_release(&parts);
    free(families.items);
    free(family_ids);
    return parts;
}

// The names of generated code go into one table for the whole trace.
static bool names_generated_code(struct byte_range frame) {
    struct cursor payload = cursor_over(frame.bytes, frame.size);
    cursor_varint(&payload);
    if (cursor_varint(&payload) != NO_MODULE)
        return false;
    cursor_varint(&payload);
    cursor_varint(&payload);
    return cursor_text(&payload).size > 0;
}

static bool has_only_plain_records(struct cursor records) {
    const uint32_t plain_kinds =
        1 << RECORD_THREAD | 1 << RECORD_THREAD_END | 1 << RECORD_THREAD_NAME | 1 << RECORD_MODULE |
        1 << RECORD_FRAME | 1 << RECORD_STACKS | 1 << RECORD_FLUSH_BEGIN | 1 << RECORD_FLUSH_END |
        1 << RECORD_RESIDENT | 1 << RECORD_MAP | 1 << RECORD_UNMAP | 1 << RECORD_UNSAMPLED |
        1 << RECORD_HIDDEN_SIZE | 1 << RECORD_CPU_SAMPLE | 1 << RECORD_CPU_CLOCK;
    while (cursor_left(&records)) {
        uint64_t kind = cursor_varint(&records);
        struct byte_range payload = cursor_text(&records);
        if (kind >= 32 || !(plain_kinds >> kind & 1) ||
            (kind == RECORD_FRAME && names_generated_code(payload)))
            return false;
    }
    return true;
}

static bool is_plain_chunk(const struct trace *trace, const struct trace_chunk *chunk) {
    uint8_t *plain = trace_chunk_unpack(trace, chunk);
    if (!plain)
        return false;
    struct chunk_decoder decoder;
    chunk_decoder_start(&decoder, trace, chunk, plain);
    uint8_t has_others = decoder.failed;
    for (const uint8_t *op = decoder.columns[COLUMN_OPS].at; op < decoder.columns[COLUMN_OPS].end;
         op++) {
        uint8_t kind = *op & (OP_KIND_MASK | OP_POOL);
        has_others |= (kind > OP_HIDDEN_ALLOC) & (kind != OP_RECORD);
    }
    bool is_plain = !has_others && has_only_plain_records(decoder.columns[COLUMN_RECORDS]);
    free(plain);
    return is_plain;
}

struct survey {
    const struct trace *trace;
    _Atomic size_t next_chunk;
    _Atomic bool has_others;
};

static void survey_chunks(void *context, size_t unused) {
    (void)unused;
    struct survey *survey = context;
    struct trace trace = trace_for_thread(survey->trace);
    for (size_t i; !survey->has_others && (i = survey->next_chunk++) < trace.chunks.count;)
        if (!is_plain_chunk(&trace, &trace.chunks.items[i]))
            survey->has_others = true;
    trace_leave_thread(&trace);
}

struct trace_parts divide_trace(const struct trace *trace, size_t most_parts) {
    if (most_parts < 2 || trace->event_count < LEAST_EVENTS || trace->late_cause ||
        trace->is_running || trace->process_room)
        return (struct trace_parts){0};
    struct trace_parts parts = plan_parts(trace, most_parts);
    struct survey survey = {.trace = trace};
    run_in_parallel(parts.count, survey_chunks, &survey);
    if (survey.has_others)
        trace_parts_release(&parts);
    return parts;
}

void trace_parts_release(struct trace_parts *parts) {
    for (size_t i = 0; i < parts->count; i++)
        free(parts->roles[i]);
    *parts = (struct trace_parts){0};
}
