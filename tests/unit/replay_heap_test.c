#include "tests/unit/played.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>

#define TOTALS (played.result->totals)

TEST(realloc_is_a_free_and_then_an_allocation) {
    PLAY("process 9 1; alloc 16 100; realloc 16 16 150; alloc 32 1; alloc 48 1; free 32; exit 0",
         NULL);
    CU_ASSERT_EQUAL(TOTALS.allocations, 4);
    CU_ASSERT_EQUAL(TOTALS.freed_bytes, 101);
    CU_ASSERT_EQUAL(TOTALS.peak_bytes, 152);
    CU_ASSERT_EQUAL(TOTALS.temporary_allocations, 1);
    CU_ASSERT(played.frees.items[0].is_realloc && !played.frees.items[1].is_realloc);
}

TEST(second_replay_stops_at_the_earliest_peak_among_events_of_one_time) {
    const char *script = "process 9 1; alloc 16 10; alloc 32 5; free 16; alloc 48 10; exit 0";
    PLAY(script, NULL);
    struct played peak =
        play_script(script, &(struct replay_options){.to = TOTALS.peak, .has_to = true});
    CU_ASSERT_EQUAL(peak.result->totals.allocations, 2);
    CU_ASSERT_EQUAL(peak.result->totals.live_bytes, 15);
    played_release(&peak);
}

TEST(events_of_one_time_take_the_order_that_fits_the_heap) {
    PLAY("process 9 1; alloc 32 1; @5 free 16; alloc 32 4; free 48;"
         "in 1 2; @5 alloc 16 2; free 32; alloc 48 8; exit 0",
         NULL);
    CU_ASSERT_EQUAL(TOTALS.live_bytes, 4);
    CU_ASSERT(!played.result->health.incomplete);
}

TEST(unseen_halves_are_reported_but_a_pause_is_not) {
    PLAY("process 9 1; hidden 16; free 16; free 32; alloc 48 5; alloc 48 7; hidden 64; exit 0",
         NULL);
    WARNS("1 unmatched free");
    WARNS("1 unmatched allocation");
    CU_ASSERT(played.result->health.incomplete);
    CU_ASSERT_EQUAL(TOTALS.deallocations, 0);
    CU_ASSERT_EQUAL(TOTALS.live_bytes, 7);
    CU_ASSERT_EQUAL(played.blocks.items[0].end.fate, BLOCK_OVERWRITTEN);
}

TEST(pools_are_apart_from_the_heap_and_from_each_other) {
    const char *script = "process 9 1; begin a; alloc 16 1000; pool x 16 10; pool y 16 3;"
                         "unpool y 16; pool heap 16 1; end; exit 0";
    PLAY(script, NULL);
    CU_ASSERT_EQUAL(TOTALS.peak_bytes, 1000);
    CU_ASSERT_EQUAL(SPAN("a", 0).self.allocations, 1);
    CU_ASSERT_EQUAL(played.result->pools.items[3].freed_bytes, 3);
    struct played pool = play_script(script, &(struct replay_options){.pool = "x"});
    CU_ASSERT_EQUAL(played_span(&pool, "a", 0).self.persistent_bytes, 10);
    played_release(&pool);
}

