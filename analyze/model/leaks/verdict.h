// The rules that turn a site's curves into a verdict. docs/internals/leak-rules.md states them in
// words.
#ifndef ANALYZE_MODEL_LEAKS_VERDICT_H
#define ANALYZE_MODEL_LEAKS_VERDICT_H

#include "analyze/model/leaks/history.h"
#include "analyze/model/leaks/rise.h"

struct judgement {
    enum verdict verdict;
    bool is_container;
    bool is_unsettled; // it accumulates, but the work had not begun to repeat
    bool was_held;     // to the end, or for a good part of the run; else it is no finding
    double held_bytes;
    struct rise rise; // of an accused site
};

struct judgement judge(const struct profile *profile);

// Whether the live bytes went up as `rise` says they must have. They do not if the blocks that seem
// to pile up only take the place of others.
bool floor_bears_out(const struct profile *profile, const struct rise *rise);

bool is_too_short_to_tell(const struct clock *clock);

#endif
