#include "analyze/commands/report/scope.h"

#include "analyze/commands/report/compared_trees.h"
#include "analyze/model/costs/bottom_up.h"
#include "analyze/present/cpu.h"
#include "analyze/present/processes.h"

enum { LISTED_POOLS = 100, SLOWEST_INSTANCES = 3, HEAP_POINTS = 400, PROCESS_HEAP_POINTS = 120 };

static const char *const tree_keys[] = {
    [BY_SPAN] = "span", [BY_STACK] = "stack", [BY_BOTH] = "both"};

// Each tree may take an equal part of what those before it have left.
struct tree_writer {
    struct json *json;
    const struct scope *scope;
    size_t bytes_left;
    size_t trees_left;
    struct pruned_tree spans; // the top-down tree by span, kept for the details
};

static struct pruned_tree write_pruned(struct tree_writer *writer, const char *key,
                                       const struct tree_pair *trees) {
    struct pruned_tree pruned;
    prune_tree(&pruned, trees, writer->scope->labels, writer->bytes_left / writer->trees_left--);
    writer->bytes_left -=
        pruned.size_bytes < writer->bytes_left ? pruned.size_bytes : writer->bytes_left;
    json_pruned_tree(writer->json, key, &pruned);
    return pruned;
}

static void write_bottom_up(struct tree_writer *writer, const struct tree_pair *top_down) {
    struct focus wholes[SIDES] = {0};
    struct tree_pair turned = {0};
    struct error unused; // the whole tree is always found
    for (size_t i = 0; i < SIDES; i++)
        if (top_down->sides[i] && focus_find(top_down->sides[i], NULL, &wholes[i], &unused))
            turned.sides[i] = bottom_up_build(top_down->sides[i], &wholes[i], NULL, false);
    struct pruned_tree pruned = write_pruned(writer, "up", &turned);
    pruned_tree_release(&pruned);
    for (size_t i = 0; i < SIDES; i++) {
        cost_tree_destroy(turned.sides[i]);
        focus_release(&wholes[i]);
    }
}

static void write_directions(struct tree_writer *writer, const struct tree_pair *top_down) {
    enum tree_kind kind = top_down->sides[THIS_TRACE]->kind;
    json_begin_object(writer->json, tree_keys[kind]);
    struct pruned_tree pruned = write_pruned(writer, "down", top_down);
    if (kind == BY_SPAN)
        writer->spans = pruned;
    else
        pruned_tree_release(&pruned);
    write_bottom_up(writer, top_down);
    json_end_object(writer->json);
}

static struct cost_tree *build_tree(const struct scope *scope, enum tree_kind kind) {
    const struct report_input *input = scope->input;
    struct tree_settings settings = {kind, input->keeps_all_frames ? NULL : input->blame,
                                     .with_lines = false};
    return cost_tree_build(input->analysis, &scope->table, &settings);
}

static void write_kind(struct tree_writer *writer, enum tree_kind kind) {
    struct tree_pair trees = {{build_tree(writer->scope, kind)}};
    if (writer->scope->baseline) {
        struct compared_trees compared;
        trees.sides[BASELINE] = build_tree(writer->scope->baseline, kind);
        compared_trees_build(&compared, &trees);
        write_directions(writer, &compared.pair);
        compared_trees_release(&compared);
    } else {
        write_directions(writer, &trees);
    }
    for (size_t i = 0; i < SIDES; i++)
        cost_tree_destroy(trees.sides[i]);
}

static void write_trees(struct json *json, const struct scope *scope) {
    bool has_spans =
        scope->table.has_spans || (scope->baseline && scope->baseline->table.has_spans);
    struct tree_writer writer = {.json = json,
                                 .scope = scope,
                                 .bytes_left = scope->budget.tree_bytes,
                                 .trees_left = 2 * (has_spans ? COUNT_OF(tree_keys) : 1)};
    json_begin_object(json, "trees");
    for (enum tree_kind kind = BY_SPAN; kind <= BY_BOTH; kind++)
        if (has_spans || kind == BY_STACK)
            write_kind(&writer, kind);
    json_end_object(json);
    json_span_details(json, scope, &writer.spans);
    pruned_tree_release(&writer.spans);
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

struct scope *scope_create(struct report_input *input, uint32_t pid, model_list *models) {
    struct scope *scope = xcalloc(1, sizeof *scope);
    struct timeline_settings chart = {
        .point_count = pid ? PROCESS_HEAP_POINTS : HEAP_POINTS, .blame = input->blame, .pid = pid};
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
    span_stats_destroy(scope->stats);
    leaks_destroy(scope->leaks);
    holders_destroy(scope->holders);
    timeline_destroy(scope->timeline);
    cost_table_release(&scope->table);
    free(scope->gaps.processes.items);
    free(scope);
}

void write_scope(struct json *json, const char *key, const struct scope *scope) {
    struct analysis *analysis = scope->input->analysis;
    if (scope->pid)
        analysis_narrow(analysis, scope->pid);
    warn_of_resident_gap(&scope->gaps);
    json_begin_object(json, key);
    json_uint(json, "pid", scope->pid ?: analysis->options.pid);
    json_uint(json, "start_ns", scope->timeline->start_ns);
    json_uint(json, "end_ns", scope->timeline->end_ns);
    json_input_totals(json, scope->input);
    write_other_pools(json, analysis);
    json_scope_findings(json, scope);
    json_scope_heap(json, scope);
    json_scope_holders(json, scope);
    write_trees(json, scope);
    json_end_object(json);
}
