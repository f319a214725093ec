#include "analyze/model/patching/suggestions.h"

// A function with more than the first share is the trunk, such as main or an event loop.
enum { TRUNK_PERCENT = 70, LEAST_PERCENT = 5 };

struct suggester {
    const struct cost_tree *tree;
    enum metric metric;
    ARRAY(bool) has_own_code; // by function: it is not only inlined, and it is not the runtime's
    ARRAY(double) weights;    // by label
};

static double percent_of(const struct suggester *suggester, uint32_t node) {
    return 100.0 * (double)node_total(suggester->tree, node)->value[suggester->metric] /
           (double)node_total(suggester->tree, ROOT_NODE)->value[suggester->metric];
}

static bool can_be_named(struct suggester *suggester, const struct function *function) {
    return function && function->is_named && *ARRAY_AT(&suggester->has_own_code, function->id) &&
           !strpbrk(function->short_name, ";@*");
}

static void weigh(struct suggester *suggester) {
    const struct cost_tree *tree = suggester->tree;
    ARRAY(uint32_t) pending = {0};
    ARRAY_PUSH(&pending, ROOT_NODE);
    uint32_t trunk = NO_ID;
    while (pending.count) {
        uint32_t node = pending.items[--pending.count];
        double percent = percent_of(suggester, node);
        if (percent < LEAST_PERCENT)
            continue;
        bool is_nameable = can_be_named(suggester, node_label(tree, node)->function);
        if (is_nameable && percent <= TRUNK_PERCENT) {
            *ARRAY_AT(&suggester->weights, tree->nodes.items[node].label) += percent;
            continue;
        }
        trunk = is_nameable ? node : trunk;
        for (uint32_t child = tree->nodes.items[node].first_child; child != NO_ID;
             child = tree->nodes.items[child].next_sibling)
            ARRAY_PUSH(&pending, child);
    }
    // Its innermost function is called for each piece of work, and holds the others.
    if (trunk != NO_ID && strcmp(node_label(tree, trunk)->short_name, "main") != 0)
        *ARRAY_AT(&suggester->weights, tree->nodes.items[trunk].label) += 100;
    free(pending.items);
}

struct suggested_spans suggest_spans(struct analysis *analysis, const struct cost_tree *tree,
                                     enum metric metric) {
    struct suggested_spans suggested = {0};
    if (!node_total(tree, ROOT_NODE)->value[metric])
        return suggested;
    struct suggester suggester = {.tree = tree, .metric = metric};
    for (uint32_t frame = 0; frame < analysis->catalog->frames.count; frame++) {
        const char *path = analysis_module_path(analysis, frame);
        if (*path && !is_runtime_module(path)) {
            uint32_t id = analysis_function(analysis, frame)->id;
            *ARRAY_AT(&suggester.has_own_code, id) = true;
        }
    }
    weigh(&suggester);
    while (suggested.count < MOST_SUGGESTIONS && suggester.weights.count) {
        size_t best = 0;
        for (size_t label = 0; label < suggester.weights.count; label++)
            best = suggester.weights.items[label] > suggester.weights.items[best] ? label : best;
        if (suggester.weights.items[best] == 0)
            break;
        suggester.weights.items[best] = 0;
        const char *name = tree->labels->all.items[best].short_name;
        bool is_new = true;
        for (size_t i = 0; i < suggested.count; i++)
            is_new &= strcmp(suggested.names[i], name) != 0;
        if (is_new)
            suggested.names[suggested.count++] = name;
    }
    free(suggester.has_own_code.items);
    free(suggester.weights.items);
    return suggested;
}
