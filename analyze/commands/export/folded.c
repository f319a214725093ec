// Folded stacks: a line "outer;inner 123" for each node that has some of the metric itself.
#include "analyze/commands/export/export.h"
#include "analyze/model/costs/cpu_choice.h"
#include "analyze/model/costs/pruner.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <inttypes.h>
#include <string.h>

// Each line repeats its ancestors, so the file grows with the square of the depth.
enum { MAX_FOLDED_DEPTH = 1000 };

struct folded {
    const struct cost_tree *tree;
    enum metric metric;
    uint64_t *sums; // by node: of the self costs in and below it
    struct pruner pruner;
    char **names; // by label, made on first use
    FILE *out;
};

static uint64_t self_cost(const struct folded *folded, uint32_t node) {
    return node_self(folded->tree, node)->value[folded->metric];
}

// A node takes a line if it has a cost of its own, and one for "[other]" until its last child is
// kept.
static void prune(struct folded *folded, uint64_t max_lines) {
    const struct cost_node *nodes = folded->tree->nodes.items;
    struct pruner *pruner = &folded->pruner;
    for (uint32_t node = folded->tree->nodes.count; node-- > 1;) {
        add_saturating(&folded->sums[node], self_cost(folded, node));
        add_saturating(&folded->sums[nodes[node].parent], folded->sums[node]);
    }
    pruner_start_at(pruner, ROOT_NODE);
    for (uint64_t id, lines = 0; (id = pruner_heaviest(pruner));) {
        const struct branch *branch = &pruner->branches.items[id],
                            *above = &pruner->branches.items[branch->parent];
        for (uint32_t child = nodes[branch->node].first_child; child != NO_ID;
             child = nodes[child].next_sibling)
            if (folded->sums[child])
                ARRAY_PUSH(&pruner->children,
                           (struct ranked){.weight = folded->sums[child], .id = child});
        lines += (self_cost(folded, branch->node) != 0) + (pruner->children.count != 0);
        lines -= branch->parent && above->kept_children + 1 == above->child_count;
        if (branch->parent && lines > max_lines)
            return;
        pruner_keep(pruner);
    }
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

static void write_branch(struct folded *folded, const struct branch *branch) {
    uint32_t node = branch->node;
    uint64_t other = 0;
    for (uint32_t i = branch->kept_children; i < branch->child_count; i++)
        add_saturating(&other, folded->pruner.branches.items[branch->first_child + i].weight);
    if (self_cost(folded, node)) {
        write_callers(folded, folded->tree->nodes.items[node].parent);
        fprintf(folded->out, "%s %" PRIu64 "\n", name_of(folded, node), self_cost(folded, node));
    }
    if (other) {
        write_callers(folded, node);
        fprintf(folded->out, "[other] %" PRIu64 "\n", other);
    }
}

static void write_tree(const struct export_job *job, const struct cost_tree *tree,
                       enum metric metric) {
    struct folded folded = {
        .tree = tree,
        .metric = metric,
        .sums = xcalloc(tree->nodes.count, sizeof *folded.sums),
        .pruner = {NO_LIMIT, .most_levels = MAX_FOLDED_DEPTH},
        .names = xcalloc(tree->labels->all.count, sizeof *folded.names),
        .out = job->out,
    };
    prune(&folded, job->max_events);
    const struct branch *branches = folded.pruner.branches.items;
    bool is_too_deep = false;
    for (uint32_t id = 0; (id = pruner_walk(&folded.pruner, id));) {
        write_branch(&folded, &branches[id]);
        is_too_deep |= branches[id].level > MAX_FOLDED_DEPTH && branches[id].child_count;
    }
    uint32_t left_out = pruner_heaviest(&folded.pruner);
    struct health *health = &job->analysis->health;
    if (left_out)
        health_warn(health, HEALTH_NOTE,
                    "reduced to fit --max-events: branches whose %s is at most %s are merged into "
                    "[other]; the total is kept",
                    metric_infos[metric].key, format_count(branches[left_out].weight).text);
    if (is_too_deep)
        health_warn(health, HEALTH_NOTE,
                    "reduced: levels deeper than %s are merged into [other]; the total is kept",
                    format_count(MAX_FOLDED_DEPTH).text);
    if (!folded.sums[ROOT_NODE] && !self_cost(&folded, ROOT_NODE))
        health_warn(health, HEALTH_NOTE, "the file is empty, as %s is 0 everywhere",
                    metric_infos[metric].key);
    for (size_t i = 0; i < tree->labels->all.count; i++)
        free(folded.names[i]);
    free(folded.names);
    free(folded.sums);
    pruner_release(&folded.pruner);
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
    if (!job->has_metric && settings.kind != BY_SPAN && table->cpu_sites.count)
        metric = METRIC_CPU;
    if (!fit_metric(job->analysis, table->has_spans, settings.kind, "--metric", &metric, error))
        return false;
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
