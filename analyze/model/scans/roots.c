#include "analyze/model/scans/roots.h"

#include "analyze/model/naming/module_origins.h"

#include <inttypes.h>
#include <string.h>

// Without symbols, pointers this close to each other and to like blocks are taken for one variable,
// such as the head and tail of a list, or an array with gaps.
enum { MAX_GAP_IN_VARIABLE_BYTES = 512 };

enum holder {
    IN_GLOBAL,       // `owner` is a module, and `place` the variable's start
    IN_THREAD_LOCAL, // likewise
    IN_MAPPING,      // `owner` is the frame that called mmap
    IN_STACK,        // `owner` is a process, and `place` a thread's kernel id
    IN_UNKNOWN,
    OUT_OF_SIGHT,
    UNREACHABLE,
    SHARED, // `owner` and `place` are roots
};

static const struct {
    const char *word;
    uint32_t rank;
} holders[] = {
    [IN_GLOBAL] = {"global", 0},        [IN_THREAD_LOCAL] = {"thread-local", 0},
    [IN_MAPPING] = {"mapping", 0},      [IN_STACK] = {"stack", 1},
    [IN_UNKNOWN] = {"unknown", 2},      [OUT_OF_SIGHT] = {"unscanned", 3},
    [UNREACHABLE] = {"unreachable", 4}, [SHARED] = {"shared", 0},
};

struct root_key {
    enum holder holder;
    uint32_t owner;
    uint64_t place;
};

struct root {
    struct root_key key;
    struct root_name name; // its text is NULL until it is asked for
};

struct roots {
    struct analysis *analysis;
    struct string_table keys;
    ARRAY(struct root) all;
    ARRAY(struct id_map) unnamed_words; // by module: the root that each place was given
    struct string_table texts;
    struct id_map thread_names;
};

struct roots *roots_create(struct analysis *analysis) {
    struct roots *roots = xcalloc(1, sizeof *roots);
    roots->analysis = analysis;
    return roots;
}

void roots_destroy(struct roots *roots) {
    for (size_t i = 0; i < roots->unnamed_words.count; i++)
        id_map_release(&roots->unnamed_words.items[i]);
    free(roots->unnamed_words.items);
    free(roots->all.items);
    string_table_release(&roots->keys);
    string_table_release(&roots->texts);
    id_map_release(&roots->thread_names);
    free(roots);
}

static uint32_t root_for(struct roots *roots, enum holder holder, uint32_t owner, uint64_t place) {
    struct root_key key = {holder, owner, place};
    uint32_t id = string_intern_bytes(&roots->keys, &key, sizeof key);
    if (id == roots->all.count)
        ARRAY_PUSH(&roots->all, (struct root){.key = key});
    return id;
}

uint32_t shared_root(struct roots *roots, uint32_t nearest, uint32_t other) {
    return nearest < other ? root_for(roots, SHARED, nearest, other)
                           : root_for(roots, SHARED, other, nearest);
}

uint32_t adopt_root(struct roots *roots, const struct roots *other, uint32_t root,
                    const struct catalog_mapping *ids) {
    struct root_key key = other->all.items[root].key;
    if (ids && (key.holder == IN_GLOBAL || key.holder == IN_THREAD_LOCAL))
        key.owner = ids->modules[key.owner];
    else if (ids && key.holder == IN_MAPPING)
        key.owner = ids->frames[key.owner];
    return root_for(roots, key.holder, key.owner, key.place);
}

// The innermost frame that is not the runtime's, if there is one.
static uint32_t mapping_frame(const struct analysis *analysis, uint32_t stack) {
    const struct stack_node *stacks = analysis->catalog->stacks.items;
    for (uint32_t at = stack; at > UNKNOWN_STACK; at = stacks[at].parent)
        if (!is_runtime_module(analysis_module_path(analysis, stacks[at].frame)))
            return stacks[at].frame;
    return stacks[stack].frame;
}

static bool continues_unnamed_variable(struct roots *roots, const struct heap_graph *heap,
                                       const struct root_pointer *pointer) {
    const struct root_pointer *before = pointer - 1;
    const struct graph_block *block = &heap->blocks[pointer->block];
    const struct graph_block *other = &heap->blocks[before->block];
    return pointer->kind == before->kind && pointer->owner == before->owner &&
           pointer->place - before->place <= MAX_GAP_IN_VARIABLE_BYTES &&
           (block->stack == other->stack || block->size_bytes == other->size_bytes) &&
           !analysis_variable(roots->analysis, pointer->owner, variable_address(pointer)).name;
}

