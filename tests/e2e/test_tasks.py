"""Tasks from C: misuse, gates, leaks and limits. test_histories.py has their arithmetic."""
import json

import pytest

from checks import (assert_healthy, assert_warns, counts_and_bytes, heap, library, record_steadily,
                    scenario)
from harness import ROOT, SPANANALYZE, Trace, build, record, run
from history_model import (ALLOCATE, BEGIN, CLOSE, END, FIRST_TASK, GO_IN, LEAVE, OPEN, STEP_NS,
                           record_steps)

CASES = "tasks/cases.c"


def acted(directory, script):
    """Each word is a step of a microsecond. "1:" before it chooses thread 1.

    "+" opens the task t, ">" enters it, "<" leaves it, and "-" closes it. "(" and ")" are the span
    s. A number allocates so many bytes, and "." does nothing.
    """
    actions = {"+": (OPEN, ord("t"), 0), ">": (GO_IN, 0, FIRST_TASK), "<": (LEAVE, 0, FIRST_TASK),
               "-": (CLOSE, 0, FIRST_TASK), "(": (BEGIN, ord("s"), 0), ")": (END, 0, 0),
               ".": (-1, 0, 0)}
    steps = [(int(thread or 0), *(actions.get(verb) or (ALLOCATE, 0, int(verb))))
             for thread, _, verb in (word.rpartition(":") for word in script.split())]
    return record_steps(directory, steps, is_timed=True)


@pytest.mark.parametrize("script, warning, expected", [
    ("+ > 10 < - -", "1 call of spantrace_task_close with a closed task", {}),
    ("+ > 4 < - > 6 <", "1 call of spantrace_task_enter with a closed task", {}),
    ("+ > 10 <", "1 task still open", {}),
    ("+ 1:> 1:10", "1 task still open", {}),
    ("+ < > 10 < < -", "2 calls of spantrace_task_leave without spantrace_task_enter", {}),
    ("+ > 1:< 10 < -", "1 call of spantrace_task_leave without spantrace_task_enter", {}),
    ("+ > ) 10 < -", "1 span end without a begin", {}),
    ("+ > 10 ( 5 < - 7", "1 span still open", {("t", "s"): (1, 5)}),
])
def test_misuse_is_reported_and_the_numbers_stay_right(tmp_path, script, warning, expected):
    trace = acted(tmp_path, script)
    assert_warns(trace, warning)
    assert len(trace.json("summary")["warnings"]) == 1
    assert counts_and_bytes(trace) == {("t",): (1, 10), **expected}


@pytest.mark.recorder
def test_values_that_are_no_task_harm_nothing(tmp_path):
    trace = scenario(tmp_path, CASES, "odd_values")
    assert_warns(trace, "2 calls with an unknown task")
    assert counts_and_bytes(trace) == {("[unknown]",): (0, 10), ("[unknown]", "(null)"): (1, 100)}


@pytest.mark.recorder
def test_a_forked_child_goes_on_in_its_task_and_a_stale_one_is_reported(tmp_path):
    trace = scenario(tmp_path, CASES, "forks")
    assert counts_and_bytes(trace) == {
        ("inside",): (1, 11), ("stale",): (1, 1000), ("own",): (2, 200), ("[unknown]",): (0, 10000)}
    assert_warns(trace, "with an unknown task: one from before a fork")
    assert trace.json("summary", "--pid", trace.result.pid)["warnings"] == []


def test_a_thread_or_a_window_has_its_part_of_a_task(tmp_path):
    def parts(*options):
        return [(node["self"]["time_ns"] / STEP_NS, node["self"]["latency_ns"] / STEP_NS,
                 node["self"]["allocated_bytes"])
                for path, node in sorted(trace.nodes(*options).items()) if path]

    trace = acted(tmp_path, "+ > ( 1 < . 1:> 1:10 1:. 1:) 1:< -")
    task = trace.json("tree")["spans"][0]
    assert parts() == [(2, 11, 0), (5, 7, 11)]
    assert parts("--thread", task["thread"]) == [(1, 11, 0), (2, 7, 1)]
    start, end = (f"{task['start_ns'] + step * STEP_NS}ns" for step in (5, 8))
    assert parts("--from", start, "--to", end) == [(0, 3, 0), (2, 3, 10)]


def test_the_firefox_profile_shows_runs_and_waits(tmp_path):
    profile = json.loads(acted(tmp_path, "+ . > < . . . 1:> 1:. 1:< -").text(
        "export", "--format", "firefox", "-o", "-"))
    found = [(profile["shared"]["stringArray"][name], round((end - start) * 1e6 / STEP_NS))
             for markers in (thread["markers"] for thread in profile["threads"])
             for name, start, end in zip(markers["name"], markers["startTime"], markers["endTime"])
             if profile["shared"]["stringArray"][name].startswith("t")]
    assert sorted(found) == [("t", 1), ("t", 2), ("t [task]", 10),
                             ("t [waiting]", 1), ("t [waiting]", 2), ("t [waiting]", 4)]


def steady(directory, name, number):
    path = record_steadily(directory, build(CASES), name, number).path
    return Trace(path.rename(directory / f"{name}-{number}.zst"))


def test_a_worker_that_allocates_more_fails_the_gate(tmp_path):
    before, after = steady(tmp_path, "pool", 100), steady(tmp_path, "pool", 1000)
    baseline = tmp_path / "baseline.json"
    before.run("stats", "--save", baseline)
    gate = ("stats", "--baseline", baseline, "--max-growth", "bytes=10%")
    assert before.json(*gate)["passed"]
    [limit] = after.json(*gate, status=1)["limits"]
    assert sorted(each["path"] for each in limit["offenders"]) == [["request"], ["request", "job"]]


