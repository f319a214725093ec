// A table that fits the terminal. Add the columns, then the cells row by row, then print it. When
// it is too wide, names are shortened to a readable width, then columns are dropped, then names are
// shortened further. Cells are escaped. All zero is an empty table.
#ifndef ANALYZE_PRESENT_OUTPUT_TABLE_H
#define ANALYZE_PRESENT_OUTPUT_TABLE_H

#include "analyze/present/output/terminal.h"
#include "analyze/support/memory.h"
#include "analyze/support/units.h"

enum column_kind {
    COLUMN_NUMBER, // to the right; never shortened
    COLUMN_WORD,   // to the left; never shortened
    COLUMN_TEXT,   // to the left; loses its end
    COLUMN_NAME,   // to the left; shortened as a function's name or a path
};

// As `drop_order`: the column stays however narrow the terminal is.
#define KEEP_COLUMN 0

struct table {
    ARRAY(struct table_column) columns;
    ARRAY(struct table_cell) cells;
    size_t indent;    // spaces before each line
    enum style style; // of the cells that are added from now on
};

// The title may have two lines, as in "self\ntime"; a table whose titles are all "" has no header.
// The column with the highest `drop_order` is dropped first. One whose cells are all "" is left
// out.
void table_add_column(struct table *table, const char *title, enum column_kind kind,
                      unsigned drop_order);

void table_text(struct table *table, const char *text);
__attribute__((format(printf, 2, 3))) void table_format(struct table *table, const char *format,
                                                        ...);
// As in table_number(table, format_bytes(n)). A zero is dimmed.
void table_number(struct table *table, struct number_text number);
// A name in a tree, indented by its depth. Depths that do not fit are written as numbers.
void table_tree_name(struct table *table, size_t depth, const char *name);
// The same at a depth of 1 or more, with FOLD_MARK before it: levels above it are left out.
#define FOLD_MARK "»"
void table_folded_name(struct table *table, size_t depth, const char *name);
// Leaves the rest of a started row empty.
void table_end_row(struct table *table);

// Prints to standard output, and releases the table.
void table_print(struct table *table);

#endif
