// Folded stacks: a line "outer;inner 123" for each node that has some of the metric itself.
#include "analyze/commands/export/export.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <inttypes.h>
#include <string.h>

// Each line repeats its ancestors, so the file grows with the square of the depth.
enum { MAX_FOLDED_DEPTH = 1000 };

struct folded_node {
    uint64_t sum;   // of the self costs in and below it
    uint64_t other; // the part that is in children that were left out
    uint32_t depth;
};

struct folded {
    const struct cost_tree *tree;
    enum metric metric;
    struct folded_node *nodes;
    uint64_t least_sum; // of a node that is shown
    char **names;       // by label, made on first use
    FILE *out;
};

static uint64_t self_cost(const struct folded *folded, uint32_t node) {
    return node_self(folded->tree, node)->value[folded->metric];
}

static bool is_shown(const struct folded *folded, uint32_t node) {
    return node == ROOT_NODE || (folded->nodes[node].sum >= folded->least_sum &&
                                 folded->nodes[node].depth <= MAX_FOLDED_DEPTH);
}

static void measure_nodes(struct folded *folded) {
    const struct cost_node *nodes = folded->tree->nodes.items;
    uint32_t count = folded->tree->nodes.count;
    for (uint32_t node = 1; node < count; node++)
        folded->nodes[node].depth = folded->nodes[nodes[node].parent].depth + 1;
    for (uint32_t node = count; node-- > 1;) {
        add_saturating(&folded->nodes[node].sum, self_cost(folded, node));
        add_saturating(&folded->nodes[nodes[node].parent].sum, folded->nodes[node].sum);
    }
}

// Sets each node's `other`, and returns how many lines there will be.
static uint64_t prune(struct folded *folded) {
    uint32_t count = folded->tree->nodes.count;
    uint64_t lines = 0;
    for (uint32_t node = 0; node < count; node++)
        folded->nodes[node].other = 0;
    for (uint32_t node = count; node-- > 0;) {
        if (is_shown(folded, node))
            lines += (self_cost(folded, node) != 0) + (folded->nodes[node].other != 0);
        else
            add_saturating(&folded->nodes[folded->tree->nodes.items[node].parent].other,
                           folded->nodes[node].sum);
    }
    return lines;
}

// The format has no quoting. Readers split at ';', and flamegraph.pl takes a last word that is a
// number for the first count of a differential.
static char *folded_name(const char *name) {
    char *escaped = text_escape(*name ? name : "[unnamed]");
    const char *space = strrchr(escaped, ' ');
    bool ends_in_number = space && !space[1 + strspn(space + 1, "0123456789.")];
    char *result = xcalloc(strlen(escaped) + 1, strlen("\\x3b"));
    char *end = result;
    for (const char *at = escaped; *at; at++) {
        if (*at == ';' || (at == space && ends_in_number))
            end += sprintf(end, "\\x%02x", *at);
        else
            *end++ = *at;
    }
    free(escaped);
    return result;
}

static const char *name_of(struct folded *folded, uint32_t node) {
    char **name = &folded->names[folded->tree->nodes.items[node].label];
    if (!*name)
        *name = folded_name(node_label(folded->tree, node)->short_name);
    return *name;
}

// The names from the outermost down to `node`, each followed by ';'.
static void write_callers(struct folded *folded, uint32_t node) {
    uint32_t callers[MAX_FOLDED_DEPTH];
    size_t count = 0;
    for (; node != ROOT_NODE && node != NO_ID; node = folded->tree->nodes.items[node].parent)
        callers[count++] = node;
    while (count) {
        fputs(name_of(folded, callers[--count]), folded->out);
        putc(';', folded->out);
    }
}

static void write_node(struct folded *folded, uint32_t node) {
    if (self_cost(folded, node)) {
        write_callers(folded, folded->tree->nodes.items[node].parent);
        fprintf(folded->out, "%s %" PRIu64 "\n", name_of(folded, node), self_cost(folded, node));
    }
    if (folded->nodes[node].other) {
        write_callers(folded, node);
        fprintf(folded->out, "[other] %" PRIu64 "\n", folded->nodes[node].other);
    }
}

static void write_tree(const struct export_job *job, const struct cost_tree *tree,
                       enum metric metric) {
    struct folded folded = {
        .tree = tree,
        .metric = metric,
        .nodes = xcalloc(tree->nodes.count, sizeof *folded.nodes),
        .least_sum = 1,
        .names = xcalloc(tree->labels->all.count, sizeof *folded.names),
        .out = job->out,
    };
    measure_nodes(&folded);
    while (prune(&folded) > job->max_events && folded.least_sum <= folded.nodes[ROOT_NODE].sum &&
           folded.least_sum <= UINT64_MAX / 2)
        folded.least_sum *= 2;
    bool is_too_deep = false;
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        if (is_shown(&folded, node))
            write_node(&folded, node);
        is_too_deep |= folded.nodes[node].depth > MAX_FOLDED_DEPTH && folded.nodes[node].sum;
    }
    struct health *health = &job->analysis->health;
    if (folded.least_sum > 1)
        health_warn(health, HEALTH_NOTE,
                    "reduced to fit --max-events: branches whose %s is under %s are merged into "
                    "[other]; the total is kept",
                    metric_infos[metric].key, format_count(folded.least_sum).text);
    if (is_too_deep)
        health_warn(health, HEALTH_NOTE,
                    "reduced: levels deeper than %s are merged into [other]; the total is kept",
                    format_count(MAX_FOLDED_DEPTH).text);
    if (!folded.nodes[ROOT_NODE].sum && !self_cost(&folded, ROOT_NODE))
        health_warn(health, HEALTH_NOTE, "the file is empty, as %s is 0 everywhere",
                    metric_infos[metric].key);
    for (size_t i = 0; i < tree->labels->all.count; i++)
        free(folded.names[i]);
    free(folded.names);
    free(folded.nodes);
}

static bool write_table(const struct export_job *job, const struct cost_table *table,
                        struct error *error) {
    struct tree_settings settings = {.kind = job->kind};
    if (!job->has_kind)
        settings.kind = table->has_spans ? BY_SPAN : BY_STACK;
    enum metric metric = job->metric;
    if (!job->has_metric)
        metric =
            settings.kind == BY_SPAN && table->has_spans ? METRIC_TIME : METRIC_ALLOCATED_BYTES;
    if (settings.kind == BY_STACK && metric_infos[metric].needs_spans)
        return FAIL(error, "--metric: only spans have %s, and %s", metric_infos[metric].alias,
                    table->has_spans ? "--by stack leaves them out" : "this trace has none");
    analysis_limit_warnings(job->analysis, settings.kind != BY_STACK, settings.kind != BY_SPAN);
    struct cost_tree *tree = cost_tree_build(job->analysis, table, &settings);
    write_tree(job, tree, metric);
    cost_tree_destroy(tree);
    return true;
}

static bool write_folded(const struct export_job *job, struct error *error) {
    struct cost_table table = {.ignores_stacks = job->has_kind && job->kind == BY_SPAN};
    bool is_written = BUILD_MODELS(job->analysis, error, cost_table_model(&table)) &&
                      write_table(job, &table, error);
    cost_table_release(&table);
    return is_written;
}

const struct export_format folded_format = {
    .write = write_folded, .default_max_events = 50000, .has_one_metric = true};
