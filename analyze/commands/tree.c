// `tree`: each instance of a span, in order.
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/spans/instances.h"
#include "analyze/present/costs.h"

#include <inttypes.h>

enum { BRIEF_ROWS = 500, INSTANCE_METRICS = METRIC_LIVE_BYTES + 1 };

static const char *const kinds[] = {[SPAN_BEGUN] = "begun",
                                    [SPAN_CARRIED] = "carried",
                                    [SPAN_INHERITED] = "inherited",
                                    [SPAN_TASK] = "task"};

static void write_instance(struct json *json, const struct analysis *analysis,
                           const struct instance *instance) {
    const struct span_instance *span = &instance->span;
    const struct catalog *catalog = analysis->catalog;
    const struct thread_info *thread = &catalog->threads.items[span->thread];
    struct costs self = costs_of_span(&span->self), total = costs_of_span(&span->total);
    json_begin_object(json, NULL);
    json_string(json, "name", catalog_name(catalog, span->name));
    json_string(json, "label", span->label);
    json_uint(json, "pid", analysis->trace->processes.items[span->process].pid);
    json_uint(json, "thread", thread->tid);
    json_string(json, "thread_name", catalog_name(catalog, thread->name));
    json_uint(json, "depth", span->depth);
    if (instance->parent != NO_ID)
        json_uint(json, "parent", instance->parent);
    json_uint(json, "start_ns", span->start_ns);
    json_uint(json, "end_ns", span->end_ns);
    json_string(json, "kind", kinds[span->kind]);
    json_boolean(json, "unfinished", span->is_unfinished);
    json_costs(json, "self", &self, INSTANCE_METRICS);
    json_costs(json, "total", &total, INSTANCE_METRICS);
    json_counters(json, catalog, span->counters.items, span->counters.count);
    json_end_object(json);
}

static void write_json(const struct analysis *analysis, const struct instances *instances) {
    struct json *json = json_begin_view(&analysis->health);
    JSON_ARRAY(json, "spans", instances->chosen.count,
               write_instance(json, analysis, &instances->chosen.items[i]));
    json_end_view(json);
}

static void add_thread_row(struct table *table, const struct analysis *analysis, uint32_t id) {
    const struct thread_info *thread = &analysis->catalog->threads.items[id];
    table->style = STYLE_ACCENT;
    table_format(table, "pid %" PRIu32 ", thread %" PRIu32 "%s%s",
                 analysis->trace->processes.items[thread->process].pid, thread->tid,
                 thread->name == EMPTY_NAME ? "" : " ",
                 catalog_name(analysis->catalog, thread->name));
    table_end_row(table);
    table->style = STYLE_PLAIN;
}

static void add_row(struct table *table, const struct catalog *catalog,
                    const struct cost_columns *columns, const struct instance *instance) {
    const struct span_instance *span = &instance->span;
    struct costs self = costs_of_span(&span->self), total = costs_of_span(&span->total);
    char kind[16] = "";
    if (span->kind != SPAN_BEGUN)
        snprintf(kind, sizeof kind, " [%s]", kinds[span->kind]);
    char *name = xasprintf("%s%s%s", catalog_name(catalog, span->name), kind,
                           span->is_unfinished ? " [open]" : "");
    char *counters = format_counters(catalog, span->counters.items, span->counters.count);
    table_tree_name(table, instance->level, name);
    table_format(table, "%.6fs", (double)span->start_ns / 1e9);
    add_cost_cells(table, columns, &self, &total);
    table_text(table, span->label ? span->label : "");
    table_text(table, counters);
    free(name);
    free(counters);
}

// Each thread's outermost instances together, the threads in order of their first.
static struct ranked *order_outermost(const struct catalog *catalog,
                                      const struct instances *instances, size_t *count) {
    uint64_t *weights = xcalloc(catalog->threads.count, sizeof *weights);
    struct ranked *order = xcalloc(instances->chosen.count, sizeof *order);
    for (uint32_t i = 0; i < instances->chosen.count; i++) {
        if (instances->chosen.items[i].parent != NO_ID)
            continue;
        uint64_t *weight = &weights[instances->chosen.items[i].span.thread];
        *weight = *weight ? *weight : UINT64_MAX - i;
        order[(*count)++] = (struct ranked){*weight, NULL, i};
    }
    sort_ranked(order, *count);
    free(weights);
    return order;
}

// Tasks overlap, so the order of start does not keep an instance's children below it.
static void add_rows(struct table *table, const struct analysis *analysis,
                     const struct cost_columns *columns, const struct instances *instances) {
    const struct instance *all = instances->chosen.items;
    struct {
        uint32_t first_child, next_sibling; // 0 for none
    } *links = xcalloc(instances->chosen.count, sizeof *links);
    for (uint32_t i = (uint32_t)instances->chosen.count; i-- > 0;) {
        if (all[i].parent != NO_ID) {
            links[i].next_sibling = links[all[i].parent].first_child;
            links[all[i].parent].first_child = i;
        }
    }
    size_t count = 0;
    struct ranked *order = order_outermost(analysis->catalog, instances, &count);
    for (size_t i = 0; i < count; i++) {
        uint32_t at = order[i].id;
        if (analysis->result->thread_count > 1 && (!i || order[i].weight != order[i - 1].weight))
            add_thread_row(table, analysis, all[at].span.thread);
        do {
            add_row(table, analysis->catalog, columns, &all[at]);
            uint32_t next = links[at].first_child;
            for (; !next && at != order[i].id; at = all[at].parent)
                next = links[at].next_sibling;
            at = next;
        } while (at);
    }
    free(order);
    free(links);
}

