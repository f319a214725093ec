#include "analyze/present/output/chart.h"

#include "analyze/support/memory.h"
#include "analyze/support/text.h"

#include <math.h>
#include <string.h>

enum { EIGHTHS = 8, COLUMNS_PER_TICK = 20 };

const char *chart_glyph(size_t layer) {
    static const char *const glyphs[CHART_LAYERS + 1] = {"█", "▒", "▓", "░", ":"};
    return glyphs[layer];
}

// Rounded, but never to nothing.
static size_t scaled(uint64_t value, uint64_t greatest, size_t steps) {
    return value ? (size_t)fmax(1, round((double)value / (double)greatest * (double)steps)) : 0;
}

static uint64_t greatest_total(const struct chart_column *columns, size_t width) {
    uint64_t greatest = 0;
    for (size_t i = 0; i < width; i++)
        greatest = columns[i].total > greatest ? columns[i].total : greatest;
    return greatest;
}

// A number stands for the top of its row.
static void print_scale(uint64_t greatest, size_t row, size_t height) {
    bool has_number = row + 1 == height || 2 * (row + 1) == height;
    uint64_t bytes = row + 1 == height ? greatest : greatest / 2;
    print_styled(STYLE_DIM, "%*s %s", CHART_MARGIN - 2, has_number ? format_bytes(bytes).text : "",
                 has_number ? "┤" : "│");
}

static void print_stacked_cell(const struct chart_column *column, uint64_t greatest, size_t row,
                               size_t height) {
    static const enum style styles[CHART_LAYERS + 1] = {STYLE_ACCENT, STYLE_WARNING, STYLE_GOOD,
                                                        STYLE_PLAIN, STYLE_DIM};
    size_t rows = scaled(column->total, greatest, height);
    if (row >= rows) {
        putchar(' ');
        return;
    }
    // The cell shows the layer at its middle.
    double bytes = (double)column->total * ((double)row + 0.5) / (double)rows;
    size_t layer = 0;
    for (; layer < CHART_LAYERS && bytes > (double)column->layers[layer]; layer++)
        bytes -= (double)column->layers[layer];
    print_styled(styles[layer], "%s", chart_glyph(layer));
}

static void print_plain_cell(const struct chart_column *column, uint64_t greatest, size_t row,
                             size_t height) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t top = scaled(column->total, greatest, height * EIGHTHS);
    size_t filled = top > row * EIGHTHS ? top - row * EIGHTHS : 0;
    fputs(blocks[filled < EIGHTHS ? filled : EIGHTHS], stdout);
}

static void print_chart(const struct chart_column *columns, size_t width, size_t height,
                        __typeof__(print_plain_cell) *print_cell) {
    uint64_t greatest = greatest_total(columns, width);
    for (size_t row = height; row-- > 0;) {
        print_scale(greatest, row, height);
        size_t used = width;
        while (used && scaled(columns[used - 1].total, greatest, height * EIGHTHS) <= row * EIGHTHS)
            used--;
        for (size_t i = 0; i < used; i++)
            print_cell(&columns[i], greatest, row, height);
        putchar('\n');
    }
}

void print_stacked_chart(const struct chart_column *columns, size_t width, size_t height) {
    print_chart(columns, width, height, print_stacked_cell);
}

void print_plain_chart(const struct chart_column *columns, size_t width, size_t height) {
    print_chart(columns, width, height, print_plain_cell);
}

// The last time stands at the right edge, so no tick comes close to it.
static bool has_tick(size_t column, size_t width) {
    return column % COLUMNS_PER_TICK == 0 && column + COLUMNS_PER_TICK <= width;
}

void print_time_axis(uint64_t start_ns, uint64_t end_ns, size_t width) {
    print_styled(STYLE_DIM, "%*s└", CHART_MARGIN - 1, "");
    for (size_t i = 0; i < width; i++)
        print_styled(STYLE_DIM, "%s", has_tick(i, width) || i + 1 == width ? "┬" : "─");
    putchar('\n');
    size_t printed = 0;
    for (size_t i = 0; i < width; i++) {
        if (!has_tick(i, width) && i + 1 < width)
            continue;
        uint64_t offset_ns = (uint64_t)((unsigned __int128)(end_ns - start_ns) * i / width);
        struct number_text time = format_duration(i + 1 < width ? start_ns + offset_ns : end_ns);
        size_t column = CHART_MARGIN + (i + 1 < width ? i : width - text_width(time.text));
        printed += print_styled(STYLE_DIM, "%*s%s", column > printed ? (int)(column - printed) : 1,
                                "", time.text);
    }
    putchar('\n');
}

char *format_bar(uint64_t value, uint64_t greatest, size_t width) {
    static const char *const ends[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    size_t eighths = scaled(value, greatest, width * EIGHTHS);
    char *bar = xcalloc(eighths / EIGHTHS + 1, sizeof "█");
    char *end = bar;
    for (size_t i = 0; i < eighths / EIGHTHS; i++)
        end = stpcpy(end, "█");
    stpcpy(end, ends[eighths % EIGHTHS]);
    return bar;
}
