#include "analyze/commands/stats/raw.h"

#include "analyze/commands/stats/stats_json.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1 << 16 };

// An outermost chosen instance and those below it. Its text is whole blocks in the temporary file,
// and then the rest. It is written when the last of them has ended, which may be a task.
struct iteration {
    size_t open_count;
    struct span_instance outermost;
    ARRAY(off_t) blocks;
    ARRAY(char) rest;
    bool has_samples;
};

struct raw_writer {
    const struct selection *selection;
    FILE *out;
    struct json *json;
    ARRAY(struct iteration *) by_slot; // NULL for an instance that is in none
    uint64_t iteration_count;

    FILE *scratch; // one sample's text
    char *scratch_text;
    size_t scratch_bytes;

    FILE *spill; // NULL until it is needed
    off_t spill_bytes;
    ARRAY(off_t) unused_blocks;
    int spill_errno;
};

static void spill_block(struct raw_writer *writer, struct iteration *iteration) {
    off_t offset = writer->spill_bytes;
    if (writer->unused_blocks.count)
        offset = writer->unused_blocks.items[--writer->unused_blocks.count];
    else
        writer->spill_bytes += BLOCK_BYTES;
    errno = ENOSPC; // a short write sets none
    if (!writer->spill_errno &&
        ((!writer->spill && !(writer->spill = tmpfile())) ||
         pwrite(fileno(writer->spill), iteration->rest.items, BLOCK_BYTES, offset) != BLOCK_BYTES))
        writer->spill_errno = errno;
    ARRAY_PUSH(&iteration->blocks, offset);
    iteration->rest.count -= BLOCK_BYTES;
    memmove(iteration->rest.items, iteration->rest.items + BLOCK_BYTES, iteration->rest.count);
}

static void write_values(struct json *json, const struct selection *selection,
                         const struct span_sample *sample) {
    json_begin_object(json, "values");
    for (uint32_t metric = 0; metric < FIRST_COUNTER; metric++)
        if (sample_has(sample, metric) && selection_wants(selection, metric))
            json_stat_value(json, metric_info(metric)->key, metric, sample->values[metric]);
    for (size_t i = 0; i < sample->counter_count; i++) {
        uint32_t metric = FIRST_COUNTER + sample->counters[i].name;
        char *key = metric_key(selection->analysis->catalog, metric);
        if (selection_wants(selection, metric))
            json_int(json, key, sample->counters[i].value);
        free(key);
    }
    json_end_object(json);
}

static bool is_chosen(const struct raw_writer *writer, const struct span_instance *span) {
    return span->path < writer->selection->path_count && writer->selection->levels[span->path];
}

static void add_sample(void *context, const struct span_sample *sample) {
    struct raw_writer *writer = context;
    const struct span_instance *span = sample->span;
    if (!is_chosen(writer, span))
        return;
    struct iteration *iteration = writer->by_slot.items[span->slot];
    rewind(writer->scratch);
    if (iteration->has_samples)
        putc(',', writer->scratch);
    iteration->has_samples = true;
    struct json *json = json_open(writer->scratch);
    json_begin_object(json, NULL);
    json_stats_path(json, "path", writer->selection, span->path);
    json_string(json, "label", span->label);
    json_uint(json, "start_ns", span->start_ns);
    json_boolean(json, "unfinished", span->is_unfinished);
    write_values(json, writer->selection, sample);
    json_end_object(json);
    json_close(json);
    if (fflush(writer->scratch) != 0)
        exit_out_of_memory();
    iteration->rest.items = array_reserve(iteration->rest.items, &iteration->rest.capacity,
                                          iteration->rest.count + writer->scratch_bytes, 1);
    memcpy(iteration->rest.items + iteration->rest.count, writer->scratch_text,
           writer->scratch_bytes);
    iteration->rest.count += writer->scratch_bytes;
    while (iteration->rest.count >= BLOCK_BYTES)
        spill_block(writer, iteration);
}

