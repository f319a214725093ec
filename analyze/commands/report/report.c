#include "analyze/commands/report/report.h"

#include "analyze/model/costs/sort_key.h"
#include "analyze/present/processes.h"

#include <string.h>

enum {
    TREE_BYTES = 4800000,
    PROCESS_TREE_BYTES = 1500000, // of those, for all single processes together
    PROCESS_DETAILED_SPANS = 150, // likewise
    LISTED_PROCESSES = 200,
};

typedef ARRAY(struct scope *) scope_list;

struct report {
    struct report_input *input;
    size_t process_limit;
    struct scope *whole;
    struct span_events lanes;
    struct task_lives tasks;
    scope_list scopes; // of single processes
    scope_list menu;   // those of them that are written
    struct page_labels labels;
};

// The menu offers the greatest peaks, which only a replay can tell. The processes with the most
// events get a scope in the first one, twice as many as are needed: they are the likeliest, and the
// dearest to fill in a second.
static void guess_scopes(struct report *report, model_list *models) {
    const struct trace *trace = report->input->analysis->trace;
    struct id_map indexes = {0};
    ARRAY(struct ranked) pids = {0};
    for (size_t i = 0; i < trace->processes.count; i++)
        if (id_map_intern(&indexes, trace->processes.items[i].pid, pids.count) == pids.count)
            ARRAY_PUSH(&pids, (struct ranked){.id = trace->processes.items[i].pid});
    for (size_t i = 0; i < trace->chunks.count; i++) {
        const struct trace_chunk *chunk = &trace->chunks.items[i];
        ARRAY_AT(&pids, id_map_find(&indexes, trace->processes.items[chunk->process].pid))
            ->weight += chunk->event_count;
    }
    sort_ranked(pids.items, pids.count);
    for (size_t i = 0; pids.count > 1 && report->process_limit && i < pids.count; i++)
        if (pids.items[i].id &&
            (i < 2 * report->process_limit || pids.items[i].id == trace->processes.items[0].pid))
            ARRAY_PUSH(&report->scopes, scope_create(report->input, pids.items[i].id, models));
    id_map_release(&indexes);
    free(pids.items);
}

static struct scope *scope_of(struct report *report, uint32_t pid, model_list *models) {
    for (size_t i = 0; i < report->scopes.count; i++)
        if (report->scopes.items[i]->pid == pid)
            return report->scopes.items[i];
    ARRAY_PUSH(&report->scopes, scope_create(report->input, pid, models));
    return report->scopes.items[report->scopes.count - 1];
}

// `models` gets those of the scopes that were not guessed.
static void choose_menu(struct report *report, model_list *models) {
    const struct analysis *analysis = report->input->analysis;
    size_t count;
    struct ranked *ranked = rank_processes(analysis, &count);
    struct id_map pids = {0};
    for (size_t i = 0; report->scopes.count && i < count && i < LISTED_PROCESSES; i++) {
        uint32_t pid = analysis->trace->processes.items[ranked[i].id].pid;
        bool lacks_thread =
            analysis->options.thread && !analysis->result->processes[ranked[i].id].thread_count;
        if (pid && !lacks_thread && id_map_intern(&pids, pid, i) == i &&
            report->menu.count < report->process_limit)
            ARRAY_PUSH(&report->menu, scope_of(report, pid, models));
    }
    if (pids.count == 1)
        report->menu.count = 0;
    id_map_release(&pids);
    free(ranked);
}

// One pass fills all. There is a second only to explain leaks, or for a scope that was not guessed.
static bool build_models(struct report *report, struct error *error) {
    struct analysis *analysis = report->input->analysis;
    model_list models = {0};
    struct scope *whole = report->whole = scope_create(report->input, 0, &models);
    whole->leaks =
        leaks_create(analysis, report->input->blame, &(struct leak_settings){.will_explain = true});
    struct model leak_models[] = {LEAK_MODELS(whole->leaks)};
    for (size_t i = 0; i < COUNT_OF(leak_models); i++)
        ARRAY_PUSH(&models, leak_models[i]);
    ARRAY_PUSH(&models, lanes_model(&report->lanes, analysis->catalog));
    ARRAY_PUSH(&models, task_lanes_model(&report->tasks));
    guess_scopes(report, &models);
    bool is_built = analysis_replay(analysis, models.items, models.count, error);
    if (is_built) {
        models.count = 0;
        choose_menu(report, &models);
        ARRAY_PUSH(&models, distinctions_model(whole->leaks));
        for (size_t i = 0; i < report->menu.count; i++) {
            struct scope *scope = report->menu.items[i];
            scope->leaks = leaks_of_pid(whole->leaks, scope->pid);
            ARRAY_PUSH(&models, distinctions_model(scope->leaks));
        }
        bool is_needed = false;
        for (size_t i = 0; i < models.count; i++)
            is_needed |= is_model(models.items[i]);
        // Each scope of the menu needs its totals from the latest replay.
        for (size_t i = 0; i < report->menu.count; i++)
            ARRAY_PUSH(&models, (struct model){.listener = {.context = report,
                                                            .pid = report->menu.items[i]->pid}});
        is_built = !is_needed || analysis_replay(analysis, models.items, models.count, error);
    }
    free(models.items);
    return is_built;
}

