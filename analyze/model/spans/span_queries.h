// Questions to the index of all spans: what to draw for a range of time, and where a span is.
#ifndef ANALYZE_MODEL_SPANS_SPAN_QUERIES_H
#define ANALYZE_MODEL_SPANS_SPAN_QUERIES_H

#include "analyze/model/spans/span_index.h"

struct time_range {
    uint64_t from_ns, to_ns;
};

// Visits a row's boxes that touch the range, in order. Neighbours that are shorter than
// `resolution_ns`, and as near, are merged into boxes of a few dozen times that.
void visit_row_in_range(struct span_index *index, const struct span_row *row,
                        struct time_range range, uint64_t resolution_ns, span_box_visitor *visit,
                        void *context);

struct span_match {
    uint32_t thread;
    uint32_t depth;      // from 0
    struct span_box box; // it owns its label
};

typedef ARRAY(struct span_match) span_matches;

// The first `most` stretches from `from_ns` on whose name or label matches, as in a search.
// `is_chosen` is by thread.
span_matches find_spans(struct span_index *index, const struct catalog *catalog,
                        const bool *is_chosen, const char *pattern, uint64_t from_ns, size_t most);
void span_matches_release(span_matches *matches);

#endif
