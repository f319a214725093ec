// A trace as a bare file, for the commands that add an entry to one which may still be written.
#ifndef ANALYZE_READ_RAW_TRACE_H
#define ANALYZE_READ_RAW_TRACE_H

#include "analyze/read/cursor.h"
#include "collector/format/container.h"

enum { MAX_APPENDED_NUMBERS = 8 };

struct raw_entry {
    enum entry_kind kind;
    uint64_t process_key;
    const uint64_t *numbers; // its body
    size_t number_count;
    struct byte_range frame; // may be empty
};

// Returns the descriptor. With -1 and an errno of 0, the file is not a trace.
int raw_trace_open(const char *path, int flags, struct trace_header *header);
// In one write, as the recorder does. Returns 0 or an error number.
int raw_trace_append(int descriptor, const struct trace_header *header,
                     const struct raw_entry *entry);

#endif
