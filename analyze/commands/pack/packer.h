// Writes a trace as one self-contained file: its sound entries, its pending chunks, the symbols of
// its frames and of its scans' variables, and what was wrong with it.
#ifndef ANALYZE_COMMANDS_PACK_PACKER_H
#define ANALYZE_COMMANDS_PACK_PACKER_H

#include "analyze/model/analysis.h"

#include <stdio.h>

// It replays the trace. Write errors stay in the FILE.
bool pack_trace(struct analysis *analysis, FILE *out, struct error *error);

#endif
