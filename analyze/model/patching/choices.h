// The functions of one module that are to be patched, and whether that is safe for each.
#ifndef ANALYZE_MODEL_PATCHING_CHOICES_H
#define ANALYZE_MODEL_PATCHING_CHOICES_H

#include "analyze/model/patching/candidates.h"
#include "analyze/model/patching/span_pattern.h"
#include "collector/format/patching.h"

struct choice {
    const struct candidate *candidate;
    char *name;
    struct patch_use use;
    const char *refusal;         // NULL if it can be patched
    struct planned_patch *patch; // then check_choices sets this, without a module and a name
};

typedef ARRAY(struct choice) choices;

// These add choices. `recorder_names` are the functions that the recorder imports or replaces.
void choose_spans(choices *chosen, const struct patchable_module *module, span_patterns *patterns,
                  const struct string_table *recorder_names);
void choose_watched(choices *chosen, const struct patchable_module *module);

// Sorts them by address, and drops aliases.
void check_choices(choices *chosen, const struct patchable_module *module);
void release_choices(choices *chosen);

// Fills in the pattern's `near`. Some of the modules may be NULL.
void find_near_names(struct span_pattern *pattern, struct patchable_module *const *modules,
                     size_t module_count);

void read_recorder_names(struct string_table *names, const char *recorder_path);

#endif
