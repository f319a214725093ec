#include "analyze/model/process_rows.h"

#include "analyze/model/costs/sort_key.h"

#include <ctype.h>
#include <sys/param.h>

// Fewer like processes keep their own rows, if all fit.
enum { CROWD = 10 };

uint64_t process_duration_ns(const struct trace *trace, const struct trace_process *process,
                             const struct process_result *result) {
    uint64_t start_ns = process_shown_start_ns(trace, process);
    return result->end_ns > start_ns ? result->end_ns - start_ns : 0;
}

// Workers number themselves, and put their clients' addresses into their titles.
static char *without_numbers(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++)
        if (!isdigit((unsigned char)*in))
            *out++ = *in;
    *out = '\0';
    return text;
}

// For each process, the first that has a like parent, and the same name, user and end.
static uint32_t *find_first_alike(const struct analysis *analysis) {
    const struct trace *trace = analysis->trace;
    uint32_t *first = xcalloc(trace->processes.count, sizeof *first);
    struct string_table kinds = {0};
    struct id_map firsts = {0};
    for (uint32_t i = 0; i < trace->processes.count; i++) {
        const struct trace_process *process = &trace->processes.items[i];
        char *name =
            process->title ? without_numbers(xstrdup(process->title)) : xstrdup(process->command);
        char *kind =
            xasprintf("%d %d %d %d %s:%s", analysis->result->processes[i].is_chosen,
                      process->is_fork, process->end, process->end_code, process->user ?: "", name);
        uint32_t parent = process->parent < i ? first[process->parent] : NO_ID;
        first[i] = id_map_intern(&firsts, id_pair(parent, string_intern(&kinds, kind)), i);
        free(kind);
        free(name);
    }
    id_map_release(&firsts);
    string_table_release(&kinds);
    return first;
}

// For each process, the one whose row it is in.
static uint32_t *fold(const struct analysis *analysis, uint64_t limit) {
    size_t count = analysis->trace->processes.count, chosen_count = 0;
    uint32_t *leaders = find_first_alike(analysis), *sizes = xcalloc(count, sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        sizes[leaders[i]]++;
        chosen_count += analysis->result->processes[i].is_chosen;
    }
    for (uint32_t i = 0; i < count; i++)
        if (limit == UINT64_MAX || (chosen_count <= limit && sizes[leaders[i]] < CROWD))
            leaders[i] = i;
    free(sizes);
    return leaders;
}

static void add_to_row(struct process_row *row, const struct analysis *analysis, uint32_t id) {
    const struct process_result *result = &analysis->result->processes[id];
    struct heap_totals *sum = &row->totals;
    row->count++;
    row->duration_ns =
        MAX(row->duration_ns,
            process_duration_ns(analysis->trace, &analysis->trace->processes.items[id], result));
    sum->allocations += result->totals.allocations;
    add_saturating(&sum->allocated_bytes, result->totals.allocated_bytes);
    add_saturating(&sum->live_bytes, result->totals.live_bytes);
    sum->allocations_variance += result->totals.allocations_variance;
    sum->allocated_bytes_variance += result->totals.allocated_bytes_variance;
    sum->live_bytes_variance += result->totals.live_bytes_variance;
    sum->peak_bytes = MAX(sum->peak_bytes, result->totals.peak_bytes);
    sum->sample_interval_bytes =
        MAX(sum->sample_interval_bytes, result->totals.sample_interval_bytes);
}

// Empties the others.
static void keep_greatest(struct process_row *rows, size_t count, uint64_t limit) {
    struct ranked *ranked = xcalloc(count, sizeof *ranked);
    size_t filled = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t weight = filled ? rows[i].totals.peak_bytes : UINT64_MAX;
        if (rows[i].count)
            ranked[filled++] = (struct ranked){.weight = weight, .id = i};
    }
    sort_ranked(ranked, filled);
    for (uint64_t i = limit; i < filled; i++)
        rows[ranked[i].id].count = 0;
    free(ranked);
}

struct tree_place {
    uint32_t above;    // the index of the place above it
    uint32_t size;     // of its subtree, in rows
    uint32_t next_row; // for its next child
    uint32_t child_depth;
};

// Parents come before their children, so one pass back gives the sizes of the subtrees and one pass
// forward their rows.
static process_rows order(const struct trace *trace, const uint32_t *leaders,
                          const struct process_row *unordered) {
    uint32_t count = (uint32_t)trace->processes.count;
    struct tree_place *places = xcalloc(count + 1, sizeof *places); // the last is above the roots
    for (uint32_t i = count; i-- > 0;) {
        uint32_t parent = trace->processes.items[i].parent;
        places[i].above = parent < i ? leaders[parent] : count;
        places[i].size += unordered[i].count > 0;
        places[places[i].above].size += places[i].size;
    }
    process_rows rows = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct tree_place *above = &places[places[i].above];
        bool is_shown = unordered[i].count > 0;
        if (is_shown) {
            struct process_row *row = ARRAY_AT(&rows, above->next_row);
            *row = unordered[i];
            row->process = i;
            row->depth = above->child_depth;
        }
        places[i].next_row = above->next_row + is_shown;
        places[i].child_depth = above->child_depth + is_shown;
        above->next_row += places[i].size;
    }
    free(places);
    return rows;
}

process_rows arrange_processes(const struct analysis *analysis, uint64_t limit) {
    size_t count = analysis->trace->processes.count;
    uint32_t *leaders = fold(analysis, limit);
    struct process_row *unordered = xcalloc(count, sizeof *unordered);
    for (uint32_t i = 0; i < count; i++)
        if (analysis->result->processes[i].is_chosen)
            add_to_row(&unordered[leaders[i]], analysis, i);
    keep_greatest(unordered, count, limit);
    process_rows rows = order(analysis->trace, leaders, unordered);
    free(unordered);
    free(leaders);
    return rows;
}
