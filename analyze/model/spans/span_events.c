#include "analyze/model/spans/span_events.h"

#include <string.h>

enum {
    KEPT_SHARE_OF_LIMIT = 4, // a quarter, at first
    FIRST_RUN_DIVISOR = 256, // of the longest run: spans that come in bursts fit with short ones
};

// What a pass of merging knows of an event that it has placed.
struct placing {
    uint32_t run;         // the first event of its run, if it is outermost in that; else NO_ID
    uint32_t first_child; // or 0
    uint64_t next_child_ns;
    uint64_t next_in_run_ns;
};

struct merging_pass {
    struct span_events *spans;
    uint32_t *new_indexes; // by old index
    struct placing *placings;
    struct id_map merged_indexes, counter_indexes;
};

static uint64_t duration_ns(const struct span_event *event) {
    return event->end_ns - event->start_ns;
}

// On a tie the earlier comes first, so a parent always precedes its children.
static int compare_durations(const void *left, const void *right, void *events) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct span_event *all = events;
    return compare_numbers(duration_ns(&all[b]), duration_ns(&all[a])) ?: compare_numbers(a, b);
}

static void mark_all_but_longest(struct span_events *spans) {
    struct span_event *events = spans->events.items;
    uint32_t *longest = xcalloc(spans->events.count, sizeof *longest);
    size_t count = 0;
    for (uint32_t i = 0; i < spans->events.count; i++) {
        if (events[i].is_open || events[i].is_merged || events[i].kind == SPAN_ROOT)
            continue;
        events[i].is_merged =
            events[i].path == NO_ID || duration_ns(&events[i]) < spans->longest_merged_ns;
        if (!events[i].is_merged)
            longest[count++] = i;
    }
    if (count > spans->most_kept) {
        qsort_r(longest, count, sizeof *longest, compare_durations, events);
        spans->longest_merged_ns = duration_ns(&events[longest[spans->most_kept]]);
    }
    for (; count > spans->most_kept; count--)
        events[longest[count - 1]].is_merged = true;
    spans->longest_count = count;
    free(longest);
}

// Its totals are no part of those of the event around it.
static bool is_apart(const struct span_event *event) {
    return event->kind == SPAN_CARRIED || is_task_stretch(event);
}

// The index of the merged event that this one belongs to, which is `next` if there is none yet.
static uint32_t find_merged(struct merging_pass *pass, const struct span_event *event, uint32_t run,
                            uint32_t next) {
    uint32_t first = run != NO_ID ? run : (pass->placings[event->parent].first_child ?: next);
    const struct span_event *known = &pass->spans->events.items[first];
    bool is_carried = is_apart(event);
    if (first == next || pass->spans->merging == MERGE_BY_DEPTH ||
        (known->path == event->path && is_apart(known) == is_carried))
        return first;
    // The first among the siblings stands for them all.
    return id_map_intern(&pass->merged_indexes, id_pair(2 * first + is_carried, event->path), next);
}

void span_event_absorb(struct span_event *sum, struct span_event *part,
                       struct id_map *counter_indexes, uint32_t index) {
    sum->instances += part->instances;
    sum->begun += part->begun;
    sum->name = sum->name == part->name ? sum->name : NO_ID;
    sum->is_unfinished |= part->is_unfinished;
    for (size_t i = 0; i < EVENT_METRICS; i++) {
        add_saturating(&sum->self[i], part->self[i]);
        add_saturating(&sum->total[i], part->total[i]);
    }
    for (size_t i = 0; i < part->counters.count; i++) {
        const struct span_counter *counter = &part->counters.items[i];
        uint32_t place =
            id_map_intern(counter_indexes, id_pair(counter->name, index), sum->counters.count);
        counter_add(ARRAY_AT(&sum->counters, place), counter);
    }
    free(part->counters.items);
    free(part->label);
    free(sum->label);
    sum->label = NULL;
}

