#include "analyze/present/page/report.h"

#include "analyze/model/costs/sort_key.h"
#include "analyze/present/processes.h"

#include <string.h>
#include <sys/param.h>

enum {
    PROCESS_TREE_BYTES = 1500000, // of the whole's budget, for all single processes together
    PROCESS_DETAILED_SPANS = 150, // for all of them together
    LISTED_PROCESSES = 200,
    POOL_SCOPES = 3,

    HEAP_POINTS = 400,
    PROCESS_HEAP_POINTS = 120,
    // A server has a finer curve to zoom into, as far as the points cost little beside the events.
    EVENTS_A_HEAP_POINT = 20000,
    MOST_HEAP_POINTS = 3200,
    // A server does not read more events than this a second time, for what sets leaking spans
    // apart.
    MOST_EXPLAINED_EVENTS = 20000000,
};

static const struct scope_budget budgets[] = {
    [IN_FILE] = {4400000, .detailed_spans = 250, .findings = 20, .holders = 1000, .sites = 300},
    [SERVED] = {3000000, .detailed_spans = 50, .findings = 100, .holders = 20000, .sites = 300},
    [SERVED_IN_PART] = {600000, .detailed_spans = 50, .findings = 20, .holders = 5000,
                        .sites = 100},
};
static const struct scope_budget pool_budget = {100000, 20, 8, 0, 30};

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
            ARRAY_PUSH(&report->scopes,
                       scope_create(report->input, pids.items[i].id, PROCESS_HEAP_POINTS, models));
    id_map_release(&indexes);
    free(pids.items);
}

