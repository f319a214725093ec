// A trace as a bare file, for the commands that add an entry to one which may still be written.
#ifndef ANALYZE_READ_RAW_TRACE_H
#define ANALYZE_READ_RAW_TRACE_H

#include "analyze/read/cursor.h"
#include "collector/format/pending.h"

enum { MAX_APPENDED_NUMBERS = 8 };

struct raw_entry {
    enum entry_kind kind;
    uint64_t process_key;
    const uint64_t *numbers; // its body
    size_t number_count;
    struct byte_range frame; // may be empty
};

struct raw_trace {
    int fd;
    struct trace_header header;
    struct ring_layout ring;        // these two are for a ring that is open for writing
    struct pending_header *pending; // mapped
};

// If it fails with an errno of 0, the file is not a trace.
bool raw_trace_open(struct raw_trace *trace, const char *path, bool is_for_writing);
// In one write, as the recorder does. Returns 0 or an error number.
int raw_trace_append(const struct raw_trace *trace, const struct raw_entry *entry);
// The same for an entry whose frame has yet to be compressed.
int raw_trace_append_plain(const struct raw_trace *trace, struct raw_entry entry);
// False if a write has failed late.
bool raw_trace_close(struct raw_trace *trace);

// NULL if there is none, or it is damaged. The caller frees it.
struct header_extension *read_header_extension(int fd, const struct trace_header *header);
// The one beside the trace, or the one that it has been moved away from; or -1. `extension` may be
// NULL.
int open_pending_file(const char *path, int trace_fd, const struct trace_header *header,
                      const struct header_extension *extension, int flags);

#endif
