#include "analyze/commands/export/firefox/samples.h"

#include "analyze/commands/export/export.h"
#include "analyze/commands/export/firefox/columns.h"
#include "analyze/read/metrics_record.h"

enum { STRETCH_PATH = 1 };
enum { STRETCH_LENGTH_NS, STRETCH_SELF_NS, STRETCH_CPU_NS };
enum { SAMPLE_PATH = 1, SAMPLE_STACK };
enum { SAMPLE_CPU_NS };

struct sampled_thread {
    ARRAY(uint32_t) open_paths;
    bool has_spans;
    uint64_t since_ns; // these three are of the current stretch
    uint64_t flush_ns;
    uint64_t cpu_ns;
    size_t first_row, row_count; // once finished
};

static void end_stretch(struct time_samples *samples, uint32_t id, uint64_t time_ns) {
    struct sampled_thread *thread = ARRAY_AT(&samples->threads, id);
    uint64_t length_ns = time_ns - thread->since_ns;
    if (thread->open_paths.count && (length_ns || thread->cpu_ns)) {
        uint32_t path = thread->open_paths.items[thread->open_paths.count - 1];
        bool has_self_time = path != ROOT_PATH && length_ns > thread->flush_ns;
        struct slice_row row = {
            thread->since_ns,
            thread->since_ns,
            {id, path},
            {length_ns, has_self_time ? length_ns - thread->flush_ns : 0, thread->cpu_ns}};
        slice_table_add(&samples->stretches, &row);
    }
    thread->since_ns = time_ns;
    thread->flush_ns = thread->cpu_ns = 0;
}

static void on_stretch_begin(void *context, const struct span_instance *span) {
    struct time_samples *samples = context;
    end_stretch(samples, span->thread, span->start_ns);
    ARRAY_PUSH(&samples->threads.items[span->thread].open_paths, span->path);
    samples->threads.items[span->thread].has_spans |= span->path != ROOT_PATH;
}

static void on_stretch_end(void *context, const struct span_instance *span) {
    struct time_samples *samples = context;
    end_stretch(samples, span->thread, span->end_ns);
    samples->threads.items[span->thread].open_paths.count--;
}

static void on_flush(void *context, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    struct time_samples *samples = context;
    ARRAY_AT(&samples->threads, thread)->flush_ns += end_ns - start_ns;
}

static void on_metrics(void *context, const struct span_instance *span, struct byte_range payload) {
    struct time_samples *samples = context;
    struct metrics_record record;
    if (metrics_record_decode(payload, &record) && metrics_record_is_measurement(&record) &&
        metrics_record_has(&record, SPAN_METRIC_CPU_TIME)) {
        ARRAY_AT(&samples->threads, span->thread)->cpu_ns += record.values[SPAN_METRIC_CPU_TIME];
        samples->has_cpu_time = true;
    }
}

static void on_cpu_sample(void *context, const struct cpu_sample *sample) {
    struct time_samples *samples = context;
    struct slice_row row = {sample->time_ns,
                            sample->time_ns,
                            {sample->thread, sample->path, sample->stack},
                            {sample->cpu_ns}};
    slice_table_add(&samples->cpu_samples, &row);
    samples->has_cpu_time = true;
}

static int compare_rows(const void *left, const void *right) {
    const struct slice_row *a = left, *b = right;
    return compare_numbers(a->key[ROW_THREAD], b->key[ROW_THREAD])
               ?: compare_numbers(a->start_ns, b->start_ns);
}

static void finish_cpu_samples(struct time_samples *samples) {
    ARRAY_SORT(&samples->cpu_samples.rows, compare_rows);
    for (size_t i = 0; i < samples->cpu_samples.rows.count; i++) {
        struct sampled_thread *thread =
            ARRAY_AT(&samples->threads, samples->cpu_samples.rows.items[i].key[ROW_THREAD]);
        if (!thread->row_count++)
            thread->first_row = i;
    }
}