// Moves the event to index `next`, or adds it to an earlier one. Returns the index that it gets.
static uint32_t place_event(struct merging_pass *pass, struct span_event event, uint32_t next) {
    struct span_event *events = pass->spans->events.items;
    struct event_thread *thread = &pass->spans->threads.items[event.thread];
    uint32_t run = NO_ID, index = next;
    if (event.parent != NO_ID)
        event.parent = pass->new_indexes[event.parent];
    if (!event.is_merged) {
        thread->run_plus_one = 0;
    } else if (event.parent == NO_ID || !events[event.parent].is_merged) {
        run = thread->run_plus_one - 1;
        if (run == NO_ID || events[run].parent != event.parent ||
            event.start_ns - events[run].start_ns > pass->spans->run_ns)
            run = next;
        thread->run_plus_one = run + 1;
    }
    if (event.is_merged)
        index = find_merged(pass, &event, run, next);
    if (index != next) {
        struct span_event *sum = &events[index];
        sum->end_ns = pass->spans->merging == MERGE_BY_DEPTH ? event.end_ns
                                                             : sum->end_ns + duration_ns(&event);
        span_event_absorb(sum, &event, &pass->counter_indexes, index);
        return index;
    }
    events[index] = event;
    pass->placings[index] = (struct placing){run, .next_in_run_ns = event.start_ns};
    if (event.parent != NO_ID && !pass->placings[event.parent].first_child)
        pass->placings[event.parent].first_child = index;
    if (event.is_open)
        thread->innermost_plus_one = index + 1;
    for (size_t i = 0; event.is_merged && i < event.counters.count; i++)
        id_map_set(&pass->counter_indexes, id_pair(event.counters.items[i].name, index), i);
    return index;
}

static void lay_side_by_side(struct span_event *event, struct placing *placings, uint32_t index) {
    uint32_t run = placings[index].run;
    uint64_t *next_ns =
        run != NO_ID ? &placings[run].next_in_run_ns : &placings[event->parent].next_child_ns;
    event->end_ns = *next_ns + duration_ns(event);
    event->start_ns = placings[index].next_child_ns = *next_ns;
    *next_ns = event->end_ns;
}

static void merge_runs(struct span_events *spans) {
    size_t count = spans->events.count, placed = 0;
    struct merging_pass pass = {spans, xreallocarray(NULL, count, sizeof *pass.new_indexes),
                                .placings = xreallocarray(NULL, count, sizeof *pass.placings)};
    mark_all_but_longest(spans);
    for (size_t i = 0; i < spans->threads.count; i++)
        spans->threads.items[i].run_plus_one = 0;
    for (size_t i = 0; i < count; i++) {
        pass.new_indexes[i] = place_event(&pass, spans->events.items[i], placed);
        placed += pass.new_indexes[i] == placed;
    }
    spans->events.count = placed;
    for (uint32_t i = 0; spans->merging == MERGE_BY_PATH && i < placed; i++)
        if (spans->events.items[i].is_merged)
            lay_side_by_side(&spans->events.items[i], pass.placings, i);
    free(pass.new_indexes);
    free(pass.placings);
    id_map_release(&pass.merged_indexes);
    id_map_release(&pass.counter_indexes);
}

// Each kept span splits a run, so runs need be no longer than the mean time between two of those.
static void reduce(struct span_events *spans) {
    while (spans->events.count > spans->limit) {
        uint64_t longest_run_ns = spans->latest_ns / (spans->most_kept + 1);
        spans->run_ns = spans->run_ns ?: longest_run_ns / FIRST_RUN_DIVISOR + 1;
        merge_runs(spans);
        if (spans->events.count <= spans->limit ||
            (!spans->most_kept && spans->run_ns >= longest_run_ns))
            break;
        if (spans->run_ns < longest_run_ns)
            spans->run_ns *= 2;
        else
            spans->most_kept /= 2;
    }
    spans->count_to_reduce = spans->events.count + spans->events.count / 2;
}

static void open_event(struct span_events *spans, const struct span_instance *span) {
    if (spans->events.count > spans->limit + spans->limit / 2 &&
        spans->events.count > spans->count_to_reduce)
        reduce(spans);
    struct event_thread *thread = ARRAY_AT(&spans->threads, span->thread);
    if (spans->merging == MERGE_BY_DEPTH && span->depth > thread->greatest_depth) {
        thread->greatest_depth = span->depth;
        spans->limit++;
    }
    ARRAY_PUSH(&spans->events, (struct span_event){.thread = span->thread,
                                                   .parent = thread->innermost_plus_one - 1,
                                                   .is_open = true});
    thread->innermost_plus_one = spans->events.count;
}

