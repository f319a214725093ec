// The Firefox Profiler's processed profile. It is written by thread and by column, so its rows are
// gathered first; --max-events bounds each kind of them.
#include "analyze/commands/export/firefox/allocations.h"
#include "analyze/commands/export/firefox/columns.h"
#include "analyze/commands/export/firefox/markers.h"
#include "analyze/commands/export/firefox/samples.h"
#include "analyze/present/cpu.h"

#include <string.h>

// The viewer upgrades older versions itself.
enum { PROCESSED_PROFILE_VERSION = 60, GECKO_PROFILE_VERSION = 32 };

// It leaves out what happens at the very end of the profile's range.
enum { END_MARGIN_NS = 1000 };

static const struct {
    const char *name, *color;
} categories[] = {
    [CATEGORY_OTHER] = {"Other", "grey"},
    [CATEGORY_SPAN] = {"Span", "blue"},
    [CATEGORY_FUNCTION] = {"Function", "yellow"},
    [CATEGORY_MARK] = {"Mark", "red"},
};

struct firefox {
    struct analysis *analysis;
    const struct tracks *tracks;
    struct shared_tables shared;
    struct markers markers;
    struct time_samples samples;
    struct native_allocations allocations;
    ARRAY(ARRAY(struct memory_point)) heaps; // by process
    ARRAY(uint32_t) thread_indexes;          // by thread: its place in the profile
    struct json *json;
};

static void add_point(void *context, uint32_t process, enum curve_kind kind,
                      struct memory_point point) {
    struct firefox *firefox = context;
    __auto_type heap = ARRAY_AT(&firefox->heaps, process);
    if (kind == CURVE_HEAP)
        ARRAY_PUSH(heap, point);
}

static void add_span(void *firefox, const struct span_event *span) {
    markers_add_span(&((struct firefox *)firefox)->markers, span);
}

static bool gather(struct firefox *firefox, struct timed_events *events, struct error *error) {
    if (!survey_timed_events(events, error))
        return false;
    if (!events->tracks.threads.count)
        return FAIL(error,
                    "there are no events to export, and the Firefox Profiler needs a thread");
    if (!play_timed_events(events, time_samples_model(&firefox->samples),
                           native_allocations_model(&firefox->allocations), error))
        return false;
    for (size_t i = 0; i < events->tasks.lives.count; i++)
        markers_add_task(&firefox->markers, &events->tasks.lives.items[i]);
    markers_add_marks(&firefox->markers, &events->marks);
    native_allocations_finish(&firefox->allocations, &firefox->shared);
    const struct time_samples *samples = &firefox->samples;
    if (samples->cpu_samples.added)
        slice_table_report(&samples->cpu_samples, "CPU samples", &firefox->analysis->health);
    else
        slice_table_report(&samples->stretches, "stretches of time", &firefox->analysis->health);
    slice_table_report(&firefox->allocations.blocks, "blocks", &firefox->analysis->health);
    return true;
}

static void write_pid(struct json *json, const struct track *process) {
    char *pid = xasprintf("%llu", (unsigned long long)process->id);
    json_string(json, "pid", pid);
    free(pid);
}

static void write_thread(struct firefox *firefox, uint32_t id) {
    struct json *json = firefox->json;
    const struct track *thread = &firefox->tracks->threads.items[id];
    const struct track *process = process_track_of(firefox->tracks, id);
    uint32_t process_id = firefox->analysis->catalog->threads.items[id].process;
    json_begin_object(json, NULL);
    json_string(json, "name", thread_track_name(firefox->tracks, id));
    json_string(json, "processName",
                process_name(&firefox->analysis->trace->processes.items[process_id]));
    json_string(json, "processType", "default");
    write_pid(json, process);
    json_uint(json, "tid", thread->id);
    json_boolean(json, "isMainThread", process->main_thread == id);
    json_boolean(json, "showMarkersInTimeline", true);
    write_ms(json, "processStartupTime", process->start_ns);
    write_ms(json, "processShutdownTime", process->end_ns);
    write_ms(json, "registerTime", thread->start_ns);
    write_ms(json, "unregisterTime", thread->end_ns);
    json_empty_array(json, "pausedRanges");
    time_samples_write(&firefox->samples, id, &firefox->shared, json);
    markers_write(&firefox->markers, id, json);
    if (process->main_thread == id)
        native_allocations_write(&firefox->allocations, process_id, json);
    json_end_object(json);
}

static void write_threads(struct firefox *firefox) {
    uint32_t count = 0;
    json_begin_array(firefox->json, "threads");
    for (uint32_t id = 0; id < firefox->tracks->threads.count; id++) {
        if (firefox->tracks->threads.items[id].is_shown) {
            *ARRAY_AT(&firefox->thread_indexes, id) = count++;
            write_thread(firefox, id);
        }
    }
    json_end_array(firefox->json);
}

// Its samples are changes. The viewer discards the first, which is why a curve starts at 0.
static void write_memory_track(struct firefox *firefox, uint32_t id) {
    struct json *json = firefox->json;
    const struct track *process = &firefox->tracks->processes.items[id];
    if (!process->is_shown || process->main_thread == NO_ID)
        return;
    size_t count = ARRAY_AT(&firefox->heaps, id)->count;
    const struct memory_point *points = firefox->heaps.items[id].items;
    json_begin_object(json, NULL);
    json_string(json, "name", firefox->analysis->options.pool ?: "heap");
    json_string(json, "category", "Memory");
    json_string(json, "description", "Bytes allocated and not yet freed");
    write_pid(json, process);
    json_uint(json, "mainThreadIndex", *ARRAY_AT(&firefox->thread_indexes, process->main_thread));
    begin_table(json, "samples", count);
    JSON_ARRAY(json, "time", count, write_ms(json, NULL, points[i].time_ns));
    JSON_ARRAY(json, "count", count,
               json_int(json, NULL, i ? (int64_t)(points[i].bytes - points[i - 1].bytes) : 0));
    json_end_object(json);
    json_end_object(json);
}

