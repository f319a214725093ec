// Fuzzes decompressed chunks, through the decoder and the replay. The input is a byte of options,
// then columns, each ended by "~~". Every eight make the next chunk of a fixed tree of processes.
#include "analyze/read/generated_code.h"
#include "collector/format/events.h"
#include "collector/format/varint.h"
#include "tests/fuzz/checked_replay.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { SAMPLED = 0x20, OWN_PREFACE = 0x40, PADDING_BYTES = 64 };

static struct byte_range next_column(struct cursor *input) {
    const uint8_t *end = memmem(input->at, cursor_left(input), "~~", 2);
    struct byte_range column = cursor_bytes(input, (size_t)((end ? end : input->end) - input->at));
    cursor_bytes(input, end ? 2 : 0);
    return column;
}

// Padding lets an op that a mutation added find its fields.
static void fill_chunk(struct trace_chunk *chunk, struct cursor *input, bool has_own_preface) {
    uint8_t *out = chunk->plain =
        xcalloc(cursor_left(input) + COLUMN_COUNT * (PADDING_BYTES + 2 * MAX_VARINT_BYTES), 1);
    struct byte_range preface = has_own_preface ? next_column(input) : (struct byte_range){0};
    struct byte_range columns[COLUMN_COUNT];
    for (int i = 0; i < COLUMN_COUNT; i++)
        columns[i] = next_column(input);
    if (has_own_preface) {
        out = mempcpy(out, preface.bytes, preface.size);
    } else {
        out = put_varint(put_varint(out, chunk->stream + 1), 100 + chunk->process + chunk->stream);
        out = put_varint(out, COLUMN_COUNT);
        for (int i = 0; i < COLUMN_COUNT; i++)
            out = put_varint(out, columns[i].size + (i ? PADDING_BYTES : 0));
    }
    for (int i = 0; i < COLUMN_COUNT; i++)
        out = (uint8_t *)mempcpy(out, columns[i].bytes, columns[i].size) + (i ? PADDING_BYTES : 0);
    chunk->event_count = columns[COLUMN_OPS].size;
    chunk->plain_bytes = (uint32_t)(out - chunk->plain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cursor input = cursor_over(data, size);
    uint8_t options = cursor_byte(&input);
    struct trace_process processes[] = {
        {.pid = 100, .parent = NO_ID, .end = PROCESS_EXITED, .has_exit_entry = true, .end_ns = 90},
        {.pid = 101,
         .is_fork = true,
         .forking_thread = 1,
         .fork_ns = 40,
         .start_ns = 42,
         .end = PROCESS_EXECED},
        {.pid = 102,
         .parent = 1,
         .is_fork = true,
         .forking_thread = 1,
         .fork_ns = 48,
         .start_ns = 49},
    };
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        processes[i].sample_interval_bytes = options & SAMPLED ? 64 : 0;
    struct trace_chunk chunks[] = {
        {.process = 0},
        {.process = 0, .sequence = 1, .base_ticks = 20},
        {.process = 0, .sequence = 3, .base_ticks = 70, .follows_gap = true},
        {.process = 0, .stream = 1, .base_ticks = 35},
        {.process = 1, .base_ticks = 45},
        {.process = 2, .base_ticks = 55},
    };
    size_t count = 0;
    while (count < COUNT_OF(chunks) && cursor_left(&input) > 0)
        fill_chunk(&chunks[count++], &input, options & OWN_PREFACE);
    struct trace trace = {.path = "fuzzed",
                          .ns_per_tick_q32 = UINT64_C(1) << 32,
                          .processes = {processes, COUNT_OF(processes), 0},
                          .chunks = {chunks, count, 0}};
    index_generated_code(&trace);
    checked_replay(&trace, options);
    release_generated_code(&trace);
    for (size_t i = 0; i < count; i++)
        free(chunks[i].plain);
    return 0;
}
