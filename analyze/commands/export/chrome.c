// Chrome's trace events, written as the replay goes. Viewers sort them.
#include "analyze/commands/export/timed_events.h"

#include <math.h>

#define WAIT_NAME "[waiting]"

struct chrome {
    const struct analysis *analysis;
    const struct tracks *tracks;
    struct json *json;
};

// Viewers add a duration to a start in doubles, and drop an event that overlaps another by the
// least amount. On a binary grid, here of a quarter of a nanosecond, those sums are exact.
static double microseconds(uint64_t time_ns) {
    return round((double)time_ns * 4.096) / 4096;
}

// Leaves the event open.
static void begin_event(struct chrome *chrome, const char *phase, const char *category,
                        const char *name, uint64_t pid, uint64_t tid, uint64_t time_ns) {
    struct json *json = chrome->json;
    json_begin_object(json, NULL);
    json_string(json, "ph", phase);
    json_string(json, "cat", category);
    json_string(json, "name", name);
    json_uint(json, "pid", pid);
    json_uint(json, "tid", tid);
    json_exact_double(json, "ts", microseconds(time_ns));
}

static void begin_thread_event(struct chrome *chrome, const char *phase, const char *category,
                               const char *name, uint32_t thread, uint64_t time_ns) {
    begin_event(chrome, phase, category, name, process_track_of(chrome->tracks, thread)->id,
                chrome->tracks->threads.items[thread].id, time_ns);
}

static void begin_instant(struct chrome *chrome, const char *category, const char *name,
                          uint32_t thread, uint64_t time_ns) {
    begin_thread_event(chrome, "I", category, name, thread, time_ns);
    json_string(chrome->json, "s", "t");
}

// Closes `args` and its event.
static void end_event(struct json *json) {
    json_end_object(json);
    json_end_object(json);
}

static void write_metrics(struct json *json, const char *key, const uint64_t *values) {
    json_begin_object(json, key);
    for (enum metric metric = METRIC_ALLOCATIONS; metric <= METRIC_PERSISTENT_BYTES; metric++)
        if (values[EVENT_METRIC(metric)])
            json_uint(json, metric_infos[metric].key, values[EVENT_METRIC(metric)]);
    json_end_object(json);
}

static void write_span_arguments(struct chrome *chrome, const struct span_event *span) {
    struct json *json = chrome->json;
    if (span->is_merged)
        json_uint(json, "merged", span->begun);
    if (span->label && !span->is_merged)
        json_string(json, "label", span->label);
    if (span->kind == SPAN_CARRIED || span->kind == SPAN_INHERITED)
        json_boolean(json, span->kind == SPAN_CARRIED ? "carried" : "inherited", true);
    if (span->is_suspended)
        json_boolean(json, "suspended", true);
    if (span->is_unfinished)
        json_boolean(json, "unfinished", true);
    write_metrics(json, "self", span->self);
    if (span->kind != SPAN_ROOT)
        write_metrics(json, "total", span->total);
    if (!span->counters.count)
        return;
    json_begin_object(json, "counters");
    for (size_t i = 0; i < span->counters.count; i++)
        json_int(json, catalog_name(chrome->analysis->catalog, span->counters.items[i].name),
                 span->counters.items[i].value);
    json_end_object(json);
}

static void write_span(void *context, const struct span_event *span) {
    struct chrome *chrome = context;
    if (span->kind == SPAN_ROOT) {
        begin_instant(chrome, "span", "[no span]", span->thread, span->end_ns);
    } else {
        begin_thread_event(chrome, "X",
                           span->path == NO_ID     ? "tracer"
                           : is_task_stretch(span) ? "task run"
                                                   : "span",
                           catalog_name(chrome->analysis->catalog, span->name), span->thread,
                           span->start_ns);
        json_exact_double(chrome->json, "dur",
                          microseconds(span->end_ns) - microseconds(span->start_ns));
    }
    json_begin_object(chrome->json, "args");
    write_span_arguments(chrome, span);
    end_event(chrome->json);
}

// Leaves its `args` open.
static void begin_async_edge(struct chrome *chrome, const char *phase, const char *name,
                             const struct span_event *task, size_t id, uint64_t time_ns) {
    begin_thread_event(chrome, phase, "task", name, task->thread, time_ns);
    json_uint(chrome->json, "id", id);
    json_begin_object(chrome->json, "args");
}

