#include "analyze/present/output/table.h"

#include "analyze/support/text.h"

#include <stdarg.h>
#include <string.h>

enum {
    GAP = 2,
    READABLE_WIDTH = 64,      // columns are dropped before a name gets narrower than this
    INDENTED_NAME_WIDTH = 40, // indentation gets shallower before it leaves a name less than this
    LEAST_WIDTH = 6,
    TITLE_LINES = 2,
};

struct table_column {
    char *title[TITLE_LINES];
    enum column_kind kind;
    unsigned drop_order;
    size_t full_width;
    size_t width; // 0 when left out
    size_t deepest;
};

struct table_cell {
    char *text;
    size_t depth;
    enum style style;
    bool is_folded;
};

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

void table_add_column(struct table *table, const char *title, enum column_kind kind,
                      unsigned drop_order) {
    const char *newline = strchr(title, '\n');
    char *upper = xasprintf("%.*s", newline ? (int)(newline - title) : 0, title);
    struct table_column column = {.kind = kind, .drop_order = drop_order};
    column.title[0] = text_escape(upper);
    column.title[1] = text_escape(newline ? newline + 1 : title);
    free(upper);
    ARRAY_PUSH(&table->columns, column);
}

static void add_cell(struct table *table, const char *text, size_t depth, enum style style) {
    struct table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    struct table_cell cell = {text_escape(text), depth, style, false};
    column->full_width = larger(column->full_width, 2 * depth + text_width(cell.text));
    column->deepest = larger(column->deepest, depth);
    ARRAY_PUSH(&table->cells, cell);
}

void table_text(struct table *table, const char *text) {
    add_cell(table, text, 0, table->style);
}

void table_format(struct table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    table_text(table, text);
    free(text);
}

void table_number(struct table *table, struct number_text number) {
    add_cell(table, number.text, 0, strpbrk(number.text, "123456789") ? table->style : STYLE_DIM);
}

void table_tree_name(struct table *table, size_t depth, const char *name) {
    add_cell(table, name, depth, table->style);
}

void table_folded_name(struct table *table, size_t depth, const char *name) {
    table_tree_name(table, depth, name);
    table->cells.items[table->cells.count - 1].is_folded = true;
}

void table_end_row(struct table *table) {
    while (table->cells.count % table->columns.count)
        table_text(table, "");
}

static bool can_shorten(const struct table_column *column) {
    return column->kind == COLUMN_TEXT || column->kind == COLUMN_NAME;
}

// Gives no column that can be shortened more than `limit`, and returns the table's width.
static size_t apply_limit(struct table *table, size_t limit) {
    size_t total = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct table_column *column = &table->columns.items[i];
        column->width =
            can_shorten(column) && column->full_width > limit ? limit : column->full_width;
        if (column->width)
            total += column->width + (total ? GAP : 0);
    }
    return table->indent + total;
}

static bool drop_a_column(struct table *table) {
    struct table_column *least = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct table_column *column = &table->columns.items[i];
        if (column->full_width && column->drop_order != KEEP_COLUMN &&
            (!least || column->drop_order >= least->drop_order))
            least = column;
    }
    if (least)
        least->full_width = 0;
    return least != NULL;
}

// What a column that can be shortened is entitled to: half of the width, and in a tree a little
// more for each level. Several such columns share one and a half times as much.
static size_t readable_width(const struct table *table, size_t width) {
    size_t readable = width / 2 < READABLE_WIDTH ? width / 2 : READABLE_WIDTH;
    size_t long_columns = 0, levels = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = &table->columns.items[i];
        long_columns += can_shorten(column) && column->full_width > readable / 2;
        levels = larger(levels, column->deepest);
    }
    readable += levels < width / 4 ? levels : width / 4;
    return long_columns > 1 ? readable * 3 / 2 / long_columns : readable;
}

