// The order of --sort: the greatest first, and by name on a tie.
#ifndef ANALYZE_MODEL_COSTS_SORT_KEY_H
#define ANALYZE_MODEL_COSTS_SORT_KEY_H

#include "analyze/model/costs/costs.h"
#include "analyze/model/naming/labels.h"

struct sort_key {
    enum metric metric;
    bool by_self;  // else by total
    bool by_count; // then `metric` only says what shares are of
};

// "live", "self.time", "total-bytes" or "count". It changes only what the text names.
bool sort_key_parse(const char *text, struct sort_key *key, struct error *error);

static inline uint64_t sort_weight(const struct sort_key *key, uint64_t count,
                                   const struct costs *self, const struct costs *total) {
    return key->by_count ? count : (key->by_self ? self : total)->value[key->metric];
}

// Something to sort, and where it came from.
struct ranked {
    uint64_t weight;
    const struct label *label; // settles a tie before the id does; NULL in all items or none
    uint32_t id;
};

void sort_ranked(struct ranked *items, size_t count);

#endif
