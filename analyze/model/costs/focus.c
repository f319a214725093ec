#include "analyze/model/costs/focus.h"

#include "analyze/support/spelling.h"

#include <string.h>

enum match { NO_MATCH, MATCH_ANYWHERE, MATCH_FROM_ROOT };

static size_t without_spaces(const char *path, size_t length) {
    while (length && path[length - 1] == ' ')
        length--;
    return length;
}

// Whether the byte before `end` is the space in "> >", which GNU's tools print and LLVM's do not.
static bool ends_between_brackets(const char *text, size_t end) {
    return end >= 2 && strncmp(text + end - 2, "> >", 3) == 0;
}

// Takes the name, and the '>' before it, off the end of the path. Names may hold '>' themselves,
// which is why the path is not split first.
static bool take_name(const char *path, size_t *length, const char *name) {
    size_t rest = *length;
    for (size_t left = without_spaces(name, strlen(name)); left; left--, rest--) {
        if (rest < *length) {
            left -= ends_between_brackets(name, left);
            rest -= ends_between_brackets(path, rest);
        }
        if (!rest || path[rest - 1] != name[left - 1])
            return false;
    }
    rest = without_spaces(path, rest);
    if (rest && path[rest - 1] != '>')
        return false;
    *length = rest ? without_spaces(path, rest - 1) : 0;
    return true;
}

// `callers` gives each node's nearest ancestor of another name.
static enum match match_node(const struct cost_tree *tree, const uint32_t *callers,
                             const char *path, uint32_t node) {
    size_t length = without_spaces(path, strlen(path));
    do {
        const struct label *label = node_label(tree, node);
        if (node == ROOT_NODE || (!take_name(path, &length, label->name) &&
                                  !take_name(path, &length, label->short_name)))
            return NO_MATCH;
        node = callers[node];
    } while (length);
    return node == ROOT_NODE ? MATCH_FROM_ROOT : MATCH_ANYWHERE;
}

// Returns the best kind of match.
static enum match match_nodes(const struct cost_tree *tree, const char *path, enum tree_kind kind,
                              uint8_t *matches) {
    uint32_t *callers = xcalloc(tree->nodes.count, sizeof *callers);
    enum match best = NO_MATCH;
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        bool repeats =
            node_label(tree, node)->without_line == node_label(tree, parent)->without_line;
        callers[node] = repeats ? callers[parent] : parent;
        if (kind == BY_BOTH || (kind == BY_SPAN) == (node_label(tree, node)->kind == LABEL_SPAN))
            matches[node] = match_node(tree, callers, path, node);
        best = matches[node] > best ? matches[node] : best;
    }
    free(callers);
    return best;
}

struct suggestion focus_suggestion(const struct cost_tree *tree, const char *path) {
    const char *last = strrchr(path, '>');
    struct spelling spelling = {.typed = last ? last + 1 + strspn(last + 1, " ") : path};
    const char *holder = NULL;
    for (size_t id = ROOT_LABEL + 1; id < tree->labels->all.count; id++) {
        const char *name = tree->labels->all.items[id].short_name;
        if (!*spelling.typed || strcmp(name, spelling.typed) == 0)
            return (struct suggestion){""};
        spelling_consider(&spelling, name);
        if (strstr(name, spelling.typed) && (!holder || strlen(name) < strlen(holder)))
            holder = name;
    }
    return did_you_mean(spelling.closest ? &spelling : &(struct spelling){.closest = holder});
}

bool focus_find_among(const struct cost_tree *tree, const char *path, enum tree_kind kind,
                      struct focus *focus, struct error *error) {
    *focus = (struct focus){.levels = xcalloc(tree->nodes.count, sizeof *focus->levels)};
    uint8_t *matches = xcalloc(tree->nodes.count, sizeof *matches);
    enum match best = MATCH_FROM_ROOT;
    if (path)
        best = match_nodes(tree, path, kind, matches);
    else
        matches[ROOT_NODE] = best;
    for (uint32_t node = 0; best != NO_MATCH && node < tree->nodes.count; node++) {
        uint32_t above = node == ROOT_NODE ? 0 : focus->levels[tree->nodes.items[node].parent];
        if (above || matches[node] == best)
            focus->levels[node] = above + 1;
        if (focus->levels[node] == 1)
            ARRAY_PUSH(&focus->roots, node);
    }
    free(matches);
    static const char *const sought[] = {"span", "function", "span or function"};
    return best != NO_MATCH || FAIL(error, "--focus: no %s has the path '%s'%s", sought[kind], path,
                                    focus_suggestion(tree, path).text);
}

bool focus_find(const struct cost_tree *tree, const char *path, struct focus *focus,
                struct error *error) {
    return focus_find_among(tree, path, tree->kind, focus, error);
}

bool *focus_span_paths(struct analysis *analysis, struct model other, const char *path,
                       struct error *error) {
    struct cost_table table = {.ignores_stacks = true};
    struct cost_tree *tree = NULL;
    if (BUILD_MODELS(analysis, error, cost_table_model(&table), other))
        tree = cost_tree_build(analysis, &table, &(struct tree_settings){.kind = BY_SPAN});
    struct focus focus = {0};
    bool *is_in_focus = NULL;
    if (tree && focus_find(tree, path, &focus, error)) {
        is_in_focus = xcalloc(analysis->catalog->paths.count, sizeof *is_in_focus);
        for (size_t node = 0; node < tree->nodes.count; node++)
            is_in_focus[tree->nodes.items[node].path] = focus.levels[node] != 0;
    }
    focus_release(&focus);
    cost_tree_destroy(tree);
    cost_table_release(&table);
    return is_in_focus;
}

void focus_release(struct focus *focus) {
    free(focus->roots.items);
    free(focus->levels);
    *focus = (struct focus){0};
}

struct costs focus_total(const struct cost_tree *tree, const struct focus *focus) {
    struct costs sum = {0};
    for (size_t i = 0; i < focus->roots.count; i++)
        costs_add(&sum, node_total(tree, focus->roots.items[i]));
    return sum;
}

bool *search_nodes(const struct cost_tree *tree, const struct focus *focus, const char *text,
                   enum search_reach reach) {
    const struct cost_node *nodes = tree->nodes.items;
    bool *label_matches = xcalloc(tree->labels->all.count, sizeof *label_matches);
    for (size_t label = ROOT_LABEL + 1; label < tree->labels->all.count; label++)
        label_matches[label] = label_matches_search(&tree->labels->all.items[label], text);
    bool *is_kept = xcalloc(tree->nodes.count, sizeof *is_kept);
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        is_kept[node] = (focus->levels[node] && label_matches[nodes[node].label]) ||
                        (reach == WITH_DESCENDANTS && is_kept[nodes[node].parent]);
    for (uint32_t node = tree->nodes.count; reach == WITH_ANCESTORS && node-- > 1;)
        is_kept[nodes[node].parent] |= is_kept[node];
    free(label_matches);
    return is_kept;
}
