// Finds the entry points of an allocator that is linked into an executable.
#ifndef ANALYZE_MODEL_PATCHING_INNER_ALLOCATOR_H
#define ANALYZE_MODEL_PATCHING_INNER_ALLOCATOR_H

#include "analyze/model/patching/choices.h"

// Adds its functions, and returns its name; NULL if there is none.
const char *choose_allocator(choices *chosen, const struct patchable_module *module);

// For an allocator that is none of the known ones: a function outside it, into which the debug
// information shows one of the chosen ones to be inlined. The caller frees it. NULL if none is.
char *find_inlining_caller(const choices *chosen, const struct patchable_module *module);

#define OWN_ALLOCATOR "the executable's own malloc"

#endif
