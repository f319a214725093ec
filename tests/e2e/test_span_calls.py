"""spantrace.h in every kind of build, and careless use of it."""
import pytest

from checks import assert_churned, assert_healthy, assert_warns, heap, scenario
from harness import build, record, run

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
LANGUAGES = {"gcc": "-std=c99", "clang": "-std=c99", "g++": "-std=c++11", "clang++": "-std=c++17"}


@pytest.mark.recorder
@pytest.mark.parametrize("flags", ["-O0 -fPIE -pie", "-O2 -fno-pie -no-pie"])
@pytest.mark.parametrize("compiler", LANGUAGES)
def test_header_needs_no_link_flag_and_no_library(tmp_path, compiler, flags):
    program = build("header_calls.c", LANGUAGES[compiler], *STRICT, "-Wno-deprecated",
                    *flags.split(), compiler=compiler)
    run(program, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
    trace = record(tmp_path, program)
    nodes = trace.nodes()
    assert {path: node["count"] for path, node in nodes.items() if path} == {
        ("outer",): 1, ("outer", "task"): 1, ("outer", "inner"): 1,
        ("outer", "inner", "innermost"): 1}
    assert nodes["outer", ]["counters"] == {"items": 5}
    assert trace.json("tree")["spans"][0]["label"] == "detail"


@pytest.mark.recorder
def test_disabled_header_leaves_no_call(tmp_path):
    program = build("header_calls.c", "-std=c99", "-DSPANTRACE_DISABLE", *STRICT)
    assert "spantrace" not in run("nm", program).stdout
    assert record(tmp_path, program).json("tree")["spans"] == []


def test_block_freed_in_a_sibling_is_persistent_but_not_live(tmp_path):
    nodes = scenario(tmp_path, "span_calls.c", "sibling_frees").nodes()
    first, second = nodes["parent", "first"]["self"], nodes["parent", "second"]["self"]
    assert (first["persistent_bytes"], first["live_bytes"], heap(first)) == (100, 0, (1, 100, 0, 0))
    assert (second["persistent_bytes"], heap(second)) == (0, (0, 0, 1, 100))
    assert nodes["parent", ]["total"]["persistent_bytes"] == 0


def test_end_without_a_begin_is_reported_and_the_rest_is_right(tmp_path):
    trace = scenario(tmp_path, "span_calls.c", "stray_ends")
    assert_warns(trace, "2 span ends without a begin")
    assert_warns(trace, "1 call of spantrace_exit without spantrace_enter")
    assert_churned(trace, "after", 3, 10)


def test_spans_open_at_exit_are_closed_and_reported(tmp_path):
    trace = scenario(tmp_path, "span_calls.c", "open_at_exit")
    assert_warns(trace, "2 spans still open")
    inner = trace.node("outer", "inner")
    assert (inner["count"], inner["self"]["live_bytes"]) == (1, 100)


def test_null_huge_and_binary_names_are_reported_and_kept_apart(tmp_path):
    trace = scenario(tmp_path, "span_calls.c", "odd_names")
    names = {node["self"]["allocations"]: path[0] for path, node in trace.nodes().items() if path}
    assert sorted(names) == [1, 2, 3, 4, 5]
    assert names[2] == "x" * 4096
    assert names[5] == "plain"
    assert_warns(trace, "null names? shown as")
    assert_warns(trace, "1 name cut to the limit of 4096 bytes")
    assert "\x1b" not in trace.text("graph")


def test_hundred_thousand_names_from_one_buffer_stay_distinct(tmp_path):
    trace = scenario(tmp_path, "span_calls.c", "many_names")
    rows = trace.json("bottom-up")["nodes"]
    sizes = {row["path"][0]: row["self"]["allocated_bytes"] for row in rows if row["path"]}
    assert sizes == {f"name {i}": i % 100 for i in range(100000)}


def test_pause_nests_covers_all_threads_and_still_counts_known_frees(tmp_path):
    trace = scenario(tmp_path, "span_calls.c", "pauses")
    assert heap(trace.node("all")["self"]) == (2, 107, 1, 100)
    other = trace.node("other thread")
    assert (other["count"], heap(other["self"])) == (1, (0, 0, 0, 0))
    assert_healthy(trace)


def test_pool_blocks_are_kept_apart_from_the_heap(tmp_path):
    trace = scenario(tmp_path, "span_calls.c", "pools")
    totals = assert_healthy(trace)["totals"]
    assert (heap(totals), totals["peak_bytes"]) == ((1, 1000, 0, 0), 1000)
    assert heap(trace.nodes("--pool", "arena")["work", ]["self"]) == (10, 700, 4, 280)


def test_own_mappings_are_a_pool_named_mmap(tmp_path):
    trace = scenario(tmp_path, "span_calls.c", "mappings")
    assert assert_healthy(trace)["totals"]["live_bytes"] == 1 << 20
    assert trace.nodes("--pool", "mmap")["work", ]["self"]["live_bytes"] == 3 << 16
