// The callgrind format: each function's own costs by line, and the costs of its calls.
//
// Readers add up calls to get inclusive costs, which counts a cycle twice. So, as in callgrind's
// own files, a function that is entered again further down a stack is there "f'2", then "f'3".
#include "analyze/commands/export/export.h"
#include "analyze/commands/export/functions.h"
#include "analyze/support/text.h"

#include <inttypes.h>

// Readers sort by the first. A trace without CPU samples starts at the second.
static const enum metric events[] = {
    METRIC_CPU,
    METRIC_ALLOCATED_BYTES,
    METRIC_ALLOCATIONS,
    METRIC_LIVE_BYTES,
    METRIC_LIVE_BLOCKS,
    METRIC_PEAK_BYTES,
    METRIC_PERSISTENT_BYTES,
    METRIC_TEMPORARY_ALLOCATIONS,
    METRIC_FREED_BYTES,
    METRIC_DEALLOCATIONS,
};

struct routine {
    uint32_t function;
    uint32_t level; // 1 where it is the outermost of its name
    bool is_named;  // in the file so far
};

struct cost_line {
    uint32_t routine;
    uint32_t line;
    uint32_t callee; // a routine, or NO_ID for the line's own costs
    uint64_t value[METRIC_COUNT];
};

struct callgrind {
    const struct cost_tree *tree;
    struct function_table functions;
    ARRAY(struct cost_line) lines;
    ARRAY(struct routine) routines;
    struct id_map routine_ids, place_ids, line_ids;
    uint32_t *node_routines;
    uint32_t *levels; // by label without a line: how often the current stack has entered it

    struct id_map file_ids;
    uint32_t current_file;
    FILE *out;
};

static void add_costs(struct callgrind *graph, uint32_t node, uint32_t callee,
                      const struct costs *costs) {
    if (costs_are_zero(costs))
        return;
    struct cost_line key = {
        graph->node_routines[node], node_label(graph->tree, node)->line, callee, {0}};
    uint32_t place =
        id_map_intern(&graph->place_ids, id_pair(key.routine, key.line), graph->place_ids.count);
    uint32_t id = id_map_intern(&graph->line_ids, id_pair(place, callee), graph->lines.count);
    if (id == graph->lines.count)
        ARRAY_PUSH(&graph->lines, key);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        add_saturating(&ARRAY_AT(&graph->lines, id)->value[i], costs->value[i]);
}

// Direct recursion is no call: the node only adds lines to its parent's routine.
static void enter_node(struct callgrind *graph, uint32_t node) {
    const struct cost_tree *tree = graph->tree;
    uint32_t parent = tree->nodes.items[node].parent;
    uint32_t function =
        function_of_label(&graph->functions, tree->labels, tree->nodes.items[node].label);
    uint32_t routine = parent == NO_ID ? NO_ID : graph->node_routines[parent];
    if (routine == NO_ID || ARRAY_AT(&graph->routines, routine)->function != function) {
        uint32_t level = ++graph->levels[node_label(tree, node)->without_line];
        routine =
            id_map_intern(&graph->routine_ids, id_pair(function, level), graph->routines.count);
        *ARRAY_AT(&graph->routines, routine) = (struct routine){function, level, false};
        if (parent != NO_ID)
            add_costs(graph, parent, routine, node_total(tree, node));
    }
    graph->node_routines[node] = routine;
    add_costs(graph, node, NO_ID, node_self(tree, node));
}

static void leave_node(struct callgrind *graph, uint32_t node) {
    uint32_t parent = graph->tree->nodes.items[node].parent;
    if (parent != NO_ID && graph->node_routines[node] != graph->node_routines[parent])
        graph->levels[node_label(graph->tree, node)->without_line]--;
}

static void walk_tree(struct callgrind *graph) {
    const struct cost_node *nodes = graph->tree->nodes.items;
    for (uint32_t node = ROOT_NODE; node != NO_ID;) {
        enter_node(graph, node);
        uint32_t next = nodes[node].first_child;
        for (; next == NO_ID && node != NO_ID; node = nodes[node].parent) {
            leave_node(graph, node);
            next = nodes[node].next_sibling;
        }
        node = next;
    }
}

static int compare_lines(const void *left, const void *right) {
    const struct cost_line *a = left, *b = right;
    return compare_numbers(id_pair(a->routine, a->line), id_pair(b->routine, b->line))
               ?: compare_numbers(a->callee, b->callee);
}

static void write_text(FILE *out, const char *before, const char *text, const char *after) {
    char *escaped = text_escape(text);
    fprintf(out, "%s%s%s", before, escaped, after);
    free(escaped);
}

