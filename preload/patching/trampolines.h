// Carries out one module's part of a plan. Each function begins with a jump to its trampoline, in
// an area near the module:
//
//   function:    jmp trampoline
//   trampoline:  push &patched_function
//                jmp *entry                  see entries.h
//   original:    its first instructions, and a jump to the rest
//
// Call it aside, and one thread at a time, as the loader's lock sees to. Only on x86-64.
#ifndef PRELOAD_PATCHING_TRAMPOLINES_H
#define PRELOAD_PATCHING_TRAMPOLINES_H

#include "collector/system/pages.h"
#include "preload/patching/planner.h"

struct code_writes {
    struct growing_pages room;
    size_t count;
    struct failure failure; // of any module
};

// With `writes` the module's code may be running, and the jumps are only listed there.
struct failure patch_module(const struct link_map *module, const struct planned_patch *patches,
                            size_t count, const char *texts, struct code_writes *writes);
// Other threads may be running. The trampolines stay, for those in them and for the next time.
void unpatch_all(void);

#endif
