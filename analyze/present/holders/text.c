// A heap's holders in a terminal.
#include "analyze/present/costs.h"
#include "analyze/present/holders/holders.h"
#include "analyze/present/outline.h"

// A sampled block weighs the same in both scans, so the error of a change is at most that of the
// blocks that came and went, which is not kept. Changes are therefore shown without one.
static void add_numbers(struct table *table, const struct holders *holders,
                        const struct costs *costs) {
    uint64_t whole = node_total(holders->tree, ROOT_NODE)->value[RETAINED_BYTES];
    table_number(table, format_cost(costs, RETAINED_BYTES));
    table_number(table, format_share((double)costs->value[RETAINED_BYTES], (double)whole));
    table_number(table, format_count(costs->value[RETAINED_BLOCKS]));
    if (holders->choice.earlier) {
        table_number(table, format_change(change_in_bytes(costs), format_bytes));
        table_number(table, format_change(change_in_blocks(costs), format_count));
    }
    table_end_row(table);
}

void print_holders(const struct holders *holders, const struct outline *outline) {
    const struct cost_tree *tree = holders->tree;
    struct table table = {0};
    table_add_column(&table, "holder", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "line", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "retained", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "share", COLUMN_NUMBER, 2);
    table_add_column(&table, "blocks", COLUMN_NUMBER, 1);
    table_add_column(&table, "gained", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "blocks\ngained", COLUMN_NUMBER, 3);
    for (size_t i = 0; i < outline->rows.count; i++) {
        const struct outline_row *row = &outline->rows.items[i];
        bool is_root = row->node != NO_ID && tree->nodes.items[row->node].parent == ROOT_NODE;
        table.style = is_root ? STYLE_BOLD : STYLE_PLAIN;
        add_outline_name_cells(&table, tree, row, "[all]");
        add_numbers(&table, holders,
                    row->node == NO_ID ? &tree->records.items[row->record]
                                       : node_total(tree, row->node));
    }
    table_print(&table);
}

void print_scans(const struct scan_choice *choice) {
    enum { MOST_LISTED = 12 };
    struct table table = {0};
    table_add_column(&table, "scan", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "time", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "taken", COLUMN_TEXT, KEEP_COLUMN);
    for (size_t i = 0; i < choice->scans.count; i++) {
        const struct trace_scan *scan = choice->scans.items[i];
        bool is_in_middle = i >= MOST_LISTED / 2 && i + MOST_LISTED / 2 < choice->scans.count;
        if (!is_in_middle) {
            table_number(&table, format_count(i + 1));
            table_number(&table, format_duration(scan->time_ns));
            table_format(&table, "%s%s", occasion_phrase(scan),
                         scan_has_pointers(scan) ? "" : ", but it has no pointers");
        } else if (i == MOST_LISTED / 2) {
            table_text(&table, "…");
            table_end_row(&table);
        }
    }
    table_print(&table);
}