static struct scope *scope_of(struct report *report, uint32_t pid, model_list *models) {
    for (size_t i = 0; i < report->scopes.count; i++)
        if (report->scopes.items[i]->pid == pid)
            return report->scopes.items[i];
    ARRAY_PUSH(&report->scopes, scope_create(report->input, pid, PROCESS_HEAP_POINTS, models));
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

static struct scope *create_with_leaks(struct report_input *input, size_t heap_points,
                                       bool will_explain, model_list *models) {
    struct scope *scope = scope_create(input, 0, heap_points, models);
    scope->leaks = leaks_create(input->analysis, input->blame,
                                &(struct leak_settings){.will_explain = will_explain});
    struct model leak_models[] = {LEAK_MODELS(scope->leaks)};
    for (size_t i = 0; i < COUNT_OF(leak_models); i++)
        ARRAY_PUSH(models, leak_models[i]);
    return scope;
}

void report_begin(struct report *report) {
    struct analysis *analysis = report->input->analysis;
    uint64_t event_count = analysis->trace->event_count;
    size_t heap_points =
        report->use != SERVED ? HEAP_POINTS
        : analysis->trace->process_room
            ? MOST_HEAP_POINTS / 2
            : MIN(HEAP_POINTS + event_count / EVENTS_A_HEAP_POINT, MOST_HEAP_POINTS);
    bool will_explain = report->use == IN_FILE ||
                        (event_count <= MOST_EXPLAINED_EVENTS && !analysis->trace->process_room);
    model_list *models = &report->models;
    struct scope *whole = report->whole =
        create_with_leaks(report->input, heap_points, will_explain, models);
    whole->labels = &report->labels;
    whole->budget = budgets[report->use];
    if (report->use != SERVED_IN_PART) {
        ARRAY_PUSH(models, window_table_model(&report->slices, analysis->trace,
                                              report->use == SERVED ? MOST_STEPS_A_SLICE : 1));
        ARRAY_PUSH(models, report->use == SERVED ? span_index_model(&report->spans)
                                                 : lanes_model(&report->lanes, analysis->catalog));
        whole->slices = &report->slices;
    }
    if (analysis->trace->has_tasks || analysis->trace->process_room)
        ARRAY_PUSH(models, task_lanes_model(&report->tasks));
    report->process_limit =
        analysis->options.pid ? 0 : MIN(report->process_limit, LISTED_PROCESSES);
    guess_scopes(report, models);
    if (report->use == SERVED)
        report->relay = relay_models(models);
    analysis_begin(analysis, models->items, models->count);
}

// One pass fills all. There is a second only to explain leaks, or for a scope that was not guessed.
static bool replay_if_needed(struct report *report, struct error *error) {
    struct scope *whole = report->whole;
    model_list *models = &report->models;
    models->count = 0;
    choose_menu(report, models);
    if (whole->leaks->settings.will_explain)
        ARRAY_PUSH(models, distinctions_model(whole->leaks));
    for (size_t i = 0; i < report->menu.count; i++) {
        struct scope *scope = report->menu.items[i];
        scope->leaks = leaks_of_pid(whole->leaks, scope->pid);
        ARRAY_PUSH(models, distinctions_model(scope->leaks));
    }
    bool is_needed = false;
    for (size_t i = 0; i < models->count; i++)
        is_needed |= is_model(models->items[i]);
    // Each scope of the menu needs its totals from the latest replay.
    for (size_t i = 0; i < report->menu.count; i++)
        ARRAY_PUSH(models, (struct model){
                               .listener = {.context = report, .pid = report->menu.items[i]->pid}});
    return !is_needed ||
           analysis_replay(report->input->analysis, models->items, models->count, error);
}

bool report_finish(struct report *report, struct error *error) {
    report->before.input = report->baseline;
    report->whole->baseline = report->baseline ? &report->before : NULL;
    return analysis_finish(report->input->analysis, report->models.items, report->models.count,
                           error) &&
           replay_if_needed(report, error) &&
           (!report->baseline || BUILD_MODELS(report->baseline->analysis, error,
                                              cost_table_model(&report->before.table)));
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
    json_page_text(json, "user", process->user);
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
                                              1 + PROCESS_DETAILED_SPANS / count, 8, 100, 30};
        write_scope(json, NULL, scope);
        scope_forget(scope);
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

static bool has_suspect_in(const struct leaks *leaks, uint32_t pool) {
    for (size_t i = 0; i < leaks->suspect_count; i++)
        if (leaks->findings.items[i].pool == pool)
            return true;
    return false;
}

static bool write_pool_scope(struct json *json, struct report *report, uint32_t pool,
                             struct error *error) {
    struct analysis *analysis = report->input->analysis;
    model_list models = {0};
    char *name = xstrdup(catalog_pool_name(analysis->catalog, pool));
    analysis->options.pool = name;
    struct scope *scope = create_with_leaks(report->input, PROCESS_HEAP_POINTS, false, &models);
    scope->labels = &report->labels;
    scope->budget = pool_budget;
    bool is_built = analysis_replay(analysis, models.items, models.count, error);
    if (is_built)
        write_scope(json, NULL, scope);
    scope_destroy(scope);
    analysis->options.pool = NULL;
    free(name);
    free(models.items);
    return is_built;
}

// So that a finding in another pool leads to its memory.
static bool write_pool_scopes(struct json *json, struct report *report, struct error *error) {
    const struct analysis *analysis = report->input->analysis;
    size_t room = report->use == IN_FILE && !analysis->options.pool ? POOL_SCOPES : 0;
    bool is_written = true;
    json_begin_array(json, "pool_scopes");
    for (uint32_t pool = HEAP_POOL + 1; is_written && room && pool < analysis->catalog->pools.count;
         pool++) {
        if (has_suspect_in(report->whole->leaks, pool)) {
            is_written = write_pool_scope(json, report, pool, error);
            room--;
        }
    }
    json_end_array(json);
    return is_written;
}

bool json_report(struct json *json, struct report *report, struct error *error) {
    const struct analysis *analysis = report->input->analysis;
    bool may_be_fragmented = widest_fragmentation_gap(&report->whole->gaps).width_bytes;
    json_string(json, "version", SPANTRACE_VERSION);
    write_origin(json, report->input);
    json_page_text(json, "thread", analysis->options.thread);
    json_boolean(json, "has_all_frames", report->input->keeps_all_frames);
    write_metrics(json);
    if (report->baseline) {
        json_begin_object(json, "baseline");
        write_origin(json, report->baseline);
        json_input_totals(json, report->baseline);
        json_end_object(json);
    }
    report->whole->budget.tree_bytes -= report->menu.count ? PROCESS_TREE_BYTES : 0;
    write_scope(json, "whole", report->whole);
    if (report->use == IN_FILE)
        scope_forget(report->whole);
    json_lanes(json, &report->lanes, &report->tasks, analysis, &report->labels);
    write_processes(json, analysis);
    write_menu(json, report);
    if (report->use == IN_FILE && may_be_fragmented)
        json_fragmentation(json, report->input);
    bool is_written = write_pool_scopes(json, report, error);
    json_page_labels(json, &report->labels);
    return is_written;
}

void report_release(struct report *report) {
    for (size_t i = 0; i < report->scopes.count; i++)
        scope_destroy(report->scopes.items[i]);
    scope_destroy(report->whole);
    cost_table_release(&report->before.table);
    window_table_release(&report->slices);
    span_events_release(&report->lanes);
    task_lives_release(&report->tasks);
    page_labels_release(&report->labels);
    free(report->models.items);
    free(report->scopes.items);
    free(report->menu.items);
}
