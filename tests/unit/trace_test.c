#include "analyze/read/chunk_decoder.h"
#include "tests/unit/played.h"
#include "tests/unit/trace_script.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PROCESS(id) (played.trace->processes.items[id])

TEST(decoder_follows_recents_sides_and_steps) {
    // clang-format off
    const uint8_t plain[36 + UNPACKED_PADDING_BYTES] = {
        1, 9, 9,  4, 1, 4, 4, 4, 2, 4, 0, 1,             // a ninth column, to be skipped
        OP_ALLOC, OP_FREE, OP_ALLOC | OP_TIMED, OP_FREE,
        5,                                               // times
        1, 2,  2, 1,                                     // steps, before events 1 and 3
        0, 1, 255, 0,                                    // recents
        0x80, 0x04,  6,  1,                              // addresses: +256 * 16, +3, -1 * 16
        40, 7,                                           // sizes
        7, 3, 0, 0,                                      // sites
        0xee,
    };
    // clang-format on
    struct trace trace = {.ns_per_tick_q32 = UINT64_C(1) << 31};
    struct trace_chunk chunk = {.event_count = 4, .base_ticks = 101, .plain_bytes = 36};
    struct chunk_decoder decoder;
    struct event events[BATCH_EVENTS];
    chunk_decoder_start(&decoder, &trace, &chunk, plain);
    CU_ASSERT_EQUAL_FATAL(chunk_decode(&decoder, events), 4);
    const uint64_t addresses[] = {0x1000, 0x1000, 0x1003, 0xff0};
    const uint64_t ticks[] = {101, 101 + 2048, 106 + 2048, 106 + 3072};
    for (int i = 0; i < 4; i++) {
        CU_ASSERT_EQUAL(events[i].address, addresses[i]);
        CU_ASSERT_EQUAL(events[i].time_ns, ticks[i] / 2);
    }
}

TEST(rounded_times_land_on_multiples_of_a_grain_and_never_fall) {
    enum { END = OP_SPAN_END | OP_TIMED, ROUNDED = END | OP_ROUNDED };
    const uint8_t plain[13 + UNPACKED_PADDING_BYTES] = {1,   9,       2, 4, 4, ROUNDED, ROUNDED,
                                                        END, ROUNDED, 0, 2, 5, 1};
    struct trace trace = {.ns_per_tick_q32 = UINT64_C(1) << 32};
    struct trace_chunk chunk = {.event_count = 4, .base_ticks = 100, .plain_bytes = 13};
    struct chunk_decoder decoder;
    struct event events[BATCH_EVENTS];
    chunk_decoder_start(&decoder, &trace, &chunk, plain);
    CU_ASSERT_EQUAL_FATAL(chunk_decode(&decoder, events), 4);
    const uint64_t ticks[] = {100, 192, 197, 256};
    for (int i = 0; i < 4; i++)
        CU_ASSERT_EQUAL(events[i].time_ns, ticks[i]);
}

TEST(sizes_of_every_varint_length_are_decoded) {
    for (int bits = 1; bits <= 64; bits++) {
        uint64_t size = UINT64_C(0xd5a3c96e1b7f4289) >> (64 - bits);
        char *script = xasprintf("process 9 1; alloc 16 %" PRIu64 "; alloc 32 0; exit 0", size);
        PLAY(script, NULL);
        free(script);
        CU_ASSERT_EQUAL(played.result->totals.allocated_bytes, size);
    }
}

