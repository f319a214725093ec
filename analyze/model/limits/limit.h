// The language of limits, for `check`, `diff` and `stats`: [PATH:][STATISTIC.]METRIC[/run]=VALUE.
// docs/reference/limits.md describes it.
#ifndef ANALYZE_MODEL_LIMITS_LIMIT_H
#define ANALYZE_MODEL_LIMITS_LIMIT_H

#include "analyze/model/diff/quantity.h"
#include "analyze/support/error.h"

// What limits are read for.
struct limit_context {
    bool is_growth;      // of one run over another
    bool is_by_stack;    // paths name functions
    bool is_of_snapshot; // `stats`, which knows instances only, and whose default is the median
};

enum limit_scope {
    WHOLE_TRACE,
    NAMED_PATH, // a total is the sum over its places; any other statistic is of each place
    EACH_PATH,
};

struct limit {
    char *text; // as it was typed
    char *path; // likewise, "*" too; NULL if there is none
    enum limit_scope scope;
    struct quantity quantity; // for a counter, its metric is FIRST_COUNTER
    char *counter;            // that counter's name, or NULL
    bool is_median_implied;
    bool is_growth;
    amount percent; // of the old value
    amount bound;   // in the metric's unit, on top of the percentage
};

// Release the limit either way.
bool limit_parse(struct limit *limit, const char *text, const struct limit_context *context,
                 struct error *error);
// The same for `stats`, with all between the path and '=' taken as the name of a counter, which may
// be `count`, `live` or `max.depth`. False if that is a name which no counter can have.
bool limit_parse_as_counter(struct limit *limit, const char *text);
void limit_release(struct limit *limit);

#endif
