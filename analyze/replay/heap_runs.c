// The usual events of the heap, many at once. They mean what they do in heap.c, but the totals and
// the listeners get them as a run. Any event that needs more ends the run, and goes to heap.c.
#include "analyze/replay/accounts.h"

// A run's sums of smaller blocks cannot overflow.
#define TOO_LARGE_BYTES (UINT64_C(1) << 56)

struct run_sums {
    uint64_t allocations, allocated_bytes, freed_bytes, temporaries;
    int64_t greatest_gain_bytes; // of the heap since the run's start,
    struct moment at_greatest;   // and when that was first reached
};

static void add_to_totals(struct heap_totals *totals, const struct run_sums *sums, uint64_t count) {
    totals->allocations += sums->allocations;
    totals->deallocations += count - sums->allocations;
    totals->temporary_allocations += sums->temporaries;
    add_saturating(&totals->allocated_bytes, sums->allocated_bytes);
    add_saturating(&totals->freed_bytes, sums->freed_bytes);
    if (totals->held_bytes + (uint64_t)sums->greatest_gain_bytes > totals->peak_bytes) {
        totals->peak_bytes = totals->held_bytes + (uint64_t)sums->greatest_gain_bytes;
        totals->peak = sums->at_greatest;
    }
    totals->held_bytes += sums->allocated_bytes - sums->freed_bytes;
}

static void end_run(struct replay *replay, struct thread_state *thread, const struct run_sums *sums,
                    const struct run_event *events, size_t count) {
    add_to_totals(&replay->result.totals, sums, count);
    add_to_totals(&thread->process->result->totals, sums, count);
    struct open_span *top = thread->top;
    top->self_live_bytes += sums->allocated_bytes;
    top->instance.self.allocations += sums->allocations;
    top->instance.self.deallocations += count - sums->allocations;
    add_saturating(&top->instance.self.allocated_bytes, sums->allocated_bytes);
    add_saturating(&top->instance.self.freed_bytes, sums->freed_bytes);
    struct heap_run run = {events,
                           count,
                           top->owner_serial,
                           top->instance.slot,
                           top->instance.path,
                           thread->id,
                           thread->process->id};
    NOTIFY(thread->process, on_heap_run, &run);
}

HOT_INLINE void describe_block(struct run_event *told, const struct live_block *live) {
    told->address = live->address;
    told->size_bytes = live->size_bytes;
    told->time_ns = live->time_ns;
    told->instance = live->instance;
    told->stack = live->stack;
    told->path = live->path;
    told->thread = live->thread;
}

// The table and the store have room for all the events. Returns the first that it has not played.
HOT_INLINE const struct event *play_run(struct replay *replay, struct stream *stream,
                                        const struct event *first, const struct event *end,
                                        uint64_t limit_ns, bool is_heard) {
    struct thread_state *thread = stream->thread;
    struct block_table heap = stream->process->heap; // copies, which can stay in registers
    struct block_store store = replay->store;
    struct live_block fresh;
    fill_live_block(&fresh, replay, thread, 0, 0, 0);
    uint32_t last_allocated = thread->last_allocated[0];
    struct run_sums sums = {0};
    struct run_event told_events[BATCH_EVENTS], *told = told_events;
    const struct event *event = first;
    uint64_t time_ns = now_ns(replay);
    for (; event < end && event->op < OP_HIDDEN_ALLOC && event->time_ns < limit_ns;
         event++, told++) {
        uint32_t *link = block_link(&heap, &store, event->address);
        if (event->op == OP_ALLOC || event->op == OP_REALLOC_ALLOC) {
            if (__builtin_expect(*link || event->value >= TOO_LARGE_BYTES, 0))
                break;
            time_ns = later_of(time_ns, event->time_ns);
            struct live_block added = fresh;
            added.address = event->address;
            added.size_bytes = event->value;
            added.time_ns = time_ns;
            added.stack = translate_stack(stream, event->site);
            catalog_note_use(replay->catalog, added.stack, STACK_OF_BLOCKS, added.size_bytes);
            block_add(&heap, &store, link);
            store.blocks.items[last_allocated = *link] = added;
            sums.allocations++;
            sums.allocated_bytes += added.size_bytes;
            int64_t gain_bytes = (int64_t)(sums.allocated_bytes - sums.freed_bytes);
            if (gain_bytes > sums.greatest_gain_bytes) {
                sums.greatest_gain_bytes = gain_bytes;
                sums.at_greatest = (struct moment){time_ns, (uint64_t)(event - first)};
            }
            if (is_heard) {
                describe_block(told, &added);
                told->is_free = false;
                told->is_realloc = event->op == OP_REALLOC_ALLOC;
            }
            continue;
        }
        const struct live_block *live = &store.blocks.items[*link]; // the first is not counted
        if (__builtin_expect(!live->is_counted || live->size_bytes >= TOO_LARGE_BYTES, 0))
            break;
        time_ns = later_of(time_ns, event->time_ns);
        bool is_temporary = (*link == last_allocated) & (live->thread == fresh.thread);
        last_allocated = 0;
        sums.temporaries += is_temporary;
        sums.freed_bytes += live->size_bytes;
        bool is_persistent = depart_from_spans(replay, stream->process, live, live->size_bytes);
        uint32_t caller = translate_id(stream, &stream->frames, event->site, UNKNOWN_FRAME);
        if (is_heard) {
            describe_block(told, live);
            told->caller = caller;
            told->freed_ns = time_ns;
            told->is_free = true;
            told->is_realloc = event->op == OP_REALLOC_FREE;
            told->is_temporary = is_temporary;
            told->is_persistent = is_persistent;
        }
        block_remove(&heap, &store, link);
    }
    stream->process->heap.count = heap.count;
    replay->store.vacant.count = store.vacant.count;
    thread->last_allocated[0] = last_allocated;
    sums.at_greatest.event += replay->result.now.event + 1;
    replay->result.now =
        (struct moment){time_ns, replay->result.now.event + (uint64_t)(event - first)};
    end_run(replay, thread, &sums, told_events, (size_t)(event - first));
    return event;
}

static bool takes_runs(const struct replay *replay, const struct stream *stream) {
    const struct process_state *process = stream->process;
    return !process->needs_each_block && !process->info->sample_interval_bytes &&
           !process->is_indexed && !process->children.count && stream->thread->is_counted &&
           !is_in_task(stream->thread->top) && replay->result.pool == HEAP_POOL;
}

static bool is_worth_a_run(const struct event *event, const struct event *end, uint64_t limit_ns) {
    return end - event > 2 && event[1].op < OP_HIDDEN_ALLOC && event[2].op < OP_HIDDEN_ALLOC &&
           event[2].time_ns < limit_ns;
}

const struct event *play_heap_events(struct replay *replay, struct stream *stream,
                                     const struct event *event, const struct event *end,
                                     uint64_t limit_ns) {
    if (!is_worth_a_run(event, end, limit_ns) || !takes_runs(replay, stream))
        return play_each_heap_event(replay, stream, event, end, limit_ns);
    block_reserve(&stream->process->heap, &replay->store, BATCH_EVENTS);
    const struct event *next = replay->has_block_listener
                                   ? play_run(replay, stream, event, end, limit_ns, true)
                                   : play_run(replay, stream, event, end, limit_ns, false);
    return next > event ? next : play_each_heap_event(replay, stream, event, end, limit_ns);
}
