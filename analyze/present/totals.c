#include "analyze/present/totals.h"

#include "analyze/present/costs.h"
#include "analyze/present/cpu.h"
#include "analyze/present/health.h"
#include "analyze/present/processes.h"

#include <math.h>
#include <sys/param.h>

// What a program that only started another, such as `env`, ran in the end. NULL if there is none.
static const struct trace_process *main_process(const struct analysis *analysis) {
    const struct trace_process *processes = analysis->trace->processes.items;
    for (uint32_t id = 0; id < analysis->trace->processes.count; id++) {
        if (!analysis->result->processes[id].is_chosen)
            continue;
        while (processes[id].successor != NO_ID && processes[id].successor > id)
            id = processes[id].successor;
        return &processes[id];
    }
    return NULL;
}

static uint64_t first_start_ns(const struct analysis *analysis) {
    const struct trace *trace = analysis->trace;
    uint64_t start_ns = UINT64_MAX;
    for (size_t i = 0; i < trace->processes.count; i++)
        if (analysis->result->processes[i].is_chosen)
            start_ns = MIN(start_ns, process_shown_start_ns(trace, &trace->processes.items[i]));
    return start_ns == UINT64_MAX ? trace->start_ns : start_ns;
}

static uint64_t duration_ns(const struct analysis *analysis) {
    uint64_t start_ns = first_start_ns(analysis), end_ns = 0;
    for (size_t i = 0; i < analysis->trace->processes.count; i++) {
        const struct process_result *result = &analysis->result->processes[i];
        if (result->is_chosen && result->end_ns > end_ns)
            end_ns = result->end_ns;
    }
    return end_ns > start_ns ? end_ns - start_ns : 0;
}

static void begin_fact(struct table *table, const char *name) {
    table->style = STYLE_BOLD;
    table_text(table, name);
    table->style = STYLE_PLAIN;
}

// A daemon's first process exits at once, which is not the end of the run.
static char *describe_end(const struct analysis *analysis, const struct trace_process *process) {
    uint32_t running = analysis->result->running_count;
    if (process->end == PROCESS_RUNNING)
        return xstrdup("still running");
    if (running)
        return xasprintf("%s still running (first process: %s)", format_count(running).text,
                         format_process_end(process).text);
    return xasprintf("ended: %s", format_process_end(process).text);
}

static void add_run_facts(struct table *table, const struct analysis *analysis) {
    const struct replay_result *result = analysis->result;
    const struct trace_process *process = main_process(analysis);
    size_t processes = count_chosen_processes(analysis);
    if (!process)
        return;
    begin_fact(table, "command");
    table_text(table, process->command);
    begin_fact(table, analysis->trace->late_cause ? "from" : "started");
    table_text(table, format_date(trace_date_at(analysis->trace, first_start_ns(analysis))).text);
    char *end = describe_end(analysis, process);
    begin_fact(table, "run");
    table_format(table, "%s, %s process%s, %s thread%s, %s span%s; %s",
                 format_duration(duration_ns(analysis)).text, format_count(processes).text,
                 processes == 1 ? "" : "es", format_count(result->thread_count).text,
                 plural(result->thread_count), format_count(result->span_count).text,
                 plural(result->span_count), end);
    free(end);
    if (result->pool != HEAP_POOL) {
        begin_fact(table, "pool");
        table_text(table, analysis->options.pool);
    }
}

// A zero would look like a clean result.
static bool saw_nothing_of_heap(const struct analysis *analysis) {
    const struct trace_process *process = main_process(analysis);
    return process && process->flags & PROCESS_OWN_MALLOC && analysis->result->pool == HEAP_POOL &&
           !analysis->result->totals.allocations;
}

// `remark` follows "1.50 KiB in 3 blocks". A count that rests on no sample says nothing.
static void add_blocks_fact(struct table *table, const char *name, struct number_text size,
                            uint64_t count, const char *noun, const char *remark) {
    begin_fact(table, name);
    if (!count && size.text[0] == '<')
        table_format(table, "%s%s; no %s was sampled", size.text, remark, noun);
    else
        table_format(table, "%s in %s %s%s%s", size.text, format_count(count).text, noun,
                     plural(count), remark);
}

static char *count_processes(const char *preposition, uint32_t count, const char *state) {
    return xasprintf(" %s %s %s process%s", preposition, format_count(count).text, state,
                     count == 1 ? "" : "es");
}

static void add_live_facts(struct table *table, const struct replay_result *result) {
    const struct heap_totals *totals = &result->totals;
    uint64_t interval_bytes = totals->sample_interval_bytes;
    if (!live_needs_splitting(totals) && !result->running_count)
        return add_blocks_fact(table, "live",
                               format_estimate(format_bytes, totals->live_bytes,
                                               totals->live_bytes_variance, interval_bytes),
                               totals->live_blocks, "block", " at the end");
    char *holders = count_processes("of", result->running_count, "running");
    char *leavers = count_processes("never freed by", totals->leaver_count, "ended");
    if (result->running_count) {
        double variance = fmax(totals->live_bytes_variance - totals->left_bytes_variance, 0);
        add_blocks_fact(table, "live",
                        format_estimate(format_bytes, totals->live_bytes - totals->left_bytes,
                                        variance, interval_bytes),
                        totals->live_blocks - totals->left_blocks, "block", holders);
    } else {
        begin_fact(table, "live");
        table_text(table, "0 B, as no process is running");
    }
    if (totals->leaver_count)
        add_blocks_fact(table, "left",
                        format_estimate(format_bytes, totals->left_bytes,
                                        totals->left_bytes_variance, interval_bytes),
                        totals->left_blocks, "block", leavers);
    free(holders);
    free(leavers);
}

