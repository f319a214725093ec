// The things that events refer to, interned across all streams and processes of a trace. An id is
// an index into one of the arrays here. Replays fill the catalog, and one that is used again keeps
// its ids. The arrays move as they grow: during a replay hold ids, not pointers.
#ifndef ANALYZE_REPLAY_CATALOG_H
#define ANALYZE_REPLAY_CATALOG_H

#include "analyze/support/pair_index.h"
#include "analyze/support/string_table.h"

#include <stdbool.h>

// Ids that every catalog has.
enum {
    UNKNOWN_MODULE = 0, // code outside every module; its frames hold run-time addresses
    UNKNOWN_FRAME = 0,  // a caller that is not known
    ROOT_STACK = 0,     // no frames
    UNKNOWN_STACK = 1,  // UNKNOWN_FRAME alone. A stack that descends from it was cut.
    EMPTY_NAME = 0,     // ""
    UNKNOWN_NAME = 1,   // "[unknown]": its definition was in a lost chunk
    ROOT_PATH = 0,      // outside every span
    HEAP_POOL = 0,      // "heap"
    MMAP_POOL = 1,      // "mmap"
};

// One file, wherever and however often it was loaded. The pointers never move.
struct module {
    const char *path;
    const uint8_t *build_id;
    uint32_t build_id_bytes; // 0 if it has none; then the size and time identify it
    uint64_t file_bytes;
    uint64_t file_mtime_ns;
};

// In UNKNOWN_MODULE, this and the id of a code_name stand for all code that has the name.
#define NAMED_CODE (UINT64_C(1) << 63)

struct frame {
    uint64_t address; // in the module's file, inside the call instruction
    uint32_t module;
};

// A stack is its innermost frame and the stack of its callers, whose id is lower.
struct stack_node {
    uint32_t parent;
    uint32_t frame;
};

// A node of the span graph. Its parent's id is lower, and its parent never has the same name.
struct span_path {
    uint32_t parent; // the root's is NO_ID
    uint32_t name;
    uint32_t depth; // the root's is 0
};

struct thread_info {
    uint32_t process;
    uint32_t tid;
    uint32_t name;   // its last, or EMPTY_NAME
    uint32_t number; // unique in the process
};

// A point in a replay. Many events can share a time, so `event` tells them apart.
struct moment {
    uint64_t time_ns;
    uint64_t event; // just after this many events of the whole trace; 0 to go by the time alone
};

enum stack_use { STACK_OF_NOTHING, STACK_OF_BLOCKS, STACK_OF_MAPPINGS };

struct stack_traits {
    uint16_t depth; // at most MAX_STACK_DEPTH, and one for the mark of a cut
    bool is_cut;
    uint8_t use;          // enum stack_use: what was first allocated at exactly this stack
    uint32_t first_bytes; // and its size, or UINT32_MAX
};

struct catalog {
    ARRAY(struct module) modules;
    ARRAY(struct frame) frames;
    ARRAY(struct stack_node) stacks;
    ARRAY(struct stack_traits) stack_traits; // one for each stack
    struct string_table names;               // of spans, counters, pools and threads; raw bytes
    ARRAY(struct span_path) paths;
    ARRAY(uint32_t) pools; // each pool's name
    ARRAY(struct thread_info) threads;
    bool is_whole; // a replay has reached the end of the trace

    struct string_table module_keys; // the rest is for interning
    struct id_map frame_ids, pool_ids, thread_ids;
    // A hash table of the stacks that do not directly follow their parent, which most do.
    struct stack_branch *branches;
    size_t branch_count, branch_capacity;
    struct pair_index path_ids; // by name and parent, without the root
};

struct catalog *catalog_create(void);
void catalog_destroy(struct catalog *catalog);

static inline const char *catalog_name(const struct catalog *catalog, uint32_t name) {
    return string_text(&catalog->names, name);
}

static inline void catalog_note_use(struct catalog *catalog, uint32_t stack, enum stack_use use,
                                    uint64_t bytes) {
    struct stack_traits *traits = &catalog->stack_traits.items[stack];
    if (__builtin_expect(traits->use == STACK_OF_NOTHING, 0)) {
        traits->use = use;
        traits->first_bytes = bytes < UINT32_MAX ? (uint32_t)bytes : UINT32_MAX;
    }
}

static inline const char *catalog_pool_name(const struct catalog *catalog, size_t pool) {
    return catalog_name(catalog, catalog->pools.items[pool]);
}

// Each gives the id, and adds the thing if it is new. A module's bytes are copied.
uint32_t catalog_module(struct catalog *catalog, const struct module *module);
uint32_t catalog_frame(struct catalog *catalog, uint32_t module, uint64_t address);
uint32_t catalog_stack(struct catalog *catalog, uint32_t parent, uint32_t frame);
// `parent` itself if that has the same name: direct recursion makes no new level.
uint32_t catalog_path(struct catalog *catalog, uint32_t parent, uint32_t name);
uint32_t catalog_pool(struct catalog *catalog, uint32_t name);
uint32_t catalog_thread(struct catalog *catalog, uint32_t process, uint32_t number, uint32_t tid);

// By the ids of one catalog, those of another.
struct catalog_mapping {
    uint32_t *modules, *frames, *stacks;
};

// Adds what another catalog has, but for its paths and pools.
struct catalog_mapping catalog_absorb(struct catalog *catalog, const struct catalog *other);
void catalog_mapping_release(struct catalog_mapping *mapping);

#endif
