#include "analyze/commands/export/timed_events.h"

enum { MAX_SLICES = 2000 }; // of one process's curve; each gives two points

enum { TASK_SHARE_OF_LIMIT = 4 };

static void count_event(void *count, const struct span_event *event) {
    (void)event;
    ++*(uint64_t *)count;
}

bool survey_timed_events(struct timed_events *events, struct error *error) {
    struct analysis *analysis = events->job->analysis;
    struct span_events spans = {analysis->catalog, .handle = count_event,
                                .context = &events->span_event_count};
    bool is_played = BUILD_MODELS(analysis, error, span_events_model(&spans),
                                  tracks_model(&events->tracks, analysis));
    span_events_release(&spans);
    return is_played;
}

static struct listener timeline_of(const struct timed_events *events, uint32_t process) {
    return timeline_model(events->timelines.items[process]).listener;
}

static void on_process_begin(void *context, uint32_t process, uint64_t time_ns) {
    struct timed_events *events = context;
    uint64_t slices = events->job->max_events / 2 / events->tracks.shown_processes;
    struct timeline_settings settings = {.point_count = slices > MAX_SLICES ? MAX_SLICES : slices ?: 1,
        .from_ns = time_ns, .to_ns = events->tracks.processes.items[process].end_ns ?: 1, .ignores_holders = true};
    *ARRAY_AT(&events->timelines, process) = timeline_create(events->job->analysis, &settings);
    events->on_point(events->context, process, CURVE_HEAP, (struct memory_point){time_ns, 0});
}

static void on_alloc(void *events, const struct block *block, bool is_realloc) {
    struct listener timeline = timeline_of(events, block->process);
    timeline.on_alloc(timeline.context, block, is_realloc);
}

// What a process holds when it ends stays in its curve.
static void on_block_end(void *events, const struct block *block, const struct block_end *end) {
    struct listener timeline = timeline_of(events, block->process);
    if (end->fate == BLOCK_FREED || end->fate == BLOCK_OVERWRITTEN)
        timeline.on_block_end(timeline.context, block, end);
}

static void on_resident(void *events, const struct resident_sample *sample) {
    struct listener timeline = timeline_of(events, sample->process);
    timeline.on_resident(timeline.context, sample);
}

static void on_process_end(void *context, uint32_t process, uint64_t time_ns) {
    struct timed_events *events = context;
    struct timeline *timeline = events->timelines.items[process];
    timeline_model(timeline).finish(timeline);
    uint64_t bytes = 0;
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct timeline_point *point = &timeline->points.items[i];
        if (point->live_bytes != bytes && point->live_bytes != point->last_bytes)
            events->on_point(events->context, process, CURVE_HEAP,
                             (struct memory_point){point->time_ns, point->live_bytes});
        bytes = point->last_bytes;
        if (point->last_change_ns)
            events->on_point(events->context, process, CURVE_HEAP,
                             (struct memory_point){point->last_change_ns, bytes});
        if (point->is_resident_measured)
            events->on_point(
                events->context, process, CURVE_RESIDENT,
                (struct memory_point){point->resident.time_ns, point->resident.resident_bytes});
    }
    events->on_point(events->context, process, CURVE_HEAP, (struct memory_point){time_ns, bytes});
    timeline_destroy(timeline);
}

static void report_tasks(const struct task_lives *tasks, struct health *health) {
    if (tasks->task_count > tasks->limit)
        health_warn(
            health, HEALTH_NOTE,
            "reduced to fit --max-events: of %s tasks the longest %s are shown from open to "
            "close, and the rest merged by path; the totals are kept",
            format_count(tasks->task_count).text, format_count(tasks->limit).text);
    if (tasks->shortest_wait_ns)
        health_warn(health, HEALTH_NOTE,
                    "reduced to fit --max-events: a task's waits of less than %s are not shown",
                    format_duration(tasks->shortest_wait_ns).text);
}

bool play_timed_events(struct timed_events *events, struct model first, struct model second,
                       struct error *error) {
    struct analysis *analysis = events->job->analysis;
    uint64_t limit = events->marks.slices.limit = events->job->max_events;
    struct span_events spans = {analysis->catalog, events->span_event_count > limit ? limit : 0,
                                .handle = events->on_span, .context = events->context};
    struct model curves = {.listener = {.context = events,
                                        .on_process_begin = on_process_begin,
                                        .on_alloc = on_alloc,
                                        .on_block_end = on_block_end,
                                        .on_resident = on_resident,
                                        .on_process_end = on_process_end}};
    events->tasks = (struct task_lives){limit / TASK_SHARE_OF_LIMIT, limit, .merges_rest = true};
    bool is_played = BUILD_MODELS(analysis, error, span_events_model(&spans), curves,
                                  task_lives_model(&events->tasks),
                                  mark_table_model(&events->marks), first, second);
    if (spans.limit)
        health_warn(&analysis->health, HEALTH_NOTE,
                    "reduced to fit --max-events: %s spans are written as %s events, the longest "
                    "%s as they were and the rest merged by path; the totals are kept, and --from "
                    "and --to show a part in full",
                    format_count(analysis->result->span_count).text,
                    format_count(spans.events.count).text, format_count(spans.longest_count).text);
    report_tasks(&events->tasks, &analysis->health);
    slice_table_report(&events->marks.slices, "marks", &analysis->health);
    span_events_release(&spans);
    return is_played;
}

void timed_events_release(struct timed_events *events) {
    tracks_release(&events->tracks);
    task_lives_release(&events->tasks);
    mark_table_release(&events->marks);
    free(events->timelines.items);
}
