// Finds the jumps that a patch would mislead.
#ifndef ANALYZE_MODEL_PATCHING_JUMPS_H
#define ANALYZE_MODEL_PATCHING_JUMPS_H

#include "analyze/model/patching/candidates.h"
#include "analyze/model/patching/decoder.h"

struct patch_site {
    uint64_t start, end; // of the function
    const char *refusal; // set here if it is NULL, and there is a reason
};

// `sites` rise by address. Takes time in proportion to all of the module's code.
void check_jumps(const struct patchable_module *module, struct decoder *decoder,
                 struct patch_site *sites, size_t count);

#endif
