#include "analyze/commands/cachegrind/report.h"

#include "analyze/present/output/table.h"

#include <string.h>

static void rate_cell(struct table *table, struct miss_rate rate) {
    if (!rate.is_known)
        table_text(table, "");
    else if (rate.accesses > 0)
        table_format(table, "%.2f%%", 100 * rate.misses / rate.accesses);
    else
        table_text(table, "-");
}

static const char *meaning_of(const char *event) {
    static const char *const meanings[][2] = {
        {"Ir", "instructions"},
        {"I1mr", "instruction misses, first level"},
        {"ILmr", "instruction misses, last level"},
        {"Dr", "data reads"},
        {"D1mr", "read misses, first level"},
        {"DLmr", "read misses, last level"},
        {"Dw", "data writes"},
        {"D1mw", "write misses, first level"},
        {"DLmw", "write misses, last level"},
        {"Bc", "conditional branches"},
        {"Bcm", "conditional branches mispredicted"},
        {"Bi", "indirect branches"},
        {"Bim", "indirect branches mispredicted"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strcmp(meanings[i][0], event) == 0)
            return meanings[i][1];
    return "";
}

static void print_totals(const struct cache_profile *profile) {
    struct table table = {0};
    table_add_column(&table, "event", COLUMN_WORD, KEEP_COLUMN);
    table_add_column(&table, "total", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_TEXT, 1);
    for (size_t i = 0; i < profile->event_count; i++) {
        table_text(&table, profile->events[i]);
        table_number(&table, format_count(profile->totals[i]));
        table_text(&table, meaning_of(profile->events[i]));
    }
    table_print(&table);
}

// In a narrow terminal the instruction cache's columns go first: it is rarely the problem.
static unsigned drop_order_of(const char *event) {
    return event[0] == 'I' && event[1] != 'r' ? 3 : 1;
}

static void add_row(struct table *table, const struct cache_profile *profile, uint32_t sort_event,
                    const uint64_t *counts, const char *name) {
    table_number(table,
                 format_share((double)counts[sort_event], (double)profile->totals[sort_event]));
    for (size_t i = 0; i < profile->event_count; i++)
        table_number(table, format_count(counts[i]));
    for (enum miss_rate_kind kind = 0; kind < MISS_RATE_KINDS; kind++)
        rate_cell(table, cache_miss_rate(profile, counts, kind));
    table_text(table, name);
}

static void print_functions(const struct cache_profile *profile, uint32_t sort_event,
                            uint64_t top) {
    struct table table = {0};
    char *share_title = xasprintf("%s\nshare", profile->events[sort_event]);
    table_add_column(&table, share_title, COLUMN_NUMBER, KEEP_COLUMN);
    for (size_t i = 0; i < profile->event_count; i++)
        table_add_column(&table, profile->events[i], COLUMN_NUMBER,
                         i == sort_event ? KEEP_COLUMN : drop_order_of(profile->events[i]));
    table_add_column(&table, "I1\nmiss", COLUMN_NUMBER, 4);
    table_add_column(&table, "D1\nmiss", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "LL\nmiss", COLUMN_NUMBER, 2);
    table_add_column(&table, "function", COLUMN_NAME, KEEP_COLUMN);
    for (size_t i = 0; i < profile->functions.count && i < top; i++)
        add_row(&table, profile, sort_event, profile->functions.items[i].counts,
                profile->functions.items[i].name);
    table.style = STYLE_BOLD;
    add_row(&table, profile, sort_event, profile->totals, "TOTAL");
    table_print(&table);
    free(share_title);
    if (top < profile->functions.count)
        print_line(STYLE_DIM, "%s of %s functions; --top shows more", format_count(top).text,
                   format_count(profile->functions.count).text);
}

void print_cache_text(const struct cache_profile *profile, const struct health *health,
                      uint32_t sort_event, uint64_t top) {
    print_health(health);
    print_line(STYLE_BOLD, "%s", profile->command);
    for (size_t i = 0; i < profile->descriptions.count; i++)
        print_line(STYLE_DIM, "%s", profile->descriptions.items[i]);
    putchar('\n');
    print_totals(profile);
    putchar('\n');
    print_functions(profile, sort_event, top);
}

static void json_counts(struct json *json, const char *key, const struct cache_profile *profile,
                        const uint64_t *counts) {
    json_begin_object(json, key);
    for (size_t i = 0; i < profile->event_count; i++)
        json_uint(json, profile->events[i], counts[i]);
    json_end_object(json);
    json_begin_object(json, "miss_rates");
    for (enum miss_rate_kind kind = 0; kind < MISS_RATE_KINDS; kind++) {
        struct miss_rate rate = cache_miss_rate(profile, counts, kind);
        if (rate.is_known && rate.accesses > 0)
            json_double(json, rate.cache, rate.misses / rate.accesses);
        else
            json_null(json, rate.cache);
    }
    json_end_object(json);
}

static void json_function(struct json *json, const struct cache_profile *profile,
                          const struct cache_function *function) {
    json_begin_object(json, NULL);
    json_string(json, "function", function->name);
    json_string(json, "file", function->file);
    json_counts(json, "counts", profile, function->counts);
    json_begin_object(json, "shares");
    for (size_t i = 0; i < profile->event_count; i++)
        json_double(json, profile->events[i],
                    profile->totals[i] ? (double)function->counts[i] / (double)profile->totals[i]
                                       : 0);
    json_end_object(json);
    json_end_object(json);
}

void print_cache_json(const struct cache_profile *profile, const struct health *health,
                      uint64_t top) {
    struct json *json = json_begin_view(health);
    json_string(json, "command", profile->command);
    JSON_ARRAY(json, "caches", profile->descriptions.count,
               json_string(json, NULL, profile->descriptions.items[i]));
    JSON_ARRAY(json, "events", profile->event_count, json_string(json, NULL, profile->events[i]));
    json_counts(json, "totals", profile, profile->totals);
    json_begin_array(json, "functions");
    for (size_t i = 0; i < profile->functions.count && i < top; i++)
        json_function(json, profile, &profile->functions.items[i]);
    json_end_array(json);
    json_end_view(json);
}
