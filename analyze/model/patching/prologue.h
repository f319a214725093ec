// Moves a function's first instructions, to make room for a jump.
#ifndef ANALYZE_MODEL_PATCHING_PROLOGUE_H
#define ANALYZE_MODEL_PATCHING_PROLOGUE_H

#include "analyze/model/patching/decoder.h"
#include "collector/format/patching.h"

// Fills in the code and the fixups for `patch->address`. `end` is where the function ends, and
// `next` where the next one begins. Returns why it cannot be done, or NULL.
const char *move_prologue(struct decoder *decoder, struct planned_patch *patch, uint64_t end,
                          uint64_t next);

#endif
