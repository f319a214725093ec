// Finds the user's own line in a stack, by stepping over runtimes, installed libraries, allocator
// wrappers and whatever the user asked to skip. docs/reference/symbols.md states the rules.
#ifndef ANALYZE_MODEL_NAMING_BLAME_H
#define ANALYZE_MODEL_NAMING_BLAME_H

#include "analyze/model/naming/known_pools.h"
#include "analyze/model/naming/module_origins.h"

enum frame_role {
    FRAME_OWN,
    FRAME_WRAPPER,   // by its name, it only passes an allocation on: xmalloc, PyMem_Realloc
    FRAME_LIBRARY,   // the C, C++ or Rust runtime, a system header, or skipped by a pattern
    FRAME_INSTALLED, // another library, or a registry's crate: worth showing, but not blaming
};

struct blamed_frame {
    struct source_frame source; // `function` is never NULL
    uint32_t stack;             // the part of the stack whose innermost frame holds `source`
    uint32_t inline_index;      // of `source` among that frame's analysis_frames()
    bool is_own;                // false if every frame is FRAME_LIBRARY; then it is the innermost
    // Set if the block refills a pool. Then `source` has the pool's name, and no frame is at fault.
    const struct known_pool *pool;
};

// What views call a site that is not `is_own`.
#define RUNTIME_SITE "[runtime]"

struct blame;

// A pattern (see pattern.h) applies to the frames whose function, file or module it matches. The
// lists are borrowed.
struct blame *blame_create(struct analysis *analysis, struct user_pattern *skip_patterns,
                           struct user_pattern *own_patterns);
void blame_destroy(struct blame *blame); // takes NULL

// Ask after a replay. Reads the debug information only of the frames that it must look at.
struct blamed_frame blame_stack(struct blame *blame, uint32_t stack);
// For use during a replay: stacks with the same number will get the same site.
uint32_t blame_group(struct blame *blame, uint32_t stack);
// The `pool` that blame_stack() will give. It too may be asked during a replay, and is cheap.
const struct known_pool *blame_pool(struct blame *blame, uint32_t stack);
// What the line that is blamed for `stack` calls, if that is a wrapper or another's code.
// `source.function` is NULL if it calls the runtime.
struct blamed_frame blame_callee(struct blame *blame, uint32_t stack,
                                 const struct blamed_frame *site);

// `source` is one of the analysis_frames() of `frame`.
enum frame_role blame_role(struct blame *blame, uint32_t frame, const struct source_frame *source);
// Among the callers of generated code: whether the frame is compiled code that is not the user's.
bool blame_is_interpreter(struct blame *blame, uint32_t frame);
// Whether all of the frame's module is FRAME_LIBRARY. It needs no symbols.
bool blame_skips_module(struct blame *blame, uint32_t frame);

#endif
