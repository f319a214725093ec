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

#include "preload/patching/planner.h"

struct failure patch_module(const struct link_map *module, const struct planned_patch *patches,
                            size_t count, const char *texts);

#endif