// Gives one root to the pointers from `first` on that seem to be one variable, and returns their
// end. If an earlier scan met one of them, its root is kept, so that the two can be compared.
static size_t assign_unnamed(struct roots *roots, const struct heap_graph *heap, size_t first,
                             uint32_t *ids) {
    const struct root_pointer *pointers = heap->roots.items;
    size_t end = first + 1;
    while (end < heap->roots.count && continues_unnamed_variable(roots, heap, &pointers[end]))
        end++;
    struct id_map *known = ARRAY_AT(&roots->unnamed_words, pointers[first].owner);
    uint32_t id = NO_ID;
    for (size_t i = first; i < end && id == NO_ID; i++)
        id = id_map_find(known, variable_address(&pointers[i]));
    if (id == NO_ID)
        id = root_for(roots, pointers[first].kind == ROOT_IN_GLOBAL ? IN_GLOBAL : IN_THREAD_LOCAL,
                      pointers[first].owner, variable_address(&pointers[first]));
    for (size_t i = first; i < end; i++)
        ids[i] = id_map_intern(known, variable_address(&pointers[i]), id);
    return end;
}

static uint32_t root_outside_variables(struct roots *roots, const struct heap_graph *heap,
                                       const struct root_pointer *pointer) {
    switch (pointer->kind) {
    case ROOT_IN_THREAD_LOCAL:
        return root_for(roots, IN_THREAD_LOCAL, UNKNOWN_MODULE, 0);
    case ROOT_IN_MAPPING:
        return root_for(roots, IN_MAPPING, mapping_frame(roots->analysis, pointer->owner), 0);
    case ROOT_IN_STACK:
    case ROOT_IN_REGISTER:
        return root_for(roots, IN_STACK, heap->scan->process, pointer->owner);
    default:
        return root_for(roots, IN_UNKNOWN, 0, 0);
    }
}

// The root of each of the heap's root pointers. Neighbours mostly have the same one.
static uint32_t *assign_roots(struct roots *roots, const struct heap_graph *heap) {
    uint32_t *ids = xcalloc(heap->roots.count, sizeof *ids);
    for (size_t i = 0; i < heap->roots.count;) {
        const struct root_pointer *first = &heap->roots.items[i];
        struct variable variable = {0};
        uint32_t id;
        if (!is_in_module(first)) {
            id = root_outside_variables(roots, heap, first);
        } else if ((variable =
                        analysis_variable(roots->analysis, first->owner, variable_address(first)))
                       .name) {
            id = root_for(roots, first->kind == ROOT_IN_GLOBAL ? IN_GLOBAL : IN_THREAD_LOCAL,
                          first->owner, variable.start);
        } else {
            i = assign_unnamed(roots, heap, i, ids);
            continue;
        }
        const struct root_pointer *next;
        do {
            ids[i++] = id;
            next = heap->roots.items + i;
        } while (
            i < heap->roots.count && next->kind == first->kind && next->owner == first->owner &&
            (!is_in_module(next) || variable_address(next) - variable.start < variable.size_bytes));
    }
    return ids;
}

struct rooted_graph roots_of_heap(struct roots *roots, const struct heap_graph *heap) {
    uint32_t out_of_sight = root_for(roots, OUT_OF_SIGHT, 0, 0);
    uint32_t unreachable = root_for(roots, UNREACHABLE, 0, 0);
    uint32_t *ids = assign_roots(roots, heap);
    uint32_t *counts = xcalloc(roots->all.count, sizeof *counts);
    for (size_t i = 0; i < heap->roots.count; i++)
        counts[ids[i]]++;
    for (uint32_t block = 0; block < heap->block_count; block++)
        counts[out_of_sight] += heap->blocks[block].is_out_of_sight;

