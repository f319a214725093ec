// How a limit fares on a pair of runs. It holds only if it does wherever the truth may be, and is
// exceeded only if it is there too; else it is unchecked.
#ifndef ANALYZE_MODEL_LIMITS_RULING_H
#define ANALYZE_MODEL_LIMITS_RULING_H

#include "analyze/model/diff/observation.h"
#include "analyze/model/limits/limit.h"

enum limit_outcome { LIMIT_HELD, LIMIT_UNCHECKED, LIMIT_EXCEEDED }; // the worst last

// The limit at one span, one function or the whole trace.
struct assessment {
    struct observation seen; // it owns its function's name
    enum limit_outcome outcome;
    amount allowed; // the worst value that holds
    amount least;   // where the adjusted value may be, the error of `allowed` included
    amount most;
};

struct ruling {
    struct limit limit;
    enum limit_outcome outcome;
    char *obstacle; // why it is unchecked as a whole, or NULL
    // The worst first: all that do not hold, or else the one that is closest to the limit.
    ARRAY(struct assessment) assessments;
    size_t counts[LIMIT_EXCEEDED + 1]; // by outcome
    // If a median holds that the user may not have meant, the worst mean that is over the limit.
    bool has_mean_over;
    struct observation mean_over;
};

// Set `limit`, and leave the rest zero. On an incomplete trace none holds, unless that is allowed.
void ruling_make(struct ruling *ruling, const struct run_pair *pair, bool allows_incomplete);
void ruling_release(struct ruling *ruling);

bool limit_is_of_time(const struct limit *limit);
// Whether judging it takes the distributions of instances, or a cost tree is enough.
bool limit_needs_instances(const struct limit *limit);

#endif
