// Blocks of the heap and of the program's pools, from allocation to free or to the process's end.
#include "analyze/replay/accounts.h"

#include <math.h>

#define RARE static __attribute__((noinline, cold))

static uint64_t round_down_estimate(double estimate) {
    return estimate < 0x1p62 ? (uint64_t)estimate : UINT64_C(1) << 62;
}

// Rounding at random keeps sums of integers unbiased. The randomness comes from the block itself,
// so that it weighs the same when it is freed, and in every replay.
RARE struct weight sampled_weight(const struct live_block *block, uint64_t interval_bytes) {
    double size_bytes = (double)block->size_bytes;
    double count = -1 / expm1(-fmax(size_bytes, 1) / (double)interval_bytes);
    uint64_t noise = (block->address ^ block->time_ns << 17) * UINT64_C(0x9e3779b97f4a7c15);
    noise = (noise ^ noise >> 32) * UINT64_C(0xd6e8feb86659fd93);
    double dither = (double)(noise >> 40) * 0x1p-24;
    return (struct weight){round_down_estimate(count + dither),
                           round_down_estimate(count * size_bytes + dither)};
}

HOT_INLINE struct weighed_block weigh(const struct live_block *live, struct process_state *owner,
                                      uint32_t pool) {
    struct weighed_block block = {live, owner, pool, {1, live->size_bytes}};
    if (__builtin_expect(owner->info->sample_interval_bytes != 0, 0) && pool == HEAP_POOL)
        block.weight = sampled_weight(live, owner->info->sample_interval_bytes);
    return block;
}

struct block_table *find_pool_table(struct process_state *process, uint32_t pool) {
    if (pool == HEAP_POOL)
        return &process->heap;
    uint32_t index = id_map_find(&process->pool_indexes, pool);
    return index == NO_ID ? NULL : &process->pools.items[index].table;
}

// The event's pool, for which the process then has a table.
static uint32_t open_pool(struct replay *replay, struct stream *stream, const struct event *event) {
    struct process_state *process = stream->process;
    uint32_t name = translate_id(stream, &stream->names, event->pool, UNKNOWN_NAME);
    name = unmark_name(stream->thread, name) & ~(uint32_t)ID_IS_DROPPED;
    uint32_t pool = catalog_pool(replay->catalog, name);
    uint32_t next_index = (uint32_t)process->pools.count;
    if (id_map_intern(&process->pool_indexes, pool, next_index) == next_index)
        ARRAY_PUSH(&process->pools, (struct pool_blocks){.pool = pool});
    return pool;
}

// The address is being allocated again, so we never saw this block's free.
RARE void overwrite_block(struct replay *replay, struct process_state *process,
                          const struct live_block *live, uint32_t pool) {
    if (!live->is_counted)
        return;
    process->result->faults.missed_frees += pool == HEAP_POOL;
    process->result->faults.reused_pool_blocks += pool != HEAP_POOL;
    struct weighed_block block = weigh(live, process, pool);
    struct block shown = public_block(block);
    struct block_end end = {BLOCK_OVERWRITTEN, now_ns(replay), account_departure(replay, block),
                            NULL};
    NOTIFY_OF_BLOCK(replay, process, on_block_end, &shown, &end)
}

RARE void add_variance(struct replay *replay, struct process_state *owner,
                       const struct live_block *live) {
    struct block shown = public_block(weigh(live, owner, HEAP_POOL));
    struct heap_totals *sums[] = {pool_totals(replay, HEAP_POOL),
                                  process_totals(replay, owner, HEAP_POOL)};
    for (size_t i = 0; i < COUNT_OF(sums) && sums[i]; i++) {
        sums[i]->sample_count++;
        sums[i]->allocations_variance += block_count_variance(&shown);
        sums[i]->allocated_bytes_variance += block_bytes_variance(&shown);
    }
}

// What is held rises and falls, so it cannot saturate and stay right. The block is cut to fit
// instead, and leaves with the size that it came with.
RARE void cut_oversized_block(struct replay *replay, struct process_state *process,
                              struct live_block *live, uint32_t pool) {
    live->size_bytes = SATURATED - pool_totals(replay, pool)->held_bytes;
    process->result->faults.oversized_blocks++;
}

