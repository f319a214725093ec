// The plan that the recorder asks for: see collector/format/patching.h.
#ifndef ANALYZE_MODEL_PATCHING_PLAN_H
#define ANALYZE_MODEL_PATCHING_PLAN_H

#include <stdbool.h>
#include <stdio.h>

// `words` is the whole command line. False if it is not that of this release's recorder.
// `has_own_paths` is as in struct file_search.
bool write_patch_plan(char **words, int word_count, bool has_own_paths, FILE *out);

// Whether nothing in a module of this name is ever patched: the loader, the vDSO, the recorder.
bool is_never_patched(const char *path);

#endif
