#include "analyze/replay/catalog.h"

#include "collector/format/container.h"

#include <string.h>

struct stack_branch {
    uint32_t hash;
    uint32_t stack; // 0 in an empty entry
};

struct catalog *catalog_create(void) {
    struct catalog *catalog = xcalloc(1, sizeof *catalog);
    catalog_module(catalog, &(struct module){.path = "", .build_id = (const uint8_t *)""});
    catalog_frame(catalog, UNKNOWN_MODULE, 0);
    ARRAY_PUSH(&catalog->stacks, (struct stack_node){ROOT_STACK, UNKNOWN_FRAME});
    ARRAY_PUSH(&catalog->stack_traits, (struct stack_traits){0});
    catalog_stack(catalog, ROOT_STACK, UNKNOWN_FRAME);
    uint32_t empty = string_intern(&catalog->names, "");
    string_intern(&catalog->names, "[unknown]");
    ARRAY_PUSH(&catalog->paths, (struct span_path){NO_ID, empty, 0});
    // Not interned: a pool that the program calls "heap" is still kept apart from the heap.
    ARRAY_PUSH(&catalog->pools, string_intern(&catalog->names, "heap"));
    catalog_pool(catalog, string_intern(&catalog->names, "mmap"));
    return catalog;
}

void catalog_destroy(struct catalog *catalog) {
    if (!catalog)
        return;
    free(catalog->modules.items);
    free(catalog->frames.items);
    free(catalog->stacks.items);
    free(catalog->stack_traits.items);
    free(catalog->paths.items);
    free(catalog->pools.items);
    free(catalog->threads.items);
    string_table_release(&catalog->names);
    string_table_release(&catalog->module_keys);
    id_map_release(&catalog->frame_ids);
    free(catalog->branches);
    pair_index_release(&catalog->path_ids);
    id_map_release(&catalog->pool_ids);
    id_map_release(&catalog->thread_ids);
    free(catalog);
}

// The key is | path, NUL | build-id | size, time |, and the module points into it.
uint32_t catalog_module(struct catalog *catalog, const struct module *module) {
    size_t path_bytes = strlen(module->path) + 1;
    uint64_t identity[] = {module->file_bytes, module->file_mtime_ns};
    size_t key_bytes = path_bytes + module->build_id_bytes + sizeof identity;
    char *key = xcalloc(key_bytes, 1);
    char *end = mempcpy(key, module->path, path_bytes);
    if (module->build_id_bytes)
        end = mempcpy(end, module->build_id, module->build_id_bytes);
    memcpy(end, identity, sizeof identity);
    uint32_t id = string_intern_bytes(&catalog->module_keys, key, key_bytes);
    free(key);
    if (id == catalog->modules.count) {
        struct module kept = *module;
        kept.path = string_text(&catalog->module_keys, id);
        kept.build_id = (const uint8_t *)kept.path + path_bytes;
        ARRAY_PUSH(&catalog->modules, kept);
    }
    return id;
}

uint32_t catalog_frame(struct catalog *catalog, uint32_t module, uint64_t address) {
    // Frames whose keys collide take the next free key.
    for (uint64_t key = address + module * UINT64_C(0x9e3779b97f4a7c15);; key++) {
        uint32_t id = id_map_intern(&catalog->frame_ids, key, (uint32_t)catalog->frames.count);
        if (id == catalog->frames.count)
            ARRAY_PUSH(&catalog->frames, (struct frame){address, module});
        const struct frame *frame = &catalog->frames.items[id];
        if (frame->address == address && frame->module == module)
            return id;
    }
}

static bool is_stack(const struct catalog *catalog, uint32_t id, uint32_t parent, uint32_t frame) {
    return catalog->stacks.items[id].parent == parent && catalog->stacks.items[id].frame == frame;
}

static void grow_branches(struct catalog *catalog) {
    size_t capacity = 2 * catalog->branch_capacity ?: 64;
    struct stack_branch *grown = xcalloc(capacity, sizeof *grown);
    for (size_t i = 0; i < catalog->branch_capacity; i++) {
        size_t at = catalog->branches[i].hash & (capacity - 1);
        while (catalog->branches[i].stack && grown[at].stack)
            at = (at + 1) & (capacity - 1);
        if (catalog->branches[i].stack)
            grown[at] = catalog->branches[i];
    }
    free(catalog->branches);
    catalog->branches = grown;
    catalog->branch_capacity = capacity;
}

