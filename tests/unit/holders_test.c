// The trees of a heap's graph, against models that take one vertex away and see what is lost.
#include "analyze/model/scans/dominators.h"
#include "analyze/model/scans/nearest_roots.h"
#include "tests/unit/unit.h"

enum { MOST_BLOCKS = 40, MOST_ROOTS = 6, MOST_EDGES = 4, RANKS = 3, SEEDS = 1500 };
enum { MOST_VERTICES = MOST_BLOCKS + MOST_ROOTS, FAR = 1000 };

struct sample {
    struct heap_graph heap;
    struct rooted_graph graph;
    uint32_t vertex_count;
    uint32_t ranks[MOST_VERTICES]; // RANKS for what no root reaches
};

static uint32_t random_below(uint64_t *state, uint32_t limit) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(*state >> 33) % limit;
}

static void begin_graph(struct sample *sample, uint32_t block_count, size_t most_edges) {
    sample->heap = (struct heap_graph){.block_count = block_count,
                                       .first_edge = xcalloc(block_count + 1, sizeof(uint32_t)),
                                       .edges = xcalloc(most_edges, sizeof(uint32_t))};
    sample->graph = (struct rooted_graph){.heap = &sample->heap,
                                          .root_edges = xcalloc(most_edges, sizeof(uint32_t))};
}

static void release(struct sample *sample) {
    free(sample->heap.first_edge);
    free(sample->heap.edges);
    rooted_graph_release(&sample->graph);
}

// From `start` within its rank, without passing `removed`. The distances begin as FAR.
static void measure(const struct sample *sample, uint32_t start, uint32_t distance,
                    uint32_t removed, uint32_t *distances) {
    if (start == removed || distances[start] <= distance)
        return;
    distances[start] = distance;
    struct vertex_list edges = successors(&sample->graph, start);
    for (uint32_t i = 0; i < edges.count; i++)
        if (sample->ranks[edges.items[i]] >= sample->ranks[start])
            measure(sample, edges.items[i], distance + 1, removed, distances);
}

// `root` may be NO_ID for all of them.
static void measure_from(const struct sample *sample, uint32_t root, uint32_t removed,
                         uint32_t *distances) {
    for (uint32_t vertex = 0; vertex < MOST_VERTICES; vertex++)
        distances[vertex] = FAR;
    for (uint32_t vertex = sample->heap.block_count; vertex < sample->vertex_count; vertex++)
        if (root == NO_ID || root == vertex)
            measure(sample, vertex, 0, removed, distances);
}

static void make_random(struct sample *sample, uint64_t seed) {
    uint32_t blocks = 1 + random_below(&seed, MOST_BLOCKS), edge_count = 0;
    uint32_t density = 2 + random_below(&seed, MOST_EDGES - 1);
    begin_graph(sample, blocks, (size_t)MOST_VERTICES * MOST_EDGES);
    for (uint32_t block = 0; block < blocks; block++) {
        for (uint32_t i = random_below(&seed, density + 1); i > 0; i--) {
            uint32_t to = random_below(&seed, 2) ? block + 1 : random_below(&seed, blocks);
            if (to != block && to < blocks)
                sample->heap.edges[edge_count++] = to;
        }
        sample->heap.first_edge[block + 1] = edge_count;
    }
    edge_count = 0;
    for (uint32_t left = random_below(&seed, MOST_ROOTS), rank = 0; left > 0; left--) {
        uint32_t count = random_below(&seed, 3);
        rank += rank + 1 < RANKS && random_below(&seed, 4) == 0;
        ARRAY_PUSH(&sample->graph.roots, (struct root_vertex){0, rank, edge_count, count});
        while (count--)
            sample->graph.root_edges[edge_count++] = random_below(&seed, blocks);
    }
    ARRAY_PUSH(&sample->graph.roots, (struct root_vertex){.rank = RANKS});
    sample->vertex_count = blocks + (uint32_t)sample->graph.roots.count;

    for (uint32_t block = 0; block < blocks; block++)
        sample->ranks[block] = RANKS;
    for (uint32_t root = blocks; root < sample->vertex_count; root++) {
        uint32_t distances[MOST_VERTICES];
        sample->ranks[root] = root_at(&sample->graph, root)->rank;
        measure_from(sample, root, NO_ID, distances);
        for (uint32_t block = 0; block < blocks; block++)
            if (distances[block] < FAR)
                sample->ranks[block] = sample->ranks[root];
    }
}

static bool is_below(const struct vertex_tree *tree, uint32_t position, uint32_t vertex) {
    for (; position; position = tree->parents[position])
        if (tree->vertices[position] == vertex)
            return true;
    return false;
}

