// A served page's questions about the time axis.
#include "analyze/present/page/questions.h"

#include "analyze/model/costs/sort_key.h"

#include <sys/param.h>

enum { WIDTH_PX = 1200, MAX_ROWS = 200, MATCHES_AT_ONCE = 50 };

struct box_writer {
    struct json *json;
    const struct catalog *catalog;
    struct page_labels labels;
};

static int64_t name_label(struct box_writer *writer, uint32_t name) {
    return name == NO_ID
               ? -1
               : (int64_t)page_span_label(&writer->labels, catalog_name(writer->catalog, name));
}

static bool write_box(void *context, const struct span_box *box) {
    struct box_writer *writer = context;
    json_lane_box(writer->json, NULL, box, name_label(writer, box->name));
    return true;
}

// By thread. The caller frees it.
static bool *choose_threads(const struct report *report, uint32_t pid) {
    const struct analysis *analysis = report->input->analysis;
    bool *is_chosen = xcalloc(report->spans.threads.count, sizeof *is_chosen);
    for (size_t id = 0; id < report->spans.threads.count; id++) {
        uint32_t process = analysis->catalog->threads.items[id].process;
        is_chosen[id] = report->spans.threads.items[id].span_count &&
                        (!pid || analysis->trace->processes.items[process].pid == pid);
    }
    return is_chosen;
}

// About how many outermost spans it has in the range.
static uint64_t count_in_range(const struct indexed_thread *thread, struct time_range range) {
    const struct span_row *row = &thread->rows.items[0];
    uint64_t count = 0;
    for (size_t i = span_row_find(row, range.from_ns);
         i < row->batches.count && row->batches.items[i].sum.start_ns <= range.to_ns; i++)
        count += row->batches.items[i].sum.instances;
    return count;
}

// Of too many, keeps those that are busiest in the range. Returns how many it has left out.
static size_t limit_threads(const struct report *report, const struct question *question,
                            bool *is_chosen) {
    const struct thread_info *threads = report->input->analysis->catalog->threads.items;
    ARRAY(struct ranked) ranked = {0};
    for (uint32_t id = 0; id < report->spans.threads.count; id++)
        if (is_chosen[id])
            ARRAY_PUSH(&ranked,
                       (struct ranked){
                           threads[id].tid == question->tid
                               ? UINT64_MAX
                               : count_in_range(&report->spans.threads.items[id], question->range),
                           NULL, id});
    sort_ranked(ranked.items, ranked.count);
    for (size_t i = MAX_LANES; i < ranked.count; i++)
        is_chosen[ranked.items[i].id] = false;
    free(ranked.items);
    return ranked.count - MIN(ranked.count, MAX_LANES);
}

void json_lanes_in_range(struct json *json, struct report *report,
                         const struct question *question) {
    const struct analysis *analysis = report->input->analysis;
    struct span_index *index = &report->spans;
    struct box_writer writer = {json, .catalog = analysis->catalog};
    struct time_range range = question->range;
    uint64_t resolution_ns = (MIN(range.to_ns, MAX_TIME_NS) - range.from_ns) / WIDTH_PX;
    bool *is_chosen = choose_threads(report, question->pid);
    json_uint(json, "omitted_threads", limit_threads(report, question, is_chosen));
    json_string(json, "index_failure", index->error_number ? strerror(index->error_number) : NULL);
    size_t depth_count = 0;
    json_begin_array(json, "lanes");
    for (uint32_t id = 0; id < index->threads.count; id++) {
        const struct indexed_thread *thread = &index->threads.items[id];
        if (!is_chosen[id])
            continue;
        depth_count = MAX(depth_count, thread->rows.count);
        json_begin_object(json, NULL);
        json_page_thread(json, analysis, id);
        json_uint(json, "span_count", thread->span_count);
        json_begin_array(json, "rows");
        for (size_t depth = 0; depth < MIN(thread->rows.count, MAX_ROWS); depth++) {
            json_begin_array(json, NULL);
            visit_row_in_range(index, &thread->rows.items[depth], range, resolution_ns, write_box,
                               &writer);
            json_end_array(json);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_uint(json, "omitted_levels", depth_count - MIN(depth_count, MAX_ROWS));
    json_page_labels(json, &writer.labels);
    page_labels_release(&writer.labels);
    free(is_chosen);
}

void json_span_matches(struct json *json, struct report *report, const struct question *question) {
    const struct analysis *analysis = report->input->analysis;
    struct box_writer writer = {json, .catalog = analysis->catalog};
    bool *is_chosen = choose_threads(report, question->pid);
    span_matches matches =
        find_spans(&report->spans, analysis->catalog, is_chosen, question->search ?: "",
                   question->range.from_ns, MATCHES_AT_ONCE);
    json_boolean(json, "may_have_more", matches.count == MATCHES_AT_ONCE);
    json_begin_array(json, "matches");
    for (const struct span_match *match = matches.items; match < matches.items + matches.count;
         match++) {
        json_begin_object(json, NULL);
        json_page_thread(json, analysis, match->thread);
        json_lane_box(json, "box", &match->box, name_label(&writer, match->box.name));
        json_end_object(json);
    }
    json_end_array(json);
    json_page_labels(json, &writer.labels);
    page_labels_release(&writer.labels);
    span_matches_release(&matches);
    free(is_chosen);
}
