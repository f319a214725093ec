#include "analyze/model/scans/held_by.h"

#include "analyze/model/naming/containers.h"
#include "analyze/model/scans/block_tree.h"
#include "analyze/model/scans/scan_choice.h"

#include <string.h>

static const char left_out[] = "…";

// A chain is its last link and the chain before that. One without links is a root.
struct chain {
    uint32_t before; // NO_ID for a root
    uint32_t root;
    uint32_t length;
    const char *link;
    uint64_t bytes, blocks; // of the site that is being asked about
};

struct scanned_heap {
    const struct trace_scan *scan; // NULL if there is none
    block_tree nodes;
    // These are made for the first question.
    struct id_map last_of_origin;
    uint32_t *earlier_of_origin; // by node
    uint32_t *chains;            // by node, plus one; 0 until it is named
};

enum { ASKED_SCAN, EXIT_SCAN, SCANS_OF_A_PROCESS };

struct held_by {
    struct analysis *analysis;
    struct roots *roots;
    struct site_namer namer;
    struct scanned_heap (*heaps)[SCANS_OF_A_PROCESS]; // by process
    ARRAY(struct chain) chains;
    struct id_map chain_ids;
    struct string_table links;
    ARRAY(uint32_t) way;
};

static void pick_scans(void *context) {
    struct held_by *held_by = context;
    const struct trace *trace = held_by->analysis->trace;
    for (size_t process = 0; process < trace->processes.count; process++)
        held_by->heaps[process][ASKED_SCAN].scan = held_by->heaps[process][EXIT_SCAN].scan = NULL;
    for (size_t i = 0; i < trace->scans.count; i++) {
        const struct trace_scan *scan = &trace->scans.items[i];
        struct scanned_heap *heap =
            &held_by->heaps[scan->process][was_asked_for(scan) ? ASKED_SCAN : EXIT_SCAN];
        if (shows_holders_better(scan, heap->scan))
            heap->scan = scan;
    }
}

struct held_by *held_by_create(struct analysis *analysis, struct blame *blame) {
    struct held_by *held_by = xcalloc(1, sizeof *held_by);
    *held_by =
        (struct held_by){analysis, roots_create(analysis), .namer = {analysis, .blame = blame},
                         .heaps = xcalloc(process_room(analysis->trace), sizeof *held_by->heaps)};
    pick_scans(held_by);
    return held_by;
}

void held_by_destroy(struct held_by *held_by) {
    if (!held_by)
        return;
    for (size_t process = 0; process < held_by->analysis->trace->processes.count; process++) {
        for (size_t i = 0; i < SCANS_OF_A_PROCESS; i++) {
            struct scanned_heap *heap = &held_by->heaps[process][i];
            free(heap->nodes.items);
            id_map_release(&heap->last_of_origin);
            free(heap->earlier_of_origin);
            free(heap->chains);
        }
    }
    free(held_by->heaps);
    free(held_by->chains.items);
    free(held_by->way.items);
    id_map_release(&held_by->chain_ids);
    string_table_release(&held_by->links);
    site_namer_release(&held_by->namer);
    roots_destroy(held_by->roots);
    free(held_by);
}

// `ids` is NULL if the catalog is the same.
static void adopt_nodes(struct held_by *held_by, const struct roots *from, block_tree nodes,
                        const struct catalog_mapping *ids) {
    for (struct block_node *node = nodes.items; node < nodes.items + nodes.count; node++) {
        if (node->parent == NO_ID)
            node->root = adopt_root(held_by->roots, from, node->root, ids);
        else if (ids)
            node->stack = ids->stacks[node->stack];
    }
}

static void take_scan(void *context, const struct trace_scan *scan) {
    struct held_by *held_by = context;
    struct scanned_heap *heap =
        &held_by->heaps[scan->process][was_asked_for(scan) ? ASKED_SCAN : EXIT_SCAN];
    if (heap->scan != scan)
        return;
    free(heap->nodes.items); // of a scan that was the best until the trace grew
    // With roots of its own, it does not depend on which scans were played before.
    struct roots *roots = roots_create(held_by->analysis);
    heap->nodes = block_tree_of_scan(held_by->analysis, roots, BY_SHORTEST_CHAIN);
    adopt_nodes(held_by, roots, heap->nodes, NULL);
    roots_destroy(roots);
}

struct model held_by_model(struct held_by *held_by) {
    return (struct model){
        .listener = {.context = held_by, .on_scan = take_scan, .on_trace_growth = pick_scans}};
}

void held_by_absorb(struct held_by *held_by, struct held_by *shard,
                    const struct shard_place *place) {
    for (size_t process = 0; process < held_by->analysis->trace->processes.count; process++) {
        for (size_t i = 0; i < SCANS_OF_A_PROCESS && place->roles[process] == PROCESS_OWNED; i++) {
            adopt_nodes(held_by, shard->roots, shard->heaps[process][i].nodes, &place->ids);
            held_by->heaps[process][i] = shard->heaps[process][i];
            shard->heaps[process][i] = (struct scanned_heap){0};
        }
    }
}

