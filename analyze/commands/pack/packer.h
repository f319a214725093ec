// Writes a trace as one self-contained file: its sound entries, its pending chunks, the symbols of
// its frames, and what was wrong with it.
#ifndef ANALYZE_COMMANDS_PACK_PACKER_H
#define ANALYZE_COMMANDS_PACK_PACKER_H

#include "analyze/model/analysis.h"

#include <stdio.h>

// The analysis must have been replayed to its end. Write errors stay in the FILE.
bool pack_trace(struct analysis *analysis, FILE *out, struct error *error);

#endif
