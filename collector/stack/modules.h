// The modules that a recorder has met: their ids in its stream, and whether one has been unloaded.
// Takes no lock, not even the loader's. A new module costs a few system calls.
#ifndef COLLECTOR_STACK_MODULES_H
#define COLLECTOR_STACK_MODULES_H

#include "collector/stack/loaded_module.h"
#include "collector/stream/stream.h"
#include "collector/system/pages.h"

struct known_module {
    struct loaded_module loaded;
    uint32_t id; // NO_MODULE until it is defined
};

struct module_table {
    struct growing_pages modules;
    uint32_t count;
    uint32_t last_id;
    uint64_t loader_frees_seen;
    struct frame_table *frames; // the table that this one is part of, or NULL
};

// NULL if no module holds the address. The pointer holds until the next call.
struct known_module *module_find(struct module_table *table, uintptr_t address);
// Defines the module in the stream, the first time.
uint32_t module_id(struct module_table *table, struct stream *stream, struct known_module *module);

// Whether one of the table's modules may have gone since the last call.
bool module_table_is_stale(struct module_table *table);
void module_table_forget(struct module_table *table);

#endif
