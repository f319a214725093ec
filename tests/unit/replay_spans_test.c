#include "tests/unit/played.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

TEST(block_that_the_parent_frees_is_persistent_for_the_child_only) {
    PLAY("process 9 1; @10 begin parent; alloc 16 1; @20 begin child; alloc 32 10; alloc 48 100;"
         "alloc 64 1000; free 64; @50 end; free 32; @100 end; exit 0",
         NULL);
    struct span_instance parent = SPAN("parent", 0), child = SPAN("child", 0);
    CU_ASSERT_EQUAL(child.self.persistent_bytes, 110);
    CU_ASSERT_EQUAL(child.self.net_bytes, 110);
    CU_ASSERT_EQUAL(parent.self.persistent_bytes, 1);
    CU_ASSERT_EQUAL(parent.total.persistent_bytes, 101);
    CU_ASSERT_EQUAL(parent.self.net_bytes, 0);
    CU_ASSERT_EQUAL(parent.total.allocated_bytes, 1111);
    CU_ASSERT_EQUAL(parent.self.time_ns, 60);
    CU_ASSERT_EQUAL(parent.total.time_ns, 90);
    CU_ASSERT_EQUAL(parent.total.span_count, 2);
    CU_ASSERT(!played.blocks.items[0].end.is_persistent);
    CU_ASSERT(played.blocks.items[1].end.is_persistent);
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

TEST(free_on_another_thread_lowers_the_open_spans_persistence) {
    PLAY("process 9 1; begin a; begin b; alloc 16 5; alloc 32 70; end; begin c; begin d;"
         "in 1 2; @5 free 16; in 1 1; @9 end; end; end; exit 0",
         NULL);
    CU_ASSERT_EQUAL(SPAN("b", 0).total.persistent_bytes, 75);
    CU_ASSERT_EQUAL(SPAN("c", 0).total.persistent_bytes, 0);
    CU_ASSERT_EQUAL(SPAN("a", 0).total.persistent_bytes, 70);
    CU_ASSERT_EQUAL(SPAN("a", 0).total.deallocations, 0);
}

TEST(only_direct_recursion_shares_a_path) {
    PLAY("process 9 1; begin a; begin a; begin b; begin a; end; end; end; end; exit 0", NULL);
    CU_ASSERT_EQUAL(played.catalog->paths.items[SPAN("a", 0).path].depth, 3);
    CU_ASSERT(!SPAN("a", 0).is_recursion && SPAN("a", 1).is_recursion);
    CU_ASSERT_EQUAL(SPAN("a", 1).path, SPAN("a", 2).path);
}

TEST(carried_work_belongs_to_the_handle_and_not_to_the_span_around_it) {
    PLAY("process 9 1; begin request; record 11 77; @10 end;"
         "in 1 2; @20 begin loop; alloc 48 3; @30 record 12 77; alloc 16 8; alloc 32 100;"
         "@70 record 13; free 16; @75 end; exit 0",
         NULL);
    struct span_instance carried = SPAN("request", 1), loop = SPAN("loop", 0);
    CU_ASSERT_EQUAL(carried.path, SPAN("request", 0).path);
    CU_ASSERT_EQUAL(carried.self.span_count, 0);
    CU_ASSERT_EQUAL(carried.self.time_ns, 40);
    CU_ASSERT_EQUAL(carried.self.persistent_bytes, 108);
    CU_ASSERT_EQUAL(loop.total.time_ns, 15);
    CU_ASSERT_EQUAL(loop.total.persistent_bytes, 3);
}

TEST(corrected_time_is_shared_and_a_flush_is_the_tracers) {
    PLAY("process 9 1; @0 begin a; @60 record 14; @80 record 15; @100 end;"
         "in 1 2; @40 begin b; @200 end; exit 0",
         NULL);
    CU_ASSERT_EQUAL(SPAN("a", 0).self.time_ns, 80);
    CU_ASSERT_EQUAL(SPAN("a", 0).self.corrected_time_ns, 40 + 10 + 10);
    CU_ASSERT_EQUAL(SPAN("b", 0).self.corrected_time_ns, 10 + 20 + 10 + 100);
    CU_ASSERT_EQUAL(played.result->tracer_ns, 20);
}

TEST(misuse_is_counted_and_the_rest_is_right) {
    PLAY("process 9 1; end; record 13; begin NULL; end; record 12 5; end; record 13;"
         "@10 begin open; @25 alloc 16 1; flush; @90 entry 6 9 9",
         NULL);
    WARNS("2 span ends without a begin");
    WARNS("1 call of spantrace_exit");
    WARNS("1 call of spantrace_enter");
    WARNS("1 null name");
    WARNS("1 span still open");
    WARNS("killed by signal 9");
    CU_ASSERT_EQUAL(SPAN("(null)", 0).self.span_count, 1);
    CU_ASSERT(SPAN("open", 0).is_unfinished);
    CU_ASSERT_EQUAL(SPAN("open", 0).self.time_ns, 15);
}

TEST(forked_child_continues_in_the_forking_threads_spans) {
    PLAY("process 9 1; begin other; in 1 2; begin serve; @10 fork 10 12; @20 alloc 16 5; @30 end;"
         "exit 0; in 1 2; @11 end; in 1 1; @40 end; exit 0",
         NULL);
    struct span_instance inherited = SPAN("serve", 1);
    CU_ASSERT_EQUAL(inherited.kind, SPAN_INHERITED);
    CU_ASSERT_EQUAL(inherited.path, SPAN("serve", 0).path);
    CU_ASSERT_EQUAL(inherited.self.span_count, 0);
    CU_ASSERT_EQUAL(inherited.self.time_ns, 18);
    CU_ASSERT_EQUAL(inherited.self.allocated_bytes, 5);
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

static const char *name_first_frame(void *context, uint32_t frame) {
    (void)context;
    return frame == 1 ? "kept" : NULL;
}

TEST(dropped_function_is_transparent) {
    PLAY("process 9 1; record 5 1 0 16; record 5 2 0 32; call 1; call 2; alloc 16 5; begin inner;"
         "end; end; alloc 32 2; end; alloc 48 100; exit 0",
         &(struct replay_options){.name_function = name_first_frame});
    CU_ASSERT_EQUAL(SPAN("kept", 0).self.allocated_bytes, 7);
    CU_ASSERT_EQUAL(SPAN("inner", 0).parent_slot, SPAN("kept", 0).slot);
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

TEST(thread_is_chosen_by_a_name_that_comes_after_its_events) {
    const char *script = "process 9 1; alloc 16 1; in 1 2; @1 alloc 32 20; free 16;"
                         "record 3 2 worker; exit 0";
    PLAY(script, &(struct replay_options){.thread = "worker"});
    CU_ASSERT_EQUAL(played.result->totals.allocated_bytes, 20);
    CU_ASSERT_EQUAL(played.result->totals.freed_bytes, 1);
    CU_ASSERT_EQUAL(played.result->totals.live_bytes, 20);
    struct played missing = play_script(script, &(struct replay_options){.thread = "nobody"});
    CU_ASSERT(!missing.result && strstr(missing.error.message, "'nobody'"));
    played_release(&missing);
}

TEST(window_counts_what_was_allocated_in_it) {
    PLAY("process 9 1; begin a; alloc 16 1; @20 alloc 32 20; free 16; @40 free 32; end; exit 0",
         (&(struct replay_options){.from.time_ns = 10, .to.time_ns = 30, .has_to = true}));
    CU_ASSERT_EQUAL(SPAN("a", 0).self.time_ns, 20);
    CU_ASSERT_EQUAL(SPAN("a", 0).self.allocated_bytes, 20);
    CU_ASSERT_EQUAL_FATAL(played.blocks.count, 1);
    CU_ASSERT_EQUAL(played.blocks.items[0].end.fate, BLOCK_LIVE_AT_STOP);
    CU_ASSERT_EQUAL(played.result->health.warnings.count, 0);
}

static void expect_forty_counters_of_five(void *instances, const struct span_instance *span) {
    if (span->kind == SPAN_ROOT)
        return;
    ++*(int *)instances;
    CU_ASSERT_EQUAL(span->counters.count, 40);
    for (size_t i = 0; i < span->counters.count; i++)
        CU_ASSERT_EQUAL(span->counters.items[i].value, 5);
}

TEST(many_counters_of_one_instance_stay_apart) {
    char script[8192], *end = stpcpy(script, "process 9 1;");
    for (int instance = 0; instance < 2; instance++) {
        end = stpcpy(end, "begin a;");
        for (int i = 0; i < 80; i++)
            end += sprintf(end, "count c%d %d;", (i + instance * 7) % 40, i < 40 ? 7 : -2);
        end = stpcpy(end, "end;");
    }
    PLAY(script, NULL);
    int instances = 0;
    struct replay *again = replay_create(played.trace, played.catalog, NULL);
    replay_listen(again, &(struct listener){.context = &instances,
                                            .on_span_end = expect_forty_counters_of_five});
    CU_ASSERT(replay_run(again, &played.error));
    CU_ASSERT_EQUAL(instances, 2);
    replay_destroy(again);
}
