#include "analyze/model/spans/span_events.h"

#include "analyze/model/costs/costs.h"

enum { RUN_ROOT = 0 };

// Until the run is laid out, `sum.end_ns` is the duration.
struct merged_span {
    uint32_t parent;
    uint64_t next_child_ns;
    struct span_instance sum;
};

struct run {
    ARRAY(struct merged_span) spans; // a parent comes before its children; empty between runs
    struct id_map children, counter_indexes;
    uint32_t innermost;
    uint64_t start_ns;
};

struct span_events {
    const struct catalog *catalog;
    const struct span_plan *plan;
    span_event_handler *handle;
    void *context;
    uint32_t flush_name;
    ARRAY(struct run) runs; // by thread
};

static void clear_run(struct run *run) {
    for (size_t i = 0; i < run->spans.count; i++)
        free(run->spans.items[i].sum.counters.items);
    free(run->spans.items);
    id_map_release(&run->children);
    id_map_release(&run->counter_indexes);
    *run = (struct run){0};
}

static void end_run(struct span_events *events, struct run *run) {
    for (size_t i = RUN_ROOT + 1; i < run->spans.count; i++) {
        struct merged_span *span = &run->spans.items[i];
        struct merged_span *parent = &run->spans.items[span->parent];
        span->next_child_ns = span->sum.start_ns = parent->next_child_ns;
        parent->next_child_ns = span->sum.end_ns += span->sum.start_ns;
        events->handle(events->context, &span->sum, true);
    }
    clear_run(run);
}

static void begin_merged(struct span_events *events, struct run *run,
                         const struct span_instance *span) {
    if (run->innermost == RUN_ROOT && span->start_ns - run->start_ns > events->plan->run_ns)
        end_run(events, run);
    if (!run->spans.count) {
        run->start_ns = span->start_ns;
        ARRAY_PUSH(&run->spans, (struct merged_span){.next_child_ns = span->start_ns});
    }
    uint32_t parent = run->innermost;
    uint64_t key = id_pair(2 * parent + (span->kind == SPAN_CARRIED), span->path);
    run->innermost = id_map_intern(&run->children, key, run->spans.count);
    if (run->innermost == run->spans.count)
        ARRAY_PUSH(&run->spans, (struct merged_span){.parent = parent,
                                                     .sum = {.path = span->path,
                                                             .name = span->name,
                                                             .thread = span->thread,
                                                             .process = span->process,
                                                             .kind = span->kind}});
}

// What the timeline formats show. The time is the event's own duration.
static void add_span_metrics(struct span_metrics *sum, const struct span_metrics *part) {
    sum->span_count += part->span_count;
    sum->allocations += part->allocations;
    add_saturating(&sum->allocated_bytes, part->allocated_bytes);
    sum->deallocations += part->deallocations;
    add_saturating(&sum->freed_bytes, part->freed_bytes);
    add_saturating(&sum->persistent_bytes, part->persistent_bytes);
}

static void end_merged(struct run *run, const struct span_instance *span) {
    struct merged_span *merged = ARRAY_AT(&run->spans, run->innermost);
    struct span_instance *sum = &merged->sum;
    sum->end_ns += span->end_ns - span->start_ns;
    sum->is_unfinished |= span->is_unfinished;
    add_span_metrics(&sum->self, &span->self);
    add_span_metrics(&sum->total, &span->total);
    for (size_t i = 0; i < span->counters.count; i++) {
        const struct span_counter *counter = &span->counters.items[i];
        uint32_t index = id_map_intern(&run->counter_indexes,
                                       id_pair(run->innermost, counter->name), sum->counters.count);
        counter_add(ARRAY_AT(&sum->counters, index), counter);
    }
    run->innermost = merged->parent;
}

static bool is_kept(const struct span_events *events, const struct span_instance *span) {
    return !events->plan->is_reduced || span->kind == SPAN_ROOT ||
           id_map_find(&events->plan->kept, span->serial) != NO_ID;
}

static void on_span_begin(void *context, const struct span_instance *span) {
    struct span_events *events = context;
    struct run *run = ARRAY_AT(&events->runs, span->thread);
    if (is_kept(events, span))
        end_run(events, run);
    else
        begin_merged(events, run, span);
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct span_events *events = context;
    struct run *run = ARRAY_AT(&events->runs, span->thread);
    if (!is_kept(events, span)) {
        end_merged(run, span);
        return;
    }
    end_run(events, run);
    if (span->kind != SPAN_ROOT || span->self.allocations || span->self.deallocations ||
        span->counters.count)
        events->handle(events->context, span, false);
}

static void on_flush(void *context, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    struct span_events *events = context;
    struct span_instance flush = {.start_ns = start_ns,
                                  .end_ns = end_ns,
                                  .path = NO_ID,
                                  .name = events->flush_name,
                                  .thread = thread,
                                  .process = events->catalog->threads.items[thread].process,
                                  .self.span_count = 1};
    on_span_begin(events, &flush);
    on_span_end(events, &flush);
}

struct span_events *span_events_create(struct catalog *catalog, const struct span_plan *plan,
                                       span_event_handler *handle, void *context) {
    struct span_events *events = xcalloc(1, sizeof *events);
    uint32_t flush_name = string_intern(&catalog->names, FLUSH_SPAN_NAME);
    *events = (struct span_events){catalog, plan, handle, context, flush_name, {0}};
    return events;
}

struct model span_events_model(struct span_events *events) {
    return (struct model){{.context = events,
                           .on_span_begin = on_span_begin,
                           .on_span_end = on_span_end,
                           .on_flush = on_flush},
                          NULL};
}

void span_events_destroy(struct span_events *events) {
    for (size_t i = 0; i < events->runs.count; i++)
        clear_run(&events->runs.items[i]);
    free(events->runs.items);
    free(events);
}
