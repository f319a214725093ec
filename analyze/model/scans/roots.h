// What a scan's pointers come from, as people know it: a whole variable, a thread's stack, or the
// mappings that one line made. A root has the same id in every scan.
#ifndef ANALYZE_MODEL_SCANS_ROOTS_H
#define ANALYZE_MODEL_SCANS_ROOTS_H

#include "analyze/model/analysis.h"
#include "analyze/model/scans/rooted_graph.h"

// The texts live as long as the roots.
struct root_name {
    const char *text; // "sessions", "app+0x4010", "[stack of thread 12]"
    const char *kind; // "global", "thread-local", "mapping", "stack", "unknown", "shared", ...
    const char *file; // of a variable's definition or a call of mmap; NULL if unknown
    uint32_t line;
};

struct roots *roots_create(struct analysis *analysis);
void roots_destroy(struct roots *roots);

// It reads symbol tables. The result's last root is the one for unreachable blocks.
struct rooted_graph roots_of_heap(struct roots *roots, const struct heap_graph *heap);
// The root that stands for what two roots share. If `other` is NO_ID, `nearest` shares with
// several.
uint32_t shared_root(struct roots *roots, uint32_t nearest, uint32_t other);

// The id of a root of `other`, which must be no shared one. `ids` is NULL if the catalog is the
// same.
uint32_t adopt_root(struct roots *roots, const struct roots *other, uint32_t root,
                    const struct catalog_mapping *ids);

// After the replay. It reads debug information.
struct root_name name_root(struct roots *roots, uint32_t root);

static inline bool is_in_module(const struct root_pointer *pointer) {
    return (pointer->kind == ROOT_IN_GLOBAL || pointer->kind == ROOT_IN_THREAD_LOCAL) &&
           pointer->owner != UNKNOWN_MODULE;
}

// Of a pointer in a module, for analysis_variable.
static inline uint64_t variable_address(const struct root_pointer *pointer) {
    return pointer->place + (pointer->kind == ROOT_IN_THREAD_LOCAL ? THREAD_LOCAL_BASE : 0);
}

#endif