// A pair of async events, with a pair inside it for each wait.
static void write_task(struct chrome *chrome, const struct task_life *life, size_t id) {
    const struct span_event *task = &life->event;
    const char *name = catalog_name(chrome->analysis->catalog, task->name);
    begin_async_edge(chrome, "b", name, task, id, task->start_ns);
    json_uint(chrome->json, "time_ns", life->time_ns);
    write_span_arguments(chrome, task);
    end_event(chrome->json);
    for (size_t i = 0; i < life->waits.count; i++) {
        begin_async_edge(chrome, "b", WAIT_NAME, task, id, life->waits.items[i].start_ns);
        end_event(chrome->json);
        begin_async_edge(chrome, "e", WAIT_NAME, task, id, life->waits.items[i].end_ns);
        end_event(chrome->json);
    }
    begin_async_edge(chrome, "e", name, task, id, task->end_ns);
    end_event(chrome->json);
}

static void write_point(void *context, uint32_t process, enum curve_kind kind,
                        struct memory_point point) {
    struct chrome *chrome = context;
    uint64_t pid = chrome->tracks->processes.items[process].id;
    const char *name = kind == CURVE_HEAP ? chrome->analysis->options.pool ?: "heap" : "resident";
    begin_event(chrome, "C", "memory", name, pid, pid, point.time_ns);
    json_begin_object(chrome->json, "args");
    json_uint(chrome->json, "bytes", point.bytes);
    end_event(chrome->json);
}

static void write_marks(struct chrome *chrome, const struct mark_table *marks) {
    for (size_t i = 0; i < marks->slices.rows.count; i++) {
        const struct slice_row *row = &marks->slices.rows.items[i];
        begin_instant(chrome, "mark", string_text(&marks->names, row->key[MARK_NAME]),
                      row->key[ROW_THREAD], row->start_ns);
        json_begin_object(chrome->json, "args");
        if (row->value[MARK_COUNT] > 1)
            json_uint(chrome->json, "merged", row->value[MARK_COUNT]);
        end_event(chrome->json);
    }
}

static void write_name(struct chrome *chrome, const char *what, uint64_t pid, uint64_t tid,
                       const char *name) {
    begin_event(chrome, "M", "__metadata", what, pid, tid, 0);
    json_begin_object(chrome->json, "args");
    json_string(chrome->json, "name", name);
    end_event(chrome->json);
}

static void write_names(struct chrome *chrome) {
    const struct tracks *tracks = chrome->tracks;
    for (size_t i = 0; i < tracks->processes.count; i++) {
        const struct track *process = &tracks->processes.items[i];
        if (process->is_shown)
            write_name(chrome, "process_name", process->id, process->id,
                       process_name(&chrome->analysis->trace->processes.items[i]));
    }
    for (uint32_t i = 0; i < tracks->threads.count; i++)
        if (tracks->threads.items[i].is_shown)
            write_name(chrome, "thread_name", process_track_of(tracks, i)->id,
                       tracks->threads.items[i].id, thread_track_name(tracks, i));
}

static bool write_chrome(const struct export_job *job, struct error *error) {
    struct chrome chrome = {.analysis = job->analysis};
    struct timed_events events = {job, write_span, write_point, .context = &chrome};
    bool is_written = survey_timed_events(&events, error);
    if (is_written) {
        struct json *json = chrome.json = json_open(job->out);
        chrome.tracks = &events.tracks;
        json_begin_object(json, NULL);
        json_begin_array(json, "traceEvents");
        write_names(&chrome);
        is_written = play_timed_events(&events, NO_MODEL, NO_MODEL, error);
        for (size_t i = 0; i < events.tasks.lives.count; i++)
            write_task(&chrome, &events.tasks.lives.items[i], i + 1);
        write_marks(&chrome, &events.marks);
        json_end_array(json);
        analysis_limit_warnings(job->analysis, true, false);
        json_begin_object(json, "otherData");
        json_health(json, &job->analysis->health);
        json_end_object(json);
        json_end_view(json);
    }
    timed_events_release(&events);
    return is_written;
}

const struct export_format chrome_format = {.write = write_chrome, .default_max_events = 250000};
