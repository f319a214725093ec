// Lengauer and Tarjan's algorithm with path compression. The variant that climbs to common
// ancestors is a little quicker on most graphs, but quadratic on a long list whose end points to
// shared blocks. Vertices go by their position in a depth-first walk.
#include "analyze/model/scans/dominators.h"

enum { NONE = 0 }; // as a position in a list: position 0 is in none

struct place {
    uint32_t ancestor; // its parent in the walk, until a path through it is compressed
    uint32_t semi;     // the semidominator
    union {
        uint32_t next_edge; // during the walk
        uint32_t best;      // after: the one with the least `semi` on the way to `ancestor`
    };
    uint32_t first_arc; // into it from later positions; an index into `arcs`, or 0
};

struct arc {
    uint32_t from;
    uint32_t next;
};

struct finder {
    const struct rooted_graph *graph;
    struct vertex_tree tree;
    struct place *places;
    uint32_t *positions; // by block; NONE until it is visited
    uint32_t rank_start; // the first position of the rank that is being walked
    ARRAY(struct arc) arcs;
    ARRAY(uint32_t) way;
};

static uint32_t visit(struct finder *finder, uint32_t vertex, uint32_t parent) {
    uint32_t position = finder->tree.count++;
    finder->tree.vertices[position] = vertex;
    finder->places[position] = (struct place){.ancestor = parent, .semi = parent};
    if (is_block(finder->graph, vertex))
        finder->positions[vertex] = position;
    return position;
}

// An edge from an earlier position is a candidate for the semidominator as it stands, so only the
// others are kept.
static void note_edge(struct finder *finder, uint32_t from, uint32_t to) {
    if (to < finder->rank_start)
        return;
    struct place *target = &finder->places[to];
    if (from < to) {
        target->semi = from < target->semi ? from : target->semi;
    } else {
        ARRAY_PUSH(&finder->arcs, (struct arc){from, target->first_arc});
        target->first_arc = (uint32_t)finder->arcs.count - 1;
    }
}

PREFETCHER prefetch_block(const struct finder *finder, uint32_t block) {
    __builtin_prefetch(&finder->positions[block]);
    prefetch_first_edge(finder->graph, block);
}

static uint32_t next_successor(const struct finder *finder, struct place *place,
                               struct vertex_list edges) {
    uint32_t index = place->next_edge++;
    for (uint32_t i = index ? index + LOOK_AHEAD : 0; i <= index + LOOK_AHEAD && i < edges.count;
         i++)
        prefetch_block(finder, edges.items[i]);
    uint32_t ahead = index + (edges.count > LOOK_AHEAD ? LOOK_AHEAD / 2 : 1);
    if (ahead < edges.count)
        prefetch_edges(finder->graph, edges.items[ahead]);
    return edges.items[index];
}

static uint32_t walk_from(struct finder *finder, uint32_t vertex, uint32_t parent) {
    uint32_t first = visit(finder, vertex, parent);
    for (uint32_t at = first; at != parent;) {
        struct vertex_list edges = successors(finder->graph, finder->tree.vertices[at]);
        struct place *place = &finder->places[at];
        uint32_t next = place->ancestor;
        while (place->next_edge < edges.count) {
            uint32_t block = next_successor(finder, place, edges);
            if (finder->positions[block] == NONE) {
                next = visit(finder, block, at);
                break;
            }
            note_edge(finder, at, finder->positions[block]);
        }
        at = next;
    }
    return first;
}

// Those that nothing points to go first, so that the others come to stand below them.
static void adopt_unreached(struct finder *finder, uint32_t root) {
    uint32_t count = finder->graph->heap->block_count;
    bool *has_pointer = xcalloc(count, sizeof *has_pointer);
    for (uint32_t block = 0; block < count; block++) {
        if (finder->positions[block] != NONE)
            continue;
        struct vertex_list edges = successors(finder->graph, block);
        for (uint32_t i = 0; i < edges.count; i++)
            has_pointer[edges.items[i]] = true;
    }
    for (int takes_cycles = 0; takes_cycles <= 1; takes_cycles++)
        for (uint32_t block = 0; block < count; block++)
            if (finder->positions[block] == NONE && (takes_cycles || !has_pointer[block]))
                walk_from(finder, block, root);
    free(has_pointer);
}

