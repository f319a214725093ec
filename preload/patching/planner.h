// Runs spananalyze to learn what to patch. The host does not see that process, and lends it no
// descriptor. Call all of this aside.
#ifndef PRELOAD_PATCHING_PLANNER_H
#define PRELOAD_PATCHING_PLANNER_H

#include "collector/format/patching.h"

#include <link.h>
#include <stddef.h>

struct failure {
    const char *cause; // NULL if there was none
    int error_number;  // or 0
};

struct plan {
    const struct link_map *first_module;
    struct failure failure; // then the rest is empty
    const struct planned_patch *patches;
    const struct planned_report *reports;
    const char *texts;
    const char *allocator;
    size_t patch_count, report_count;
    void *mapping;
    size_t mapping_bytes, spare_bytes;
};

// Copies the variables that plans depend on, since the program may overwrite them.
void planner_start(void);

// For these modules of the loader's list, and those between. `allocator` is one among them whose
// malloc is to be patched, or NULL. In an attached process it is `attach` that runs the planner.
struct plan plan_for(const struct link_map *first, const struct link_map *last,
                     const struct link_map *allocator);
const struct link_map *plan_module(const struct plan *plan, uint32_t number);
void plan_release(struct plan *plan);

#endif
