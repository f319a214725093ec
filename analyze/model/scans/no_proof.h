// Why a process has no scan to go by, and the remedy. Each phrase follows "process 12 (app) ", and
// the caller frees it.
#ifndef ANALYZE_MODEL_SCANS_NO_PROOF_H
#define ANALYZE_MODEL_SCANS_NO_PROOF_H

#include "analyze/read/trace.h"

char *explain_scan(const struct trace_scan *scan);
// For a process without any scan. NULL if it had no blocks.
char *explain_absence(const struct trace *trace, const struct trace_process *info);

#endif