static void print_rows(const struct analysis *analysis, const struct instances *instances) {
    static const struct cost_column defaults[] = {
        {METRIC_TIME, true, 5},
        {METRIC_LATENCY, false, 2},
        {METRIC_ALLOCATIONS, false, 7},
        {METRIC_ALLOCATED_BYTES, false, 3},
        {METRIC_PERSISTENT_BYTES, false, 6},
        {METRIC_LIVE_BYTES, false, 8},
        {0},
    };
    const struct heap_totals *totals = &analysis->result->totals;
    struct costs whole = {.value = {[METRIC_TIME] = instances->time_ns,
                                    [METRIC_ALLOCATIONS] = totals->allocations,
                                    [METRIC_ALLOCATED_BYTES] = totals->allocated_bytes,
                                    [METRIC_LIVE_BYTES] = totals->live_bytes}};
    struct cost_columns columns = choose_columns(
        defaults, &(struct sort_key){.metric = METRIC_TIME}, &whole, analysis->trace->has_tasks);
    struct table table = {0};
    table_add_column(&table, "span", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "start", COLUMN_NUMBER, 4);
    add_cost_columns(&table, &columns, true);
    table_add_column(&table, "label", COLUMN_TEXT, 1);
    table_add_column(&table, "counters", COLUMN_TEXT, 1);
    add_rows(&table, analysis, &columns, instances);
    table_print(&table);
}

static void print_text(const struct analysis *analysis, const struct instances *instances) {
    print_health(&analysis->health);
    print_rows(analysis, instances);
    if (!instances->chosen.count)
        print_paragraph(STYLE_PLAIN, analysis->result->span_count
                                         ? "No instance matches."
                                         : "There are no spans; 'graph' shows the calls.");
    if (instances->past_limit)
        print_paragraph(STYLE_DIM, "… and %s more; see --from, --focus, --search, --top and --all.",
                        format_count(instances->past_limit).text);
}

static bool show(const struct arguments *arguments, struct analysis *analysis,
                 struct error *error) {
    struct window window;
    if (!option_window(arguments, analysis, &window, error))
        return false;
    bool is_json = option_given(arguments, "json");
    bool is_brief = !is_json && !option_given(arguments, "all");
    struct instance_choice choice = {
        .focus = option_text(arguments, "focus"),
        .search = option_text(arguments, "search"),
        .from_ns = window.from.time_ns,
        .to_ns = window.to.time_ns,
        .depth = option_number(arguments, "depth", UINT64_MAX),
        .limit = option_number(arguments, "top", is_brief ? BRIEF_ROWS : UINT64_MAX),
    };
    struct instances instances;
    bool done = instances_collect(&instances, analysis, &choice, error);
    if (done && is_json)
        write_json(analysis, &instances);
    else if (done)
        print_text(analysis, &instances);
    instances_release(&instances);
    return done;
}

static int run(const struct arguments *arguments, struct error *error) {
    struct analysis *analysis = open_trace(arguments, arguments->files.items[0], error);
    bool done = analysis && show(arguments, analysis, error);
    analysis_close(analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct option_spec options[] = {
    {"top", 0, OPTION_POSITIVE, "N", "only the first N instances (default in text: 500)"},
    {"depth", 0, OPTION_POSITIVE, "N", "only N levels"},
    {"focus", 0, OPTION_TEXT, "PATH", "only the instances of 'a > b' and those inside them"},
    {"search", 0, OPTION_TEXT, "PATTERN",
     "only instances whose name or label matches, in either case, and those inside them"},
    {"from", 0, OPTION_TEXT, "TIME", "only instances that had not ended by then: " MOMENT_FORMS},
    {"to", 0, OPTION_TEXT, "TIME", "only instances that had begun by then"},
    {"all", 0, OPTION_FLAG, NULL, "print every instance, as --json does"},
    {0},
};

const struct command tree_command = {
    .name = "tree",
    .summary = "list each instance of a span in order, with its label and counters",
    .operands = "TRACE",
    .description = "An instance's share is of the time in all spans. It is shown whole, even if "
                   "only a part of it lies between --from and --to.",
    .options = {options, trace_options, json_options},
    .examples = {{"tree --depth 2 trace.zst", "the outer two levels"},
                 {"tree --search /users/42 trace.zst", "the instances with this label"},
                 {"tree --from peak --to peak trace.zst", "what was open at the heap's peak"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
