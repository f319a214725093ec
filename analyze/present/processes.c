#include "analyze/present/processes.h"

#include "analyze/model/process_rows.h"
#include "analyze/present/costs.h"
#include "analyze/support/estimate.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>

// glibc has sigabbrev_np only from 2.32 on.
static const char *signal_name(size_t number) {
#define NAMED(signal) [signal] = #signal
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),    NAMED(SIGQUIT), NAMED(SIGILL),    NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),    NAMED(SIGFPE),  NAMED(SIGKILL),   NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2),   NAMED(SIGPIPE), NAMED(SIGALRM),   NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGSTKFLT), NAMED(SIGXFSZ), NAMED(SIGVTALRM), NAMED(SIGPROF),
        NAMED(SIGPOLL), NAMED(SIGPWR),    NAMED(SIGSYS)};
#undef NAMED
    return number < COUNT_OF(names) ? names[number] : NULL;
}

struct number_text format_process_end(const struct trace_process *process) {
    struct number_text end = {"unknown"};
    const char *signal = process->end == PROCESS_SIGNALLED ? signal_name(process->end_code) : NULL;
    if (signal)
        snprintf(end.text, sizeof end.text, "%s", signal);
    else if (process->end == PROCESS_SIGNALLED || process->end == PROCESS_EXITED)
        snprintf(end.text, sizeof end.text, "%s %d",
                 process->end == PROCESS_EXITED ? "exit" : "signal", process->end_code);
    else if (process->end != PROCESS_VANISHED)
        snprintf(end.text, sizeof end.text, process->end == PROCESS_EXECED ? "exec" : "running");
    return end;
}

size_t count_chosen_processes(const struct analysis *analysis) {
    size_t count = 0;
    for (size_t i = 0; i < analysis->trace->processes.count; i++)
        count += analysis->result->processes[i].is_chosen;
    return count;
}

bool live_needs_splitting(const struct heap_totals *totals) {
    return totals->leaver_count > (totals->live_blocks > totals->left_blocks ? 0 : 1);
}

void print_live_note(const struct analysis *analysis, const char *prefix) {
    const struct heap_totals *totals = &analysis->result->totals;
    if (!live_needs_splitting(totals))
        return;
    print_paragraph(STYLE_PLAIN,
                    "%s includes %s that %s ended process%s left, so it can exceed the peak. "
                    "Running processes hold %s.",
                    prefix, format_bytes_of(totals, totals->left_bytes).text,
                    format_count(totals->leaver_count).text, totals->leaver_count == 1 ? "" : "es",
                    format_bytes(totals->live_bytes - totals->left_bytes).text);
    putchar('\n');
}

struct ranked *rank_processes(const struct analysis *analysis, size_t *count) {
    struct ranked *ranked = xcalloc(analysis->trace->processes.count, sizeof *ranked);
    *count = 0;
    for (uint32_t i = 0; i < analysis->trace->processes.count; i++) {
        const struct process_result *result = &analysis->result->processes[i];
        uint64_t weight = *count ? result->totals.peak_bytes : UINT64_MAX;
        if (result->is_chosen)
            ranked[(*count)++] = (struct ranked){.weight = weight, .id = i};
    }
    sort_ranked(ranked, *count);
    return ranked;
}

static void add_row(struct table *table, const struct analysis *analysis,
                    const struct process_row *row) {
    const struct trace_process *process = &analysis->trace->processes.items[row->process];
    const struct heap_totals *totals = &row->totals;
    char *name = xasprintf("%s%s", process->is_fork && !process->title ? "(fork) " : "",
                           process_name(process));
    if (row->count > 1)
        table_format(table, "%s ×", format_count(row->count).text);
    else
        table_format(table, "%" PRIu32, process->pid);
    table_tree_name(table, row->depth, name);
    free(name);
    table_text(table, process->user ?: "");
    bool ended_well = process->end == PROCESS_EXECED ||
                      (process->end == PROCESS_EXITED && process->end_code == 0);
    table->style = ended_well ? STYLE_PLAIN : STYLE_WARNING;
    table_text(table, format_process_end(process).text);
    table->style = STYLE_PLAIN;
    table_number(table, format_duration(row->duration_ns));
    uint64_t interval_bytes = totals->sample_interval_bytes;
    table_number(table, with_error(format_count(totals->allocations), totals->allocations,
                                   totals->allocations_variance));
    table_number(table, format_estimate(format_bytes, totals->allocated_bytes,
                                        totals->allocated_bytes_variance, interval_bytes));
    table_number(table, format_bytes_of(totals, totals->peak_bytes));
    table_number(table,
                 format_estimate(format_bytes, totals->live_bytes, totals->live_bytes_variance,
                                 process->end == PROCESS_EXECED ? 0 : interval_bytes));
}