HOT_INLINE void allocate(struct replay *replay, struct stream *stream, const struct event *event,
                         struct block_table *table, uint32_t pool) {
    struct thread_state *thread = stream->thread;
    struct block_store *store = &replay->store;
    block_reserve(table, store, 1);
    uint32_t *link = block_link(table, store, event->address);
    if (__builtin_expect(*link != 0, 0)) {
        overwrite_block(replay, stream->process, &store->blocks.items[*link], pool);
        block_remove(table, store, link);
        link = block_link(table, store, event->address);
    }
    block_add(table, store, link);
    if (__builtin_expect(stream->process->is_indexed, 0))
        index_address(replay, stream->process, event->address);
    struct live_block *live = &store->blocks.items[*link];
    thread->last_allocated[pool != HEAP_POOL] = *link;
    uint32_t kind = event->op & OP_KIND_MASK;
    if (__builtin_expect(kind == OP_HIDDEN_ALLOC, 0)) {
        stream->process->result->has_hidden_blocks = true;
        *live = (struct live_block){
            .address = event->address, .time_ns = now_ns(replay), .is_hidden = true};
        return;
    }
    fill_live_block(live, replay, thread, event->address, event->value,
                    translate_stack(stream, event->site));
    catalog_note_use(replay->catalog, live->stack, STACK_OF_BLOCKS, event->value);
    if (!thread->is_counted)
        return;
    // Only the program's own pools can claim more than its address space holds.
    if (pool != HEAP_POOL && event->value > SATURATED - pool_totals(replay, pool)->held_bytes)
        cut_oversized_block(replay, stream->process, live, pool);
    struct weighed_block block = weigh(live, stream->process, pool);
    if (__builtin_expect(stream->process->info->sample_interval_bytes != 0, 0) && pool == HEAP_POOL)
        add_variance(replay, stream->process, live);
    account_allocation(replay, thread, block, kind == OP_REALLOC_ALLOC);
}

HOT_INLINE struct deallocation describe_free(const struct stream *stream,
                                             const struct event *event) {
    return (struct deallocation){
        .caller = translate_id(stream, &stream->frames, event->site, UNKNOWN_FRAME),
        .is_realloc = (event->op & OP_KIND_MASK) == OP_REALLOC_FREE,
    };
}

RARE void free_unknown_block(struct replay *replay, struct stream *stream,
                             const struct event *event, uint32_t pool) {
    struct process_state *owner = stream->process;
    const struct live_block *live = find_inherited_block(replay, &owner, event->address, pool);
    if (live && pool == HEAP_POOL && stream->process->last_scan_ns)
        id_map_set(&stream->process->freed_inherited, event->address, 0);
    if (!live) {
        stream->process->has_unknown_blocks |= pool == HEAP_POOL;
        bool is_earlier = stream->process->info->starts_late;
        stream->process->result->faults.unmatched_frees +=
            stream->thread->is_counted && !is_earlier;
        if (is_earlier)
            NOTIFY(stream->process, on_earlier_free, stream->process->id);
    } else if (!live->is_hidden) {
        struct deallocation freed = describe_free(stream, event);
        freed.is_inherited = true;
        account_free(replay, stream->thread, weigh(live, owner, pool), freed);
    }
}

HOT_INLINE void deallocate(struct replay *replay, struct stream *stream, const struct event *event,
                           struct block_table *table, uint32_t pool) {
    struct thread_state *thread = stream->thread;
    struct process_state *process = stream->process;
    uint32_t last_allocated = thread->last_allocated[pool != HEAP_POOL];
    thread->last_allocated[pool != HEAP_POOL] = 0;
    uint32_t *link = table->count ? block_link(table, &replay->store, event->address) : NULL;
    if (__builtin_expect(!link || !*link, 0))
        return free_unknown_block(replay, stream, event, pool);
    const struct live_block *live = &replay->store.blocks.items[*link];
    if (__builtin_expect(process->children.count > 0, 0))
        keep_for_children(replay, process, live, pool);
    bool is_temporary = *link == last_allocated && live->thread == thread->id;
    block_remove(table, &replay->store, link); // its fields stay until the next allocation
    if (live->is_hidden)
        return;
    struct deallocation freed = describe_free(stream, event);
    freed.is_temporary = is_temporary;
    account_free(replay, thread, weigh(live, process, pool), freed);
}

