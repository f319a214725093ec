#include "analyze/present/page/scope.h"

#include "analyze/model/costs/bottom_up.h"
#include "analyze/present/cpu.h"
#include "analyze/present/processes.h"

enum { LISTED_POOLS = 100, SLOWEST_INSTANCES = 3 };

const char *const tree_keys[TREE_KINDS] = {
    [BY_SPAN] = "span", [BY_STACK] = "stack", [BY_BOTH] = "both"};

static struct cost_tree *build_tree(const struct scope *scope, enum tree_kind kind) {
    const struct report_input *input = scope->input;
    struct tree_settings settings = {kind, input->keeps_all_frames ? NULL : input->blame,
                                     .notes_stacks = kind == BY_STACK && scope->slices};
    return cost_tree_build(input->analysis, &scope->table, &settings);
}

const struct scope_trees *scope_trees(struct scope *scope, enum tree_kind kind) {
    struct scope_trees *trees = &scope->trees[kind];
    if (trees->own.sides[THIS_TRACE])
        return trees;
    trees->own.sides[THIS_TRACE] = build_tree(scope, kind);
    if (scope->baseline) {
        trees->own.sides[BASELINE] = build_tree(scope->baseline, kind);
        compared_trees_build(&trees->compared, &trees->own);
    }
    trees->shown[TOP_DOWN] = scope->baseline ? trees->compared.pair : trees->own;
    struct error unused; // the whole tree is always found
    for (size_t i = 0; i < SIDES; i++) {
        const struct cost_tree *top_down = trees->shown[TOP_DOWN].sides[i];
        if (top_down && focus_find(top_down, NULL, &trees->wholes[i], &unused))
            trees->shown[BOTTOM_UP].sides[i] =
                bottom_up_build(top_down, &trees->wholes[i], NULL, false);
    }
    return trees;
}

const struct top_sites *scope_lines(struct scope *scope) {
    const struct report_input *input = scope->input;
    if (!scope->lines_of_stacks) {
        scope->lines_of_stacks = xcalloc(input->analysis->catalog->stacks.count, sizeof(uint32_t));
        scope->lines =
            sum_by_line(input->analysis, input->blame, &scope->table, scope->lines_of_stacks);
    }
    return &scope->lines;
}

void scope_forget(struct scope *scope) {
    for (struct scope_trees *trees = scope->trees; trees < scope->trees + TREE_KINDS; trees++) {
        for (size_t i = 0; i < SIDES; i++) {
            cost_tree_destroy(trees->shown[BOTTOM_UP].sides[i]);
            focus_release(&trees->wholes[i]);
        }
        if (trees->own.sides[BASELINE])
            compared_trees_release(&trees->compared);
        for (size_t i = 0; i < SIDES; i++)
            cost_tree_destroy(trees->own.sides[i]);
        *trees = (struct scope_trees){0};
    }
    ARRAY_RELEASE(&scope->lines.sites);
    free(scope->lines_of_stacks);
    scope->lines_of_stacks = NULL;
    place_finder_destroy(scope->place_finder);
    scope->place_finder = NULL;
}

// Each tree may take an equal part of what those before it have left.
static void write_trees(struct json *json, struct scope *scope) {
    static const char *const direction_keys[DIRECTIONS] = {"down", "up"};
    bool has_spans =
        scope->table.has_spans || (scope->baseline && scope->baseline->table.has_spans);
    size_t bytes_left = scope->budget.tree_bytes;
    size_t trees_left = (size_t)DIRECTIONS * (has_spans ? TREE_KINDS : 1);
    ARRAY(uint32_t) detailed_paths = {0};
    json_begin_object(json, "trees");
    for (enum tree_kind kind = BY_SPAN; kind <= BY_BOTH; kind++) {
        if (!has_spans && kind != BY_STACK)
            continue;
        json_begin_object(json, tree_keys[kind]);
        for (enum direction direction = TOP_DOWN; direction < DIRECTIONS; direction++) {
            struct pruned_tree pruned;
            prune_tree(&pruned, &scope_trees(scope, kind)->shown[direction], scope->labels,
                       &(struct pruning){.budget_bytes = bytes_left / trees_left--});
            bytes_left -= pruned.size_bytes < bytes_left ? pruned.size_bytes : bytes_left;
            json_pruned_tree(json, direction_keys[direction], &pruned);
            for (size_t i = 0; i < pruned.nodes.count && i < scope->budget.detailed_spans; i++)
                if (kind == BY_SPAN && pruned.nodes.items[i].path != NO_ID)
                    ARRAY_PUSH(&detailed_paths, pruned.nodes.items[i].path);
            pruned_tree_release(&pruned);
        }
        json_end_object(json);
    }
    json_end_object(json);
    JSON_ARRAY(json, "spans", detailed_paths.count,
               json_span_details(json, scope, detailed_paths.items[i]));
    free(detailed_paths.items);
}

