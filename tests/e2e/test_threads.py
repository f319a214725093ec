"""Threads and signals."""
import time

import pytest

from checks import (NOTICE_STACKS_CHECKED, NOTICE_STACKS_DIFFERED, assert_churned, assert_healthy,
                    function_bytes, heap, keyframe_count, library, notice_count, scenario,
                    steady_clock)
from harness import LIBSPANTRACE, build, run

pytestmark = pytest.mark.recorder


def with_signal_safe_allocator():
    return {"LD_PRELOAD": f"{LIBSPANTRACE} {library('bump_allocator.c')}"}


def test_first_allocation_inside_pthread_getattr_np_does_not_hang(tmp_path):
    trace = scenario(tmp_path, "thread_lives.c", "attributes_first")
    assert_churned(trace, "work", 20, 10)
    assert_healthy(trace)


def test_frees_after_a_threads_destructors_are_recorded(tmp_path):
    trace = scenario(tmp_path, "thread_lives.c", "late_frees")
    work = trace.node("work")["self"]
    assert (work["allocated_bytes"], work["live_bytes"]) == (1000, 0)
    assert_healthy(trace)


def test_single_threaded_program_stays_single_threaded(tmp_path):
    output = scenario(tmp_path, "thread_lives.c", "count_threads").result.stdout
    assert output.startswith("threads: 1,")
    assert output == run(build("thread_lives.c"), "count_threads").stdout


def test_process_ends_with_its_last_thread(tmp_path):
    trace = scenario(tmp_path, "thread_lives.c", "main_exits_first")
    assert_churned(trace, "work", 10, 10)
    assert_healthy(trace)


def test_smallest_thread_stack_does_not_overflow(tmp_path):
    assert_churned(scenario(tmp_path, "thread_lives.c", "smallest_stack"), "work", 100000, 10)


def test_small_alternate_signal_stack_does_not_overflow(tmp_path):
    trace = scenario(tmp_path, "interruptions.c", "alternate_stack")
    assert_churned(trace, "work", 100000, 10)
    assert function_bytes(trace)["main"] == 1000000


def test_hooks_are_no_cancellation_points(tmp_path):
    trace = scenario(tmp_path, "thread_lives.c", "cancellation")
    assert_churned(trace, "work", 100000, 10)
    assert_healthy(trace)


def test_errno_is_as_untraced(tmp_path):
    assert_churned(scenario(tmp_path, "heap_calls.c", "keeps_errno"), "errno", 200000, 24)


def test_signal_handler_that_allocates_inside_a_hook_is_exact(tmp_path):
    trace = scenario(tmp_path, "interruptions.c", "handler_allocates",
                     env=with_signal_safe_allocator())
    blocks, signals = map(int, trace.result.stdout.split())
    assert signals > 0
    assert heap(trace.node("work")["self"]) == (blocks + signals, blocks * 16 + signals * 7) * 2
    assert_healthy(trace)


def test_siglongjmp_out_of_a_hook_loses_at_most_that_event(tmp_path):
    trace = scenario(tmp_path, "interruptions.c", "handler_jumps", env=with_signal_safe_allocator())
    blocks, signals = map(int, trace.result.stdout.split())
    assert signals > 0
    assert blocks <= trace.node("work")["self"]["allocations"] <= blocks + signals
    assert_churned(trace, "after", 100000, 10)


def test_fork_from_a_signal_handler_leaves_the_parent_exact(tmp_path):
    trace = scenario(tmp_path, "interruptions.c", "handler_forks")
    parent = trace.nodes("--pid", trace.result.pid)
    assert parent.keys() == {(), ("work",)}
    assert parent["work", ]["count"] == int(trace.result.stdout)
    rows = {row["name"]: row for row in trace.json("flat")["rows"]}
    assert rows["child"]["self"]["allocations"] == 50 * 10


@pytest.mark.parametrize("count, env", [
    (10_000_000, {}),
    # Without its per-thread cache, glibc gives a freed address to the next thread that asks.
    (1_000_000, {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}),
    (400_000, {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1",
               "SPANTRACE_CLOCK": "monotonic"}),
], ids=["passed", "reused", "monotonic"])
def test_blocks_passed_between_threads_are_all_matched(tmp_path, count, env):
    graph = scenario(tmp_path, "hand_over.c", count, env=env).json("graph")
    assert (graph["complete"], graph["warnings"]) == (True, [])
    swap, = (node["self"] for node in graph["nodes"] if node["path"] == ["swap"])
    assert heap(swap) == (count, count // 4 * (41 + 42 + 43 + 44)) * 2


def test_blocks_that_threads_hold_in_turn_never_overlap(tmp_path):
    trace = scenario(tmp_path, "taking_turns.c", 600)
    assert 0 <= trace.json("summary")["totals"]["peak_bytes"] - 2**16 < 10_000
    assert_healthy(trace)


@pytest.mark.parametrize("clock", [None, "monotonic"])
def test_durations_stay_sane_when_a_thread_changes_cores(tmp_path, clock):
    build("thread_lives.c")
    start_ns = time.monotonic_ns()
    trace = scenario(tmp_path, "thread_lives.c", "change_cores", env={"SPANTRACE_CLOCK": clock})
    elapsed_ns = time.monotonic_ns() - start_ns
    durations = [span["total"]["time_ns"] for span in trace.json("tree")["spans"]]
    assert len(durations) == 100 and min(durations) > 0 and sum(durations) < elapsed_ns


def test_ten_thousand_threads_are_kept_apart_and_share_buffers(tmp_path):
    few_kib = int(scenario(tmp_path, "thread_lives.c", "hundred_threads").result.stdout)
    trace = scenario(tmp_path, "thread_lives.c", "ten_thousand_threads", env=steady_clock())
    assert int(trace.result.stdout) < few_kib + 2048
    assert trace.path.stat().st_size < 10000 * 40
    assert_churned(trace, "work", 10000, 10)
    assert len({span["thread"] for span in trace.json("tree")["spans"]}) == 10000


def trace_many_stacks(directory, threads, levels, **env):
    """Also checks that each allocation is in its span and its function, and is freed."""
    trace = scenario(directory, "many_stacks.c", threads, levels, env=env)
    calls = threads * 2**(levels - 1)
    paths, by_function = trace.node("paths")["self"], function_bytes(trace)
    assert (paths["allocated_bytes"], paths["live_bytes"]) == (40 * calls, 0)
    assert (by_function["small"], by_function["large"]) == (10 * calls, 30 * calls)
    assert by_function["work"] == 40 * calls
    assert_healthy(trace)
    return trace


def test_tables_of_stacks_are_bounded_in_all_threads_but_one(tmp_path):
    few_kib = int(trace_many_stacks(tmp_path, 16, 4).result.stdout)
    many_kib = int(trace_many_stacks(tmp_path, 16, 16).result.stdout)
    # Each whole table would take more than 2 MiB.
    assert many_kib - few_kib < 20 << 10


def test_one_busy_thread_keeps_all_its_stacks(tmp_path):
    trace = trace_many_stacks(tmp_path, 1, 17)
    assert keyframe_count(trace) == 0


def test_stacks_are_libunwinds_after_a_table_was_full(tmp_path):
    trace = trace_many_stacks(tmp_path, 4, 16, SPANTRACE_UNWIND="check")
    assert keyframe_count(trace) > 0
    assert notice_count(trace, NOTICE_STACKS_CHECKED) >= 4 * 2**16
    assert notice_count(trace, NOTICE_STACKS_DIFFERED) == 0
