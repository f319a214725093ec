// A served page's questions about a scope's trees.
#include "analyze/present/page/questions.h"

#include "analyze/support/text.h"

enum { PART_BYTES = 400000 };

// Its last name, unless that holds the separator itself.
static const char *innermost_name(const char *path) {
    for (const char *separator; (separator = strstr(path, " > "));)
        path = separator + strlen(" > ");
    return path;
}

static bool *find_wanted(const struct labels *labels, const struct question *question) {
    const char *name = question->function ?: question->span ? innermost_name(question->span) : NULL;
    bool *is_wanted = xcalloc(labels->all.count, sizeof *is_wanted);
    for (size_t i = ROOT_LABEL + 1; i < labels->all.count; i++) {
        const struct label *label = &labels->all.items[i];
        is_wanted[i] = question->search ? label_matches_search(label, question->search)
                                        : name && strcmp(name, label->short_name) == 0;
    }
    return is_wanted;
}

// The totals of the wanted nodes, with those inside another counted once.
static struct costs sum_wanted(const struct cost_tree *tree, const bool *is_wanted) {
    struct costs sum = {0};
    bool *is_covered = xcalloc(tree->nodes.count, sizeof *is_covered);
    for (uint32_t id = ROOT_NODE + 1; id < tree->nodes.count; id++) {
        const struct cost_node *node = &tree->nodes.items[id];
        is_covered[id] = is_covered[node->parent] || is_wanted[node->label];
        if (is_covered[id] && !is_covered[node->parent])
            costs_add(&sum, node_total(tree, id));
    }
    free(is_covered);
    return sum;
}

// NO_ID if the tree lacks it.
static uint32_t find_node(struct cost_tree *tree, const char *hashes) {
    uint32_t node = tree ? ROOT_NODE : NO_ID;
    for (char *end; node != NO_ID && hashes && *hashes; hashes = end + 1) {
        uint64_t hash = strtoull(hashes, &end, 10);
        if (*end != '.')
            return NO_ID;
        for (node = cost_tree_first_child(tree, node);
             node != NO_ID && label_hash(node_label(tree, node)) != hash;)
            node = tree->nodes.items[node].next_sibling;
    }
    return node;
}

bool json_tree_part(struct json *json, struct scope *scope, const struct question *question,
                    struct error *error) {
    const struct tree_pair *shown = scope_trees(scope, question->kind)->shown;
    const struct tree_pair *trees = &shown[question->direction];
    struct pruning pruning = {PART_BYTES, .skipped_count = question->skipped_count};
    for (size_t i = 0; i < SIDES; i++)
        pruning.roots[i] = find_node(trees->sides[i], question->node);
    if (pruning.roots[THIS_TRACE] == NO_ID && pruning.roots[BASELINE] == NO_ID)
        return FAIL(error, "the tree has no such node");
    bool *is_wanted = find_wanted(trees->sides[THIS_TRACE]->labels, question);
    pruning.is_wanted = is_wanted;
    struct page_labels labels = {0};
    struct pruned_tree pruned;
    prune_tree(&pruned, trees, &labels, &pruning);
    json_pruned_tree(json, "tree", &pruned);
    struct costs matched = sum_wanted(shown[TOP_DOWN].sides[THIS_TRACE], is_wanted);
    json_cost_record(json, "matched", &matched);
    json_page_labels(json, &labels);
    pruned_tree_release(&pruned);
    page_labels_release(&labels);
    free(is_wanted);
    return true;
}

static uint32_t find_path(const struct scope *scope, const char *text) {
    const struct catalog *catalog = scope->input->analysis->catalog;
    uint32_t name = string_find(&catalog->names, innermost_name(text)), found = NO_ID;
    for (uint32_t path = ROOT_PATH + 1; path < scope->table.paths.count && found == NO_ID; path++) {
        if (!table_path(&scope->table, path).is_used ||
            (name != NO_ID && catalog->paths.items[path].name != name))
            continue;
        char *own = page_path_text(catalog, path);
        found = strcmp(own, text) == 0 ? path : NO_ID;
        free(own);
    }
    return found;
}

void json_selection(struct json *json, struct scope *scope, const struct question *question) {
    site_choice sites =
        question->function ? choose_sites(scope, question->function) : (site_choice){0};
    json_sites(json, scope, &sites);
    free(sites.items);
    uint32_t path = question->span ? find_path(scope, question->span) : NO_ID;
    JSON_ARRAY(json, "spans", (size_t)(path != NO_ID), json_span_details(json, scope, path));
}
