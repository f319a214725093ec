#include "analyze/present/outline.h"

bool refuse_long_paths(struct error *error) {
    return FAIL(error,
                "the tree is too large to print whole: its paths would hold more than %s names; "
                "use --depth, --top or --focus",
                format_count(MAX_PATH_NAMES).text);
}

const struct cost_column *graph_columns(enum tree_kind kind) {
    static const struct cost_column of_spans[] = {
        {METRIC_TIME, false, 1},
        {METRIC_TIME, true, 5},
        {METRIC_LATENCY, false, 1},
        {METRIC_CPU, false, 2},
        {METRIC_CPU, true, 9},
        {METRIC_CORRECTED_TIME, false, 8},
        {METRIC_CORRECTED_TIME, true, 17},
        {METRIC_ALLOCATIONS, false, 6},
        {METRIC_ALLOCATIONS, true, 17},
        {METRIC_DEALLOCATIONS, false, 10},
        {METRIC_DEALLOCATIONS, true, 18},
        {METRIC_ALLOCATED_BYTES, false, 1},
        {METRIC_ALLOCATED_BYTES, true, 11},
        {METRIC_PERSISTENT_BYTES, false, 4},
        {METRIC_PERSISTENT_BYTES, true, 12},
        {METRIC_NET_BYTES, false, 13},
        {METRIC_NET_BYTES, true, 19},
        {METRIC_LIVE_BYTES, false, 3},
        {METRIC_LIVE_BYTES, true, 14},
        {0},
    };
    static const struct cost_column of_stacks[] = {
        {METRIC_TIME, false, 5},
        {METRIC_CPU, false, 2},
        {METRIC_CPU, true, 2},
        {METRIC_ALLOCATED_BYTES, false, 1},
        {METRIC_ALLOCATED_BYTES, true, 7},
        {METRIC_ALLOCATIONS, false, 3},
        {METRIC_TEMPORARY_ALLOCATIONS, false, 8},
        {METRIC_PEAK_BYTES, false, 4},
        {METRIC_LIVE_BYTES, false, 4},
        {0},
    };
    return kind == BY_SPAN ? of_spans : of_stacks;
}

void add_outline_name_cells(struct table *table, const struct cost_tree *tree,
                            const struct outline_row *row, const char *root_name) {
    if (row->node == NO_ID) {
        char *text = xasprintf("… %s more", format_count(row->left_out).text);
        table->style = STYLE_DIM;
        table_tree_name(table, row->depth, text);
        table_text(table, "");
        free(text);
        return;
    }
    const struct label *label = node_label(tree, row->node);
    char *text = xasprintf("%s%s%s", row->node == ROOT_NODE ? root_name : label->short_name,
                           node_path_costs(tree, row->node).unfinished_count ? " [open]" : "",
                           row->left_out ? " …" : "");
    (row->is_folded ? table_folded_name : table_tree_name)(table, row->depth, text);
    free(text);
    table->style = STYLE_PLAIN;
    add_location_cell(table, label->file, label->line);
}

static void add_node_row(struct table *table, const struct cost_tree *tree,
                         const struct outline_row *row, const struct outline_style *style) {
    const struct cost_node *node = &tree->nodes.items[row->node];
    const struct label *label = node_label(tree, row->node);
    if (tree->kind == BY_BOTH && label->kind == LABEL_SPAN)
        table->style = STYLE_ACCENT;
    else if (style->is_bottom_up && !row->depth)
        table->style = STYLE_BOLD;
    add_outline_name_cells(table, tree, row, style->is_bottom_up ? label->short_name : "[all]");
    // Above a function, a bottom-up count would be of allocations.
    bool counts_spans =
        label->kind == LABEL_SPAN && (tree->kind == BY_SPAN || !style->is_bottom_up || !row->depth);
    if (row->node != ROOT_NODE && counts_spans)
        table_number(table, format_count(node->count));
    else
        table_text(table, "");
}

static void add_span_details(struct table *table, const struct catalog *catalog,
                             const struct cost_tree *tree, uint32_t node) {
    struct path_costs path = node_path_costs(tree, node);
    char *counters = format_counters(catalog, path.counters.items, path.counters.count);
    table_number(table, format_count(tree->nodes.items[node].height));
    table_text(table, counters);
    free(counters);
}

void print_outline(const struct catalog *catalog, const struct cost_tree *tree,
                   const struct outline *outline, const struct outline_style *style) {
    static const char *const titles[] = {"span", "function", "span or function"};
    struct cost_columns columns =
        choose_columns(style->columns, &style->sort, &style->whole, tree->table->has_tasks);
    struct table table = {0};
    table_add_column(&table, titles[tree->kind], COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "line", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "count", COLUMN_NUMBER, style->sort.by_count ? KEEP_COLUMN : 1);
    add_cost_columns(&table, &columns, !style->is_bottom_up);
    table_add_column(&table, "max\ndepth", COLUMN_NUMBER, 15);
    table_add_column(&table, "counters", COLUMN_TEXT, 16);
    for (size_t i = 0; i < outline->rows.count; i++) {
        const struct outline_row *row = &outline->rows.items[i];
        if (row->node == NO_ID) {
            const struct costs *sum = &tree->records.items[row->record];
            add_outline_name_cells(&table, tree, row, NULL);
            table_text(&table, "");
            add_cost_cells(&table, &columns, style->is_bottom_up ? sum : NULL, sum);
        } else {
            add_node_row(&table, tree, row, style);
            const struct costs *self = node_self(tree, row->node);
            add_cost_cells(&table, &columns, self, node_total(tree, row->node));
            if (tree->kind == BY_SPAN && !style->is_bottom_up)
                add_span_details(&table, catalog, tree, row->node);
        }
        table_end_row(&table);
        table.style = STYLE_PLAIN;
    }
    table_print(&table);
}