TEST(below_a_dominator_is_what_would_be_lost_without_it) {
    size_t wrong = 0, shared = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sample sample;
        make_random(&sample, seed);
        struct vertex_tree tree = find_dominators(&sample.graph);
        CU_ASSERT_EQUAL(tree.count, 1 + sample.vertex_count);
        for (uint32_t removed = 0; removed + 1 < sample.vertex_count; removed++) {
            uint32_t distances[MOST_VERTICES];
            measure_from(&sample, NO_ID, removed, distances);
            for (uint32_t at = 1; at < tree.count; at++) {
                uint32_t vertex = tree.vertices[at];
                wrong += tree.parents[at] >= at;
                shared += is_block(&sample.graph, vertex) && !tree.parents[at];
                if (sample.ranks[vertex] == RANKS)
                    wrong += !is_below(&tree, at, sample.vertex_count - 1);
                else
                    wrong += is_below(&tree, at, removed) != (distances[vertex] == FAR);
            }
        }
        vertex_tree_release(&tree);
        release(&sample);
    }
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT(shared > 0);
}

TEST(each_reachable_block_gets_a_shortest_chain) {
    size_t wrong = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sample sample;
        uint32_t distances[MOST_VERTICES], depths[1 + MOST_VERTICES] = {0}, reached = 0;
        make_random(&sample, seed);
        measure_from(&sample, NO_ID, NO_ID, distances);
        for (uint32_t vertex = 0; vertex < sample.vertex_count; vertex++)
            reached += distances[vertex] < FAR;
        struct vertex_tree tree = find_shortest_chains(&sample.graph);
        wrong += tree.count != 1 + reached;
        for (uint32_t at = 1; at < tree.count; at++) {
            uint32_t vertex = tree.vertices[at], parent = tree.parents[at];
            depths[at] = depths[parent] + 1;
            wrong += depths[at] != distances[vertex] + 1;
            if (!parent)
                continue;
            struct vertex_list edges = successors(&sample.graph, tree.vertices[parent]);
            bool has_edge = false;
            for (uint32_t i = 0; i < edges.count; i++)
                has_edge |= edges.items[i] == vertex;
            wrong += !has_edge || sample.ranks[tree.vertices[parent]] != sample.ranks[vertex];
        }
        vertex_tree_release(&tree);
        release(&sample);
    }
    CU_ASSERT_EQUAL(wrong, 0);
}

TEST(sharers_are_the_nearest_root_and_the_other_if_there_is_one) {
    size_t wrong = 0, by_count[MOST_ROOTS + 1] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sample sample;
        make_random(&sample, seed);
        uint32_t distances[1 + MOST_ROOTS][MOST_VERTICES]; // from all, then from each
        measure_from(&sample, NO_ID, NO_ID, distances[0]);
        for (uint32_t root = 1; root <= sample.graph.roots.count; root++)
            measure_from(&sample, sample.heap.block_count + root - 1, NO_ID, distances[root]);
        struct sharers *sharers = find_sharers(&sample.graph);
        for (uint32_t block = 0; block < sample.heap.block_count; block++) {
            uint32_t count = 0, other = NO_SHARER;
            for (uint32_t root = 1; root <= sample.graph.roots.count; root++) {
                count += distances[root][block] < FAR;
                if (distances[root][block] < FAR && root != sharers[block].nearest)
                    other = root;
            }
            by_count[count]++;
            wrong += (sharers[block].nearest == NO_SHARER) != (count == 0);
            wrong += distances[sharers[block].nearest][block] != distances[0][block];
            wrong += sharers[block].other != (count > 2 ? MANY_SHARERS : other);
        }
        free(sharers);
        release(&sample);
    }
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT(by_count[0] && by_count[1] && by_count[2] && by_count[3]);
}

// The list's last block points to many leaves, and so does the root. A walk that recursed would
// overflow the stack, and one that climbed the list for each leaf would take 10^11 steps.
TEST(a_long_list_with_shared_leaves_needs_no_recursion) {
    enum { LENGTH = 400000 };
    struct sample sample;
    begin_graph(&sample, 2 * LENGTH, (size_t)2 * LENGTH);
    for (uint32_t block = 0; block < 2 * LENGTH; block++) {
        sample.heap.edges[block] = block + 1;
        sample.heap.first_edge[block + 1] = block + 1 < LENGTH ? block + 1 : 2 * LENGTH - 1;
    }
    for (uint32_t leaf = 0; leaf < LENGTH; leaf++)
        sample.graph.root_edges[1 + leaf] = LENGTH + leaf;
    ARRAY_PUSH(&sample.graph.roots, (struct root_vertex){.edge_count = 1 + LENGTH});
    ARRAY_PUSH(&sample.graph.roots, (struct root_vertex){.rank = 1});
    struct vertex_tree tree = find_dominators(&sample.graph);
    size_t wrong = 0;
    for (uint32_t at = 1; at < tree.count; at++) {
        uint32_t block = tree.vertices[at];
        if (is_block(&sample.graph, block))
            wrong += tree.vertices[tree.parents[at]] !=
                     (block && block < LENGTH ? block - 1 : 2 * LENGTH);
    }
    CU_ASSERT_EQUAL(tree.count, 3 + 2 * LENGTH);
    CU_ASSERT_EQUAL(wrong, 0);
    vertex_tree_release(&tree);
    release(&sample);
}