static void copy_samples(struct raw_writer *writer, const struct iteration *iteration) {
    for (size_t i = 0; i < iteration->blocks.count && !writer->spill_errno; i++) {
        char block[BLOCK_BYTES];
        off_t offset = iteration->blocks.items[i];
        if (pread(fileno(writer->spill), block, sizeof block, offset) == sizeof block)
            fwrite(block, 1, sizeof block, writer->out);
        else
            writer->spill_errno = EIO;
        ARRAY_PUSH(&writer->unused_blocks, offset);
    }
    fwrite(iteration->rest.items, 1, iteration->rest.count, writer->out);
}

static void on_span_begin(void *context, const struct span_instance *span) {
    struct raw_writer *writer = context;
    struct iteration *iteration =
        span->parent_slot == NO_ID ? NULL : writer->by_slot.items[span->parent_slot];
    if (!iteration && is_chosen(writer, span)) {
        iteration = xcalloc(1, sizeof *iteration);
        iteration->outermost = *span;
    }
    if (iteration)
        iteration->open_count++;
    *ARRAY_AT(&writer->by_slot, span->slot) = iteration;
}

static void write_iteration(struct raw_writer *writer, const struct iteration *iteration) {
    const struct span_instance *span = &iteration->outermost;
    struct json *json = writer->json;
    json_begin_object(json, NULL);
    json_uint(json, "index", writer->iteration_count++);
    json_stats_path(json, "path", writer->selection, span->path);
    json_stats_thread(json, writer->selection, span->thread);
    json_uint(json, "start_ns", span->start_ns);
    json_uint(json, "end_ns", span->end_ns);
    json_begin_array(json, "instances");
    putc('\n', writer->out);
    copy_samples(writer, iteration);
    json_end_array(json);
    json_end_object(json);
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct raw_writer *writer = context;
    struct iteration *iteration = writer->by_slot.items[span->slot];
    if (iteration && iteration->outermost.serial == span->serial)
        iteration->outermost.end_ns = span->end_ns;
    if (!iteration || --iteration->open_count)
        return;
    if (iteration->has_samples)
        write_iteration(writer, iteration);
    free(iteration->blocks.items);
    free(iteration->rest.items);
    free(iteration);
}

bool write_raw_samples(const struct selection *selection, FILE *out, struct error *error) {
    struct raw_writer writer = {.selection = selection, .out = out, .json = json_open(out)};
    writer.scratch = open_memstream(&writer.scratch_text, &writer.scratch_bytes);
    if (!writer.scratch)
        exit_out_of_memory();
    json_begin_object(writer.json, NULL);
    json_stats_header(writer.json, selection, "spantrace-stats-raw");
    json_begin_array(writer.json, "iterations");

    // A replay starts the health afresh, and would drop the selection's warnings.
    struct health health = {0};
    health_merge(&health, &selection->analysis->health, "");
    struct sampler sampler = {.on_sample = add_sample,
                              .context = &writer,
                              .gives_latency = selection->choice->options.keeps_latency};
    struct model iterations = {.listener = {.context = &writer,
                                            .on_span_begin = on_span_begin,
                                            .on_span_end = on_span_end}};
    bool done = BUILD_MODELS(selection->analysis, error, sampler_model(&sampler), iterations);
    health_merge(&selection->analysis->health, &health, "");
    health_release(&health);
    sampler_release(&sampler);

    json_end_array(writer.json);
    json_end_object(writer.json);
    json_close(writer.json);
    free(writer.by_slot.items);
    free(writer.unused_blocks.items);
    fclose(writer.scratch);
    free(writer.scratch_text);
    if (writer.spill)
        fclose(writer.spill);
    return done && (!writer.spill_errno || FAIL(error, "--raw: cannot use a file in %s: %s",
                                                P_tmpdir, strerror(writer.spill_errno)));
}