static void walk(struct finder *finder) {
    const struct rooted_graph *graph = finder->graph;
    finder->positions = xcalloc(graph->heap->block_count, sizeof *finder->positions);
    uint32_t last_root = NONE;
    for (uint32_t i = 0; i < graph->roots.count; i++) {
        if (!i || graph->roots.items[i].rank != graph->roots.items[i - 1].rank)
            finder->rank_start = finder->tree.count;
        last_root = walk_from(finder, graph->heap->block_count + i, 0);
    }
    adopt_unreached(finder, last_root);
    free(finder->positions);
}

// Of `from` and its ancestors after `limit`, the one with the least semidominator.
static uint32_t best_above(struct finder *finder, uint32_t from, uint32_t limit) {
    struct place *places = finder->places;
    for (uint32_t at = from; places[at].ancestor > limit; at = places[at].ancestor)
        ARRAY_PUSH(&finder->way, at);
    while (finder->way.count) {
        struct place *place = &places[finder->way.items[--finder->way.count]];
        const struct place *above = &places[place->ancestor];
        if (places[above->best].semi < places[place->best].semi)
            place->best = above->best;
        place->ancestor = above->ancestor;
    }
    return places[from].best;
}

PREFETCHER prefetch_arcs(const struct finder *finder, uint32_t at) {
    if (at < 2 * LOOK_AHEAD)
        return;
    uint32_t far = finder->places[at - 2 * LOOK_AHEAD].first_arc;
    uint32_t near = finder->places[at - LOOK_AHEAD].first_arc;
    if (far)
        __builtin_prefetch(&finder->arcs.items[far]);
    if (near)
        __builtin_prefetch(&finder->places[finder->arcs.items[near].from]);
}

// Leaves as each parent either the semidominator, or a position that has the same dominator. Until
// then `parents` links the positions that wait for the same semidominator.
static void find_semidominators(struct finder *finder) {
    struct place *places = finder->places;
    uint32_t *parents = finder->tree.parents;
    uint32_t *first_waiting = xcalloc(finder->tree.count, sizeof *first_waiting);
    for (uint32_t at = finder->tree.count; at-- > 0;) {
        prefetch_arcs(finder, at);
        for (uint32_t waiting = first_waiting[at], next; waiting != NONE; waiting = next) {
            uint32_t best = best_above(finder, waiting, at);
            next = parents[waiting];
            parents[waiting] = places[best].semi < at ? best : at;
        }
        struct place *place = &places[at];
        for (uint32_t arc = place->first_arc; arc; arc = finder->arcs.items[arc].next) {
            uint32_t semi = places[best_above(finder, finder->arcs.items[arc].from, at)].semi;
            place->semi = semi < place->semi ? semi : place->semi;
        }
        place->best = at;
        if (place->semi == place->ancestor) {
            parents[at] = place->semi;
        } else {
            parents[at] = first_waiting[place->semi];
            first_waiting[place->semi] = at;
        }
    }
    free(first_waiting);
}

struct vertex_tree find_dominators(const struct rooted_graph *graph) {
    size_t count = 1 + (size_t)graph->heap->block_count + graph->roots.count;
    struct finder finder = {
        .graph = graph,
        .tree = {.count = 1, .vertices = xcalloc(count, sizeof(uint32_t))},
        .places = xcalloc(count, sizeof(struct place)),
    };
    ARRAY_PUSH(&finder.arcs, (struct arc){0});
    walk(&finder);
    uint32_t *parents = finder.tree.parents = xcalloc(count, sizeof *parents);
    find_semidominators(&finder);
    for (uint32_t at = 1; at < finder.tree.count; at++)
        if (parents[at] != finder.places[at].semi)
            parents[at] = parents[parents[at]];
    free(finder.places);
    free(finder.arcs.items);
    free(finder.way.items);
    return finder.tree;
}
