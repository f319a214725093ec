#include "analyze/commands/export/firefox/markers.h"

#include "analyze/commands/export/export.h"
#include "analyze/commands/export/firefox/columns.h"

enum marker_phase { PHASE_INSTANT, PHASE_INTERVAL };

struct marker {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t merged;      // how many it stands for; 0 for a single one
    uint64_t allocations; // these four are totals
    uint64_t allocated_bytes;
    uint64_t freed_bytes;
    uint64_t persistent_bytes;
    uint32_t name; // these two are the profile's strings
    uint32_t label;
    uint32_t first_counter;
    uint32_t counter_count;
    enum category category;
    enum marker_phase phase;
    const char *state; // or NULL
};

static const struct {
    const char *key, *label, *format;
} fields[] = {
    {"label", "Label", "unique-string"},         {"state", "State", "string"},
    {"merged", "Merged instances", "integer"},   {"allocations", "Allocations", "integer"},
    {"allocated_bytes", "Allocated", "bytes"},   {"freed_bytes", "Freed", "bytes"},
    {"persistent_bytes", "Persistent", "bytes"},
};

static void add_marker(struct markers *markers, uint32_t thread, const struct marker *marker) {
    __auto_type list = ARRAY_AT(&markers->threads, thread);
    ARRAY_PUSH(list, *marker);
}

static const char *state_of(const struct span_event *span) {
    if (span->is_unfinished)
        return "unfinished";
    if (span->is_suspended || is_task_stretch(span))
        return span->is_suspended ? "suspended" : "running";
    return span->kind == SPAN_CARRIED     ? "carried"
           : span->kind == SPAN_INHERITED ? "inherited"
                                          : NULL;
}

static struct marker marker_of(struct markers *markers, const struct span_event *span) {
    bool is_root = span->kind == SPAN_ROOT;
    const uint64_t *values = is_root ? span->self : span->total;
    const char *name = is_root ? "[no span]" : catalog_name(markers->catalog, span->name);
    struct marker marker = {
        .start_ns = is_root ? span->end_ns : span->start_ns,
        .end_ns = span->end_ns,
        .merged = span->is_merged ? span->begun : 0,
        .allocations = values[EVENT_METRIC(METRIC_ALLOCATIONS)],
        .allocated_bytes = values[EVENT_METRIC(METRIC_ALLOCATED_BYTES)],
        .freed_bytes = values[EVENT_METRIC(METRIC_FREED_BYTES)],
        .persistent_bytes = values[EVENT_METRIC(METRIC_PERSISTENT_BYTES)],
        .name = string_intern(markers->strings, name),
        .label =
            span->label && !span->is_merged ? string_intern(markers->strings, span->label) : NO_ID,
        .first_counter = markers->counters.count,
        .counter_count = span->counters.count,
        .category = is_root || span->path == NO_ID ? CATEGORY_OTHER : CATEGORY_SPAN,
        .phase = is_root ? PHASE_INSTANT : PHASE_INTERVAL,
        .state = state_of(span),
    };
    for (size_t i = 0; i < span->counters.count; i++)
        ARRAY_PUSH(&markers->counters, span->counters.items[i]);
    return marker;
}

void markers_add_span(struct markers *markers, const struct span_event *span) {
    struct marker marker = marker_of(markers, span);
    add_marker(markers, span->thread, &marker);
}

// The viewer has rows for each name, so a suffix keeps these apart from the task's runs.
static uint32_t name_with(struct markers *markers, const struct span_event *task,
                          const char *suffix) {
    char *text = xasprintf("%s [%s]", catalog_name(markers->catalog, task->name), suffix);
    uint32_t name = string_intern(markers->strings, text);
    free(text);
    return name;
}

void markers_add_task(struct markers *markers, const struct task_life *life) {
    const struct span_event *task = &life->event;
    struct marker whole = marker_of(markers, task);
    whole.name = name_with(markers, task, "task");
    whole.state = task->is_unfinished ? whole.state : NULL;
    add_marker(markers, task->thread, &whole);
    struct marker wait = {.name = life->waits.count ? name_with(markers, task, "waiting") : NO_ID,
                          .label = whole.label,
                          .category = CATEGORY_OTHER,
                          .phase = PHASE_INTERVAL};
    for (size_t i = 0; i < life->waits.count; i++) {
        wait.start_ns = life->waits.items[i].start_ns;
        wait.end_ns = life->waits.items[i].end_ns;
        add_marker(markers, task->thread, &wait);
    }
}