// A name is spelled once, and known by its number from then on.
static void write_routine(struct callgrind *graph, uint32_t id, bool is_callee) {
    struct routine *routine = &graph->routines.items[id];
    uint32_t label_id = graph->functions.labels.items[routine->function];
    const struct label *label = &graph->tree->labels->all.items[label_id];
    uint32_t new_file = graph->file_ids.count + 1;
    uint32_t file = id_map_intern(&graph->file_ids, (uintptr_t)label->file, new_file);
    if (!is_callee || file != graph->current_file) {
        fprintf(graph->out, "%s=(%u)", is_callee ? "cfi" : "fl", file);
        if (file == new_file)
            write_text(graph->out, " ", label->file && *label->file ? label->file : "???", "");
        putc('\n', graph->out);
    }
    if (!is_callee)
        graph->current_file = file;
    fprintf(graph->out, "%s=(%u)", is_callee ? "cfn" : "fn", id + 1);
    if (!routine->is_named)
        write_text(graph->out, " ", label_id == ROOT_LABEL ? "[all stacks]" : label->name, "");
    if (!routine->is_named && routine->level > 1)
        fprintf(graph->out, "'%u", routine->level);
    routine->is_named = true;
    putc('\n', graph->out);
}

static size_t first_event(const struct cost_tree *tree) {
    return tree->table->cpu_sites.count ? 0 : 1;
}

static void write_values(FILE *out, const struct cost_tree *tree, const uint64_t *values) {
    for (size_t i = first_event(tree); i < COUNT_OF(events); i++)
        fprintf(out, " %" PRIu64, values[events[i]]);
    putc('\n', out);
}

static void write_lines(struct callgrind *graph) {
    for (size_t i = 0; i < graph->lines.count; i++) {
        const struct cost_line *line = &graph->lines.items[i];
        if (i == 0 || line->routine != line[-1].routine) {
            putc('\n', graph->out);
            write_routine(graph, line->routine, false);
        }
        if (line->callee != NO_ID) {
            write_routine(graph, line->callee, true);
            // Never 0, after which readers take the next line for the caller's own cost.
            fprintf(graph->out, "calls=%" PRIu64 " 0\n", line->value[METRIC_ALLOCATIONS] ?: 1);
        }
        fprintf(graph->out, "%u", line->line);
        write_values(graph->out, graph->tree, line->value);
    }
}

static void write_header(const struct export_job *job, const struct cost_tree *tree) {
    const struct trace *trace = job->analysis->trace;
    fputs("# callgrind format\nversion: 1\ncreator: spantrace " SPANTRACE_VERSION "\n", job->out);
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (job->analysis->result->processes[i].is_chosen) {
            fprintf(job->out, "pid: %u\n", trace->processes.items[i].pid);
            write_text(job->out, "cmd: ", trace->processes.items[i].command, "\n");
            break;
        }
    }
    const char *warning;
    for (size_t i = 0; (warning = written_warning(&job->analysis->health, i)); i++)
        write_text(job->out, "desc: Warning: ", warning, "\n");
    fputs("positions: line\nevents:", job->out);
    for (size_t i = first_event(tree); i < COUNT_OF(events); i++)
        fprintf(job->out, " %s", metric_infos[events[i]].key);
    fputs("\nsummary:", job->out);
    write_values(job->out, tree, node_total(tree, ROOT_NODE)->value);
}

static void write_callgrind(const struct export_job *job, const struct cost_table *table) {
    struct tree_settings settings = {.kind = BY_STACK, .with_lines = true};
    struct cost_tree *tree = cost_tree_build(job->analysis, table, &settings);
    struct callgrind graph = {
        .tree = tree,
        .node_routines = xcalloc(tree->nodes.count, sizeof *graph.node_routines),
        .levels = xcalloc(tree->labels->all.count, sizeof *graph.levels),
        .out = job->out,
    };
    walk_tree(&graph);
    ARRAY_SORT(&graph.lines, compare_lines);
    write_header(job, tree);
    write_lines(&graph);
    function_table_release(&graph.functions);
    id_map_release(&graph.place_ids);
    id_map_release(&graph.line_ids);
    id_map_release(&graph.file_ids);
    free(graph.lines.items);
    id_map_release(&graph.routine_ids);
    free(graph.routines.items);
    free(graph.node_routines);
    free(graph.levels);
    cost_tree_destroy(tree);
}

const struct export_format callgrind_format = {.write_costs = write_callgrind};
