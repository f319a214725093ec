#include "analyze/commands/export/slice_table.h"

#include "analyze/support/units.h"

#include <string.h>
#include <xxhash.h>

static bool belong_together(const struct slice_row *a, const struct slice_row *b, unsigned bits) {
    return a->start_ns >> bits == b->start_ns >> bits && a->end_ns >> bits == b->end_ns >> bits &&
           memcmp(a->key, b->key, sizeof a->key) == 0;
}

static uint64_t hash_row(struct slice_row row, unsigned bits) {
    row.start_ns >>= bits;
    row.end_ns >>= bits;
    return XXH3_64bits(&row, offsetof(struct slice_row, value));
}

// Rows whose hashes collide stay apart, which loses nothing.
static void merge_row(struct slice_table *table, struct slice_row row) {
    unsigned bits = table->slice_bits;
    uint64_t hash = hash_row(row, bits);
    uint32_t id = id_map_intern(&table->ids_by_hash, hash, table->rows.count);
    if (id == table->rows.count || !belong_together(&table->rows.items[id], &row, bits)) {
        ARRAY_PUSH(&table->rows, row);
        return;
    }
    struct slice_row *sum = &table->rows.items[id];
    if (row.start_ns < sum->start_ns)
        sum->start_ns = row.start_ns;
    if (row.end_ns > sum->end_ns)
        sum->end_ns = row.end_ns;
    for (size_t i = 0; i < COUNT_OF(row.value); i++)
        add_saturating(&sum->value[i], row.value[i]);
}

static bool would_fit(const struct slice_table *table, unsigned bits) {
    struct id_map hashes = {0};
    for (size_t i = 0; i < table->rows.count && hashes.count <= table->limit; i++)
        id_map_set(&hashes, hash_row(table->rows.items[i], bits), 0);
    bool fits = hashes.count <= table->limit;
    id_map_release(&hashes);
    return fits;
}

// The shortest slices that let the rows fit, or else one slice. Each try passes over all rows, so
// trying every length would take 30 passes for rows whose keys all differ.
static unsigned choose_slice_bits(const struct slice_table *table) {
    unsigned low = table->slice_bits + 1, high = 64 - __builtin_clzll(table->latest_ns);
    if (low == high || (table->slice_bits && would_fit(table, low)))
        return low;
    if (!would_fit(table, high))
        return high;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (would_fit(table, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void lengthen_slices(struct slice_table *table) {
    size_t count = table->rows.count;
    table->slice_bits = choose_slice_bits(table);
    table->rows.count = 0;
    id_map_release(&table->ids_by_hash);
    for (size_t i = 0; i < count; i++)
        merge_row(table, table->rows.items[i]);
}

void slice_table_add(struct slice_table *table, const struct slice_row *row) {
    table->added++;
    if (row->end_ns > table->latest_ns)
        table->latest_ns = row->end_ns;
    if (table->slice_bits)
        merge_row(table, *row);
    else
        ARRAY_PUSH(&table->rows, *row);
    while (table->rows.count > table->limit && table->latest_ns >> table->slice_bits)
        lengthen_slices(table);
}

void slice_table_report(const struct slice_table *table, const char *what, struct health *health) {
    if (table->rows.count < table->added)
        health_warn(health, HEALTH_NOTE,
                    "reduced to fit --max-events: %s %s are merged into %s, in slices of %s; the "
                    "totals are kept",
                    format_count(table->added).text, what, format_count(table->rows.count).text,
                    format_duration(UINT64_C(1) << table->slice_bits).text);
}

void slice_table_release(struct slice_table *table) {
    free(table->rows.items);
    id_map_release(&table->ids_by_hash);
}

static void add_mark(void *context, const struct mark *mark) {
    struct mark_table *table = context;
    uint64_t time_ns = mark->at.time_ns;
    // Names never merge, so a row for each new one would defeat the limit.
    uint32_t name = string_find(&table->names, mark->name);
    if (name == NO_ID)
        name = string_intern(&table->names, table->names.strings.count < table->slices.limit
                                                ? mark->name
                                                : "[other marks]");
    slice_table_add(&table->slices,
                    &(struct slice_row){time_ns, time_ns, {mark->thread, name}, {1}});
}

struct model mark_table_model(struct mark_table *table) {
    return (struct model){{.context = table, .on_mark = add_mark}, .finish = NULL};
}

void mark_table_release(struct mark_table *table) {
    slice_table_release(&table->slices);
    string_table_release(&table->names);
}