void print_processes(const struct analysis *analysis, uint64_t limit) {
    process_rows rows = arrange_processes(analysis, limit);
    struct table table = {0};
    table_add_column(&table, "pid", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "command", COLUMN_TEXT, KEEP_COLUMN);
    table_add_column(&table, "user", COLUMN_WORD, KEEP_COLUMN);
    table_add_column(&table, "ended", COLUMN_WORD, KEEP_COLUMN);
    table_add_column(&table, "time", COLUMN_NUMBER, 5);
    table_add_column(&table, "allocs", COLUMN_NUMBER, 3);
    table_add_column(&table, "allocated", COLUMN_NUMBER, 4);
    table_add_column(&table, "peak", COLUMN_NUMBER, 1);
    table_add_column(&table, "live", COLUMN_NUMBER, 2);
    size_t shown = 0;
    for (size_t i = 0; i < rows.count; i++) {
        add_row(&table, analysis, &rows.items[i]);
        shown += rows.items[i].count;
    }
    table_print(&table);
    size_t left_out = count_chosen_processes(analysis) - shown;
    if (shown > rows.count)
        print_paragraph(
            STYLE_DIM,
            "A row with × sums up like processes, but has their greatest time and peak%s",
            left_out ? "." : "; 'summary --all' lists them.");
    if (left_out)
        print_paragraph(STYLE_DIM, "… and %s more with lower peaks; 'summary --all' lists them.",
                        format_count(left_out).text);
    free(rows.items);
}

static void write_upper_bounds(struct json *json, const struct heap_totals *totals) {
    uint64_t interval_bytes = totals->sample_interval_bytes;
    const struct {
        const char *key;
        uint64_t bytes;
        double variance;
    } estimates[] = {
        {"allocated_bytes", totals->allocated_bytes, totals->allocated_bytes_variance},
        {"freed_bytes", totals->freed_bytes,
         widest_variance((double)totals->freed_bytes, interval_bytes)},
        {"live_bytes", totals->live_bytes, totals->live_bytes_variance},
        {"peak_bytes", totals->peak_bytes,
         widest_variance((double)totals->peak_bytes, interval_bytes)},
    };
    json_begin_object(json, "upper_bounds");
    for (size_t i = 0; i < COUNT_OF(estimates); i++)
        json_uint(json, estimates[i].key,
                  upper_bound(estimates[i].bytes, estimates[i].variance, interval_bytes));
    json_end_object(json);
}

void json_heap_totals(struct json *json, const struct heap_totals *totals) {
    json_begin_object(json, "totals");
    json_uint(json, "allocations", totals->allocations);
    json_uint(json, "allocated_bytes", totals->allocated_bytes);
    json_uint(json, "deallocations", totals->deallocations);
    json_uint(json, "freed_bytes", totals->freed_bytes);
    json_uint(json, "live_blocks", totals->live_blocks);
    json_uint(json, "live_bytes", totals->live_bytes);
    json_uint(json, "left_blocks", totals->left_blocks);
    json_uint(json, "left_bytes", totals->left_bytes);
    json_uint(json, "left_by_processes", totals->leaver_count);
    json_uint(json, "peak_bytes", totals->peak_bytes);
    json_uint(json, "peak_time_ns", totals->peak.time_ns);
    json_uint(json, "temporary_allocations", totals->temporary_allocations);
    if (totals->sample_interval_bytes)
        write_upper_bounds(json, totals);
    if (totals->allocated_bytes_variance > 0 || totals->allocations_variance > 0) {
        json_begin_object(json, "standard_errors");
        json_double(json, "allocations", ceil(sqrt(totals->allocations_variance)));
        json_double(json, "allocated_bytes", ceil(sqrt(totals->allocated_bytes_variance)));
        json_double(json, "live_bytes", ceil(sqrt(fmax(totals->live_bytes_variance, 0))));
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_process(struct json *json, const struct trace *trace,
                          const struct trace_process *process,
                          const struct process_result *result) {
    static const char *const ends[] = {
        [PROCESS_VANISHED] = "unknown", [PROCESS_EXITED] = "exit",
        [PROCESS_SIGNALLED] = "signal", [PROCESS_EXECED] = "exec",
        [PROCESS_RUNNING] = "running",
    };
    json_begin_object(json, NULL);
    json_uint(json, "pid", process->pid);
    json_uint(json, "parent_pid", process->parent_pid);
    json_string(json, "command", process->command);
    json_string(json, "title", process->title);
    json_string(json, "user", process->user);
    json_string(json, "executable", process->executable);
    json_string(json, "allocator", process->allocator);
    json_boolean(json, "forked", process->is_fork);
    json_string(json, "end", ends[process->end]);
    if (process->end == PROCESS_EXITED || process->end == PROCESS_SIGNALLED)
        json_int(json, process->end == PROCESS_EXITED ? "exit_status" : "signal",
                 process->end_code);
    json_uint(json, "start_ns", process->start_ns);
    json_uint(json, "duration_ns", process_duration_ns(trace, process, result));
    json_uint(json, "thread_count", result->thread_count);
    json_uint(json, "span_count", result->span_count);
    json_uint(json, "peak_resident_bytes", result->peak_resident_bytes);
    if (process->stacks_checked) {
        json_uint(json, "stacks_checked", process->stacks_checked);
        json_uint(json, "stacks_differed", process->stacks_differed);
    }
    json_heap_totals(json, &result->totals);
    json_end_object(json);
}

void json_processes(struct json *json, const struct analysis *analysis) {
    json_begin_array(json, "processes");
    for (size_t i = 0; i < analysis->trace->processes.count; i++)
        if (analysis->result->processes[i].is_chosen)
            write_process(json, analysis->trace, &analysis->trace->processes.items[i],
                          &analysis->result->processes[i]);
    json_end_array(json);
}
