// Decodes a scan: the layout of the process's memory, and the pointers that were found in it.
#ifndef ANALYZE_READ_SCAN_CONTENTS_H
#define ANALYZE_READ_SCAN_CONTENTS_H

#include "analyze/read/cursor.h"
#include "analyze/read/trace.h"

struct scanned_module {
    uint64_t start, end;        // of its variables
    uint64_t thread_data_bytes; // rounded up to its alignment
    uint64_t load_bias, file_bytes, file_mtime_ns;
    struct byte_range build_id, path;
};

struct scanned_region {
    uint64_t start, end;
    uint32_t flags; // enum region_flag
};

struct stopped_thread {
    uint32_t tid;
    uint64_t stack_pointer, thread_pointer;
};

struct register_value {
    uint32_t tid;
    uint64_t value;
};

struct scan_layout {
    ARRAY(struct scanned_module) modules; // these two by address
    ARRAY(struct scanned_region) regions; // memory that is in none is a root
    ARRAY(struct stopped_thread) threads;
    ARRAY(struct register_value) registers;
    uint64_t flags; // enum layout_flag
    uint8_t *bytes; // which the modules' texts point into
};

// False if it is damaged. Release it either way.
bool scan_layout_decode(struct scan_layout *layout, uint8_t *owned_bytes, size_t size);
bool scan_layout_read(const struct trace *trace, const struct trace_scan *scan,
                      struct scan_layout *layout);
void scan_layout_release(struct scan_layout *layout);

struct scanned_pointer {
    uint64_t place, value;
};

typedef void pointer_visitor(void *context, const struct scanned_pointer *pointers, size_t count);

// Both give the pointers in batches, by rising place, and return false if they are damaged. The
// first takes one part, whose places must be above `*last_place`.
bool scan_part_decode(struct cursor body, struct byte_range plain, uint64_t *last_place,
                      pointer_visitor *visit, void *context);
bool scan_pointers_read(const struct trace *trace, const struct trace_scan *scan,
                        pointer_visitor *visit, void *context);

#endif
