// Replays a trace under a listener that aborts if the replay breaks a promise of listener.h.
#ifndef TESTS_FUZZ_CHECKED_REPLAY_H
#define TESTS_FUZZ_CHECKED_REPLAY_H

#include "analyze/replay/replay.h"

#undef NDEBUG
#include <assert.h>

struct ledger {
    const struct catalog *catalog;
    const struct replay_result *result;
    uint64_t time_ns;
    uint64_t open_spans, open_stretches, held_blocks, held_bytes;
    uint64_t allocated_by_spans, allocated_by_stretches, persistent_by_spans, persistent_by_blocks;
    uint64_t cpu_by_spans, cpu_by_samples;
};

static void check_time(struct ledger *ledger, uint64_t time_ns) {
    assert(time_ns >= ledger->time_ns);
    ledger->time_ns = time_ns;
}

static void check_begin(void *context, const struct span_instance *span) {
    struct ledger *ledger = context;
    if (!(span->serial & SERIAL_IN_TASK))
        check_time(ledger, span->start_ns);
    ledger->open_spans++;
}

static void check_end(void *context, const struct span_instance *span) {
    struct ledger *ledger = context;
    check_time(ledger, span->end_ns);
    assert(span->path < ledger->catalog->paths.count);
    assert(span->name < ledger->catalog->names.strings.count);
    ledger->open_spans--;
    add_saturating(&ledger->allocated_by_spans, span->self.allocated_bytes);
    ledger->persistent_by_spans += span->self.persistent_bytes;
    add_saturating(&ledger->cpu_by_spans, span->self.sampled_cpu_ns);
}

static void check_stretch_begin(void *context, const struct span_instance *stretch) {
    struct ledger *ledger = context;
    check_time(ledger, stretch->start_ns);
    ledger->open_stretches++;
}

// Tasks below it may work on other threads, so only its self time is bounded.
static void check_stretch_end(void *context, const struct span_instance *stretch) {
    struct ledger *ledger = context;
    check_time(ledger, stretch->end_ns);
    assert(stretch->self.time_ns <= stretch->end_ns - stretch->start_ns);
    ledger->open_stretches--;
    add_saturating(&ledger->allocated_by_stretches, stretch->self.allocated_bytes);
}

static void check_cpu_sample(void *context, const struct cpu_sample *sample) {
    struct ledger *ledger = context;
    check_time(ledger, sample->time_ns);
    assert(sample->cpu_ns && sample->stack < ledger->catalog->stacks.count);
    add_saturating(&ledger->cpu_by_samples, sample->cpu_ns);
}

static void check_alloc(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct ledger *ledger = context;
    check_time(ledger, block->time_ns);
    assert(block->stack < ledger->catalog->stacks.count);
    ledger->held_blocks += block->count;
    ledger->held_bytes += block->bytes;
    assert(ledger->held_bytes == ledger->result->totals.held_bytes);
}

static void check_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct ledger *ledger = context;
    check_time(ledger, end->time_ns);
    assert(!end->deallocation || end->deallocation->caller < ledger->catalog->frames.count);
    ledger->held_blocks -= block->count;
    ledger->held_bytes -= block->bytes;
    ledger->persistent_by_blocks += end->is_persistent ? block->bytes : 0;
}

static struct heap_totals replay_once(const struct trace *trace, struct catalog *catalog,
                                      const struct replay_options *options) {
    struct replay *replay = replay_create(trace, catalog, options);
    struct ledger ledger = {.catalog = catalog, .result = replay_result(replay)};
    replay_listen(replay, &(struct listener){.context = &ledger,
                                             .on_span_begin = check_begin,
                                             .on_span_end = check_end,
                                             .on_stretch_begin = check_stretch_begin,
                                             .on_stretch_end = check_stretch_end,
                                             .on_cpu_sample = check_cpu_sample,
                                             .on_alloc = check_alloc,
                                             .on_block_end = check_block_end});
    struct error error;
    replay_run(replay, &error);
    struct heap_totals totals = ledger.result->totals;
    assert(ledger.open_spans == 0 && ledger.held_blocks == 0 && ledger.held_bytes == 0);
    assert(ledger.open_stretches == 0 && ledger.allocated_by_stretches == totals.allocated_bytes);
    assert(ledger.allocated_by_spans == totals.allocated_bytes);
    assert(ledger.persistent_by_spans == ledger.persistent_by_blocks);
    assert(ledger.cpu_by_spans == ledger.cpu_by_samples);
    replay_destroy(replay);
    return totals;
}

// The bits of `choices` pick the options.
static void checked_replay(const struct trace *trace, unsigned choices) {
    struct replay_options options = {
        .pool = choices & 1 ? "mmap" : NULL,
        .thread = choices & 2 ? "worker" : NULL,
        .pid = choices & 4 && trace->processes.count ? trace->processes.items[0].pid : 0,
        .from = {choices & 8 ? 30 : 0, choices & 16 ? 5 : 0},
    };
    struct catalog *catalog = catalog_create();
    struct heap_totals whole = replay_once(trace, catalog, &options);
    if (whole.peak_bytes) {
        options.to = whole.peak;
        options.has_to = true;
        assert(replay_once(trace, catalog, &options).peak_bytes == whole.peak_bytes);
    }
    catalog_destroy(catalog);
}

#endif
