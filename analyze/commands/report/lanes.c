#include "analyze/commands/report/lanes.h"

#include "analyze/model/costs/sort_key.h"

#include <string.h>

enum {
    MAX_BOXES = 40000,
    MAX_LANES = 200,
    MAX_ROWS = 48,
    DETAIL_BUDGET_BYTES = 400000, // of the instances' labels
};

struct lane {
    uint64_t busy_ns;
    uint64_t span_count;
    bool is_shown;
    ARRAY(ARRAY(uint32_t)) rows; // of events, outermost first; filled when it is written
};

struct model lane_boxes_model(struct lanes *lanes, struct catalog *catalog) {
    lanes->spans = (struct span_events){catalog, MAX_BOXES, MERGE_BY_DEPTH, .most_depth = MAX_ROWS};
    return span_events_model(&lanes->spans);
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct lanes *lanes = context;
    struct lane *lane = ARRAY_AT(&lanes->threads, span->thread);
    lane->span_count += span->kind != SPAN_ROOT;
    lane->busy_ns += span->depth == 1 ? span->end_ns - span->start_ns : 0;
    lanes->too_deep_spans += span->depth > MAX_ROWS;
}

struct model lane_sums_model(struct lanes *lanes) {
    return (struct model){.listener = {.context = lanes, .on_span_end = on_span_end}};
}

static void fill_rows(struct lanes *lanes) {
    const struct span_event *events = lanes->spans.events.items;
    uint8_t *depths = xcalloc(lanes->spans.events.count, sizeof *depths);
    for (uint32_t i = 0; i < lanes->spans.events.count; i++) {
        struct lane *lane = &lanes->threads.items[events[i].thread];
        depths[i] = events[i].parent == NO_ID ? 0 : depths[events[i].parent] + 1;
        if (!lane->is_shown)
            continue;
        __auto_type row = ARRAY_AT(&lane->rows, depths[i]);
        ARRAY_PUSH(row, i);
    }
    free(depths);
}

struct lane_writer {
    const struct span_event *events;
    struct json *json;
    const struct analysis *analysis;
    struct page_labels *labels;
    size_t detail_bytes;
    size_t label_limit_bytes;
};

// Once names have used up their room, a box is drawn as if it had several.
static int64_t box_label(struct lane_writer *writer, const struct span_event *box) {
    if (box->name == NO_ID || writer->labels->size_bytes > writer->label_limit_bytes)
        return -1;
    return page_span_label(writer->labels, catalog_name(writer->analysis->catalog, box->name));
}

static void write_box(struct lane_writer *writer, const struct span_event *box) {
    struct json *json = writer->json;
    json_begin_array(json, NULL);
    json_uint(json, NULL, box->start_ns);
    json_uint(json, NULL, box->end_ns - box->start_ns);
    json_int(json, NULL, box_label(writer, box));
    json_uint(json, NULL, box->instances);
    json_uint(json, NULL, box->total[EVENT_METRIC(METRIC_ALLOCATED_BYTES)]);
    if (box->label && (writer->detail_bytes += strlen(box->label)) <= DETAIL_BUDGET_BYTES)
        json_page_text(json, NULL, box->label);
    json_end_array(json);
}

static void write_lane(struct lane_writer *writer, const struct lane *lane, uint32_t id) {
    struct json *json = writer->json;
    const struct analysis *analysis = writer->analysis;
    const struct thread_info *thread = &analysis->catalog->threads.items[id];
    json_begin_object(json, NULL);
    json_uint(json, "pid", analysis->trace->processes.items[thread->process].pid);
    json_uint(json, "tid", thread->tid);
    json_page_text(json, "name", catalog_name(analysis->catalog, thread->name));
    json_uint(json, "span_count", lane->span_count);
    json_begin_array(json, "rows");
    for (size_t row = 0; row < lane->rows.count; row++) {
        JSON_ARRAY(json, NULL, lane->rows.items[row].count,
                   write_box(writer, &writer->events[lane->rows.items[row].items[i]]));
    }
    json_end_array(json);
    json_end_object(json);
}

void json_lanes(struct json *json, struct lanes *lanes, const struct analysis *analysis,
                struct page_labels *labels) {
    ARRAY(struct ranked) used = {0};
    for (uint32_t id = 0; id < lanes->threads.count; id++)
        if (lanes->threads.items[id].span_count)
            ARRAY_PUSH(&used, (struct ranked){lanes->threads.items[id].busy_ns, NULL, id});
    sort_ranked(used.items, used.count);
    size_t shown = used.count < MAX_LANES ? used.count : MAX_LANES;
    for (size_t i = 0; i < shown; i++)
        lanes->threads.items[used.items[i].id].is_shown = true;
    fill_rows(lanes);

    struct lane_writer writer = {lanes->spans.events.items,
                                 json,
                                 analysis,
                                 labels,
                                 0,
                                 labels->size_bytes + DETAIL_BUDGET_BYTES};
    json_begin_object(json, "threads");
    json_uint(json, "resolution_ns", lanes->spans.run_ns + lanes->spans.longest_merged_ns);
    json_uint(json, "omitted_threads", used.count - shown);
    json_uint(json, "too_deep", lanes->too_deep_spans);
    json_begin_array(json, "lanes");
    for (uint32_t id = 0; id < lanes->threads.count; id++)
        if (lanes->threads.items[id].is_shown)
            write_lane(&writer, &lanes->threads.items[id], id);
    json_end_array(json);
    json_boolean(json, "lacks_labels", writer.detail_bytes > DETAIL_BUDGET_BYTES);
    json_end_object(json);
    free(used.items);
}

void lanes_release(struct lanes *lanes) {
    for (size_t thread = 0; thread < lanes->threads.count; thread++) {
        struct lane *lane = &lanes->threads.items[thread];
        for (size_t row = 0; row < lane->rows.count; row++)
            free(lane->rows.items[row].items);
        free(lane->rows.items);
    }
    free(lanes->threads.items);
    span_events_release(&lanes->spans);
}