static void fit(struct table *table, size_t width) {
    for (size_t i = 0; i < table->columns.count; i++) {
        struct table_column *column = &table->columns.items[i];
        for (size_t line = 0; line < TITLE_LINES && column->full_width; line++)
            column->full_width = larger(column->full_width, text_width(column->title[line]));
    }
    size_t readable = readable_width(table, width);
    while (apply_limit(table, readable) > width && drop_a_column(table))
        continue;
    for (size_t limit = width; apply_limit(table, limit) > width && limit > LEAST_WIDTH;)
        limit--;
}

static size_t room_for_indentation(const struct table_column *column) {
    if (column->width >= column->full_width)
        return column->width;
    return column->width > INDENTED_NAME_WIDTH * 3 / 2 ? column->width - INDENTED_NAME_WIDTH
                                                       : column->width / 3;
}

// Two spaces a level, or else one, or else the level's number. A fold's mark takes a space's place.
static char *indentation(const struct table_column *column, const struct table_cell *cell) {
    size_t room = room_for_indentation(column);
    size_t step = 2 * column->deepest <= room ? 2 : 1;
    char *end = cell->depth * step > room
                    ? xasprintf("[%zu]%s", cell->depth, cell->is_folded ? FOLD_MARK : " ")
                    : xstrdup(!cell->is_folded ? ""
                              : step == 2      ? FOLD_MARK " "
                                               : FOLD_MARK);
    size_t width = cell->depth * step < room ? cell->depth * step : room;
    char *whole =
        xasprintf("%*s%s", (int)(larger(width, text_width(end)) - text_width(end)), "", end);
    free(end);
    return whole;
}

static char *fitted_text(const struct table_column *column, const struct table_cell *cell) {
    char *indent = indentation(column, cell);
    size_t room = column->width > text_width(indent) ? column->width - text_width(indent) : 0;
    char *text = column->kind == COLUMN_NAME ? text_shorten_name(cell->text, room)
                                             : text_shorten(cell->text, room);
    char *whole = xasprintf("%s%s", indent, text);
    free(indent);
    free(text);
    return whole;
}

static void print_row(const struct table *table, const struct table_cell *cells) {
    size_t start = table->indent;
    size_t cursor = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = &table->columns.items[i];
        if (!column->width)
            continue;
        if (cells[i].text[0]) {
            char *text = fitted_text(column, &cells[i]);
            size_t at = start;
            if (column->kind == COLUMN_NUMBER)
                at += column->width - text_width(text);
            cursor += print_styled(STYLE_PLAIN, "%*s", at > cursor ? (int)(at - cursor) : 0, "");
            cursor += print_styled(cells[i].style, "%s", text);
            free(text);
        }
        start += column->width + GAP;
    }
    putchar('\n');
}

static void print_titles(const struct table *table) {
    struct table_cell *cells = xcalloc(table->columns.count, sizeof *cells);
    for (size_t line = 0; line < TITLE_LINES; line++) {
        bool has_text = false;
        for (size_t i = 0; i < table->columns.count; i++) {
            const struct table_column *column = &table->columns.items[i];
            cells[i] = (struct table_cell){.text = column->title[line], .style = STYLE_BOLD};
            has_text |= column->width && column->title[line][0];
        }
        if (has_text)
            print_row(table, cells);
    }
    free(cells);
}

void table_print(struct table *table) {
    if (table->cells.count) {
        table_end_row(table);
        fit(table, terminal_width());
        print_titles(table);
    }
    for (size_t first = 0; first < table->cells.count; first += table->columns.count)
        print_row(table, &table->cells.items[first]);
    for (size_t i = 0; i < table->cells.count; i++)
        free(table->cells.items[i].text);
    for (size_t i = 0; i < table->columns.count; i++)
        for (size_t line = 0; line < TITLE_LINES; line++)
            free(table->columns.items[i].title[line]);
    free(table->cells.items);
    free(table->columns.items);
    *table = (struct table){0};
}
