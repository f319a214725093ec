#include "analyze/commands/report/lanes.h"

#include "analyze/model/costs/sort_key.h"

#include <string.h>

enum {
    MAX_SPARE_BOXES = 40000,
    MAX_LANES = 200,
    MAX_ROWS = 48,
    FINEST_RESOLUTION_NS = 100,
    DETAIL_BUDGET_BYTES = 400000, // of the instances' labels
};

struct box {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t count;
    uint64_t allocated_bytes;
    uint32_t name; // NO_ID for several
    char *detail;  // the label of a lone instance, or NULL
};

struct lane_row {
    ARRAY(struct box) boxes; // in order of time
};

struct lane {
    ARRAY(struct lane_row) rows; // outermost first
    uint64_t busy_ns;
    uint64_t span_count;
};

// False if the two do not lie within the resolution.
static bool absorb(struct box *box, const struct box *next, uint64_t resolution_ns) {
    if (!resolution_ns || next->end_ns - box->start_ns > resolution_ns)
        return false;
    box->end_ns = next->end_ns;
    box->count += next->count;
    add_saturating(&box->allocated_bytes, next->allocated_bytes);
    box->name = box->name == next->name ? box->name : NO_ID;
    free(box->detail);
    box->detail = NULL;
    return true;
}

static void merge_row(struct lanes *lanes, struct lane_row *row) {
    size_t kept = 0;
    for (size_t i = 0; i < row->boxes.count; i++) {
        struct box *box = &row->boxes.items[i];
        if (kept && absorb(&row->boxes.items[kept - 1], box, lanes->resolution_ns)) {
            free(box->detail);
            lanes->spare_boxes--;
        } else {
            row->boxes.items[kept++] = *box;
        }
    }
    row->boxes.count = kept;
}

static void coarsen(struct lanes *lanes) {
    while (lanes->spare_boxes > MAX_SPARE_BOXES * 3 / 4) {
        lanes->resolution_ns =
            lanes->resolution_ns ? 2 * lanes->resolution_ns : FINEST_RESOLUTION_NS;
        for (size_t thread = 0; thread < lanes->threads.count; thread++)
            for (size_t i = 0; i < lanes->threads.items[thread].rows.count; i++)
                merge_row(lanes, &lanes->threads.items[thread].rows.items[i]);
    }
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct lanes *lanes = context;
    if (span->kind == SPAN_ROOT)
        return;
    struct lane *lane = ARRAY_AT(&lanes->threads, span->thread);
    lane->span_count++;
    lane->busy_ns += span->depth == 1 ? span->end_ns - span->start_ns : 0;
    if (span->depth > MAX_ROWS) {
        lanes->too_deep_spans++;
        return;
    }
    struct lane_row *row = ARRAY_AT(&lane->rows, span->depth - 1);
    struct box box = {span->start_ns, span->end_ns, 1, span->total.allocated_bytes,
                      span->name,     NULL};
    if (row->boxes.count) {
        if (absorb(&row->boxes.items[row->boxes.count - 1], &box, lanes->resolution_ns))
            return;
        lanes->spare_boxes++;
    }
    box.detail = span->label ? xstrdup(span->label) : NULL;
    ARRAY_PUSH(&row->boxes, box);
    if (lanes->spare_boxes > MAX_SPARE_BOXES)
        coarsen(lanes);
}

struct model lanes_model(struct lanes *lanes) {
    return (struct model){{.context = lanes, .on_span_end = on_span_end}, NULL};
}

struct lane_writer {
    struct json *json;
    const struct analysis *analysis;
    struct page_labels *labels;
    size_t detail_bytes;
    size_t label_limit_bytes;
};

// Once names have used up their room, a box is drawn as if it had several.
static int64_t box_label(struct lane_writer *writer, const struct box *box) {
    if (box->name == NO_ID || writer->labels->size_bytes > writer->label_limit_bytes)
        return -1;
    return page_span_label(writer->labels, catalog_name(writer->analysis->catalog, box->name));
}

static void write_box(struct lane_writer *writer, const struct box *box) {
    struct json *json = writer->json;
    json_begin_array(json, NULL);
    json_uint(json, NULL, box->start_ns);
    json_uint(json, NULL, box->end_ns - box->start_ns);
    json_int(json, NULL, box_label(writer, box));
    json_uint(json, NULL, box->count);
    json_uint(json, NULL, box->allocated_bytes);
    if (box->detail && (writer->detail_bytes += strlen(box->detail)) <= DETAIL_BUDGET_BYTES)
        json_page_text(json, NULL, box->detail);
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
        json_begin_array(json, NULL);
        for (size_t i = 0; i < lane->rows.items[row].boxes.count; i++)
            write_box(writer, &lane->rows.items[row].boxes.items[i]);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void json_lanes(struct json *json, const struct lanes *lanes, const struct analysis *analysis,
                struct page_labels *labels) {
    static const struct label no_name = {.name = ""};
    ARRAY(struct ranked) used = {0};
    for (uint32_t id = 0; id < lanes->threads.count; id++)
        if (lanes->threads.items[id].span_count)
            ARRAY_PUSH(&used, (struct ranked){lanes->threads.items[id].busy_ns, &no_name, id});
    sort_ranked(used.items, used.count);
    size_t shown = used.count < MAX_LANES ? used.count : MAX_LANES;
    bool *is_shown = xcalloc(lanes->threads.count, sizeof *is_shown);
    for (size_t i = 0; i < shown; i++)
        is_shown[used.items[i].id] = true;

    struct lane_writer writer = {json, analysis, labels, 0,
                                 labels->size_bytes + DETAIL_BUDGET_BYTES};
    json_begin_object(json, "threads");
    json_uint(json, "resolution_ns", lanes->resolution_ns);
    json_uint(json, "omitted_threads", used.count - shown);
    json_uint(json, "too_deep", lanes->too_deep_spans);
    json_begin_array(json, "lanes");
    for (uint32_t id = 0; id < lanes->threads.count; id++)
        if (is_shown[id])
            write_lane(&writer, &lanes->threads.items[id], id);
    json_end_array(json);
    json_boolean(json, "lacks_labels", writer.detail_bytes > DETAIL_BUDGET_BYTES);
    json_end_object(json);
    free(is_shown);
    free(used.items);
}

void lanes_release(struct lanes *lanes) {
    for (size_t thread = 0; thread < lanes->threads.count; thread++) {
        struct lane *lane = &lanes->threads.items[thread];
        for (size_t row = 0; row < lane->rows.count; row++) {
            for (size_t i = 0; i < lane->rows.items[row].boxes.count; i++)
                free(lane->rows.items[row].boxes.items[i].detail);
            free(lane->rows.items[row].boxes.items);
        }
        free(lane->rows.items);
    }
    free(lanes->threads.items);
}
