// Gives each loaded module an id in the stream, and notices when one is unloaded.
// Takes no lock, not even the loader's. A new module costs a few system calls.
#ifndef COLLECTOR_STACK_MODULES_H
#define COLLECTOR_STACK_MODULES_H

#include "collector/stream/stream.h"
#include "collector/system/pages.h"

#include <dlfcn.h>

struct module_table {
    struct growing_pages link_maps; // by id less one
    uint32_t count;
    uint64_t loader_frees_seen;
};

uint32_t module_intern(struct module_table *table, struct stream *stream,
                       const struct dl_find_object *module);

// The loader frees a module's link_map when it unloads it, whether dlclose asked for that or the C
// library did. So the free hook reports every block that the loader frees.
void modules_note_loader_free(const void *block);
// Whether one of the table's modules may have gone since the last call.
bool module_table_is_stale(struct module_table *table);

// The addresses of the module that holds `address`; empty if there is none.
struct address_range module_range_of(const void *address);
// The last read-only segment, where linkers put string literals.
struct address_range module_literals(const struct dl_find_object *module);
// Writes the module's absolute path, without a NUL, and returns its length.
size_t module_path(const struct dl_find_object *module, char *path, size_t capacity);

#endif
