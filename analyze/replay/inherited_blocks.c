// The blocks that a forked child inherits. They are not copied: a child that frees an address it
// never allocated looks among its ancestors' live blocks, and among those that they have freed
// since. Neither many children nor many generations make that search long.
#include "analyze/replay/state.h"

// Up to this generation, asking each ancestor in turn costs less than keeping an index.
enum { SEARCHED_GENERATIONS = 8 };

// In a chain where each link also knows one far link, chosen by this rule, any link can be reached
// in a logarithmic number of steps (Myers's random-access stack). The arguments are positions: a
// link's, its far link's, and that one's far link's.
static bool joins_jumps(uint32_t near, uint32_t far, uint32_t farther) {
    return near - far == far - farther;
}

static struct process_state *ancestor_at(struct process_state *process, uint32_t generation) {
    while (process->generation > generation)
        process = process->far_ancestor->generation >= generation ? process->far_ancestor
                                                                  : process->fork_parent;
    return process;
}

static bool is_forgotten(const struct process_state *process) {
    return process->phase == PHASE_ENDED && process->children.count == 0;
}

void index_address(struct replay *replay, struct process_state *process, uint64_t address) {
    struct address_index *index = &replay->ancestors_addresses;
    uint32_t before = NO_ID, at = id_map_find(&index->first_users, address);
    for (; at != NO_ID; before = at, at = index->users.items[at].next) {
        const struct process_state *user = &replay->processes[index->users.items[at].process];
        if (user == process)
            return;
        if (is_forgotten(user) && user->generation == process->generation) {
            index->users.items[at].process = process->id;
            return;
        }
        if (user->generation < process->generation)
            break;
    }
    uint32_t added = (uint32_t)index->users.count;
    ARRAY_PUSH(&index->users, (struct address_user){process->id, at});
    if (before == NO_ID)
        id_map_set(&index->first_users, address, added);
    else
        index->users.items[before].next = added;
}

static void index_table(struct replay *replay, struct process_state *process,
                        const struct block_table *table) {
    const struct live_block *blocks = replay->store.blocks.items;
    for (size_t i = 0; i < table->bucket_count; i++)
        for (uint32_t index = table->buckets[i]; index; index = blocks[index].next)
            index_address(replay, process, blocks[index].address);
}

// From now on its allocations are added as they come.
static void index_process(struct replay *replay, struct process_state *process) {
    process->is_indexed = true;
    replay->ancestors_addresses.process_count++;
    index_table(replay, process, &process->heap);
    for (size_t i = 0; i < process->pools.count; i++)
        index_table(replay, process, &process->pools.items[i].table);
    for (size_t i = 0; i < process->freed_blocks.count; i++)
        index_address(replay, process, process->freed_blocks.items[i].block.address);
}

void inherit_blocks(struct replay *replay, struct process_state *parent,
                    struct process_state *child) {
    struct process_state *far = parent->far_ancestor ?: parent;
    struct process_state *farther = far->far_ancestor ?: far;
    child->fork_parent = parent;
    child->generation = parent->generation + 1;
    child->far_ancestor =
        joins_jumps(parent->generation, far->generation, farther->generation) ? farther : parent;
    child->child_index = (uint32_t)parent->children.count;
    ARRAY_PUSH(&parent->children, child);
    parent->last_child_start_ns = later_of(parent->last_child_start_ns, child->info->start_ns);
    if (child->generation > SEARCHED_GENERATIONS)
        for (; parent && !parent->is_indexed; parent = parent->fork_parent)
            index_process(replay, parent);
}

// Pools may use the heap's addresses.
static uint64_t place_key(uint64_t address, uint32_t pool) {
    return address + pool * UINT64_C(0x9e3779b97f4a7c15);
}

static void add_freed_block(struct process_state *process, struct freed_block freed) {
    const struct freed_block *all = process->freed_blocks.items;
    uint64_t key = place_key(freed.block.address, freed.pool);
    uint32_t id = (uint32_t)process->freed_blocks.count;
    uint32_t previous = freed.block.next = id_map_find(&process->last_freed_at, key);
    freed.position = 0;
    freed.far = id;
    if (previous != NO_ID) {
        const struct freed_block *near = &all[previous], *far = &all[near->far];
        freed.position = near->position + 1;
        freed.far = joins_jumps(near->position, far->position, all[far->far].position) ? far->far
                                                                                       : previous;
    }
    id_map_set(&process->last_freed_at, key, id);
    ARRAY_PUSH(&process->freed_blocks, freed);
}