TEST(mapping_is_one_block_however_it_is_cut) {
    PLAY("process 9 1; record 17 1000 500 0 0; record 18 1100 100 0 0; record 18 900 150 0 0;"
         "record 18 5000 10 0 1; record 17 6000 20 0 1;" // mremap of an unknown range
         "record 17 2000 8 0 0; record 18 2000 8 0 1; record 17 3000 16 0 1; exit 0",
         &(struct replay_options){.pool = "mmap"});
    CU_ASSERT_EQUAL(TOTALS.allocations, 3);
    CU_ASSERT_EQUAL(TOTALS.deallocations, 1);
    CU_ASSERT_EQUAL(TOTALS.freed_bytes, 158);
    CU_ASSERT_EQUAL(TOTALS.live_blocks, 2);
    CU_ASSERT_EQUAL(TOTALS.live_bytes, 366);
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

TEST(child_frees_what_it_inherited_whatever_the_parent_did_since) {
    PLAY("process 9 1; alloc 16 1; alloc 32 20; alloc 48 300; alloc 64 9; free 64; @10 fork 10 12;"
         "@30 fork 11 32; @90 free 16; free 32; free 48; free 64; exit 0;" // the grandchild
         "in 2 1; @35 exit 0; in 1 1; @20 free 32; free 48; alloc 48 4000; @25 exit 0",
         NULL);
    CU_ASSERT_EQUAL(played.result->processes[2].totals.freed_bytes, 321);
    CU_ASSERT_EQUAL(played.result->faults.unmatched_frees, 1);
    CU_ASSERT_EQUAL(TOTALS.live_bytes, 4001);
    CU_ASSERT_EQUAL(TOTALS.peak_bytes, 4001);
}

TEST(what_a_parent_allocates_as_its_child_starts_is_inherited_only_if_nothing_else_was_there) {
    PLAY("process 9 1; alloc 16 1; @10 fork 10 12; @30 fork 11 40; @90 free 16; free 32; exit 0;"
         "in 2 1; @35 free 16; alloc 16 20; alloc 32 300; @50 exit 0; in 1 1; @25 exit 0",
         NULL);
    CU_ASSERT_EQUAL(played.result->processes[2].totals.freed_bytes, 301);
}

TEST(freed_blocks_that_a_child_needs_survive_a_sweep) {
    enum { BLOCKS = 3000 };
    char *script = xcalloc(BLOCKS, 64), *end = script + sprintf(script, "process 9 1;");
    const char *phases[] = {"", "@10 fork 10 11; in 1 1; @20;", "exit 0; in 2 1; @30;"};
    for (int phase = 0; phase < 3; phase++) {
        end += sprintf(end, "%s", phases[phase]);
        for (int i = 1; i <= BLOCKS; i++)
            end += sprintf(end, phase ? "free %d;" : "alloc %d 2;", i * 16);
    }
    PLAY(script, NULL);
    free(script);
    CU_ASSERT_EQUAL(played.result->processes[1].totals.freed_bytes, 2 * BLOCKS);
}

TEST(heap_leaves_the_peak_with_its_process_and_exec_leaves_nothing_live) {
    PLAY(
        "process 9 1; alloc 16 100; @10 exec 9 /next; flush; entry 7; @20 process 9 1; alloc 16 30;"
        "@30 process 10 9; alloc 16 50; @40 exit 0; in 2 1; @50 alloc 32 40; exit 0",
        NULL);
    CU_ASSERT_EQUAL(TOTALS.peak_bytes, 100);
    CU_ASSERT_EQUAL(TOTALS.live_bytes, 120);
    CU_ASSERT_EQUAL(played.blocks.items[0].end.fate, BLOCK_LOST_IN_EXEC);
    CU_ASSERT_EQUAL(played.result->processes[1].totals.peak_bytes, 70);
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

TEST(sampled_weights_are_unbiased_and_leave_as_they_came) {
    enum { BLOCKS = 10000 };
    char *script = xcalloc(BLOCKS, 64), *end = script + sprintf(script, "process 9 1 1000;");
    for (int i = 1; i <= BLOCKS; i++)
        end += sprintf(end, "@%d alloc 64 1000; free 64;", i);
    PLAY(script, NULL);
    free(script);
    double expected = BLOCKS / (1 - exp(-1)); // rounding each to 1 or 2 has a deviation of 49
    CU_ASSERT_DOUBLE_EQUAL((double)TOTALS.allocations, expected, 200);
    CU_ASSERT_DOUBLE_EQUAL((double)TOTALS.allocated_bytes, expected * 1000, 200);
    CU_ASSERT_EQUAL(TOTALS.deallocations, TOTALS.allocations);
    CU_ASSERT_EQUAL(TOTALS.freed_bytes, TOTALS.allocated_bytes);
}

TEST(ids_from_a_lost_chunk_are_unknown_and_later_ones_are_right) {
    PLAY("process 9 1; record 5 1 0 16; record 6 1 1 1; begin over; flush; record 6 2 1 1; end; "
         "lose;"
         "record 6 3 2 1 1; alloc 16 1 2; free 16; alloc 16 1 4; exit 0",
         NULL);
    WARNS("missing in 1 place");
    CU_ASSERT_EQUAL(played.blocks.items[0].block.stack, UNKNOWN_STACK);
    CU_ASSERT_EQUAL(played.blocks.items[0].block.path, ROOT_PATH);
    struct stack_traits later =
        played.catalog->stack_traits.items[played.blocks.items[1].block.stack];
    CU_ASSERT(later.depth == 3 && !later.is_cut);
}

TEST(streams_share_the_catalogs_ids) {
    PLAY("process 9 1; record 4 1 0x1000 0 0 id /lib; record 5 1 1 16; record 6 1 1 0 1;"
         "alloc 16 1 2; exit 0; process 10 1; record 4 1 0 0 0 other /app;"
         "record 4 2 0x9000 0 0 id /lib; record 5 1 2 16; record 6 1 1 0 1; alloc 16 1 2; exit 0",
         NULL);
    CU_ASSERT_EQUAL(played.blocks.items[0].block.stack, played.blocks.items[1].block.stack);
    WARNS("2 allocations with a cut stack");
}