static void write_category(struct json *json, enum category category) {
    json_begin_object(json, NULL);
    json_string(json, "name", categories[category].name);
    json_string(json, "color", categories[category].color);
    JSON_ARRAY(json, "subcategories", 1, json_string(json, NULL, "Other"));
    json_end_object(json);
}

static void write_remark(struct json *json, const char *label, const char *text) {
    json_begin_object(json, NULL);
    json_string(json, "label", label);
    json_string(json, "format", "string");
    json_string(json, "value", text);
    json_end_object(json);
}

// They show in the viewer's Profile Info.
static void write_warnings(const struct analysis *analysis, struct json *json) {
    const struct health *health = &analysis->health;
    json_begin_array(json, "extra");
    if (written_warning(health, 0)) {
        json_begin_object(json, NULL);
        json_string(json, "label", "spantrace");
        JSON_ARRAY(json, "entries", health->warnings.count + (health->sample_interval_bytes != 0),
                   write_remark(json, "Warning", written_warning(health, i)));
        json_end_object(json);
    }
    if (analysis->result->cpu.requested_hz) {
        char *coverage = describe_cpu_samples(&analysis->result->cpu);
        json_begin_object(json, NULL);
        json_string(json, "label", "CPU samples");
        JSON_ARRAY(json, "entries", 1, write_remark(json, "CPU time", coverage));
        json_end_object(json);
        free(coverage);
    }
    json_end_array(json);
}

static void write_meta(struct firefox *firefox, uint32_t thread_count) {
    enum { MOST_THREADS_SHOWN = 20 };
    struct json *json = firefox->json;
    json_begin_object(json, "meta");
    json_uint(json, "version", GECKO_PROFILE_VERSION);
    json_uint(json, "preprocessedProfileVersion", PROCESSED_PROFILE_VERSION);
    json_string(json, "product", basename(firefox->analysis->trace->processes.items[0].executable));
    json_string(json, "importedFrom", "spantrace " SPANTRACE_VERSION);
    json_uint(json, "processType", 0);
    json_uint(json, "stackwalk", 0);
    json_boolean(json, "symbolicated", true); // so it asks no symbol server
    json_boolean(json, "symbolicationNotSupported", true);
    json_boolean(json, "sourceCodeIsNotOnSearchfox", true);
    write_ms(json, "interval",
             firefox->samples.cpu_samples.added ? cpu_sample_ns(&firefox->analysis->result->cpu)
                                                : END_MARGIN_NS);
    write_ms(json, "startTime", firefox->analysis->trace->header.start_unix_ns);
    write_ms(json, "profilingStartTime", firefox->tracks->start_ns);
    write_ms(json, "profilingEndTime", firefox->tracks->end_ns + END_MARGIN_NS);
    if (firefox->samples.has_cpu_time) {
        json_begin_object(json, "sampleUnits");
        json_string(json, "time", "ms");
        json_string(json, "eventDelay", "ms");
        json_string(json, "threadCPUDelta", "ns");
        json_end_object(json);
    }
    // Left to itself, the viewer hides threads without spans as idle.
    if (thread_count <= MOST_THREADS_SHOWN)
        JSON_ARRAY(json, "initialVisibleThreads", thread_count, write_index(json, i));
    JSON_ARRAY(json, "categories", COUNT_OF(categories), write_category(json, i));
    markers_write_schema(json);
    write_warnings(firefox->analysis, json);
    json_end_object(json);
}

static void write_profile(struct firefox *firefox, FILE *out) {
    struct json *json = firefox->json = json_open(out);
    json_begin_object(json, NULL);
    write_meta(firefox, firefox->analysis->result->thread_count);
    json_empty_array(json, "libs");
    write_threads(firefox);
    JSON_ARRAY(json, "counters", firefox->tracks->processes.count, write_memory_track(firefox, i));
    shared_tables_write(&firefox->shared, json);
    json_end_view(json);
}

static bool write_firefox(const struct export_job *job, struct error *error) {
    struct timed_events events = {job, add_span, .on_point = add_point};
    struct firefox firefox = {
        .analysis = job->analysis,
        .tracks = &events.tracks,
        .shared.labels = labels_create(job->analysis, NULL, true),
        .markers = {.catalog = job->analysis->catalog, .strings = &firefox.shared.strings},
        .samples.stretches.limit = 2 * job->max_events, // a span has two edges
        .samples.cpu_samples.limit = job->max_events,
        .allocations = {.blocks.limit = job->max_events, .tracks = &events.tracks},
    };
    events.context = &firefox;
    bool is_gathered = gather(&firefox, &events, error);
    if (is_gathered)
        write_profile(&firefox, job->out);
    shared_tables_release(&firefox.shared);
    markers_release(&firefox.markers);
    time_samples_release(&firefox.samples);
    native_allocations_release(&firefox.allocations);
    for (size_t i = 0; i < firefox.heaps.count; i++)
        free(firefox.heaps.items[i].items);
    free(firefox.heaps.items);
    free(firefox.thread_indexes.items);
    timed_events_release(&events);
    return is_gathered;
}

const struct export_format firefox_format = {.write = write_firefox, .default_max_events = 250000};
