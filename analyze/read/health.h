// What makes a report's numbers incomplete or doubtful. Every view prints this first.
// docs/health.md lists the warnings. All zero is a clean bill of health.
#ifndef ANALYZE_READ_HEALTH_H
#define ANALYZE_READ_HEALTH_H

#include "analyze/support/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum health_effect {
    HEALTH_NOTE,       // worth knowing, but no event is missing
    HEALTH_INCOMPLETE, // events may be missing
};

struct health {
    bool incomplete;
    // Sentences without a final full stop. They may quote text from the trace, unescaped.
    ARRAY(char *) warnings;
};

// A warning that is already there is not repeated.
__attribute__((format(printf, 3, 4))) void
health_warn(struct health *health, enum health_effect effect, const char *format, ...);
void health_merge(struct health *into, const struct health *from);
void health_release(struct health *health);

// The ending of a regular noun after a count.
static inline const char *health_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
