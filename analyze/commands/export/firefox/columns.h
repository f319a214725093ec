// The Firefox Profiler's tables are objects of equally long arrays, and its times are milliseconds.
#ifndef ANALYZE_COMMANDS_EXPORT_FIREFOX_COLUMNS_H
#define ANALYZE_COMMANDS_EXPORT_FIREFOX_COLUMNS_H

#include "analyze/present/output/json.h"
#include "analyze/support/id_map.h"

enum category { CATEGORY_OTHER, CATEGORY_SPAN, CATEGORY_FUNCTION, CATEGORY_MARK };

static inline void begin_table(struct json *json, const char *key, size_t length) {
    json_begin_object(json, key);
    json_uint(json, "length", length);
}

static inline void json_empty_array(struct json *json, const char *key) {
    json_begin_array(json, key);
    json_end_array(json);
}

static inline void write_index(struct json *json, uint32_t index) {
    if (index == NO_ID)
        json_null(json, NULL);
    else
        json_uint(json, NULL, index);
}

static inline void write_ms(struct json *json, const char *key, uint64_t time_ns) {
    json_double(json, key, (double)time_ns / 1e6);
}

#endif