TEST(chunk_written_twice_counts_once) {
    PLAY("process 9 1; alloc 16 1; copy; alloc 32 2; copy; exit 0", NULL);
    CU_ASSERT_EQUAL(played.result->totals.allocated_bytes, 3);
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

TEST(tree_links_forks_execs_and_spawns) {
    PLAY("process 9 1; @10 fork 10 11; @12 exec 10 /a; entry 5 10; @13 exec 10 /b; entry 7;"
         "@20 process 10 9; @30 exit 3; @41 process 11 9; @50 exit 0; in 1 1; @40 exec 11 /c;"
         "@60 entry 6 10 0x300; @70 process 10 9; exit 0; in 1 1; @80 exit 0",
         NULL);
    CU_ASSERT_EQUAL_FATAL(played.trace->processes.count, 5);
    CU_ASSERT(PROCESS(1).is_fork && PROCESS(1).end == PROCESS_EXECED && PROCESS(1).successor == 2);
    CU_ASSERT(PROCESS(2).is_exec && PROCESS(2).parent == 1 && PROCESS(2).end_code == 3);
    CU_ASSERT(!PROCESS(3).is_exec && PROCESS(3).parent == 0);
    CU_ASSERT(!PROCESS(4).is_exec && PROCESS(4).parent == 0); // its pid was reused
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

TEST(program_that_never_appears_could_not_be_seen) {
    PLAY("process 9 1; exec 10 /static; @5 entry 6 10 0; @9 exit 0", NULL);
    WARNS("process 10 ran /static, whose allocations could not be seen");
    CU_ASSERT(played.result->health.incomplete);
}

TEST(process_without_an_exit_needs_its_pending_buffers) {
    PLAY("process 9 1; @1 fork 10 2; alloc 16 1; in 1 1; @5 entry 6 10 0; exit 0", NULL);
    WARNS("process 10 (app) left its last events");
    CU_ASSERT_EQUAL(PROCESS(1).end, PROCESS_EXITED);
}

TEST(events_without_a_process_entry_still_count) {
    PLAY("process 9 1; exit 0; in 2 1; alloc 16 5; flush", NULL);
    WARNS("the record of its start is lost");
    CU_ASSERT_EQUAL(played.result->totals.live_bytes, 5);
}

static bool is_refused(const void *bytes, size_t size, const char *cause) {
    struct error error;
    struct trace *trace = open_trace_bytes(bytes, size, &error);
    bool was_refused = !trace;
    trace_close(trace);
    return was_refused && strstr(error.message, cause);
}

TEST(unreadable_files_are_refused_with_the_cause) {
    struct script_bytes file = script_compile(sample_script, true);
    CU_ASSERT(is_refused("", 0, "is empty"));
    CU_ASSERT(is_refused("plain text", 10, "is not a spantrace trace"));
    CU_ASSERT(is_refused(file.items, 40, "cut short"));
    file.items[offsetof(struct trace_header, major)] = 3;
    CU_ASSERT(is_refused(file.items, file.count, "format 3.0, newer"));
    free(file.items);
}

enum outcome { REFUSED, INCOMPLETE, SAME, WRONG };

static enum outcome judge(const uint8_t *bytes, size_t size, const struct played *whole) {
    struct error error;
    struct trace *trace = open_trace_bytes(bytes, size, &error);
    if (!trace)
        return REFUSED;
    struct played played = play_trace(trace, NULL);
    const struct heap_totals *totals = &played.result->totals, *right = &whole->result->totals;
    enum outcome outcome = SAME;
    if (played.result->health.incomplete)
        outcome = totals->allocated_bytes <= right->allocated_bytes ? INCOMPLETE : WRONG;
    else if (totals->allocated_bytes != right->allocated_bytes ||
             totals->freed_bytes != right->freed_bytes || totals->peak_bytes != right->peak_bytes ||
             played.spans.count != whole->spans.count ||
             SPAN("main", 1).total.time_ns != played_span(whole, "main", 1).total.time_ns)
        outcome = WRONG;
    played_release(&played);
    return outcome;
}

TEST(trace_cut_at_any_length_is_refused_or_incomplete) {
    PLAY(sample_script, NULL);
    struct script_bytes file = script_compile(sample_script, true);
    CU_ASSERT_EQUAL(judge(file.items, file.count, &played), SAME);
    for (size_t size = 0; size < file.count; size++)
        CU_ASSERT_EQUAL(judge(file.items, size, &played),
                        size < sizeof(struct trace_header) ? REFUSED : INCOMPLETE);
    free(file.items);
}

TEST(no_flipped_bit_gives_other_numbers_marked_complete) {
    PLAY(sample_script, NULL);
    struct script_bytes file = script_compile(sample_script, true);
    for (size_t bit = 0; bit < file.count * 8; bit++) {
        file.items[bit / 8] ^= 1 << bit % 8;
        enum outcome outcome = judge(file.items, file.count, &played);
        CU_ASSERT(outcome != WRONG);
        CU_ASSERT(outcome != REFUSED || bit / 8 < offsetof(struct trace_header, seal));
        file.items[bit / 8] ^= 1 << bit % 8;
    }
    free(file.items);
}

TEST(chunks_that_are_decoded_ahead_are_played_like_the_rest) {
    enum { THREADS = 6, CHUNKS = 4, PAIRS = 1100 };
    char *script = xcalloc(THREADS * CHUNKS * PAIRS, 48), *end = stpcpy(script, "process 9 1;");
    for (int thread = 1; thread <= THREADS; thread++) {
        end += sprintf(end, "in 1 %d;", thread);
        for (int pair = 1; pair <= CHUNKS * PAIRS; pair++)
            end += sprintf(end, "@%d alloc %d 3; free %d; %s", pair, thread, thread,
                           pair % PAIRS ? "" : "flush;");
    }
    PLAY(script, NULL);
    CU_ASSERT_EQUAL(played.result->totals.freed_bytes, 3 * THREADS * CHUNKS * PAIRS);

    struct played stopped =
        play_script(script, &(struct replay_options){.to.time_ns = PAIRS + 5, .has_to = true});
    CU_ASSERT_EQUAL(stopped.result->totals.allocations, THREADS * (PAIRS + 5));
    played_release(&stopped);

    struct script_bytes file = script_compile(script, true);
    file.items[played.trace->entries.items[3].offset - 1] ^= 1; // the second chunk's checksum
    struct played damaged =
        play_trace(open_trace_bytes(file.items, file.count, &played.error), NULL);
    CU_ASSERT_EQUAL(damaged.result->totals.allocations, (THREADS * CHUNKS - 1) * PAIRS);
    CU_ASSERT(warns_of(&damaged.result->health, "1 damaged chunk"));
    played_release(&damaged);
    free(file.items);
    free(script);
}

TEST(entry_torn_at_any_length_costs_only_itself) {
    const char *script = "process 9 1; alloc 16 1; flush; in 1 2; alloc 32 20; flush;"
                         "in 1 3; alloc 48 300; flush; exit 0";
    PLAY(script, NULL);
    const struct trace_entry *torn = &played.trace->entries.items[2];
    size_t end = torn->offset + trace_entry_bytes(torn);
    for (size_t kept = torn->offset + 1; kept < end; kept++) {
        struct script_bytes file = script_compile(script, true);
        memmove(file.items + kept, file.items + end, file.count - end);
        struct played rest = play_trace(
            open_trace_bytes(file.items, file.count - (end - kept), &played.error), NULL);
        CU_ASSERT_EQUAL(rest.result->totals.allocated_bytes, 301);
        CU_ASSERT(warns_of(&rest.result->health, "damaged in 1 place"));
        played_release(&rest);
        free(file.items);
    }
}