    struct rooted_graph graph = {.heap = heap};
    uint32_t *next_edges = xcalloc(roots->all.count, sizeof *next_edges);
    uint32_t edge_count = 0;
    for (enum holder holder = IN_GLOBAL; holder <= UNREACHABLE; holder++) {
        for (uint32_t id = 0; id < roots->all.count; id++) {
            if (roots->all.items[id].key.holder != holder || (!counts[id] && id != unreachable))
                continue;
            ARRAY_PUSH(&graph.roots,
                       (struct root_vertex){id, holders[holder].rank, edge_count, counts[id]});
            next_edges[id] = edge_count;
            edge_count += counts[id];
        }
    }
    graph.root_edges = xcalloc(edge_count, sizeof *graph.root_edges);
    for (size_t i = 0; i < heap->roots.count; i++)
        graph.root_edges[next_edges[ids[i]]++] = heap->roots.items[i].block;
    for (uint32_t block = 0; counts[out_of_sight] && block < heap->block_count; block++)
        if (heap->blocks[block].is_out_of_sight)
            graph.root_edges[next_edges[out_of_sight]++] = block;
    free(next_edges);
    free(counts);
    free(ids);
    return graph;
}

static char *name_variable(struct roots *roots, struct root_key key, struct root_name *name) {
    struct analysis *analysis = roots->analysis;
    if (key.owner == UNKNOWN_MODULE)
        return xstrdup("[thread-local data]");
    struct variable variable = analysis_variable(roots->analysis, key.owner, key.place);
    if (!variable.name)
        return xasprintf(
            "%s+%s0x%" PRIx64, basename(analysis->catalog->modules.items[key.owner].path),
            key.holder == IN_THREAD_LOCAL ? "tls+" : "", key.place % THREAD_LOCAL_BASE);
    struct declaration declaration = analysis_declaration(analysis, key.owner, key.place);
    name->file = declaration.file;
    name->line = declaration.line;
    return xstrdup(variable.name);
}

static char *name_mapping(struct roots *roots, uint32_t frame, struct root_name *name) {
    if (frame == UNKNOWN_FRAME)
        return xstrdup("[mapping]");
    const struct source_frame *source = analysis_frames(roots->analysis, frame).items;
    name->file = source->file;
    name->line = source->line;
    return xasprintf("[mapped by %s]", source->function->short_name);
}

static char *name_stack(struct roots *roots, uint32_t process, uint32_t tid) {
    const struct catalog *catalog = roots->analysis->catalog;
    if (tid == roots->analysis->trace->processes.items[process].pid)
        return xstrdup("[stack of the main thread]");
    for (size_t i = roots->thread_names.count ? SIZE_MAX : 0; i < catalog->threads.count; i++) {
        const struct thread_info *thread = &catalog->threads.items[i];
        id_map_set(&roots->thread_names, id_pair(thread->process, thread->tid), thread->name);
    }
    uint32_t name = id_map_find(&roots->thread_names, id_pair(process, tid));
    if (name == NO_ID || name == EMPTY_NAME)
        return xasprintf("[stack of thread %" PRIu32 "]", tid);
    return xasprintf("[stack of thread %" PRIu32 ", %s]", tid, catalog_name(catalog, name));
}

static char *name_shared(struct roots *roots, uint32_t first, uint32_t second) {
    const char *one = name_root(roots, first).text;
    if (second == NO_ID)
        return xasprintf("[shared by %s and others]", one);
    const char *other = name_root(roots, second).text;
    bool is_in_order = strcmp(one, other) <= 0;
    return xasprintf("[shared by %s and %s]", is_in_order ? one : other, is_in_order ? other : one);
}

static char *describe(struct roots *roots, struct root_key key, struct root_name *name) {
    switch (key.holder) {
    case IN_GLOBAL:
    case IN_THREAD_LOCAL:
        return name_variable(roots, key, name);
    case IN_MAPPING:
        return name_mapping(roots, key.owner, name);
    case IN_STACK:
        return name_stack(roots, key.owner, (uint32_t)key.place);
    case SHARED:
        return name_shared(roots, key.owner, (uint32_t)key.place);
    case IN_UNKNOWN:
        return xstrdup("[unrecorded memory]");
    case OUT_OF_SIGHT:
        return xstrdup("[out of sight]");
    default:
        return xstrdup("[unreachable]");
    }
}

struct root_name name_root(struct roots *roots, uint32_t id) {
    struct root *root = &roots->all.items[id];
    if (!root->name.text) {
        char *text = describe(roots, root->key, &root->name);
        root->name.text = string_text(&roots->texts, string_intern(&roots->texts, text));
        root->name.kind = holders[root->key.holder].word;
        free(text);
    }
    return root->name;
}