def test_stats_say_that_they_leave_out_carried_work(tmp_path):
    trace = steady(tmp_path, "carrying_pool", 100)
    assert_healthy(trace)
    for command in ["stats"], ["check", "--limit", "request:median.bytes=1M"]:
        [warning] = trace.json(*command, status=None)["warnings"]
        assert "carried with spantrace_enter" in warning and "2.93 KiB allocated" in warning


def test_latency_can_be_limited_apart_from_time(tmp_path):
    trace = steady(tmp_path, "pool", 100)
    for limit, status in {"time=1ms": 0, "latency=89ms": 1, "latency=91ms": 0,
                          "p99.latency=2.9ms": 1, "p99.latency=3.1ms": 0}.items():
        trace.run("check", "--limit", f"request>job:{limit}", status=status)
    refusal = trace.run("check", "--limit", "latency=1s", status=2).stderr
    assert "needs the path of a span" in refusal
    assert trace.json("flat", "--sort", "latency")["rows"][0]["name"] == "request"


def test_latency_has_a_column_only_where_there_are_tasks(tmp_path):
    for name, is_shown in ("pool", True), ("carrying_pool", False):
        trace = steady(tmp_path, name, 100)
        for view in "graph", "flat", "bottom-up", "tree", "stats":
            assert ("latency" in trace.text(view, env={"COLUMNS": 100})) == is_shown, view
        assert trace.node("request")["total"]["latency_ns"] >= 90_000_000


def test_a_counter_named_latency_keeps_its_meaning(tmp_path):
    baseline = tmp_path / "baseline.json"
    steady(tmp_path, "latency_counter", 5).run("stats", "--save", baseline)
    trace = steady(tmp_path, "latency_counter", 50)
    assert trace.json("stats", "--metric", "latency")["metrics"] == ["counter:latency"]
    assert trace.json("stats", "--metric", "latency_ns")["metrics"] == ["latency_ns"]
    trace.run("stats", "--baseline", baseline, "--max-growth", "latency=10%", status=1)


def test_a_baseline_without_tasks_can_be_compared_with_a_run_that_has_them(tmp_path):
    traces = [steady(tmp_path, name, 100) for name in ("carrying_pool", "pool")]
    for saved, compared in traces, traces[::-1]:
        saved.run("stats", "--save", tmp_path / "baseline.json")
        compared.run("stats", "--baseline", tmp_path / "baseline.json")


def test_a_leak_is_put_down_to_its_task_and_to_what_sets_that_apart(tmp_path):
    trace = scenario(tmp_path, CASES, "sessions")
    assert [each["span_path"] for each in trace.json("leaks")["findings"]
            if each["certainty"] == "proven"] == [["session"]]
    assert trace.node("session")["self"]["persistent_bytes"] == 100_000
    assert "'retry' is in all of the 100 'session' spans that kept" in trace.text("leaks")


def test_raw_samples_have_a_task_in_its_parents_iteration(tmp_path):
    steady(tmp_path, "pool", 100).run("stats", "--raw", tmp_path / "raw.json")
    iterations = json.loads((tmp_path / "raw.json").read_text())["iterations"]
    assert [[(span["path"][-1], span["values"]["allocated_bytes"]) for span in each["instances"]]
            for each in iterations] == [[("job", 100), ("request", 100)]] * 30


@pytest.mark.recorder
def test_measured_metrics_follow_a_task_to_its_thread(tmp_path):
    trace = record_steadily(tmp_path, build(CASES), "pool", 100, step_ns=1000,
                            env={"SPANTRACE_METRICS": "cpu-time"})
    request, job = (node["metrics"]["cpu_time_ns"] for node in trace.json("stats")["nodes"])
    assert request["samples"] == job["samples"] == 30
    assert 0 < job["median"] < request["median"] < 100_000


@pytest.mark.unsanitized
@pytest.mark.parametrize("view", [["graph"], ["stats"], ["leaks"], ["report", "-o", "-"]])
def test_memory_follows_the_open_tasks(tmp_path, view):
    # Each of them kept for 48 bytes would take the whole limit.
    trace = record(tmp_path, build(CASES), "chain", 2**20)
    run("sh", "-c", 'ulimit -d 49152; exec "$@"', "sh", SPANANALYZE, *view, trace.path)


def test_a_task_that_outlives_its_parent_leaves_no_block_counted_twice(tmp_path):
    tick = scenario(tmp_path, CASES, "chain", 1000).node("tick")
    assert (tick["count"], tick["total"]["persistent_bytes"]) == (1001, 10)


def test_a_tower_of_open_tasks_is_followed_or_given_up_with_a_warning(tmp_path):
    assert_healthy(scenario(tmp_path, CASES, "tower", 1000))
    trace = scenario(tmp_path, CASES, "tower", 100_000)
    assert_warns(trace, "tasks were nested too deeply")
    assert trace.node("floor")["count"] == 100_000


@pytest.mark.recorder
def test_a_thread_can_pause_alone(tmp_path):
    trace = scenario(tmp_path, CASES, "thread_pauses")
    assert heap(trace.node("paused")["self"]) == (2, 1001, 2, 1001)
    assert heap(trace.node("other thread")["self"]) == (1, 10, 1, 10)
    assert_healthy(trace)


@pytest.mark.parametrize("flags", [[], ["-DHAS_SCANS"]])
def test_the_header_works_with_a_library_from_before_tasks(flags):
    env = {"LD_PRELOAD": library("tasks/earlier_library.c", *flags), "SPANTRACE_SESSION": 1}
    assert run(build("header_calls.c"), env=env).stdout == "(outer)(inner(innermost))"
    pool = build(ROOT / "examples/thread_pool.cpp")
    assert run(pool, env=env).stdout == "(request)" * 10 + "40 thumbnails\n"