// A new one gets the next id.
static uint32_t intern_branch(struct catalog *catalog, uint32_t parent, uint32_t frame) {
    if (catalog->branch_count * 4 >= catalog->branch_capacity * 3)
        grow_branches(catalog);
    uint64_t product = id_pair(parent, frame) * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t hash = (uint32_t)((product ^ product >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32);
    for (size_t at = hash;; at++) {
        struct stack_branch *branch = &catalog->branches[at & (catalog->branch_capacity - 1)];
        if (!branch->stack) {
            *branch = (struct stack_branch){hash, (uint32_t)catalog->stacks.count};
            catalog->branch_count++;
            return branch->stack;
        }
        if (branch->hash == hash && is_stack(catalog, branch->stack, parent, frame))
            return branch->stack;
    }
}

uint32_t catalog_stack(struct catalog *catalog, uint32_t parent, uint32_t frame) {
    if (catalog->stack_traits.items[parent].depth > MAX_STACK_DEPTH)
        parent = UNKNOWN_STACK;
    uint32_t id = parent + 1;
    if (id < catalog->stacks.count && !is_stack(catalog, id, parent, frame))
        id = intern_branch(catalog, parent, frame);
    if (id == catalog->stacks.count) {
        const struct stack_traits *above = &catalog->stack_traits.items[parent];
        struct stack_traits traits = {.depth = above->depth + 1,
                                      .is_cut = above->is_cut || id == UNKNOWN_STACK};
        ARRAY_PUSH(&catalog->stacks, (struct stack_node){parent, frame});
        ARRAY_PUSH(&catalog->stack_traits, traits);
    }
    return id;
}

uint32_t catalog_path(struct catalog *catalog, uint32_t parent, uint32_t name) {
    struct span_path above = catalog->paths.items[parent];
    if (parent != ROOT_PATH && above.name == name)
        return parent;
    uint32_t id = 1 + pair_intern(&catalog->path_ids, name, parent);
    if (id == catalog->paths.count)
        ARRAY_PUSH(&catalog->paths, (struct span_path){parent, name, above.depth + 1});
    return id;
}

uint32_t catalog_pool(struct catalog *catalog, uint32_t name) {
    uint32_t id = id_map_intern(&catalog->pool_ids, name, (uint32_t)catalog->pools.count);
    if (id == catalog->pools.count)
        ARRAY_PUSH(&catalog->pools, name);
    return id;
}

uint32_t catalog_thread(struct catalog *catalog, uint32_t process, uint32_t number, uint32_t tid) {
    uint32_t id = id_map_intern(&catalog->thread_ids, id_pair(process, number),
                                (uint32_t)catalog->threads.count);
    if (id == catalog->threads.count)
        ARRAY_PUSH(&catalog->threads, (struct thread_info){process, tid, EMPTY_NAME, number});
    return id;
}

struct catalog_mapping catalog_absorb(struct catalog *catalog, const struct catalog *other) {
    struct catalog_mapping to = {xcalloc(other->modules.count, sizeof *to.modules),
                                 xcalloc(other->frames.count, sizeof *to.frames),
                                 xcalloc(other->stacks.count, sizeof *to.stacks)};
    for (size_t id = 0; id < other->modules.count; id++)
        to.modules[id] = catalog_module(catalog, &other->modules.items[id]);
    for (size_t id = 0; id < other->frames.count; id++)
        to.frames[id] = catalog_frame(catalog, to.modules[other->frames.items[id].module],
                                      other->frames.items[id].address);
    for (size_t id = 0; id < other->stacks.count; id++) {
        struct stack_node node = other->stacks.items[id];
        struct stack_traits traits = other->stack_traits.items[id];
        if (id != ROOT_STACK)
            to.stacks[id] = catalog_stack(catalog, to.stacks[node.parent], to.frames[node.frame]);
        catalog_note_use(catalog, to.stacks[id], traits.use, traits.first_bytes);
    }
    for (const struct thread_info *thread = other->threads.items;
         thread < other->threads.items + other->threads.count; thread++) {
        uint32_t id = catalog_thread(catalog, thread->process, thread->number, thread->tid);
        catalog->threads.items[id].name =
            string_intern(&catalog->names, catalog_name(other, thread->name));
    }
    return to;
}

void catalog_mapping_release(struct catalog_mapping *mapping) {
    free(mapping->modules);
    free(mapping->frames);
    free(mapping->stacks);
}
