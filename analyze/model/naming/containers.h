// Tells what a block is from the library code that allocated it: "map node", "string", "vector".
#ifndef ANALYZE_MODEL_NAMING_CONTAINERS_H
#define ANALYZE_MODEL_NAMING_CONTAINERS_H

#include "analyze/model/naming/blame.h"

struct named_site {
    struct source_frame source; // the blamed line
    const char *container;      // NULL if no known container's code lies inside that line
};

// All zero but the first two is a new one. It remembers its answers.
struct site_namer {
    struct analysis *analysis;
    struct blame *blame;
    ARRAY(struct named_site) sites; // by stack
    ARRAY(uint8_t) function_rules;
};

struct named_site name_site(struct site_namer *namer, uint32_t stack);
void site_namer_release(struct site_namer *namer);

#endif
