// A quantity in the two runs of a pair, with all that sampling and the machine leave open about it.
#ifndef ANALYZE_MODEL_DIFF_OBSERVATION_H
#define ANALYZE_MODEL_DIFF_OBSERVATION_H

#include "analyze/model/diff/run_pair.h"

// Why a value is known only as a range.
enum doubt {
    NO_DOUBT,
    DOUBT_SAMPLED,
    DOUBT_CPU_SAMPLES,
    DOUBT_QUANTILE,
    DOUBT_SPREAD,
    DOUBT_FEW_INSTANCES,
    DOUBT_STALLS,
    DOUBT_NO_WITNESSES,
    DOUBT_BEYOND_DRIFT,
    DOUBT_SLOWER_MACHINE,
    DOUBT_UNEVEN_MACHINE,
    DOUBT_FASTER_MACHINE,
};

struct observation {
    struct quantity quantity;
    uint32_t path;        // ROOT_PATH for the whole trace, a function, or a sum of several places
    char *function;       // its name or NULL; borrowed until the callback returns
    const char *obstacle; // what keeps the value from being known, or NULL
    bool is_new;
    bool is_gone;
    bool is_saturated; // the value is at least what it says
    bool stands_out;   // the change is no chance

    amount old_value;
    amount value;
    amount adjusted;     // the value on the old run's machine
    amount margin_below; // how far the truth may be from `adjusted`
    amount margin_above;
    amount old_margin_below; // and from `old_value`
    amount old_margin_above;
    enum doubt doubt;
};

typedef void observer(void *context, const struct observation *observation);

// Of the places of `path`, or with NULL of the whole trace. A total or a mean is observed once, for
// all places together. False if the new run lacks the path.
bool observe_path(const struct run_pair *pair, const struct quantity *quantity, const char *path,
                  observer *on_observation, void *context);
// Of each span path of the new run, or each function if its tree has functions.
void observe_each(const struct run_pair *pair, const struct quantity *quantity,
                  observer *on_observation, void *context);

// By how much it got worse, as a share of the old value: infinite if that is 0.
double observation_worsening(const struct observation *observation);

#endif