// A thread's stretches leave no gaps, so merged ones fill their slice when laid end to end.
static void finish(void *context) {
    struct time_samples *samples = context;
    if (samples->cpu_samples.added)
        return finish_cpu_samples(samples);
    struct slice_row *rows = samples->stretches.rows.items;
    size_t count = samples->stretches.rows.count;
    ARRAY_SORT(&samples->stretches.rows, compare_rows);
    for (size_t i = 0; i < count; i++) {
        struct sampled_thread *thread = ARRAY_AT(&samples->threads, rows[i].key[ROW_THREAD]);
        if (thread->row_count++)
            rows[i].start_ns = rows[i - 1].end_ns;
        else
            thread->first_row = i;
        rows[i].end_ns = rows[i].start_ns + rows[i].value[STRETCH_LENGTH_NS];
    }
}

struct model time_samples_model(struct time_samples *samples) {
    return (struct model){{.context = samples,
                           .on_stretch_begin = on_stretch_begin,
                           .on_stretch_end = on_stretch_end,
                           .on_flush = on_flush,
                           .on_cpu_sample = on_cpu_sample,
                           .on_metrics = on_metrics},
                          .finish = finish};
}

static void write_cpu_samples(const struct slice_row *rows, size_t count,
                              struct shared_tables *shared, struct json *json) {
    begin_table(json, "samples", count);
    json_string(json, "weightType", "tracing-ms");
    JSON_ARRAY(json, "time", count, write_ms(json, NULL, rows[i].start_ns));
    JSON_ARRAY(json, "stack", count,
               write_index(json, shared_site_stack(shared, rows[i].key[SAMPLE_PATH],
                                                   rows[i].key[SAMPLE_STACK])));
    JSON_ARRAY(json, "weight", count, write_ms(json, NULL, rows[i].value[SAMPLE_CPU_NS]));
    JSON_ARRAY(json, "threadCPUDelta", count, json_uint(json, NULL, rows[i].value[SAMPLE_CPU_NS]));
    json_end_object(json);
}

// A stretch is two samples. The first has its weight. The second has its CPU time, which the viewer
// takes to be that since the sample before, and keeps the graph from blurring into the next.
void time_samples_write(struct time_samples *samples, uint32_t id, struct shared_tables *shared,
                        struct json *json) {
    const struct sampled_thread *thread = ARRAY_AT(&samples->threads, id);
    if (samples->cpu_samples.added)
        return write_cpu_samples(samples->cpu_samples.rows.items + thread->first_row,
                                 thread->row_count, shared, json);
    // Without samples, the viewer opens on the thread's allocations.
    size_t count = thread->has_spans ? 2 * thread->row_count : 0;
    const struct slice_row *rows = count ? samples->stretches.rows.items + thread->first_row : NULL;
    begin_table(json, "samples", count);
    json_string(json, "weightType", "tracing-ms");
    JSON_ARRAY(json, "time", count,
               write_ms(json, NULL, i % 2 ? rows[i / 2].end_ns : rows[i / 2].start_ns));
    JSON_ARRAY(json, "stack", count,
               write_index(json, shared_span_stack(shared, rows[i / 2].key[STRETCH_PATH])));
    JSON_ARRAY(json, "weight", count,
               write_ms(json, NULL, i % 2 ? 0 : rows[i / 2].value[STRETCH_SELF_NS]));
    if (samples->has_cpu_time)
        JSON_ARRAY(json, "threadCPUDelta", count,
                   json_uint(json, NULL, i % 2 ? rows[i / 2].value[STRETCH_CPU_NS] : 0));
    json_end_object(json);
}

void time_samples_release(struct time_samples *samples) {
    for (size_t i = 0; i < samples->threads.count; i++)
        free(samples->threads.items[i].open_paths.items);
    free(samples->threads.items);
    slice_table_release(&samples->stretches);
    slice_table_release(&samples->cpu_samples);
}
