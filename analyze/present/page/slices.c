// A scope's costs by slices of time, from which the page adds up any window. Each cell is about a
// *place*: a span, a stack and a site. Those are pruned until the cells fit.
#include "analyze/present/page/questions.h"

#include <sys/param.h>

enum { MAX_CELLS = 40000, FIRST_TREE_BYTES = 400000 };

// The slices of the answer about one window. What is left in the last of them stays.
enum { BEFORE_WINDOW, IN_WINDOW, AFTER_WINDOW, AT_END, WINDOW_SLICES };

struct place {
    uint32_t span, stack; // nodes of the two pruned trees
    uint32_t site;        // among those that the page has, or NO_ID
};

// Finds the place of a cell of the table.
struct place_finder {
    const struct cost_tree *stacks;
    const uint32_t *lines_of_stacks;
    uint32_t *span_nodes;                 // by path
    uint32_t *site_ranks;                 // by line, from 1
    uint32_t *span_places, *stack_places; // by node of the whole trees
    size_t most_sites;
};

struct placed_cells {
    ARRAY(struct place) places;
    slice_cells cells; // `path` is the place
    struct id_map pairs, place_ids, indexes;
};

static struct place place_of(const struct place_finder *finder, const struct slice_cell *cell) {
    struct place place = {finder->span_places[finder->span_nodes[cell->path]], ROOT_NODE, NO_ID};
    if (cell->kind == CELL_CPU) {
        place.stack = finder->stack_places[finder->stacks->sample_nodes[cell->stack]];
    } else if (cell->kind == CELL_FREED || cell->kind == CELL_LEFT) {
        uint32_t site = finder->site_ranks[finder->lines_of_stacks[cell->stack]] - 1;
        place.stack = finder->stack_places[finder->stacks->block_nodes[cell->stack]];
        place.site = site < finder->most_sites ? site : NO_ID;
    }
    return place;
}

// Returns the index of the cell that it has gone into.
static uint32_t add_placed(struct placed_cells *placed, const struct place_finder *finder,
                           struct slice_cell cell) {
    struct place place = place_of(finder, &cell);
    uint32_t pair =
        id_map_intern(&placed->pairs, id_pair(place.span, place.stack), placed->pairs.count);
    cell.path = id_map_intern(&placed->place_ids, id_pair(pair, place.site), placed->places.count);
    cell.stack = ROOT_STACK;
    *ARRAY_AT(&placed->places, cell.path) = place;
    return slice_cells_add(&placed->cells, &placed->indexes, cell);
}

static void release_placed(struct placed_cells *placed) {
    free(placed->places.items);
    free(placed->cells.items);
    id_map_release(&placed->pairs);
    id_map_release(&placed->place_ids);
    id_map_release(&placed->indexes);
    *placed = (struct placed_cells){0};
}

struct slicer {
    struct scope *scope;
    struct pruned_tree spans, stacks;
    struct placed_cells placed;
    slice_cells firsts; // for each of those, one of the table's that went into it
};

static void prune(struct scope *scope, enum tree_kind kind, size_t budget_bytes,
                  struct pruned_tree *pruned, uint32_t **places) {
    struct cost_tree *tree = scope_trees(scope, kind)->own.sides[THIS_TRACE];
    pruned_tree_release(pruned);
    prune_tree(pruned, &(struct tree_pair){{tree}}, scope->labels,
               &(struct pruning){.budget_bytes = budget_bytes});
    free(*places);
    *places = pruned_places(pruned, tree);
}

