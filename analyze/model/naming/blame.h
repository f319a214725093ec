// Finds the user's own line in a stack, by stepping over the standard libraries, allocator wrappers
// and whatever the user asked to skip. docs/reference/symbols.md states the rules.
#ifndef ANALYZE_MODEL_NAMING_BLAME_H
#define ANALYZE_MODEL_NAMING_BLAME_H

#include "analyze/model/analysis.h"

enum frame_role {
    FRAME_OWN,
    FRAME_WRAPPER, // by its name, it only passes an allocation on: xmalloc, PyMem_Realloc
    FRAME_LIBRARY, // the C, C++ or Rust runtime, a system header, or skipped by a pattern
};

struct blamed_frame {
    struct source_frame source; // `function` is never NULL
    uint32_t stack;             // the part of the stack whose innermost frame holds `source`
    uint32_t inline_index;      // of `source` among that frame's analysis_frames()
    bool is_own;                // false if every frame is a library's; then it is the innermost
};

struct blame;

// A pattern (see pattern.h) skips the frames whose function, file or module it matches. The list is
// borrowed.
struct blame *blame_create(struct analysis *analysis, struct user_pattern *skip_patterns);
void blame_destroy(struct blame *blame); // takes NULL

// Reads the debug information only of the frames that it must look at.
struct blamed_frame blame_stack(struct blame *blame, uint32_t stack);

// `source` is one of the analysis_frames() of `frame`.
enum frame_role blame_role(struct blame *blame, uint32_t frame, const struct source_frame *source);
// Whether the frame's whole module is a library. It needs no symbols.
bool blame_skips_module(struct blame *blame, uint32_t frame);

// The loader, and the C and C++ runtimes.
bool is_runtime_module(const char *path);
// `short_name` is that of a `struct function`.
bool is_allocator_wrapper(const char *short_name);

#endif
