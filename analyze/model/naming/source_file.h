// The text of a source file that debug information names, if it is still the one that was compiled.
// A trace from elsewhere can name any file, so only those that look like source code are read.
#ifndef ANALYZE_MODEL_NAMING_SOURCE_FILE_H
#define ANALYZE_MODEL_NAMING_SOURCE_FILE_H

#include "analyze/model/analysis.h"

struct source_file {
    char *text;
    ARRAY(const char *) lines; // inside `text`, without their ends
};

// The innermost frame of `stack` is code from that file, and `least_lines` is a line of it. The
// error is a phrase such as "it is not on this machine". Release the file either way.
bool source_file_read(struct source_file *file, const struct analysis *analysis, const char *path,
                      uint32_t stack, uint32_t least_lines, struct error *error);
void source_file_release(struct source_file *file);

// The caller frees it.
char *expand_tabs(const char *line);

#endif