// Makes the cells anew from `source`, which may be `firsts` of a finer attempt.
static void merge_cells(struct slicer *slicer, slice_cells source, uint32_t steps_a_slice,
                        size_t tree_bytes) {
    struct place_finder *finder = slicer->scope->place_finder;
    const slice_cells *cells = &slicer->placed.cells;
    prune(slicer->scope, BY_SPAN, tree_bytes, &slicer->spans, &finder->span_places);
    prune(slicer->scope, BY_STACK, tree_bytes, &slicer->stacks, &finder->stack_places);
    release_placed(&slicer->placed);
    for (size_t i = 0; i < source.count; i++) {
        struct slice_cell cell = join_steps(source.items[i], steps_a_slice);
        uint32_t index = add_placed(&slicer->placed, finder, cell);
        cell.count = cells->items[index].count;
        cell.amount = cells->items[index].amount;
        *ARRAY_AT(&slicer->firsts, index) = cell;
    }
    slicer->firsts.count = cells->count;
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

static void write_cells(struct json *json, const struct placed_cells *placed, int64_t start_ns,
                        uint64_t slice_ns, uint32_t slice_count) {
    json_int(json, "start_ns", start_ns);
    json_uint(json, "slice_ns", slice_ns);
    json_uint(json, "count", slice_count);
    JSON_ARRAY(json, "places", placed->places.count, write_place(json, placed->places.items[i]));
    JSON_ARRAY(json, "cells", placed->cells.count, write_cell(json, &placed->cells.items[i]));
}

static void write_slices(struct json *json, const struct slicer *slicer) {
    const struct window_table *table = slicer->scope->slices;
    const struct pruned_tree *spans = &slicer->spans, *stacks = &slicer->stacks;
    json_begin_object(json, "slices");
    json_uint(json, "step_ns", table->step_ns);
    JSON_ARRAY(json, "spans", spans->nodes.count, write_node(json, &spans->nodes.items[i]));
    JSON_ARRAY(json, "stacks", stacks->nodes.count, write_node(json, &stacks->nodes.items[i]));
    write_cells(json, &slicer->placed, (int64_t)table->start_ns,
                table->step_ns * table->steps_a_slice, table->last_step / table->steps_a_slice + 1);
    json_end_object(json);
}

static struct place_finder *create_finder(struct scope *scope, const site_choice *sites) {
    const struct cost_tree *spans = scope_trees(scope, BY_SPAN)->own.sides[THIS_TRACE];
    size_t line_count = scope_lines(scope)->sites.count;
    struct place_finder *finder = xcalloc(1, sizeof *finder);
    *finder = (struct place_finder){
        scope_trees(scope, BY_STACK)->own.sides[THIS_TRACE], scope->lines_of_stacks,
        xcalloc(scope->input->analysis->catalog->paths.count, sizeof(uint32_t)),
        xcalloc(line_count, sizeof(uint32_t)), .most_sites = sites->count};
    for (uint32_t id = 0; id < spans->nodes.count; id++)
        finder->span_nodes[spans->nodes.items[id].path] = id;
    for (uint32_t i = 0; i < sites->count; i++)
        finder->site_ranks[sites->items[i].id] = i + 1;
    return finder;
}

void place_finder_destroy(struct place_finder *finder) {
    if (!finder)
        return;
    free(finder->span_nodes);
    free(finder->site_ranks);
    free(finder->span_places);
    free(finder->stack_places);
    free(finder);
}

void json_scope_slices(struct json *json, struct scope *scope, const site_choice *sites) {
    struct slicer slicer = {.scope = scope};
    scope->place_finder = create_finder(scope, sites);
    size_t tree_bytes = FIRST_TREE_BYTES;
    merge_cells(&slicer, scope->slices->cells, scope->slices->steps_a_slice, tree_bytes);
    while (slicer.placed.cells.count > MAX_CELLS && tree_bytes) {
        tree_bytes /= 2;
        scope->place_finder->most_sites = scope->place_finder->most_sites * 3 / 4;
        merge_cells(&slicer, slicer.firsts, 1, tree_bytes);
    }
    write_slices(json, &slicer);
    pruned_tree_release(&slicer.spans);
    pruned_tree_release(&slicer.stacks);
    release_placed(&slicer.placed);
    free(slicer.firsts.items);
}

void json_window_cells(struct json *json, const struct scope *scope,
                       const struct question *question) {
    const struct window_table *table = scope->slices;
    uint64_t edges[] = {question->range.from_ns, question->range.to_ns};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        edges[i] = MIN((MAX(edges[i], table->start_ns) - table->start_ns) / table->step_ns,
                       table->last_step);
    uint64_t first = edges[0], last = edges[1];
    struct placed_cells placed = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        struct slice_cell cell = table->cells.items[i];
        if (cell.first > last || cell.last < first)
            continue;
        if (cell.kind == CELL_TIME && cell.last != last)
            cell.count = 0;
        cell.first = cell.first < first ? BEFORE_WINDOW : IN_WINDOW;
        cell.last = cell.kind == CELL_LEFT && cell.last == table->last_step ? AT_END
                    : cell.last > last                                      ? AFTER_WINDOW
                                                                            : IN_WINDOW;
        add_placed(&placed, scope->place_finder, cell);
    }
    uint64_t length_ns = (last - first + 1) * table->step_ns;
    write_cells(json, &placed, (int64_t)(table->start_ns + first * table->step_ns - length_ns),
                length_ns, WINDOW_SLICES);
    release_placed(&placed);
}
