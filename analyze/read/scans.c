// Finds the scans among a trace's entries, and joins each with its parts.
#include "analyze/read/cursor.h"
#include "analyze/read/opening.h"

struct scan_finder {
    struct trace *trace;
    struct id_map processes; // by key
    struct id_map indexes;   // of scans, by key and ticks
};

static void read_last_entry(struct trace_scan *scan, uint32_t entry, struct cursor *body) {
    uint64_t occasion = cursor_varint(body), outcome = cursor_varint(body);
    scan->error_number = (int)(cursor_varint(body) & INT16_MAX);
    uint64_t part_count = cursor_varint(body);
    scan->resident_bytes = cursor_varint(body);
    scan->pause_ns = cursor_varint(body);
    scan->entry = entry;
    scan->occasion = occasion <= SCAN_FROM_OUTSIDE ? (enum scan_occasion)occasion : SCAN_BY_CALL;
    scan->outcome = outcome < SCAN_OUTCOME_COUNT ? (enum scan_outcome)outcome : SCAN_CUT_SHORT;
    if (body->failed || (scan_has_pointers(scan) && part_count != scan->parts.count)) {
        scan->outcome = SCAN_CUT_SHORT;
        scan->error_number = EBADMSG;
    }
}

static void read_entry(struct scan_finder *finder, uint32_t index, struct cursor *body) {
    struct trace *trace = finder->trace;
    const struct trace_entry *entry = &trace->entries.items[index];
    uint64_t ticks = cursor_varint(body);
    uint32_t process = id_map_find(&finder->processes, entry->process_key);
    if (body->failed || process == NO_ID || ticks < trace->start_ticks ||
        (trace->is_running && ticks > trace->snapshot_ticks))
        return;
    uint32_t next = (uint32_t)trace->scans.count;
    uint32_t id = id_map_intern(&finder->indexes, entry->process_key ^ ticks, next);
    if (id == next)
        ARRAY_PUSH(&trace->scans, (struct trace_scan){process, trace_time_ns(trace, ticks),
                                                      .outcome = SCAN_CUT_SHORT, .entry = NO_ID});
    struct trace_scan *scan = &trace->scans.items[id];
    if (scan->process != process || scan->entry != NO_ID)
        return;
    if (entry->kind == ENTRY_SCAN)
        read_last_entry(scan, index, body);
    else if (cursor_varint(body) == scan->parts.count)
        ARRAY_PUSH(&scan->parts, index);
}

static int compare_scans(const void *left_scan, const void *right_scan) {
    const struct trace_scan *left = left_scan, *right = right_scan;
    int order = compare_numbers(left->time_ns, right->time_ns);
    return order ? order : compare_numbers(left->entry, right->entry);
}

static void forget_scans(struct trace *trace) {
    while (trace->scans.count)
        free(trace->scans.items[--trace->scans.count].parts.items);
}

void index_scans(struct trace *trace) {
    forget_scans(trace);
    struct scan_finder finder = {.trace = trace};
    for (uint32_t i = 0; i < trace->processes.count; i++)
        id_map_set(&finder.processes, trace->processes.items[i].key, i);
    for (uint32_t i = 0; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        uint8_t *bytes = entry->kind == ENTRY_SCAN || entry->kind == ENTRY_SCAN_PART
                             ? trace_entry_body(trace, entry)
                             : NULL;
        if (bytes)
            read_entry(&finder, i, &(struct cursor){bytes, bytes + entry->body_bytes, false});
        free(bytes);
    }
    ARRAY_SORT(&trace->scans, compare_scans);
    id_map_release(&finder.processes);
    id_map_release(&finder.indexes);
}

void release_scans(struct trace *trace) {
    forget_scans(trace);
    free(trace->scans.items);
}
