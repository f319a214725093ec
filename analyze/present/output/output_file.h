// The file of `-o FILE`. It is written under a temporary name and renamed when whole, so a command
// that fails or is interrupted leaves an existing file as it was. Only its owner can read it, like
// the trace that it comes from. "-", devices and pipes are written directly.
#ifndef ANALYZE_PRESENT_OUTPUT_OUTPUT_FILE_H
#define ANALYZE_PRESENT_OUTPUT_OUTPUT_FILE_H

#include "analyze/support/error.h"

#include <stdio.h>

struct output_file {
    FILE *stream;
    char *path;
    char *temporary_path; // NULL when written directly
    bool is_terminal;
};

// Refuses a path that is one of the `input_count` files in `inputs`. Open it before long work, so
// that a bad path is told at once. After success, call exactly one of commit and discard.
bool output_file_open(struct output_file *file, const char *path, const char *const *inputs,
                      size_t input_count, struct error *error);
// Reports any write to the stream that failed, and then discards the file.
bool output_file_commit(struct output_file *file, struct error *error);
void output_file_discard(struct output_file *file);

#endif
