// Timed rows in bounded memory. Up to the limit every row is kept. Past it, time is cut into equal
// slices, and rows with the same key that start in one slice and end in one slice become one row,
// with the sums of their values. The slices double in length until the rows fit or there is only
// one.
#ifndef ANALYZE_COMMANDS_EXPORT_SLICE_TABLE_H
#define ANALYZE_COMMANDS_EXPORT_SLICE_TABLE_H

#include "analyze/model/analysis.h"

enum { ROW_THREAD = 0 }; // the first of every key

struct slice_row {
    uint64_t start_ns; // the earliest and the latest of the rows that it stands for
    uint64_t end_ns;
    uint32_t key[6]; // unused ones are 0
    uint64_t value[3];
};

// Set `limit`; the rest starts as zero.
struct slice_table {
    uint64_t limit;
    ARRAY(struct slice_row) rows; // in order of first addition
    uint64_t added;
    unsigned slice_bits; // a slice is 2^slice_bits ns; 0 until rows are merged
    uint64_t latest_ns;
    struct id_map ids_by_hash;
};

void slice_table_add(struct slice_table *table, const struct slice_row *row);
// If rows were merged, says so in `health`. `what` is a plural noun.
void slice_table_report(const struct slice_table *table, const char *what, struct health *health);
void slice_table_release(struct slice_table *table);

// Adds a row for each mark, with these as its further key and its value.
enum { MARK_NAME = 1, MARK_COUNT = 0 };
struct mark_table {
    struct slice_table slices;
    struct string_table names;
};
struct model mark_table_model(struct mark_table *table);
void mark_table_release(struct mark_table *table);

#endif