static void write_metrics(struct json *json) {
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_BYTES] = "bytes", [UNIT_NANOSECONDS] = "ns"};
    json_begin_array(json, "metrics");
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        json_begin_object(json, NULL);
        json_string(json, "key", metric_infos[i].key);
        json_string(json, "title", metric_infos[i].title);
        json_string(json, "unit", units[metric_infos[i].unit]);
        json_boolean(json, "needs_spans", metric_infos[i].needs_spans);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_process(struct json *json, const struct analysis *analysis, uint32_t id) {
    const struct trace_process *process = &analysis->trace->processes.items[id];
    json_begin_object(json, NULL);
    json_uint(json, "id", id);
    json_int(json, "parent", process->parent == NO_ID ? -1 : (int64_t)process->parent);
    json_uint(json, "pid", process->pid);
    json_page_text(json, "command", process_name(process));
    json_boolean(json, "forked", process->is_fork);
    json_string(json, "end", format_process_end(process).text);
    json_heap_totals(json, &analysis->result->processes[id].totals);
    json_end_object(json);
}

static void write_processes(struct json *json, const struct analysis *analysis) {
    size_t count;
    struct ranked *ranked = rank_processes(analysis, &count);
    json_uint(json, "process_count", count);
    json_begin_array(json, "processes");
    for (size_t i = 0; i < count && i < LISTED_PROCESSES; i++)
        write_process(json, analysis, ranked[i].id);
    json_end_array(json);
    free(ranked);
}

static void write_menu(struct json *json, struct report *report) {
    size_t count = report->menu.count;
    json_begin_array(json, "process_scopes");
    for (size_t i = 0; i < count; i++) {
        struct scope *scope = report->menu.items[i];
        scope->labels = &report->labels;
        scope->budget = (struct scope_budget){PROCESS_TREE_BYTES / count,
                                              1 + PROCESS_DETAILED_SPANS / count, 8, 100};
        write_scope(json, NULL, scope);
    }
    json_end_array(json);
}

static void write_origin(struct json *json, const struct report_input *input) {
    json_page_text(json, "file", basename(input->analysis->trace->path));
    const struct period *period = &input->analysis->trace->health.period;
    char *part = describe_period(period);
    json_string(json, "started", format_date(period->start_date).text);
    json_string(json, "part", part);
    free(part);
}

static void write_report(struct json *json, struct report *report, const struct scope *baseline) {
    const struct analysis *analysis = report->input->analysis;
    json_begin_object(json, NULL);
    json_string(json, "version", SPANTRACE_VERSION);
    write_origin(json, report->input);
    json_page_text(json, "pool", analysis->options.pool);
    json_page_text(json, "thread", analysis->options.thread);
    json_boolean(json, "has_all_frames", report->input->keeps_all_frames);
    write_metrics(json);
    if (baseline) {
        json_begin_object(json, "baseline");
        write_origin(json, baseline->input);
        json_input_totals(json, baseline->input);
        json_end_object(json);
    }
    report->whole->baseline = baseline;
    report->whole->labels = &report->labels;
    report->whole->budget = (struct scope_budget){
        TREE_BYTES - (report->menu.count ? PROCESS_TREE_BYTES : 0), 250, 20, 1000};
    write_scope(json, "whole", report->whole);
    json_lanes(json, &report->lanes, &report->tasks, analysis, &report->labels);
    write_processes(json, analysis);
    write_menu(json, report);
    json_page_labels(json, &report->labels);
    json_end_object(json);
}

bool write_report_data(struct json *json, struct report_input *input, struct report_input *baseline,
                       size_t process_limit, struct error *error) {
    struct scope before = {.input = baseline};
    struct report report = {.input = input,
                            .process_limit = input->analysis->options.pid ? 0 : process_limit};
    if (report.process_limit > LISTED_PROCESSES)
        report.process_limit = LISTED_PROCESSES;
    bool is_built =
        build_models(&report, error) &&
        (!baseline || BUILD_MODELS(baseline->analysis, error, cost_table_model(&before.table)));
    if (is_built)
        write_report(json, &report, baseline ? &before : NULL);
    for (size_t i = 0; i < report.scopes.count; i++)
        scope_destroy(report.scopes.items[i]);
    scope_destroy(report.whole);
    cost_table_release(&before.table);
    span_events_release(&report.lanes);
    task_lives_release(&report.tasks);
    page_labels_release(&report.labels);
    free(report.scopes.items);
    free(report.menu.items);
    return is_built;
}