static void add_heap_facts(struct table *table, const struct analysis *analysis) {
    const struct heap_totals *totals = &analysis->result->totals;
    bool has_no_samples = totals->sample_interval_bytes && !totals->sample_count;
    struct number_text allocated =
        format_estimate(format_bytes, totals->allocated_bytes, totals->allocated_bytes_variance,
                        totals->sample_interval_bytes);
    begin_fact(table, "allocated");
    if (has_no_samples)
        table_format(table, "%s; no allocation was sampled", allocated.text);
    else
        table_format(table, "%s in %s allocation%s, %s temporary", allocated.text,
                     with_error(format_count(totals->allocations), totals->allocations,
                                totals->allocations_variance)
                         .text,
                     plural(totals->allocations), format_count(totals->temporary_allocations).text);
    add_blocks_fact(table, "freed", format_bytes_of(totals, totals->freed_bytes),
                    totals->deallocations, "deallocation", "");
    begin_fact(table, "peak");
    if (has_no_samples)
        table_text(table, format_bytes_of(totals, 0).text);
    else
        table_format(table, "%s at %s", format_bytes_of(totals, totals->peak_bytes).text,
                     format_moment(analysis->trace, totals->peak.time_ns).text);
    add_live_facts(table, analysis->result);
}

static void begin_facts(struct table *table, const struct analysis *analysis) {
    table_add_column(table, "", COLUMN_WORD, KEEP_COLUMN);
    table_add_column(table, "", COLUMN_TEXT, KEEP_COLUMN);
    add_run_facts(table, analysis);
    if (saw_nothing_of_heap(analysis)) {
        begin_fact(table, "heap");
        table_text(table, "its allocations could not be seen");
    } else {
        add_heap_facts(table, analysis);
    }
    if (analysis->result->cpu.requested_hz) {
        char *sampled = describe_sampled_cpu(&analysis->result->cpu);
        char *other = describe_other_cpu(&analysis->result->cpu);
        begin_fact(table, "cpu");
        table_text(table, sampled);
        begin_fact(table, "");
        table_text(table, other);
        free(sampled);
        free(other);
    }
}

void print_totals(const struct analysis *analysis) {
    struct table table = {0};
    begin_facts(&table, analysis);
    table_print(&table);
}

static bool is_other_pool(const struct replay_result *result, size_t pool) {
    return pool != result->pool && result->pools.items[pool].allocations;
}

void json_summary(struct json *json, const struct analysis *analysis) {
    const struct replay_result *result = analysis->result;
    const struct trace_process *process = main_process(analysis);
    json_string(json, "command", process ? process->command : NULL);
    json_uint(json, "start_unix_ns", analysis->trace->header.start_unix_ns);
    json_uint(json, "duration_ns", duration_ns(analysis));
    json_uint(json, "running_processes", result->running_count);
    json_uint(json, "thread_count", result->thread_count);
    json_uint(json, "span_count", result->span_count);
    json_uint(json, "event_count", analysis->trace->event_count);
    json_uint(json, "trace_bytes", analysis->trace->file_bytes);
    json_heap_totals(json, &result->totals);
    json_cpu_samples(json, "cpu_samples", &result->cpu);
    json_processes(json, analysis);
    json_begin_array(json, "pools");
    for (size_t pool = 0; pool < result->pools.count; pool++) {
        if (!is_other_pool(result, pool))
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", catalog_pool_name(analysis->catalog, pool));
        json_heap_totals(json, &result->pools.items[pool]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void print_pools(const struct analysis *analysis) {
    struct table table = {0};
    table_add_column(&table, "pool", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "allocs", COLUMN_NUMBER, 2);
    table_add_column(&table, "allocated", COLUMN_NUMBER, 3);
    table_add_column(&table, "peak", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "live", COLUMN_NUMBER, 1);
    table_add_column(&table, "left by ended", COLUMN_NUMBER, 1);
    for (size_t pool = 0; pool < analysis->result->pools.count; pool++) {
        const struct heap_totals *totals = &analysis->result->pools.items[pool];
        if (!is_other_pool(analysis->result, pool))
            continue;
        table_text(&table, catalog_pool_name(analysis->catalog, pool));
        table_number(&table, format_count(totals->allocations));
        table_number(&table, format_bytes(totals->allocated_bytes));
        table_number(&table, format_bytes(totals->peak_bytes));
        uint64_t left_bytes = live_needs_splitting(totals) ? totals->left_bytes : 0;
        table_number(&table, format_bytes(totals->live_bytes - left_bytes));
        table_number(&table, left_bytes ? format_bytes(left_bytes) : (struct number_text){""});
    }
    if (table.cells.count)
        putchar('\n');
    table_print(&table);
}

void print_summary(const struct analysis *analysis, uint64_t process_rows) {
    struct table table = {0};
    begin_facts(&table, analysis);
    begin_fact(&table, "trace");
    table_format(&table, "%s event%s in %s", format_count(analysis->trace->event_count).text,
                 plural(analysis->trace->event_count),
                 format_bytes(analysis->trace->file_bytes).text);
    if (analysis->result->tracer_ns) {
        begin_fact(&table, "tracer");
        table_format(&table, "%s compressing and writing, at most %s at once",
                     format_duration(analysis->result->tracer_ns).text,
                     format_duration(analysis->result->longest_flush_ns).text);
    }
    table_print(&table);
    print_pools(analysis);
    putchar('\n');
    print_processes(analysis, process_rows);
}
