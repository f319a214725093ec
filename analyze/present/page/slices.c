// A scope's costs by slices of time, from which the page adds up any window. Each cell is about a
// *place*: a span, a stack and a site. Those are pruned until the cells fit.
#include "analyze/present/page/scope.h"

enum { MAX_CELLS = 40000, FIRST_TREE_BYTES = 400000 };

struct place {
    uint32_t span, stack; // nodes of the two pruned trees
    uint32_t site;        // among those that the page has, or NO_ID
};

struct slicer {
    struct scope *scope;
    const struct cost_tree *spans, *stacks;
    uint32_t *span_nodes; // by path
    uint32_t *site_ranks; // by line, from 1

    struct pruned_tree pruned_spans, pruned_stacks;
    ARRAY(struct place) places;
    slice_cells cells;               // `path` is the place
    ARRAY(struct slice_cell) firsts; // for each of those, one of the table's that went into it
};

static uint32_t *prune(struct slicer *slicer, enum tree_kind kind, struct pruned_tree *pruned,
                       size_t budget_bytes) {
    struct cost_tree *tree = scope_trees(slicer->scope, kind)->own.sides[THIS_TRACE];
    pruned_tree_release(pruned);
    prune_tree(pruned, &(struct tree_pair){{tree}}, slicer->scope->labels,
               &(struct pruning){.budget_bytes = budget_bytes});
    return pruned_places(pruned, tree);
}

// Makes `cells` anew from `source`, which may be `firsts` of a finer attempt.
static void merge_cells(struct slicer *slicer, const struct slice_cell *source, size_t count,
                        size_t tree_bytes, size_t most_sites) {
    uint32_t *spans = prune(slicer, BY_SPAN, &slicer->pruned_spans, tree_bytes);
    uint32_t *stacks = prune(slicer, BY_STACK, &slicer->pruned_stacks, tree_bytes);
    struct id_map pairs = {0}, place_ids = {0}, indexes = {0};
    slicer->places.count = slicer->cells.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct slice_cell cell = source[i];
        struct place place = {spans[slicer->span_nodes[cell.path]], ROOT_NODE, NO_ID};
        if (cell.kind == CELL_CPU) {
            place.stack = stacks[slicer->stacks->sample_nodes[cell.stack]];
        } else if (cell.kind == CELL_FREED || cell.kind == CELL_LEFT) {
            uint32_t site = slicer->site_ranks[slicer->scope->lines_of_stacks[cell.stack]] - 1;
            place.stack = stacks[slicer->stacks->block_nodes[cell.stack]];
            place.site = site < most_sites ? site : NO_ID;
        }
        uint32_t pair = id_map_intern(&pairs, id_pair(place.span, place.stack), pairs.count);
        uint32_t id = id_map_intern(&place_ids, id_pair(pair, place.site), slicer->places.count);
        *ARRAY_AT(&slicer->places, id) = place;
        size_t known = slicer->cells.count;
        slice_cells_add(&slicer->cells, &indexes,
                        (struct slice_cell){id, ROOT_STACK, cell.kind, cell.first, cell.last,
                                            cell.count, cell.amount});
        if (slicer->cells.count > known)
            *ARRAY_AT(&slicer->firsts, known) = cell;
    }
    for (size_t i = 0; i < slicer->cells.count; i++) {
        slicer->firsts.items[i].count = slicer->cells.items[i].count;
        slicer->firsts.items[i].amount = slicer->cells.items[i].amount;
    }
    id_map_release(&pairs);
    id_map_release(&place_ids);
    id_map_release(&indexes);
    free(spans);
    free(stacks);
}

// Its parent and its label, as in a tree.
static void write_node(struct json *json, const struct pruned_node *node) {
    json_int(json, NULL, node->parent == NO_ID ? -1 : (int64_t)node->parent);
    json_int(json, NULL, node->other_count ? -(int64_t)node->other_count : node->label);
}

static void write_place(struct json *json, struct place place) {
    json_uint(json, NULL, place.span);
    json_uint(json, NULL, place.stack);
    json_int(json, NULL, place.site == NO_ID ? -1 : (int64_t)place.site);
}

static void write_cell(struct json *json, const struct slice_cell *cell) {
    uint64_t fields[] = {cell->path, cell->kind,  cell->first,
                         cell->last, cell->count, cell->amount};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_uint(json, NULL, fields[i]);
}

static void write_slices(struct json *json, const struct slicer *slicer) {
    const struct window_table *table = slicer->scope->slices;
    const struct pruned_tree *spans = &slicer->pruned_spans, *stacks = &slicer->pruned_stacks;
    json_begin_object(json, "slices");
    json_uint(json, "start_ns", table->start_ns);
    json_uint(json, "slice_ns", table->slice_ns);
    json_uint(json, "count", table->last_slice + 1);
    JSON_ARRAY(json, "spans", spans->nodes.count, write_node(json, &spans->nodes.items[i]));
    JSON_ARRAY(json, "stacks", stacks->nodes.count, write_node(json, &stacks->nodes.items[i]));
    JSON_ARRAY(json, "places", slicer->places.count, write_place(json, slicer->places.items[i]));
    JSON_ARRAY(json, "cells", slicer->cells.count, write_cell(json, &slicer->cells.items[i]));
    json_end_object(json);
}

void json_scope_slices(struct json *json, struct scope *scope, const site_choice *sites) {
    struct slicer slicer = {scope, scope_trees(scope, BY_SPAN)->own.sides[THIS_TRACE],
                            scope_trees(scope, BY_STACK)->own.sides[THIS_TRACE],
                            xcalloc(scope->input->analysis->catalog->paths.count, sizeof(uint32_t)),
                            .site_ranks =
                                xcalloc(scope_lines(scope)->sites.count, sizeof(uint32_t))};
    for (uint32_t id = 0; id < slicer.spans->nodes.count; id++)
        slicer.span_nodes[slicer.spans->nodes.items[id].path] = id;
    for (uint32_t i = 0; i < sites->count; i++)
        slicer.site_ranks[sites->items[i].id] = i + 1;
    size_t tree_bytes = FIRST_TREE_BYTES, most_sites = sites->count;
    merge_cells(&slicer, scope->slices->cells.items, scope->slices->cells.count, tree_bytes,
                most_sites);
    while (slicer.cells.count > MAX_CELLS && tree_bytes) {
        tree_bytes /= 2;
        most_sites = most_sites * 3 / 4;
        merge_cells(&slicer, slicer.firsts.items, slicer.cells.count, tree_bytes, most_sites);
    }
    write_slices(json, &slicer);
    pruned_tree_release(&slicer.pruned_spans);
    pruned_tree_release(&slicer.pruned_stacks);
    free(slicer.span_nodes);
    free(slicer.site_ranks);
    free(slicer.places.items);
    free(slicer.cells.items);
    free(slicer.firsts.items);
}
