#include "analyze/present/page/lanes.h"

#include "analyze/model/costs/sort_key.h"

#include <string.h>

enum {
    MAX_BOXES = 40000,
    MAX_TASKS = 500,
    MAX_WAITS = 10000,
    MAX_ROWS = 48,
    DETAIL_BUDGET_BYTES = 400000, // of the instances' labels
};

struct lane {
    bool is_shown;
    ARRAY(ARRAY(uint32_t)) rows; // of events, outermost first
};

struct model lanes_model(struct span_events *spans, struct catalog *catalog) {
    *spans = (struct span_events){catalog, MAX_BOXES, MERGE_BY_DEPTH, .most_depth = MAX_ROWS};
    return span_events_model(spans);
}

struct model task_lanes_model(struct task_lives *tasks) {
    *tasks = (struct task_lives){MAX_TASKS, MAX_WAITS, .merges_rest = false};
    return task_lives_model(tasks);
}

static void fill_rows(struct lane *lanes, const struct span_events *spans) {
    uint8_t *depths = xcalloc(spans->events.count, sizeof *depths);
    for (uint32_t i = 0; i < spans->events.count; i++) {
        const struct span_event *event = &spans->events.items[i];
        depths[i] = event->parent == NO_ID ? 0 : depths[event->parent] + 1;
        if (!lanes[event->thread].is_shown)
            continue;
        __auto_type row = ARRAY_AT(&lanes[event->thread].rows, depths[i]);
        ARRAY_PUSH(row, i);
    }
    free(depths);
}

struct lane_writer {
    const struct span_events *spans;
    struct json *json;
    const struct analysis *analysis;
    struct page_labels *labels;
    uint64_t shortest_labelled_ns;
    size_t label_limit_bytes;
};

// Once names have used up their room, a box is drawn as if it had several.
static int64_t box_label(struct lane_writer *writer, const struct span_event *box) {
    if (box->name == NO_ID || writer->labels->size_bytes > writer->label_limit_bytes)
        return -1;
    return page_span_label(writer->labels, catalog_name(writer->analysis->catalog, box->name));
}

void json_lane_box(struct json *json, const char *key, const struct span_box *box, int64_t label) {
    json_begin_array(json, key);
    json_uint(json, NULL, box->start_ns);
    json_uint(json, NULL, box->end_ns - box->start_ns);
    json_int(json, NULL, label);
    json_uint(json, NULL, box->instances);
    json_uint(json, NULL, box->allocated_bytes);
    json_uint(json, NULL, box->allocations);
    json_uint(json, NULL, box->is_unfinished);
    if (box->label.bytes) {
        char *text = xasprintf("%.*s", (int)box->label.size, box->label.bytes);
        json_page_text(json, NULL, text);
        free(text);
    }
    json_end_array(json);
}

static void write_box(struct lane_writer *writer, const char *key, const struct span_event *event) {
    struct span_box box = {event->start_ns,
                           event->end_ns,
                           event->instances,
                           event->total[EVENT_METRIC(METRIC_ALLOCATIONS)],
                           event->total[EVENT_METRIC(METRIC_ALLOCATED_BYTES)],
                           .is_unfinished = event->is_unfinished};
    if (event->label && (key || event->end_ns - event->start_ns >= writer->shortest_labelled_ns))
        box.label = (struct byte_range){(uint8_t *)event->label, strlen(event->label)};
    json_lane_box(writer->json, key, &box, box_label(writer, event));
}

// The longest spans of all threads keep their labels, as far as those fit.
static uint64_t find_shortest_labelled(const struct span_events *spans) {
    ARRAY(struct ranked) labelled = {0};
    for (const struct span_event *event = spans->events.items;
         event < spans->events.items + spans->events.count; event++)
        if (event->label)
            ARRAY_PUSH(&labelled, (struct ranked){event->end_ns - event->start_ns, NULL,
                                                  (uint32_t)strlen(event->label)});
    sort_ranked(labelled.items, labelled.count);
    uint64_t shortest_ns = 0;
    for (size_t i = 0, size_bytes = 0; i < labelled.count && !shortest_ns; i++)
        if ((size_bytes += labelled.items[i].id) > DETAIL_BUDGET_BYTES)
            shortest_ns = labelled.items[i].weight + 1;
    free(labelled.items);
    return shortest_ns;
}

static void write_lane(struct lane_writer *writer, const struct lane *lane, uint32_t id) {
    struct json *json = writer->json;
    json_begin_object(json, NULL);
    json_page_thread(json, writer->analysis, id);
    json_uint(json, "span_count", writer->spans->threads.items[id].span_count);
    json_begin_array(json, "rows");
    for (size_t row = 0; row < lane->rows.count; row++) {
        JSON_ARRAY(
            json, NULL, lane->rows.items[row].count,
            write_box(writer, NULL, &writer->spans->events.items[lane->rows.items[row].items[i]]));
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_task(struct lane_writer *writer, const struct task_life *life) {
    struct json *json = writer->json;
    const struct analysis *analysis = writer->analysis;
    uint32_t process = analysis->catalog->threads.items[life->event.thread].process;
    json_begin_object(json, NULL);
    json_uint(json, "pid", analysis->trace->processes.items[process].pid);
    write_box(writer, "box", &life->event);
    json_uint(json, "time_ns", life->time_ns);
    const struct task_wait *waits = life->waits.items;
    JSON_ARRAY(json, "waits", 2 * life->waits.count,
               json_uint(json, NULL, i % 2 ? waits[i / 2].end_ns : waits[i / 2].start_ns));
    json_end_object(json);
}

void json_lanes(struct json *json, const struct span_events *spans, const struct task_lives *tasks,
                const struct analysis *analysis, struct page_labels *labels) {
    ARRAY(struct ranked) used = {0};
    for (uint32_t id = 0; id < spans->threads.count; id++)
        if (spans->threads.items[id].span_count)
            ARRAY_PUSH(&used, (struct ranked){spans->threads.items[id].busy_ns, NULL, id});
    sort_ranked(used.items, used.count);
    size_t shown = used.count < MAX_LANES ? used.count : MAX_LANES;
    struct lane *lanes = xcalloc(spans->threads.count, sizeof *lanes);
    for (size_t i = 0; i < shown; i++)
        lanes[used.items[i].id].is_shown = true;
    fill_rows(lanes, spans);

    struct lane_writer writer = {spans,
                                 json,
                                 analysis,
                                 labels,
                                 find_shortest_labelled(spans),
                                 labels->size_bytes + DETAIL_BUDGET_BYTES};
    json_begin_object(json, "threads");
    json_uint(json, "resolution_ns", spans->run_ns + spans->longest_merged_ns);
    json_uint(json, "omitted_threads", used.count - shown);
    json_uint(json, "too_deep", spans->too_deep_count);
    json_uint(json, "omitted_tasks", tasks->task_count - tasks->lives.count);
    json_uint(json, "shortest_wait_ns", tasks->shortest_wait_ns);
    JSON_ARRAY(json, "tasks", tasks->lives.count, write_task(&writer, &tasks->lives.items[i]));
    json_begin_array(json, "lanes");
    for (uint32_t id = 0; id < spans->threads.count; id++) {
        if (lanes[id].is_shown)
            write_lane(&writer, &lanes[id], id);
        for (size_t row = 0; row < lanes[id].rows.count; row++)
            free(lanes[id].rows.items[row].items);
        free(lanes[id].rows.items);
    }
    json_end_array(json);
    json_uint(json, "shortest_labelled_ns", writer.shortest_labelled_ns);
    json_end_object(json);
    free(lanes);
    free(used.items);
}
