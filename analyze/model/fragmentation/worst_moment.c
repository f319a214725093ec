#include "analyze/model/fragmentation/worst_moment.h"

#include "analyze/model/fragmentation/page_map.h"
#include "analyze/model/heap_curve/resident_gap.h"

#include <sys/param.h>

// The end is easier to reason about, so it is shown if it is this close to the worst.
enum { END_MARGIN_SHARE = 20, END_MARGIN_BYTES = 64 << 10 };

struct candidate {
    struct process_moment moment;
    uint64_t pinned_bytes;
    uint64_t waste_bytes; // the pinned bytes, or what is resident beyond the trace if that is more
};

struct watched_process {
    struct page_map pages;
    bool has_forked;
    bool is_eligible; // it has ended, and not before a moment that the user chose
    bool was_stopped;
    uint64_t mapped_bytes;
    struct resident_watch resident;
    uint64_t data_bytes; // of the latest sample
    uint64_t gap_bytes;
    struct candidate worst;
};

static struct candidate present_state(const struct moment_search *search, uint32_t id) {
    const struct watched_process *process = &search->processes[id];
    struct process_moment moment = {id, false, search->analysis->result->now, process->data_bytes,
                                    process->mapped_bytes};
    return (struct candidate){moment, process->pages.unused_bytes, process->pages.unused_bytes};
}

static void on_alloc(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct watched_process *process = &((struct moment_search *)context)->processes[block->process];
    if (block->pool == HEAP_POOL)
        page_map_add(&process->pages, block->address, block->size_bytes);
    else if (block->pool == MMAP_POOL)
        process->mapped_bytes += block->bytes;
}

static void on_free(void *context, const struct block *block, const struct deallocation *freed) {
    struct moment_search *search = context;
    if (freed->is_inherited && block->pool == HEAP_POOL)
        page_map_remove(&search->processes[freed->process].pages, block->address,
                        block->size_bytes);
}

static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct watched_process *process = &((struct moment_search *)context)->processes[block->process];
    process->was_stopped |= end->fate == BLOCK_LIVE_AT_STOP;
    if (end->fate != BLOCK_FREED && end->fate != BLOCK_OVERWRITTEN)
        return;
    if (block->pool == HEAP_POOL)
        page_map_remove(&process->pages, block->address, block->size_bytes);
    else if (block->pool == MMAP_POOL)
        process->mapped_bytes -= block->bytes;
}

static void on_resident(void *context, const struct resident_sample *sample) {
    struct moment_search *search = context;
    struct watched_process *process = &search->processes[sample->process];
    const struct heap_totals *heap = &search->analysis->result->processes[sample->process].totals;
    struct resident_reading reading = watch_resident(&process->resident, search->analysis, sample);
    uint64_t traced_bytes = heap->held_bytes + process->mapped_bytes;
    process->data_bytes = resident_data_bytes(sample);
    process->gap_bytes =
        reading.own_bytes >= traced_bytes + MIN_GAP_BYTES ? reading.own_bytes - traced_bytes : 0;
    struct candidate now = present_state(search, sample->process);
    now.waste_bytes = MAX(now.waste_bytes, process->gap_bytes);
    if (!search->wants_end && (reading.was_working || reading.was_waiting) &&
        now.waste_bytes >= process->worst.waste_bytes)
        process->worst = now;
}

static bool is_near(uint64_t bytes, uint64_t most_bytes) {
    return bytes + MAX(most_bytes / END_MARGIN_SHARE, END_MARGIN_BYTES) >= most_bytes;
}

static void on_process_end(void *context, uint32_t id, uint64_t time_ns) {
    (void)time_ns;
    struct moment_search *search = context;
    struct watched_process *process = &search->processes[id];
    struct candidate end = present_state(search, id), *worst = &process->worst;
    end.moment.is_end = true;
    // Freed pages that are still resident at exit count only if as many were before.
    end.waste_bytes = MAX(end.waste_bytes, MIN(process->gap_bytes, worst->waste_bytes));
    if (is_near(end.waste_bytes, worst->waste_bytes) &&
        is_near(end.pinned_bytes, worst->pinned_bytes))
        *worst = end;
    process->is_eligible = process->was_stopped || !search->analysis->options.has_to;
    if (!process->has_forked)
        page_map_release(&process->pages);
}

static void finish(void *context) {
    struct moment_search *search = context;
    uint64_t most_bytes = 0;
    for (uint32_t id = 0; id < search->analysis->trace->processes.count; id++) {
        const struct watched_process *process = &search->processes[id];
        if (process->is_eligible && process->worst.waste_bytes >= most_bytes &&
            search->analysis->result->processes[id].totals.allocations) {
            search->worst = process->worst.moment;
            most_bytes = process->worst.waste_bytes + 1;
        }
    }
}

struct model moment_search_model(struct moment_search *search) {
    const struct trace *trace = search->analysis->trace;
    search->worst.process = NO_ID;
    search->processes = xcalloc(trace->processes.count, sizeof *search->processes);
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct trace_process *process = &trace->processes.items[id];
        page_map_init(&search->processes[id].pages, process);
        if (process->is_fork && process->parent != NO_ID) {
            search->processes[id].pages.parent = &search->processes[process->parent].pages;
            search->processes[process->parent].has_forked = true;
        }
    }
    return (struct model){{.context = search,
                           .wants_all_pools = true,
                           .on_alloc = on_alloc,
                           .on_free = on_free,
                           .on_block_end = on_block_end,
                           .on_resident = on_resident,
                           .on_process_end = on_process_end},
                          .finish = finish};
}

void moment_search_release(struct moment_search *search) {
    for (size_t id = 0; search->processes && id < search->analysis->trace->processes.count; id++)
        page_map_release(&search->processes[id].pages);
    free(search->processes);
    search->processes = NULL;
}
