// The list of warnings: what makes a result's numbers incomplete or doubtful. Every view prints it
// first. All zero is a complete, exact result.
#ifndef ANALYZE_SUPPORT_HEALTH_H
#define ANALYZE_SUPPORT_HEALTH_H

#include "analyze/support/memory.h"
#include "analyze/support/units.h"
#include "collector/format/container.h"

// Which numbers a warning casts doubt on. The last three are bits, for health_ignore.
enum health_effect {
    HEALTH_NOTE = 0,       // any, but no event is missing
    HEALTH_INCOMPLETE = 1, // any: events may be missing
    HEALTH_OF_STACKS = 2,  // only those by function or line
    HEALTH_OF_SPANS = 4,   // only those by span
    HEALTH_OF_POOLS = 8,   // only those of the program's own pools
};

struct warning {
    char *text; // a sentence without its full stop; it may quote the trace, unescaped
    enum health_effect effect;
};

// The part of a run that a trace holds. The dates are in nanoseconds since 1970.
struct period {
    enum late_cause late_cause;
    bool ends_early;
    uint64_t start_ns, start_date;
    uint64_t end_ns, end_date;
};

struct health {
    bool incomplete;
    ARRAY(struct warning) warnings;
    uint64_t sample_interval_bytes; // not 0: heap numbers are estimates
    struct period period;
    unsigned ignored; // effects
};

static inline bool is_partial(const struct period *period) {
    return period->late_cause || period->ends_early;
}

// A warning that is already there is not repeated.
__attribute__((format(printf, 3, 4))) void
health_warn(struct health *health, enum health_effect effect, const char *format, ...);
// `prefix` is put before each of the warnings. Of two periods, the first that is partial stays.
void health_merge(struct health *into, const struct health *from, const char *prefix);
// Drops the warnings with these effects, those that come later too.
void health_ignore(struct health *health, unsigned effects);
void health_release(struct health *health);

#endif