static void on_stretch_begin(void *context, const struct span_instance *span) {
    struct span_events *spans = context;
    if (span->kind != SPAN_ROOT && span->depth <= spans->most_depth)
        open_event(spans, span);
}

// It borrows the label and the counters.
static void describe(struct span_event *event, const struct span_instance *span) {
    *event = (struct span_event){span->start_ns,
                                 span->end_ns,
                                 1,
                                 span->self.span_count,
                                 .label = span->label,
                                 .counters = {span->counters.items, span->counters.count, 0},
                                 .path = span->path,
                                 .name = span->name,
                                 .thread = span->thread,
                                 .parent = event->parent,
                                 .kind = span->kind,
                                 .is_unfinished = span->is_unfinished,
                                 .is_suspended = span->is_suspended};
    struct costs self = costs_of_span(&span->self), total = costs_of_span(&span->total);
    memcpy(event->self, &self.value[METRIC_ALLOCATIONS], sizeof event->self);
    memcpy(event->total, &total.value[METRIC_ALLOCATIONS], sizeof event->total);
}

void span_event_keep(struct span_event *event, const struct span_instance *span,
                     bool with_counters) {
    describe(event, span);
    event->label = span->label ? xstrdup(span->label) : NULL;
    memset(&event->counters, 0, sizeof event->counters);
    for (size_t i = 0; with_counters && i < span->counters.count; i++)
        ARRAY_PUSH(&event->counters, span->counters.items[i]);
}

static void close_event(struct span_events *spans, const struct span_instance *span) {
    struct event_thread *thread = &spans->threads.items[span->thread];
    struct span_event *event = &spans->events.items[thread->innermost_plus_one - 1];
    thread->innermost_plus_one = event->parent + 1;
    span_event_keep(event, span, spans->merging == MERGE_BY_PATH);
    spans->latest_ns = span->end_ns;
}

static void on_stretch_end(void *context, const struct span_instance *span) {
    struct span_events *spans = context;
    bool is_root = span->kind == SPAN_ROOT;
    struct event_thread *thread = ARRAY_AT(&spans->threads, span->thread);
    thread->span_count += span->depth > 0;
    thread->busy_ns += span->depth == 1 ? span->end_ns - span->start_ns : 0;
    spans->too_deep_count += span->depth > spans->most_depth;
    if (span->depth > spans->most_depth ||
        (is_root &&
         (spans->merging == MERGE_BY_DEPTH ||
          !(span->self.allocations || span->self.deallocations || span->counters.count))))
        return;
    if (!spans->limit) {
        struct span_event event = {.parent = NO_ID};
        describe(&event, span);
        return spans->handle(spans->context, &event);
    }
    if (is_root)
        open_event(spans, span);
    close_event(spans, span);
}

static void on_flush(void *context, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    struct span_events *spans = context;
    struct span_instance flush = {.start_ns = start_ns,
                                  .end_ns = end_ns,
                                  .path = NO_ID,
                                  .name = spans->flush_name,
                                  .thread = thread,
                                  .self.span_count = 1};
    if (spans->limit)
        open_event(spans, &flush);
    on_stretch_end(spans, &flush);
}

static void finish(void *context) {
    struct span_events *spans = context;
    reduce(spans);
    for (size_t i = 0; spans->handle && i < spans->events.count; i++)
        spans->handle(spans->context, &spans->events.items[i]);
}

struct model span_events_model(struct span_events *spans) {
    spans->most_depth = spans->most_depth ?: UINT32_MAX;
    spans->most_kept = spans->limit / KEPT_SHARE_OF_LIMIT;
    spans->flush_name = string_intern(&spans->catalog->names, FLUSH_SPAN_NAME);
    return (struct model){{.context = spans,
                           .on_stretch_begin = spans->limit ? on_stretch_begin : NULL,
                           .on_stretch_end = on_stretch_end,
                           .on_flush = spans->merging == MERGE_BY_PATH ? on_flush : NULL},
                          .finish = finish};
}

void span_events_release(struct span_events *spans) {
    for (size_t i = 0; i < spans->events.count; i++) {
        free(spans->events.items[i].label);
        free(spans->events.items[i].counters.items);
    }
    free(spans->events.items);
    free(spans->threads.items);
}