const struct event *play_each_heap_event(struct replay *replay, struct stream *stream,
                                         const struct event *event, const struct event *end,
                                         uint64_t limit_ns) {
    struct block_table *heap = &stream->process->heap;
    for (; event < end && event->op <= OP_HIDDEN_ALLOC && event->time_ns < limit_ns; event++) {
        advance_to(replay, event);
        if (event->op == OP_FREE || event->op == OP_REALLOC_FREE)
            deallocate(replay, stream, event, heap, HEAP_POOL);
        else
            allocate(replay, stream, event, heap, HEAP_POOL);
    }
    return event;
}

void play_block_event(struct replay *replay, struct stream *stream, const struct event *event) {
    uint32_t pool = event->op & OP_POOL ? open_pool(replay, stream, event) : HEAP_POOL;
    struct block_table *table = find_pool_table(stream->process, pool);
    uint32_t kind = event->op & OP_KIND_MASK;
    if (kind == OP_FREE || kind == OP_REALLOC_FREE)
        deallocate(replay, stream, event, table, pool);
    else
        allocate(replay, stream, event, table, pool);
}

void set_hidden_size(struct replay *replay, struct process_state *process, uint64_t address,
                     uint64_t size_bytes) {
    uint32_t index = process->heap.count ? *block_link(&process->heap, &replay->store, address) : 0;
    if (index && replay->store.blocks.items[index].is_hidden)
        replay->store.blocks.items[index].size_bytes = size_bytes;
}

static void total_leftover(struct heap_totals *totals, const struct block *block, bool is_live,
                           bool has_ended) {
    totals->held_bytes -= block->bytes;
    if (!is_live)
        return;
    totals->live_blocks += block->count;
    add_saturating(&totals->live_bytes, block->bytes);
    totals->live_bytes_variance += block_bytes_variance(block);
    if (!has_ended)
        return;
    totals->leaver_count += !totals->leaver_count || totals->last_leaver != block->process;
    totals->last_leaver = block->process;
    totals->left_blocks += block->count;
    add_saturating(&totals->left_bytes, block->bytes);
    totals->left_bytes_variance += block_bytes_variance(block);
}

void end_block(struct replay *replay, const struct block *block, enum block_fate fate) {
    struct block_end end = {.fate = fate, .time_ns = now_ns(replay)};
    bool is_live = end.fate != BLOCK_LOST_IN_EXEC;
    struct process_state *process = &replay->processes[block->process];
    bool has_ended = end.fate == BLOCK_LIVE && process->info->end != PROCESS_RUNNING;
    const struct open_span *root = replay->threads.items[block->thread]->spans.items;
    end.is_persistent = is_live || block->instance != root->instance.serial;
    total_leftover(pool_totals(replay, block->pool), block, is_live, has_ended);
    struct heap_totals *own = process_totals(replay, process, block->pool);
    if (own)
        total_leftover(own, block, is_live, has_ended);
    NOTIFY_OF_BLOCK(replay, process, on_block_end, block, &end)
}

static void end_pool(struct replay *replay, struct process_state *process, uint32_t pool,
                     enum block_fate fate) {
    const struct block_table *table = find_pool_table(process, pool);
    const struct live_block *blocks = replay->store.blocks.items;
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (uint32_t index = table->buckets[i]; index; index = blocks[index].next) {
            if (blocks[index].is_counted) {
                struct block shown = public_block(weigh(&blocks[index], process, pool));
                end_block(replay, &shown, fate);
            }
        }
    }
}

void end_blocks(struct replay *replay, struct process_state *process, enum block_fate fate) {
    end_pool(replay, process, HEAP_POOL, fate);
    for (size_t i = 0; i < process->pools.count; i++)
        end_pool(replay, process, process->pools.items[i].pool, fate);
    end_mappings(replay, process, fate);
}

void release_blocks(struct replay *replay, struct process_state *process) {
    block_table_release(&process->heap, &replay->store);
    for (size_t i = 0; i < process->pools.count; i++)
        block_table_release(&process->pools.items[i].table, &replay->store);
    ARRAY_RELEASE(&process->pools);
    id_map_release(&process->pool_indexes);
}
