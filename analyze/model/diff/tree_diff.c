#include "analyze/model/diff/tree_diff.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

struct matcher {
    struct tree_diff *diff;
    const struct cost_tree *trees[DIFF_SIDES];
    struct string_table rebuilt_modules; // file names whose offsets mean nothing on the other side
    uint32_t *keys[DIFF_SIDES];          // by label: twice its name here, plus its kind
    struct id_map children;
};

static const struct analysis *analysis_of(const struct matcher *matcher, enum diff_side side) {
    return matcher->trees[side]->labels->analysis;
}

static bool is_same_build(const struct module *a, const struct module *b) {
    if (a->build_id_bytes != b->build_id_bytes)
        return false;
    return a->build_id_bytes
               ? memcmp(a->build_id, b->build_id, a->build_id_bytes) == 0
               : a->file_bytes == b->file_bytes && a->file_mtime_ns == b->file_mtime_ns;
}

static const char *program_name(const struct matcher *matcher, enum diff_side side) {
    const struct trace *trace = analysis_of(matcher, side)->trace;
    return trace->processes.count ? basename(trace->processes.items[0].executable) : "";
}

// The old program is often kept beside the new one, under another name.
static const char *new_module_name(const struct matcher *matcher, enum diff_side side,
                                   const char *name) {
    return strcmp(name, program_name(matcher, side)) == 0 ? program_name(matcher, NEW_SIDE) : name;
}

static void find_rebuilt_modules(struct matcher *matcher) {
    struct string_table names = {0};
    ARRAY(const struct module *) first_builds = {0};
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct catalog *catalog = analysis_of(matcher, side)->catalog;
        for (size_t i = UNKNOWN_MODULE + 1; i < catalog->modules.count; i++) {
            const struct module *module = &catalog->modules.items[i];
            const char *name = new_module_name(matcher, side, basename(module->path));
            uint32_t id = string_intern(&names, name);
            const struct module **first = ARRAY_AT(&first_builds, id);
            if (!*first)
                *first = module;
            else if (!is_same_build(*first, module))
                string_intern(&matcher->rebuilt_modules, name);
        }
    }
    string_table_release(&names);
    free(first_builds.items);
}

// Where the offset starts in "libz.so.1+0x4c10" or "0x7f00a0"; NULL in a real name.
static const char *offset_in(const char *name) {
    const char *plus = strrchr(name, '+');
    const char *offset = plus ? plus + 1 : name;
    bool is_offset =
        strncmp(offset, "0x", 2) == 0 && !offset[2 + strspn(offset + 2, DIGITS "abcdef")];
    return is_offset ? offset : NULL;
}

static char *stable_unnamed(const struct matcher *matcher, enum diff_side side, const char *name,
                            const char *offset) {
    if (offset == name)
        return xstrdup("[generated code]");
    char *file = xasprintf("%.*s", (int)(offset - name - 1), name);
    const char *module = new_module_name(matcher, side, file);
    bool is_rebuilt = string_find(&matcher->rebuilt_modules, module) != NO_ID;
    char *stable = xasprintf("%s+%s", module, is_rebuilt ? "?" : offset);
    free(file);
    return stable;
}

// Compilers number lambdas in order of appearance: gcc as "{lambda#2}", and clang as "$_1".
static char *without_ordinals(const char *name) {
    char *stable = xcalloc(strlen(name) + 1, sizeof "{lambda}");
    for (char *end = stable; *name;) {
        if (name[0] == '#' && name[1 + strspn(name + 1, DIGITS)] == '}') {
            name += 1 + strspn(name + 1, DIGITS);
        } else if (name[0] == '$' && name[1] == '_' && isdigit((unsigned char)name[2])) {
            name += 2 + strspn(name + 2, DIGITS);
            end = stpcpy(end, "{lambda}");
        } else {
            *end++ = *name++;
        }
    }
    return stable;
}

// A function goes by its short name, as a build that inlines it may not tell its parameters.
static uint32_t key_of(struct matcher *matcher, enum diff_side side, const struct label *label) {
    const char *offset = offset_in(label->name);
    char *name = label->kind == LABEL_SPAN ? xstrdup(label->name)
                 : offset                  ? stable_unnamed(matcher, side, label->name, offset)
                                           : without_ordinals(label->short_name);
    uint32_t id = string_intern(&matcher->diff->names, name);
    free(name);
    return 2 * id + label->kind;
}

