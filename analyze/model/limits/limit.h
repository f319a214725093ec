// A bound that the user sets on a metric of a span path or of the whole trace, or on its growth
// between two traces. It is written [PATH:]METRIC[/run]=VALUE.
#ifndef ANALYZE_MODEL_LIMITS_LIMIT_H
#define ANALYZE_MODEL_LIMITS_LIMIT_H

#include "analyze/model/costs/focus.h"
#include "analyze/model/costs/sort_key.h"

// Wide enough to hold every 64-bit value exactly, and the mean of a run.
typedef long double amount;

enum limit_outcome { LIMIT_HELD, LIMIT_EXCEEDED, LIMIT_UNCHECKED };

struct limit {
    char *text; // as it was typed
    char *path; // NULL for the whole trace
    struct sort_key key;
    bool is_per_run;
    bool is_growth;
    bool is_percentage; // of the old value
    amount bound;

    enum limit_outcome outcome; // the rest is set by judging
    const char *obstacle;       // why it is LIMIT_UNCHECKED
    amount old_value;           // of a growth
    amount value;
    amount allowed;        // the greatest value that holds
    bool is_too_uncertain; // the obstacle is that a sampled value may be on either side of that
    amount margin_below;   // how far the truth may be from `value`, the error of `allowed` included
    amount margin_above;
};

// `kind` is that of the trees to judge: BY_SPAN or BY_STACK. Release the limit either way.
bool limit_parse(struct limit *limit, const char *text, bool is_growth, enum tree_kind kind,
                 struct error *error);
void limit_release(struct limit *limit);

// `old_tree` is for a growth, else NULL. A path that only the new tree has grows from nothing.
void limit_judge(struct limit *limit, const struct cost_tree *old_tree,
                 const struct cost_tree *tree);

#endif
