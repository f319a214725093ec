// What a forked child inherits. The parent's blocks are not copied: a child that frees an address
// it never allocated looks among its ancestors' live blocks, and among the graves of those that
// they have freed since.
#include "analyze/replay/state.h"

void fork_process(struct replay *replay, struct process_state *child) {
    struct process_state *parent = &replay->processes[child->info->parent];
    if (parent->phase != PHASE_ALIVE)
        return;
    child->testator = parent;
    ARRAY_PUSH(&parent->heirs, child);
    parent->last_heir_start_ns = later_of(parent->last_heir_start_ns, child->info->start_ns);
    const struct thread_state *thread = find_thread(replay, parent, child->info->forking_thread);
    if (!thread || (thread->spans.count == 1 && !thread->top->dropped_begins))
        return;
    for (size_t i = 0; i < thread->spans.count; i++)
        ARRAY_PUSH(&child->inherited_spans, thread->spans.items[i]);
}

// The fork itself happened at some time between the heir's `fork_ns` and its start.
static bool inherits(const struct process_state *heir, uint64_t allocated_ns, uint64_t freed_ns) {
    return allocated_ns <= heir->info->start_ns && freed_ns >= heir->info->fork_ns;
}

static void add_grave(struct process_state *process, struct grave grave) {
    grave.block.next = id_map_find(&process->last_grave_at, grave.block.address);
    id_map_set(&process->last_grave_at, grave.block.address, (uint32_t)process->graves.count);
    ARRAY_PUSH(&process->graves, grave);
}

// Keeps the graves that some heir may still need.
static void sweep_graves(struct process_state *process) {
    size_t count = process->graves.count;
    process->graves.count = 0;
    id_map_release(&process->last_grave_at);
    for (size_t i = 0; i < count; i++) {
        struct grave grave = process->graves.items[i];
        for (size_t heir = 0; heir < process->heirs.count; heir++) {
            if (inherits(process->heirs.items[heir], grave.block.time_ns, grave.freed_ns)) {
                add_grave(process, grave);
                break;
            }
        }
    }
    process->graves_after_sweep = process->graves.count;
}

void bury_block(struct replay *replay, struct process_state *process,
                const struct live_block *block, uint32_t pool) {
    enum { UNSWEPT_GRAVES = 1024 };
    if (block->time_ns > process->last_heir_start_ns)
        return;
    if (process->graves.count >= 2 * process->graves_after_sweep + UNSWEPT_GRAVES)
        sweep_graves(process);
    add_grave(process, (struct grave){*block, now_ns(replay), pool});
}

// If several blocks had the address while the fork went on, the earliest is the likeliest.
static const struct live_block *find_bequest(const struct replay *replay,
                                             const struct process_state *heir, uint64_t address,
                                             uint32_t pool) {
    struct process_state *parent = heir->testator;
    const struct block_table *table = find_pool_table(parent, pool);
    const struct live_block *found = table ? block_find(table, &replay->store, address) : NULL;
    if (found && !inherits(heir, found->time_ns, UINT64_MAX))
        found = NULL;
    for (uint32_t index = id_map_find(&parent->last_grave_at, address); index != NO_ID;) {
        const struct grave *grave = &parent->graves.items[index];
        if (grave->freed_ns < heir->info->fork_ns)
            break;
        if (grave->pool == pool && inherits(heir, grave->block.time_ns, grave->freed_ns))
            found = &grave->block;
        index = grave->block.next;
    }
    return found;
}

const struct live_block *find_inherited_block(const struct replay *replay,
                                              struct process_state **owner, uint64_t address,
                                              uint32_t pool) {
    for (const struct process_state *heir = *owner; heir->testator; heir = heir->testator) {
        const struct live_block *block = find_bequest(replay, heir, address, pool);
        if (block) {
            *owner = heir->testator;
            return block;
        }
    }
    return NULL;
}

static void remove_heir(struct process_state *parent, const struct process_state *heir) {
    size_t index = 0;
    while (parent->heirs.items[index] != heir)
        index++;
    parent->heirs.items[index] = parent->heirs.items[--parent->heirs.count];
    if (parent->heirs.count > 0)
        return;
    ARRAY_RELEASE(&parent->heirs);
    ARRAY_RELEASE(&parent->graves);
    id_map_release(&parent->last_grave_at);
    parent->graves_after_sweep = 0;
}

void settle_estate(struct replay *replay, struct process_state *process) {
    while (process && process->phase == PHASE_ENDED && process->heirs.count == 0) {
        release_blocks(replay, process);
        struct process_state *parent = process->testator;
        process->testator = NULL;
        if (parent)
            remove_heir(parent, process);
        process = parent;
    }
}