void json_input_totals(struct json *json, struct report_input *input) {
    const struct analysis *analysis = input->analysis;
    health_merge(&input->health, &analysis->health, "");
    json_health(json, &analysis->health);
    json_heap_totals(json, &analysis->result->totals);
    char *coverage = describe_cpu_samples(&analysis->result->cpu);
    json_string(json, "cpu_coverage", analysis->result->cpu.requested_hz ? coverage : NULL);
    free(coverage);
    json_boolean(json, "splits_live", live_needs_splitting(&analysis->result->totals));
    json_uint(json, "running_processes", analysis->result->running_count);
    json_uint(json, "span_count", analysis->result->span_count);
    json_uint(json, "thread_count", analysis->result->thread_count);
}

static void write_other_pools(struct json *json, const struct analysis *analysis) {
    const struct replay_result *result = analysis->result;
    const struct catalog *catalog = analysis->catalog;
    json_begin_array(json, "pools");
    for (size_t pool = 0; pool < result->pools.count && pool < LISTED_POOLS; pool++) {
        if (pool == result->pool || !result->pools.items[pool].allocations)
            continue;
        json_begin_object(json, NULL);
        json_page_text(json, "name", catalog_pool_name(catalog, pool));
        json_heap_totals(json, &result->pools.items[pool]);
        json_end_object(json);
    }
    json_end_array(json);
}

struct scope *scope_create(struct report_input *input, uint32_t pid, size_t heap_points,
                           model_list *models) {
    struct scope *scope = xcalloc(1, sizeof *scope);
    struct timeline_settings chart = {
        .point_count = heap_points, .blame = input->blame, .pid = pid, .adds_end = true};
    *scope = (struct scope){
        input,
        pid,
        .timeline = timeline_create(input->analysis, &chart),
        .stats = span_stats_create(&(struct stats_options){SLOWEST_INSTANCES, METRIC_TIME,
                                                           input->analysis->trace->has_tasks}),
        .holders = holders_create(&input->namer, pid ?: input->analysis->options.pid),
        .gaps = {.analysis = input->analysis, .pid = pid}};
    ARRAY_PUSH(models, of_pid(span_stats_model(scope->stats), pid));
    ARRAY_PUSH(models, of_pid(cost_table_model(&scope->table), pid));
    ARRAY_PUSH(models, of_pid(timeline_model(scope->timeline), pid));
    if (!input->analysis->options.pool)
        ARRAY_PUSH(models, of_pid(holders_model(scope->holders), pid));
    ARRAY_PUSH(models,
               (struct model){.listener = resident_gaps_model(&scope->gaps)
                                              .listener}); // it warns when the scope is written
    return scope;
}

void scope_destroy(struct scope *scope) {
    scope_forget(scope);
    span_stats_destroy(scope->stats);
    leaks_destroy(scope->leaks);
    holders_destroy(scope->holders);
    timeline_destroy(scope->timeline);
    cost_table_release(&scope->table);
    free(scope->gaps.processes.items);
    free(scope);
}

void write_scope(struct json *json, const char *key, struct scope *scope) {
    struct analysis *analysis = scope->input->analysis;
    if (scope->pid)
        analysis_narrow(analysis, scope->pid);
    warn_of_resident_gap(&scope->gaps);
    json_begin_object(json, key);
    json_uint(json, "pid", scope->pid ?: analysis->options.pid);
    json_page_text(json, "pool", analysis->options.pool);
    json_uint(json, "start_ns", scope->timeline->start_ns);
    json_uint(json, "end_ns", scope->timeline->end_ns);
    json_input_totals(json, scope->input);
    write_other_pools(json, analysis);
    json_scope_findings(json, scope);
    json_scope_heap(json, scope);
    json_scope_holders(json, scope);
    write_trees(json, scope);
    site_choice sites = choose_sites(scope, NULL);
    json_sites(json, scope, &sites);
    if (scope->slices)
        json_scope_slices(json, scope, &sites);
    free(sites.items);
    json_end_object(json);
}