// The fork itself happened at some time between these two.
struct fork_window {
    uint64_t fork_ns;
    uint64_t start_ns;
};

static int compare_windows(const void *left, const void *right) {
    const struct fork_window *a = left, *b = right;
    return compare_numbers(a->fork_ns, b->fork_ns);
}

// Keeps the freed blocks that some child may still need. They are in order of their frees.
static void sweep_freed_blocks(struct process_state *process) {
    size_t count = process->freed_blocks.count, child_count = process->children.count;
    struct fork_window *windows = xcalloc(child_count, sizeof *windows);
    for (size_t i = 0; i < child_count; i++) {
        const struct trace_process *info = process->children.items[i]->info;
        windows[i] = (struct fork_window){info->fork_ns, info->start_ns};
    }
    qsort(windows, child_count, sizeof *windows, compare_windows);
    process->freed_blocks.count = 0;
    id_map_release(&process->last_freed_at);
    uint64_t last_start_ns = 0;
    for (size_t i = 0, forked = 0; i < count; i++) {
        struct freed_block freed = process->freed_blocks.items[i];
        for (; forked < child_count && windows[forked].fork_ns <= freed.freed_ns; forked++)
            last_start_ns = later_of(last_start_ns, windows[forked].start_ns);
        if (forked && freed.block.time_ns <= last_start_ns)
            add_freed_block(process, freed);
    }
    process->freed_after_sweep = process->freed_blocks.count;
    free(windows);
}

void keep_for_children(struct replay *replay, struct process_state *process,
                       const struct live_block *block, uint32_t pool) {
    enum { UNSWEPT_BLOCKS = 1024 };
    if (block->time_ns > process->last_child_start_ns)
        return;
    if (process->freed_blocks.count >=
        2 * process->freed_after_sweep + process->children.count + UNSWEPT_BLOCKS)
        sweep_freed_blocks(process);
    add_freed_block(process, (struct freed_block){*block, now_ns(replay), .pool = pool});
}

// The first block at the address that the process freed at or after that time, or NULL.
static const struct live_block *first_freed_since(const struct process_state *process,
                                                  uint64_t time_ns, uint64_t address,
                                                  uint32_t pool) {
    const struct freed_block *all = process->freed_blocks.items, *found = NULL;
    uint32_t at = id_map_find(&process->last_freed_at, place_key(address, pool));
    while (at != NO_ID && all[at].freed_ns >= time_ns) {
        found = &all[at];
        at =
            found->position && all[found->far].freed_ns >= time_ns ? found->far : found->block.next;
    }
    return found && found->pool == pool ? &found->block : NULL;
}

struct wanted_block {
    uint64_t address;
    uint32_t pool;
    bool is_strict; // not one that the forking thread allocated once the fork had begun
};

static bool is_of_forking_thread(const struct replay *replay, const struct process_state *child,
                                 const struct live_block *block) {
    if (block->is_hidden || child->forking_thread != NO_ID)
        return !block->is_hidden && block->thread == child->forking_thread;
    // It had had no event by then. In a parent that was forked itself, number 1 is the main thread.
    const struct trace_process *parent = child->fork_parent->info;
    return parent->is_fork && child->info->forking_thread == 1 &&
           replay->catalog->threads.items[block->thread].tid == parent->pid;
}

// If several blocks had the address while the fork went on, the earliest is the likeliest.
static const struct live_block *find_in_parent(const struct replay *replay,
                                               const struct process_state *child,
                                               struct wanted_block wanted) {
    struct process_state *parent = child->fork_parent;
    const struct live_block *found =
        first_freed_since(parent, child->info->fork_ns, wanted.address, wanted.pool);
    const struct block_table *table = find_pool_table(parent, wanted.pool);
    if (!found && table)
        found = block_find(table, &replay->store, wanted.address);
    if (!found)
        return NULL;
    bool is_forkers = wanted.is_strict && is_of_forking_thread(replay, child, found);
    return found->time_ns <= (is_forkers ? child->info->fork_ns : child->info->start_ns) ? found
                                                                                         : NULL;
}