static uint32_t key_at(const struct matcher *matcher, enum diff_side side, uint32_t node) {
    return matcher->keys[side][matcher->trees[side]->nodes.items[node].label];
}

static uint32_t node_below(struct matcher *matcher, uint32_t parent, uint32_t key) {
    struct tree_diff *diff = matcher->diff;
    uint32_t id = id_map_intern(&matcher->children, id_pair(parent, key), diff->nodes.count);
    if (id == diff->nodes.count)
        ARRAY_PUSH(&diff->nodes, (struct diff_node){.parent = parent,
                                                    .kind = key % 2,
                                                    .name = string_text(&diff->names, key / 2)});
    return id;
}

static void place_node(struct matcher *matcher, enum diff_side side, uint32_t node, uint32_t place,
                       bool is_outermost) {
    const struct cost_tree *tree = matcher->trees[side];
    struct diff_costs *costs = &matcher->diff->nodes.items[place].sides[side];
    matcher->diff->places[side][node] = place;
    costs->is_present = true;
    if (is_outermost || tree->nodes.items[node].path != NO_ID)
        costs->count += tree->nodes.items[node].count;
    for (size_t metric = 0; metric < METRIC_COUNT; metric++) {
        add_saturating(&costs->self[metric], node_self(tree, node)->value[metric]);
        add_saturating(&costs->total[metric],
                       is_outermost ? node_total(tree, node)->value[metric] : 0);
    }
}

static void place_by_path(struct matcher *matcher, enum diff_side side) {
    const struct cost_tree *tree = matcher->trees[side];
    for (uint32_t node = ROOT_NODE + 1; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        uint32_t key = key_at(matcher, side, node);
        uint32_t above = matcher->diff->places[side][parent];
        bool repeats = parent != ROOT_NODE && key == key_at(matcher, side, parent);
        place_node(matcher, side, node, repeats ? above : node_below(matcher, above, key),
                   !repeats);
    }
}

static void place_by_name(struct matcher *matcher, enum diff_side side) {
    const struct cost_node *nodes = matcher->trees[side]->nodes.items;
    uint32_t *open_counts = xcalloc(matcher->diff->names.strings.count, 2 * sizeof *open_counts);
    for (uint32_t node = nodes[ROOT_NODE].first_child; node != NO_ID;) {
        uint32_t key = key_at(matcher, side, node);
        place_node(matcher, side, node, node_below(matcher, ROOT_NODE, key), !open_counts[key]++);
        uint32_t next = nodes[node].first_child;
        for (; next == NO_ID && node != ROOT_NODE; node = nodes[node].parent) {
            open_counts[key_at(matcher, side, node)]--;
            next = nodes[node].next_sibling;
        }
        node = next;
    }
    free(open_counts);
}

static void build(struct tree_diff *diff, const struct cost_tree *old_tree,
                  const struct cost_tree *new_tree,
                  void (*place_all)(struct matcher *matcher, enum diff_side side)) {
    *diff = (struct tree_diff){0};
    struct matcher matcher = {.diff = diff, .trees = {old_tree, new_tree}};
    find_rebuilt_modules(&matcher);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct cost_tree *tree = matcher.trees[side];
        diff->places[side] = xcalloc(tree->nodes.count, sizeof *diff->places[side]);
        matcher.keys[side] = xcalloc(tree->labels->all.count, sizeof *matcher.keys[side]);
        for (size_t label = 0; label < tree->labels->all.count; label++)
            matcher.keys[side][label] = key_of(&matcher, side, &tree->labels->all.items[label]);
        uint32_t root = node_below(&matcher, NO_ID, key_at(&matcher, side, ROOT_NODE));
        place_node(&matcher, side, ROOT_NODE, root, true);
        place_all(&matcher, side);
        free(matcher.keys[side]);
    }
    string_table_release(&matcher.rebuilt_modules);
    id_map_release(&matcher.children);
}

void tree_diff_build(struct tree_diff *diff, const struct cost_tree *old_tree,
                     const struct cost_tree *new_tree) {
    build(diff, old_tree, new_tree, place_by_path);
}

void tree_diff_build_flat(struct tree_diff *diff, const struct cost_tree *old_tree,
                          const struct cost_tree *new_tree) {
    build(diff, old_tree, new_tree, place_by_name);
}

void tree_diff_release(struct tree_diff *diff) {
    free(diff->nodes.items);
    free(diff->places[OLD_SIDE]);
    free(diff->places[NEW_SIDE]);
    string_table_release(&diff->names);
    *diff = (struct tree_diff){0};
}
