// What an allocation and a free do to the totals, to the open spans and for the listeners. The heap
// and the mappings share it, and it is inline because it is the analyzer's hot path.
#ifndef ANALYZE_REPLAY_ACCOUNTS_H
#define ANALYZE_REPLAY_ACCOUNTS_H

#include "analyze/replay/state.h"

// How much a block, or a piece of a mapping, stands for.
struct weight {
    uint64_t count;
    uint64_t bytes;
};

// A block with what the tables leave implicit.
struct weighed_block {
    const struct live_block *live;
    struct process_state *owner;
    uint32_t pool;
    struct weight weight;
};

#define NOTIFY_OF_BLOCK(replay, process, callback, block, ...)                                     \
    FOR_AUDIENCE(process, callback) {                                                              \
        if ((block)->pool == (replay)->result.pool || listener->wants_all_pools)                   \
            listener->callback(listener->context, block, __VA_ARGS__);                             \
    }

HOT_INLINE struct block public_block(struct weighed_block block) {
    return (struct block){
        .address = block.live->address,
        .size_bytes = block.live->size_bytes,
        .count = block.weight.count,
        .bytes = block.weight.bytes,
        .time_ns = block.live->time_ns,
        .instance = block.live->instance,
        .stack = block.live->stack,
        .path = block.live->path,
        .thread = block.live->thread,
        .process = block.owner->id,
        .pool = block.pool,
    };
}

// Field by field: a struct that is built first and then copied stalls on its own narrow stores.
HOT_INLINE void fill_live_block(struct live_block *block, const struct replay *replay,
                                const struct thread_state *thread, uint64_t address,
                                uint64_t size_bytes, uint32_t stack) {
    const struct open_span *top = thread->top;
    uint64_t instance = top->owner_serial, carried_depth = top->carried_depth;
    bool is_counted = thread->is_counted;
    block->address = address;
    block->size_bytes = size_bytes;
    block->time_ns = now_ns(replay);
    block->instance = instance;
    block->carried_depth = carried_depth;
    block->is_hidden = false;
    block->is_counted = is_counted;
    block->stack = stack;
    block->path = top->instance.path;
    block->thread = thread->id;
    block->next = 0;
}

HOT_INLINE struct heap_totals *pool_totals(struct replay *replay, uint32_t pool) {
    struct replay_result *result = &replay->result;
    return pool == result->pool ? &result->totals : ARRAY_AT(&result->pools, pool);
}

// NULL if they are not kept.
HOT_INLINE struct heap_totals *process_totals(const struct replay *replay,
                                              struct process_state *process, uint32_t pool) {
    if (pool == replay->result.pool)
        return &process->result->totals;
    return pool == MMAP_POOL || process->is_named_by_listener
               ? ARRAY_AT(&process->result->other_pools, pool)
               : NULL;
}

HOT_INLINE void total_allocation(struct heap_totals *totals, struct weight weight,
                                 const struct moment *now) {
    totals->allocations += weight.count;
    add_saturating(&totals->allocated_bytes, weight.bytes);
    totals->held_bytes += weight.bytes;
    if (totals->held_bytes > totals->peak_bytes) {
        totals->peak_bytes = totals->held_bytes;
        totals->peak = *now;
    }
}

HOT_INLINE void total_free(struct heap_totals *totals, struct weight weight, bool is_temporary) {
    totals->deallocations += weight.count;
    add_saturating(&totals->freed_bytes, weight.bytes);
    totals->temporary_allocations += is_temporary ? weight.count : 0;
}

// The thread is counted.
HOT_INLINE void account_allocation(struct replay *replay, struct thread_state *thread,
                                   struct weighed_block block, bool is_realloc) {
    total_allocation(pool_totals(replay, block.pool), block.weight, &replay->result.now);
    struct heap_totals *own = process_totals(replay, block.owner, block.pool);
    if (own)
        total_allocation(own, block.weight, &replay->result.now);
    if (block.pool == replay->result.pool) {
        thread->top->instance.self.allocations += block.weight.count;
        add_saturating(&thread->top->instance.self.allocated_bytes, block.weight.bytes);
        thread->top->self_live_bytes += block.weight.bytes;
    }
    if (replay->has_block_listener) {
        struct block shown = public_block(block);
        shown.slot = thread->top->instance.slot;
        NOTIFY_OF_BLOCK(replay, thread->process, on_alloc, &shown, is_realloc)
    }
}

// The innermost instance that was open when the block was allocated, and still is. Serials rise
// along a thread's stack, also those of stretches, and the root's is below those of all its blocks.
HOT_INLINE struct open_span *surviving_span(const struct thread_state *thread, uint64_t serial) {
    if (thread->top->instance.serial <= serial)
        return thread->top;
    struct open_span *low = thread->spans.items, *high = thread->top;
    while (high - low > 1) {
        struct open_span *middle = low + (high - low) / 2;
        *(middle->instance.serial <= serial ? &low : &high) = middle;
    }
    return low;
}

// Takes `bytes` out of the live bytes of the block's spans. True if it has outlived its instance.
HOT_INLINE bool depart_from_spans(const struct replay *replay, struct process_state *owner,
                                  const struct live_block *live, uint64_t bytes) {
    if (__builtin_expect((live->instance & SERIAL_IN_TASK) != 0, 0))
        return depart_from_task(owner, live->instance, bytes);
    struct open_span *span = surviving_span(replay->threads.items[live->thread], live->instance);
    bool is_persistent = span->instance.serial != live->instance;
    if (!is_persistent)
        span->self_live_bytes -= bytes;
    else if (span->carried_depth == live->carried_depth)
        span->below_live_bytes -= bytes;
    return is_persistent;
}

// The same for a counted block, and for the totals too.
HOT_INLINE bool account_departure(struct replay *replay, struct weighed_block block) {
    pool_totals(replay, block.pool)->held_bytes -= block.weight.bytes;
    struct heap_totals *own = process_totals(replay, block.owner, block.pool);
    if (own)
        own->held_bytes -= block.weight.bytes;
    return depart_from_spans(replay, block.owner, block.live,
                             block.pool == replay->result.pool ? block.weight.bytes : 0);
}

// `freed` comes with its caller and its flags, and the rest is filled in if anyone listens.
HOT_INLINE void account_free(struct replay *replay, struct thread_state *thread,
                             struct weighed_block block, struct deallocation freed) {
    if (thread->is_counted) {
        total_free(pool_totals(replay, block.pool), block.weight, freed.is_temporary);
        struct heap_totals *own = process_totals(replay, thread->process, block.pool);
        if (own)
            total_free(own, block.weight, freed.is_temporary);
        if (block.pool == replay->result.pool) {
            thread->top->instance.self.deallocations += block.weight.count;
            add_saturating(&thread->top->instance.self.freed_bytes, block.weight.bytes);
        }
    }
    bool departs = block.live->is_counted && !freed.is_inherited;
    bool is_persistent = departs && account_departure(replay, block);
    if (!replay->has_block_listener)
        return;
    struct block shown = public_block(block);
    struct deallocation told = freed;
    told.time_ns = now_ns(replay);
    told.instance = thread->top->owner_serial;
    told.path = thread->top->instance.path;
    told.thread = thread->id;
    told.process = thread->process->id;
    if (thread->is_counted)
        NOTIFY_OF_BLOCK(replay, thread->process, on_free, &shown, &told)
    struct block_end end = {BLOCK_FREED, told.time_ns, is_persistent, &told};
    if (departs)
        NOTIFY_OF_BLOCK(replay, thread->process, on_block_end, &shown, &end)
}

#endif
