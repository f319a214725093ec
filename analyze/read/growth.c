// Keeps an opened trace up to date while its processes write it.
#include "analyze/read/opening.h"

// Room that is not used costs only address space.
enum { SPARE_PROCESSES = 16384, SPARE_SCANS = 2 * SPARE_PROCESSES };

bool trace_is_growing(const struct trace *trace) {
    return trace->is_running && !trace->ends_early && trace->opening->pending_fd >= 0;
}

void trace_follow(struct trace *trace) {
    trace->process_room = 2 * trace->processes.count + SPARE_PROCESSES;
    trace->scans.items =
        array_reserve(trace->scans.items, &trace->scans.capacity,
                      2 * trace->scans.count + SPARE_SCANS, sizeof *trace->scans.items);
}

static bool has_its_entry(const struct trace_chunk *chunk, const void *trace) {
    return chunk->entry == NO_ID || chunk->entry < ((const struct trace *)trace)->entries.count;
}

// What came after the last snapshot was passed over, and in a ring a hole may have been filled.
static void forget_unsettled_entries(struct opening *opening) {
    struct trace *trace = opening->trace;
    if (is_ring(trace))
        opening->indexed_bytes = opening->unsettled_offset;
    size_t count = opening->known_entry_count;
    for (; count < trace->entries.count; count++) {
        const struct trace_entry *entry = &trace->entries.items[count];
        if (entry->offset >= opening->indexed_bytes)
            break;
        if (entry->written.ticks > trace->snapshot_ticks) {
            opening->indexed_bytes = entry->offset;
            break;
        }
    }
    trace->entries.count = opening->known_entry_count = count;
    filter_chunks(trace, has_its_entry, trace);
}

// Names that come at last, as Java's do at its exit, are for frames that have been read already.
static uint64_t identity_of(const struct trace *trace, size_t id) {
    return trace->processes.items[id].key ^ trace->code->processes.items[id].has_names;
}

bool trace_refresh(struct trace *trace) {
    struct opening *opening = trace->opening;
    const struct trace_scan *scans = trace->scans.items;
    size_t count = trace->processes.count;
    uint64_t *identities = xcalloc(count, sizeof *identities);
    for (size_t id = 0; id < count; id++)
        identities[id] = identity_of(trace, id);

    struct trace_header header = trace->header;
    forget_unsettled_entries(opening);
    id_map_release(&opening->running_keys);
    // The header tells of losses.
    bool holds =
        read_exactly(is_ring(trace) ? opening->ring_fd : trace->fd, &header, sizeof header, 0) &&
        header.trace_id == trace->header.trace_id && find_entries(opening, &(struct error){0}) &&
        opening->indexed_bytes <= trace->file_bytes;
    trace->header.loss = header.loss;
    trace->header.seal = header.seal;
    if (holds)
        interpret_entries(opening);
    holds &= trace->scans.items == scans && trace->processes.count >= count &&
             trace->processes.count <= trace->process_room;
    for (size_t id = 0; holds && id < count; id++)
        holds = identities[id] == identity_of(trace, id);
    free(identities);
    return holds;
}
