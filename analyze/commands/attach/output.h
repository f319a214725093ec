// The trace of an attachment and its pending file. attach makes both, so that the process needs
// neither the right to nor a view of the folder.
#ifndef ANALYZE_COMMANDS_ATTACH_OUTPUT_H
#define ANALYZE_COMMANDS_ATTACH_OUTPUT_H

#include "analyze/support/error.h"

#include <stdint.h>

struct output {
    char *name; // as typed, with the pattern filled in
    char *path; // absolute
    char *pending_path;
    int pending; // holds the lock by which the processes see that we live
};

// Moves an earlier trace of that name away. `pattern` is as SPANTRACE_OUTPUT.
bool output_create(struct output *output, const char *pattern, uint32_t pid, struct error *error);
// For one process: descriptors of its own, of the trace and the pending file.
void output_open_again(const struct output *output, int files[2]);
bool output_has_writers(const struct output *output);
// Tells the processes to stop, and appends what they have not written yet. It does not wait for
// them.
bool output_finish(const struct output *output, struct error *error);
// With `discards`, the files go too.
void output_close(struct output *output, bool discards);

#endif
