// Charts drawn with block characters. They read the same without colour.
#ifndef ANALYZE_PRESENT_OUTPUT_CHART_H
#define ANALYZE_PRESENT_OUTPUT_CHART_H

#include "analyze/present/output/terminal.h"
#include "analyze/support/units.h"

// The columns that the scale takes on the left.
enum { CHART_MARGIN = 10 };

// A stacked chart tells this many layers apart, and draws the rest on top of them.
enum { CHART_LAYERS = 4 };

struct chart_column {
    uint64_t total;
    uint64_t layers[CHART_LAYERS]; // parts of the total, from the bottom up
};

// What a layer is drawn with, for a legend. CHART_LAYERS stands for the rest.
const char *chart_glyph(size_t layer);

// Each prints `height` lines, scaled to the greatest total, which is in bytes. The second ignores
// the layers, and is eight times as fine.
void print_stacked_chart(const struct chart_column *columns, size_t width, size_t height);
void print_plain_chart(const struct chart_column *columns, size_t width, size_t height);
// The axis below a chart, and its times.
void print_time_axis(uint64_t start_ns, uint64_t end_ns, size_t width);

// A horizontal bar of at most `width` columns, empty only if `value` is 0. The caller frees it.
char *format_bar(uint64_t value, uint64_t greatest, size_t width);

#endif