static void index_origins(struct scanned_heap *heap) {
    heap->earlier_of_origin = xcalloc(heap->nodes.count, sizeof *heap->earlier_of_origin);
    heap->chains = xcalloc(heap->nodes.count, sizeof *heap->chains);
    for (uint32_t id = 0; id < heap->nodes.count; id++) {
        const struct block_node *node = &heap->nodes.items[id];
        if (!node->blocks)
            continue;
        uint64_t origin = id_pair(node->stack, node->path);
        heap->earlier_of_origin[id] = id_map_find(&heap->last_of_origin, origin);
        id_map_set(&heap->last_of_origin, origin, id);
    }
}

static uint32_t intern_chain(struct held_by *held_by, struct chain chain, uint32_t last) {
    uint32_t next = (uint32_t)held_by->chains.count;
    uint32_t id = id_map_intern(&held_by->chain_ids, id_pair(chain.before, last), next);
    if (id == next)
        ARRAY_PUSH(&held_by->chains, chain);
    return id;
}

static uint32_t append_link(struct held_by *held_by, uint32_t before, const char *text) {
    const struct chain *shorter = &held_by->chains.items[before];
    uint32_t link = string_intern(&held_by->links, text);
    struct chain chain = {before, shorter->root, shorter->length + 1,
                          .link = string_text(&held_by->links, link)};
    return intern_chain(held_by, chain, link);
}

// A name that the chain has already takes it back to there, so lists and trees add no length.
static uint32_t extend_chain(struct held_by *held_by, uint32_t chain, const char *link) {
    const struct chain *chains = held_by->chains.items;
    for (uint32_t at = chain; chains[at].length; at = chains[at].before)
        if (strcmp(chains[at].link, link) == 0)
            return at;
    if (chains[chain].length == MAX_CHAIN_LINKS)
        chain = append_link(held_by, chains[chains[chain].before].before, left_out);
    return append_link(held_by, chain, link);
}

static uint32_t chain_of(struct held_by *held_by, struct scanned_heap *heap, uint32_t node) {
    for (uint32_t at = node; at != NO_ID && !heap->chains[at]; at = heap->nodes.items[at].parent)
        ARRAY_PUSH(&held_by->way, at);
    while (held_by->way.count) {
        uint32_t id = held_by->way.items[--held_by->way.count];
        const struct block_node *at = &heap->nodes.items[id];
        if (at->parent == NO_ID) {
            heap->chains[id] =
                1 + intern_chain(held_by, (struct chain){NO_ID, .root = at->root}, at->root);
            continue;
        }
        struct named_site site = name_site(&held_by->namer, at->stack);
        heap->chains[id] = 1 + extend_chain(held_by, heap->chains[at->parent] - 1,
                                            site.container ?: site.source.function->short_name);
    }
    return heap->chains[node] - 1;
}

static struct holder_chain spell_out(struct held_by *held_by, const struct chain *chain) {
    struct holder_chain spelt = {name_root(held_by->roots, chain->root),
                                 .link_count = chain->length, .bytes = chain->bytes,
                                 .blocks = chain->blocks};
    for (; chain->length; chain = &held_by->chains.items[chain->before])
        spelt.links[chain->length - 1] = chain->link;
    return spelt;
}

static int compare_chains(const void *left, const void *right, void *context) {
    const struct chain *chains = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (chains[a].bytes != chains[b].bytes)
        return chains[a].bytes > chains[b].bytes ? -1 : 1;
    return compare_numbers(a, b);
}

static struct holder_chains find_in(struct held_by *held_by, struct scanned_heap *heap,
                                    const struct block_origin *origins, size_t origin_count) {
    struct holder_chains found = {.scan = heap->scan};
    ARRAY(uint32_t) used = {0};
    if (!heap->chains)
        index_origins(heap);
    for (const struct block_origin *origin = origins; origin < origins + origin_count; origin++) {
        for (uint32_t node =
                 id_map_find(&heap->last_of_origin, id_pair(origin->stack, origin->path));
             node != NO_ID; node = heap->earlier_of_origin[node]) {
            uint32_t id = chain_of(held_by, heap, node);
            struct chain *chain = &held_by->chains.items[id];
            if (!chain->blocks)
                ARRAY_PUSH(&used, id);
            add_saturating(&chain->blocks, heap->nodes.items[node].blocks);
            add_saturating(&chain->bytes, heap->nodes.items[node].bytes);
            add_saturating(&found.bytes, heap->nodes.items[node].bytes);
        }
    }
    if (used.count)
        qsort_r(used.items, used.count, sizeof *used.items, compare_chains, held_by->chains.items);
    for (size_t i = 0; i < used.count; i++) {
        struct chain *chain = &held_by->chains.items[used.items[i]];
        if (i < MAX_CHAINS)
            found.items[found.count++] = spell_out(held_by, chain);
        chain->bytes = chain->blocks = 0;
    }
    free(used.items);
    return found;
}

struct holder_chains held_by_find(struct held_by *held_by, uint32_t process,
                                  const struct block_origin *origins, size_t origin_count) {
    struct holder_chains best = {0};
    for (size_t i = 0; i < SCANS_OF_A_PROCESS; i++) {
        struct scanned_heap *heap = &held_by->heaps[process][i];
        if (!heap->nodes.count)
            continue;
        struct holder_chains found = find_in(held_by, heap, origins, origin_count);
        if (found.count && (!best.count || found.bytes > best.bytes))
            best = found;
    }
    return best;
}
