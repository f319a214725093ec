// Turns the facts about a site into a verdict, by the thresholds of rules.h. Lost blocks need no
// judging, and are left out. docs/internals/leak-rules.md states the rules in words.
#ifndef ANALYZE_MODEL_LEAKS_VERDICT_H
#define ANALYZE_MODEL_LEAKS_VERDICT_H

#include "analyze/model/leaks/rise.h"

struct site {
    const struct profile *profile;
    const struct profile *line; // all the blocks of its line, which may be the same
    bool is_scanned;            // its process was
    bool starts_late;           // its process does
    bool is_in_heap;
    bool is_runtime;     // its blocks are the C or C++ runtime's own
    uint64_t peak_bytes; // of the largest heap among the chosen processes
};

struct judgement {
    enum verdict verdict;
    enum certainty certainty;
    bool is_container;
    bool is_gathered; // it rose while its process was starting up, or building something
    bool may_replace; // its blocks may only take the place of some from before a late start
    struct rise rise; // of an accused site
};

struct judgement judge(const struct site *site);

bool is_too_short(const struct process_history *process);
// The most that it held for any length of time.
double held_bytes(const struct site *site);
// To the end, for a good part of the run, or in bulk. A site that was not, and is not accused, is
// no finding.
bool was_held(const struct site *site);
// Whether a rise took only a small part of the work since the site's first use.
bool is_burst(const struct profile *profile, const struct rise *rise);
// Whether it was over within the first small part of all the work.
bool is_early(const struct profile *profile, const struct rise *rise);
// Whether so many bytes are a notable part of such a peak.
bool is_large(double bytes, uint64_t peak_bytes);

#endif