// Among the ancestors of `process`, asks only those that have used the address.
static const struct live_block *find_by_index(const struct replay *replay,
                                              struct process_state *process,
                                              struct process_state **owner,
                                              struct wanted_block wanted) {
    const struct address_index *index = &replay->ancestors_addresses;
    for (uint32_t at = id_map_find(&index->first_users, wanted.address); at != NO_ID;
         at = index->users.items[at].next) {
        struct process_state *user = &replay->processes[index->users.items[at].process];
        if (user->generation >= process->generation)
            continue;
        const struct process_state *child = ancestor_at(process, user->generation + 1);
        const struct live_block *block =
            child->fork_parent == user ? find_in_parent(replay, child, wanted) : NULL;
        if (block) {
            *owner = user;
            return block;
        }
    }
    return NULL;
}

static const struct live_block *find_in_ancestors(const struct replay *replay,
                                                  struct process_state **owner,
                                                  struct wanted_block wanted) {
    struct process_state *child = *owner;
    for (int asked = 0; child->fork_parent; child = child->fork_parent) {
        if (asked++ == SEARCHED_GENERATIONS)
            return find_by_index(replay, child, owner, wanted);
        const struct live_block *block = find_in_parent(replay, child, wanted);
        if (block) {
            *owner = child->fork_parent;
            return block;
        }
    }
    return NULL;
}

// Such a block is mostly from just after the fork, but may be from a fork handler.
const struct live_block *find_inherited_block(const struct replay *replay,
                                              struct process_state **owner, uint64_t address,
                                              uint32_t pool) {
    const struct live_block *block =
        find_in_ancestors(replay, owner, (struct wanted_block){address, pool, true});
    return block ? block
                 : find_in_ancestors(replay, owner, (struct wanted_block){address, pool, false});
}

void visit_inherited_blocks(const struct replay *replay, const struct process_state *process,
                            live_block_visitor *visit, void *context) {
    const struct live_block *blocks = replay->store.blocks.items;
    const struct id_map *freed_here = &process->freed_inherited;
    for (const struct process_state *child = process, *parent; (parent = child->fork_parent);
         child = parent) {
        uint64_t start_ns = child->info->start_ns;
        for (size_t i = 0; i < parent->heap.bucket_count; i++)
            for (uint32_t index = parent->heap.buckets[i]; index; index = blocks[index].next)
                if (blocks[index].time_ns <= start_ns &&
                    id_map_find(freed_here, blocks[index].address) == NO_ID)
                    visit(&blocks[index], context);
        for (size_t i = 0; i < parent->freed_blocks.count; i++) {
            const struct freed_block *freed = &parent->freed_blocks.items[i];
            if (freed->pool == HEAP_POOL && freed->block.time_ns <= start_ns &&
                freed->freed_ns >= child->info->fork_ns &&
                id_map_find(freed_here, freed->block.address) == NO_ID)
                visit(&freed->block, context);
        }
    }
}

static void remove_child(struct process_state *parent, const struct process_state *child) {
    struct process_state *last = parent->children.items[--parent->children.count];
    parent->children.items[last->child_index = child->child_index] = last;
    if (parent->children.count > 0)
        return;
    ARRAY_RELEASE(&parent->children);
    ARRAY_RELEASE(&parent->freed_blocks);
    id_map_release(&parent->last_freed_at);
    parent->freed_after_sweep = 0;
}

void release_unneeded_blocks(struct replay *replay, struct process_state *process) {
    struct address_index *index = &replay->ancestors_addresses;
    while (process && is_forgotten(process)) {
        release_blocks(replay, process);
        if (process->is_indexed && --index->process_count == 0) {
            ARRAY_RELEASE(&index->users);
            id_map_release(&index->first_users);
        }
        process->is_indexed = false;
        struct process_state *parent = process->fork_parent;
        process->fork_parent = NULL;
        if (parent)
            remove_child(parent, process);
        process = parent;
    }
}
