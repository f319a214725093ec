// Text from a trace as the page gets it: with control characters made visible, and of bounded
// length. The names of spans and functions are written once, as `labels`, and used by index.
#ifndef ANALYZE_PRESENT_PAGE_NAMES_H
#define ANALYZE_PRESENT_PAGE_NAMES_H

#include "analyze/model/naming/labels.h"
#include "analyze/present/output/json.h"

// All zero is an empty table.
struct page_labels {
    struct string_table keys; // a letter for the kind, then the whole name
    ARRAY(struct page_label) all;
    size_t size_bytes; // in the page, so far
};

// The same for one name in every answer, and so what the URL knows a node by.
uint32_t label_hash(const struct label *label);
uint32_t page_label(struct page_labels *labels, const struct label *label);
uint32_t page_span_label(struct page_labels *labels, const char *name);
void json_page_labels(struct json *json, const struct page_labels *labels);
void page_labels_release(struct page_labels *labels);

// `text` may be NULL.
void json_page_text(struct json *json, const char *key, const char *text);
// An object of function, file and line.
void json_page_source(struct json *json, const char *key, const char *function, const char *file,
                      uint32_t line);
// "a > b", by which the page knows a span. The caller frees it.
char *page_path_text(const struct catalog *catalog, uint32_t path);
// The same, or null for the root.
void json_page_path(struct json *json, const char *key, const struct catalog *catalog,
                    uint32_t path);
// Into an open object: its pid, tid and name.
void json_page_thread(struct json *json, const struct analysis *analysis, uint32_t id);

#endif
