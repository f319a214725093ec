#include "analyze/model/diff/changes.h"

#include <math.h>

static const amount minor_share = 0.01L;

struct collector {
    struct changes *changes;
    const struct run_pair *pair;
    ARRAY(amount) largest; // by metric: the greatest total
};

// What a value comes to over all instances.
static amount weight_of(const struct run_pair *pair, const struct observation *seen, amount value) {
    return fabsl(value) *
           (seen->quantity.statistic == TOTAL ? 1 : run_pair_old_samples(pair, seen->path));
}

static void add_change(void *context, const struct observation *seen) {
    struct collector *collector = context;
    amount *largest = ARRAY_AT(&collector->largest, seen->quantity.metric);
    *largest =
        fmaxl(*largest, weight_of(collector->pair, seen, fmaxl(seen->old_value, seen->value)));
    if (!seen->stands_out || seen->obstacle)
        return;
    struct summary old, new;
    if (seen->quantity.statistic == MEAN && // says nothing more where the median has moved
        run_pair_old_summary(collector->pair, seen->path, seen->quantity.metric, &old) &&
        run_pair_new_summary(collector->pair, seen->path, seen->quantity.metric, &new) &&
        run_pair_stands_out(collector->pair, seen->quantity.metric, &old, &new))
        return;
    struct change change = {.seen = *seen};
    change.seen.function = seen->function ? xstrdup(seen->function) : NULL;
    ARRAY_PUSH(&collector->changes->all, change);
}

void changes_collect(struct changes *changes, const struct run_pair *pair,
                     const struct quantity *quantity, bool is_of_whole_trace) {
    struct collector collector = {.changes = changes, .pair = pair};
    size_t first = changes->all.count;
    if (is_of_whole_trace)
        observe_path(pair, quantity, NULL, add_change, &collector);
    else
        observe_each(pair, quantity, add_change, &collector);
    for (size_t i = first; i < changes->all.count; i++) {
        const struct observation *seen = &changes->all.items[i].seen;
        changes->all.items[i].is_minor =
            weight_of(pair, seen, seen->adjusted - seen->old_value) <
            minor_share * *ARRAY_AT(&collector.largest, seen->quantity.metric);
    }
    free(collector.largest.items);
}

static int rank_of(const struct change *change) {
    return observation_worsening(&change->seen) > 0 ? change->is_minor : 2 + change->is_minor;
}

static int compare_changes(const void *first, const void *second) {
    const struct change *a = first, *b = second;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) - rank_of(b);
    double a_share = fabs(observation_worsening(&a->seen)),
           b_share = fabs(observation_worsening(&b->seen));
    if (a_share != b_share)
        return a_share > b_share ? -1 : 1;
    if (a->seen.path != b->seen.path)
        return a->seen.path > b->seen.path ? -1 : 1;
    return (a->seen.value < b->seen.value) - (a->seen.value > b->seen.value);
}

void changes_sort(struct changes *changes) {
    ARRAY_SORT(&changes->all, compare_changes);
}

void changes_release(struct changes *changes) {
    for (size_t i = 0; i < changes->all.count; i++)
        free(changes->all.items[i].seen.function);
    free(changes->all.items);
}