void markers_add_marks(struct markers *markers, const struct mark_table *marks) {
    for (size_t i = 0; i < marks->slices.rows.count; i++) {
        const struct slice_row *row = &marks->slices.rows.items[i];
        const char *name = string_text(&marks->names, row->key[MARK_NAME]);
        struct marker marker = {
            .start_ns = row->start_ns,
            .end_ns = row->start_ns,
            .merged = row->value[MARK_COUNT] > 1 ? row->value[MARK_COUNT] : 0,
            .name = string_intern(markers->strings, name),
            .label = NO_ID,
            .category = CATEGORY_MARK,
            .phase = PHASE_INSTANT,
        };
        add_marker(markers, row->key[ROW_THREAD], &marker);
    }
}

static void write_counter_column(struct json *json, const char *type) {
    json_begin_object(json, NULL);
    json_string(json, "type", type);
    json_end_object(json);
}

static void write_fields(struct json *json) {
    json_begin_array(json, "fields");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_begin_object(json, NULL);
        json_string(json, "key", fields[i].key);
        json_string(json, "label", fields[i].label);
        json_string(json, "format", fields[i].format);
        json_end_object(json);
    }
    json_begin_object(json, NULL);
    json_string(json, "key", "counters");
    json_string(json, "label", "Counters");
    json_begin_object(json, "format");
    json_string(json, "type", "table");
    JSON_ARRAY(json, "columns", 2, write_counter_column(json, i ? "integer" : "string"));
    json_end_object(json);
    json_end_object(json);
    json_end_array(json);
}

// Only marks show above a thread's track, which spans would fill.
static void write_type(struct json *json, bool is_mark) {
    static const char *const places[] = {"marker-chart", "marker-table", "timeline-overview"};
    json_begin_object(json, NULL);
    json_string(json, "name", is_mark ? "Mark" : "Span");
    json_string(json, "chartLabel", "{marker.data.label}");
    json_string(json, "tableLabel", "{marker.data.label}");
    JSON_ARRAY(json, "display", COUNT_OF(places) - !is_mark, json_string(json, NULL, places[i]));
    write_fields(json);
    json_end_object(json);
}

void markers_write_schema(struct json *json) {
    JSON_ARRAY(json, "markerSchema", 2, write_type(json, i));
}

static void write_unless_zero(struct json *json, const char *key, uint64_t value) {
    if (value)
        json_uint(json, key, value);
}

static void write_counter(const struct markers *markers, size_t index, struct json *json) {
    json_begin_array(json, NULL);
    json_string(json, NULL, catalog_name(markers->catalog, markers->counters.items[index].name));
    json_int(json, NULL, markers->counters.items[index].value);
    json_end_array(json);
}

static void write_data(const struct markers *markers, const struct marker *marker,
                       struct json *json) {
    json_begin_object(json, NULL);
    json_string(json, "type", marker->category == CATEGORY_MARK ? "Mark" : "Span");
    if (marker->label != NO_ID)
        json_uint(json, "label", marker->label);
    if (marker->state)
        json_string(json, "state", marker->state);
    write_unless_zero(json, "merged", marker->merged);
    write_unless_zero(json, "allocations", marker->allocations);
    write_unless_zero(json, "allocated_bytes", marker->allocated_bytes);
    write_unless_zero(json, "freed_bytes", marker->freed_bytes);
    write_unless_zero(json, "persistent_bytes", marker->persistent_bytes);
    if (marker->counter_count)
        JSON_ARRAY(json, "counters", marker->counter_count,
                   write_counter(markers, marker->first_counter + i, json));
    json_end_object(json);
}

static int compare_markers(const void *left, const void *right) {
    const struct marker *a = left, *b = right;
    return compare_numbers(a->start_ns, b->start_ns) ?: compare_numbers(b->end_ns, a->end_ns);
}

void markers_write(struct markers *markers, uint32_t thread, struct json *json) {
    size_t count = ARRAY_AT(&markers->threads, thread)->count;
    struct marker *list = markers->threads.items[thread].items;
    ARRAY_SORT(&markers->threads.items[thread], compare_markers);
    begin_table(json, "markers", count);
    JSON_ARRAY(json, "name", count, write_index(json, list[i].name));
    JSON_ARRAY(json, "startTime", count, write_ms(json, NULL, list[i].start_ns));
    JSON_ARRAY(json, "endTime", count, write_ms(json, NULL, list[i].end_ns));
    JSON_ARRAY(json, "phase", count, write_index(json, list[i].phase));
    JSON_ARRAY(json, "category", count, write_index(json, list[i].category));
    JSON_ARRAY(json, "data", count, write_data(markers, &list[i], json));
    json_end_object(json);
}

void markers_release(struct markers *markers) {
    for (size_t i = 0; i < markers->threads.count; i++)
        free(markers->threads.items[i].items);
    free(markers->threads.items);
    free(markers->counters.items);
}
