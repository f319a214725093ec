"""Spans from programs that do not use spantrace.h, and from other languages."""
import os
from pathlib import Path

import pytest

from checks import assert_healthy, counts_and_bytes, record_steadily
from harness import PYTHON_MODULE, ROOT, build, record, run

pytestmark = pytest.mark.recorder


@pytest.fixture
def sdk():
    if "FOREIGN_SDK_PREFIX" not in os.environ:
        pytest.skip("FOREIGN_SDK_PREFIX does not name the ITT and NVTX headers")
    return Path(os.environ["FOREIGN_SDK_PREFIX"])


def test_itt_tasks_become_spans(tmp_path, sdk):
    program = build("foreign/itt_tasks.c", f"-I{sdk}/include", sdk / "lib/libittnotify.a")
    assert counts_and_bytes(record(tmp_path, program)) == {
        ("outer",): (3, 0), ("outer", "inner"): (6, 600)}


def test_itt_pause_stops_the_recording_of_blocks_and_a_timed_marker_is_a_mark(tmp_path, sdk):
    program = build("foreign/itt_pauses.c", f"-I{sdk}/include", sdk / "lib/libittnotify.a")
    trace = record(tmp_path, program)
    assert counts_and_bytes(trace) == {("work",): (1, 1001)}
    assert [mark["name"] for mark in trace.json("timeline")["marks"]] == ["done"]


def test_nvtx_ranges_become_spans(tmp_path, sdk):
    headers = next(sdk.glob("**/nvtx3")).parent
    assert counts_and_bytes(record(tmp_path, build("foreign/nvtx_ranges.c", f"-I{headers}"))) == {
        ("overlapping",): (1, 0), ("outer",): (1, 0), ("outer", "wide é€😀"): (1, 100),
        ("outer", "attributes"): (1, 100), ("outer", "registered"): (1, 100)}


@pytest.mark.parametrize("kind", ["itt", "nvtx"])
def test_ranges_that_overlap_become_tasks(tmp_path, sdk, kind):
    flags = ([f"-I{sdk}/include", sdk / "lib/libittnotify.a", "-DITT"] if kind == "itt"
             else [f"-I{next(sdk.glob('**/nvtx3')).parent}"])
    trace = record_steadily(tmp_path, build("foreign/overlapping.c", *flags), step_ns=0)
    assert_healthy(trace)
    assert [(span["name"], span["kind"], span["total"]["latency_ns"])
            for span in trace.json("tree")["spans"]] == [
        ("first", "task", 3_000_000), ("second", "task", 6_000_000)]


def test_onetbb_work_is_inside_its_tasks(tmp_path):
    trace = record(tmp_path, build("tbb_loop.cpp", "-ltbb"))
    loop = trace.node("tbb_parallel_for")
    assert loop["total"]["allocated_bytes"] // 1000003 == 8


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_instrumented_functions_survive_longjmp_and_exceptions(tmp_path, compiler, level):
    program = build("instrumented.cpp", "-finstrument-functions", level, compiler=compiler)
    trace = record(tmp_path, program)
    found = counts_and_bytes(trace)
    assert found.pop(("main", "catches", "thrown_over", "throws"))[0] == 1  # holds the exception
    assert found == {
        ("main",): (1, 10000),
        ("main", "lands"): (1, 10),
        ("main", "lands", "jumped_over"): (3, 0),
        ("main", "lands", "jumped_over", "jumps"): (3, 3),
        ("main", "catches"): (1, 100),
        ("main", "catches", "thrown_over"): (1, 0),
        ("main", "last"): (1, 0),
        ("main", "last", "inlined"): (1, 1000),
    }
    assert trace.json("summary")["warnings"] == []


def test_functions_past_the_depth_limit_count_for_their_caller(tmp_path):
    program = build("instrumented.cpp", "-finstrument-functions")
    found = counts_and_bytes(record(tmp_path, program, env={"SPANTRACE_FUNCTION_DEPTH": 2}))
    assert set(found) == {("main",), ("main", "lands"), ("main", "catches"), ("main", "last")}
    assert found["main", "lands"] == (1, 13)
    assert found["main", "last"] == (1, 1000)


def test_the_function_filter_drops_the_other_spans(tmp_path):
    trace = record(tmp_path, build("instrumented.cpp", "-finstrument-functions"))
    assert counts_and_bytes(trace, "--functions", "lands", "--functions", "jumps") == {
        ("lands",): (1, 10), ("lands", "jumps"): (3, 3)}


def example_command(language, directory):
    source = ROOT / f"examples/spans.{language}"
    if language == "rs":
        run("rustc", "-D", "warnings", source, cwd=directory)
        return [directory / "spans"]
    return ["/usr/bin/python3", source] if language == "py" else [build(source)]


@pytest.mark.parametrize("language", ["cpp", "rs", "py"])
def test_example_marks_spans_and_runs_untraced(tmp_path, language):
    command = example_command(language, tmp_path)
    env = {"PYTHONMALLOC": "malloc", **PYTHON_MODULE}
    trace = record(tmp_path, *command, env=env)
    assert trace.result.stdout == run(*command, env=env).stdout == "1000 rows\n" * 3
    load = trace.node("job", "load")
    assert (trace.node("job")["count"], load["count"]) == (3, 3)
    assert load["self"]["persistent_bytes"] >= 3 * 1000 * 100
