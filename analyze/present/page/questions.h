// What a served page asks for beyond its first data. Each function writes into an open object, with
// `labels` of its own.
#ifndef ANALYZE_PRESENT_PAGE_QUESTIONS_H
#define ANALYZE_PRESENT_PAGE_QUESTIONS_H

#include "analyze/present/page/report.h"

// A text that was not given is NULL.
struct question {
    uint32_t pid;            // 0 for all
    const char *pool;        // NULL for the one that the server was started with
    struct time_range range; // all of time, if it was not given

    const char *search;
    const char *function; // a short name
    const char *span;     // as page_path_text

    enum tree_kind kind;
    enum direction direction;
    const char *node;     // the label_hash of each node on the way to it, each ended by a dot
    size_t skipped_count; // of its children
    uint32_t tid;         // a thread whose lane must be there
};

// A tree, or the part of it below a node. It keeps what the search, the function or the span
// matches.
bool json_tree_part(struct json *json, struct scope *scope, const struct question *question,
                    struct error *error);
// The function's sites with their source, and the span's details.
void json_selection(struct json *json, struct scope *scope, const struct question *question);

// The rest is about a report that is SERVED, and has been written.
// The steps that the range touches as one slice, with the trees of the report's slices.
void json_window_cells(struct json *json, const struct scope *scope,
                       const struct question *question);
void json_lanes_in_range(struct json *json, struct report *report, const struct question *question);
// The first from the range's start on.
void json_span_matches(struct json *json, struct report *report, const struct question *question);

#endif
