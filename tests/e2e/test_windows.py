"""--from and --to of the overview, summary, leaks, report and pack, and the dates of a trace."""
import datetime
import json
import re
import time

import pytest

from checks import keyframe_count, marked_line, scenario
from harness import ROOT, Trace, build, record

SERVICE = "long_service.c"
REQUESTS = 70_000  # enough for several keyframes


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return scenario(tmp_path_factory.mktemp("service"), SERVICE, "requests", REQUESTS)


@pytest.fixture(scope="module")
def marks(trace):
    return {mark["name"]: mark["time_ns"] for mark in trace.json("timeline")["marks"]}


def numbers(summary):
    totals = summary["totals"]
    return tuple(totals[key]
                 for key in ("allocations", "allocated_bytes", "freed_bytes", "live_bytes"))


def of_requests(count):
    """The first frees blocks from before the window, which are in no number."""
    return 65 * count, 32_077 * count, 32_000 * (count - 1), 32_000 + 77 * count


@pytest.mark.parametrize("view", ["overview", "summary"])
def test_a_window_has_the_numbers_of_its_requests(trace, view):
    window = trace.json(view, "--from", "late", "--to", "later")
    assert numbers(window) == of_requests(600)
    assert window["complete"] and window["starts_late"] and not window["warnings"]
    assert window["event_count"] < 130 * REQUESTS / 4  # the rest was not read


def test_a_window_from_the_start_is_not_late(trace):
    window = trace.json("summary", "--to", "late")
    assert window["complete"] and not window["starts_late"]
    assert window["span_count"] == REQUESTS - 999
    assert not trace.json("summary", "--from", "-3d")["starts_late"]


def test_leaks_of_a_window_are_in_the_span_that_was_open(trace, marks):
    first = trace.json("leaks", "--from", f"{marks['late']}ns")["findings"][0]
    assert (first["verdict"], first["span_path"]) == ("leaked", ["service", "request"])
    assert first["stack"][0]["line"] == marked_line(SERVICE, "leak")
    assert 900 < first["live_blocks"] <= 1000  # freed memory, which is a root now, may hide a few


def test_a_time_can_count_from_the_end_or_be_a_time_of_day(trace, marks):
    summary = trace.json("summary", "--from", "-1ms")
    before_end = f"-{summary['period']['end_ns'] - marks['late']}ns"
    seconds, rest_ns = divmod(summary["start_unix_ns"] + marks["late"], 10 ** 9)
    zone = datetime.timezone(datetime.timedelta(hours=9))
    moment = datetime.datetime.fromtimestamp(seconds, zone)
    for text in before_end, f"{moment:%T}.{rest_ns:09}", f"{moment:%F %T}.{rest_ns:09}":
        period = trace.json("summary", "--from", text, env={"TZ": "JST-9"})["period"]
        assert abs(period["start_ns"] - marks["late"]) <= 2, text  # rounding
    assert trace.json("graph", "--from", before_end)["from_ns"] == marks["late"]


@pytest.mark.parametrize("option, text, message", [
    ("--from", "2200-01-01 00:00", "after the trace's end"),
    ("--to", "2001-01-01 00:00", "before the trace's start"),
    ("--to", "-3d", "before the trace's start"),
    ("--from", "25:61", "is not a time")])
def test_a_time_outside_the_trace_is_refused(trace, option, text, message):
    assert message in trace.run("leaks", option, text, status=2).stderr


def test_a_packed_window_is_small_and_reads_the_same(trace, tmp_path):
    packed = Trace(tmp_path / "window.zst")
    trace.run("pack", "--from", "late", "--to", "later", "-o", packed.path)
    summary = packed.json("summary")
    assert numbers(summary) == of_requests(600)
    assert summary["complete"] and summary["starts_late"] and not summary["warnings"]
    assert packed.node("service", "request")["count"] == 600
    assert packed.path.stat().st_size < trace.path.stat().st_size / 4


def test_a_report_of_a_window_says_so(trace, tmp_path):
    trace.run("report", "--from", "late", "--to", "later", "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    totals = json.loads(re.search(r'"totals":({[^{}]*})', page)[1])
    assert "This is a window of the trace" in page and totals["allocations"] == 65 * 600


def test_a_window_follows_tasks_and_handles_from_before_it(tmp_path):
    scenario(tmp_path, SERVICE, "old_work", 40_000).run("pack", "--from", "late", "-o", "late.zst",
                                                        cwd=tmp_path)
    late = Trace(tmp_path / "late.zst")
    assert late.node("connection", "waiting")["self"]["allocated_bytes"] == 11
    assert late.node("origin")["self"]["allocated_bytes"] == 22


def test_a_trace_without_keyframes_has_windows_too():
    old = Trace(ROOT / "tests/traces/format-1.2.zst")
    starts = [span["start_ns"] for span in old.json("tree", "--focus", "request")["spans"]
              if span["name"] == "request"]
    window = old.json("summary", "--from", f"{starts[3]}ns", "--to", f"{starts[7] - 1}ns")
    assert window["totals"]["allocated_bytes"] == 4 * 1100 and window["complete"]


@pytest.mark.parametrize("case, status", [("replacing", 0), ("growing", 1)])
def test_a_cache_that_replaces_older_blocks_fails_no_gate(tmp_path, case, status):
    service = scenario(tmp_path, SERVICE, case, 20_000, env={"SPANTRACE_SCAN": "off"})
    text = service.text("leaks", "--from", "late", "--fail-on", "leaked,growing", status=status)
    assert ("may only be replacing them" in " ".join(text.split())) == (case == "replacing")


def test_a_trace_says_when_it_was_made(tmp_path):
    before = int(time.time())
    made = scenario(tmp_path, SERVICE, "requests", 1000)
    dates = [f"{datetime.datetime.fromtimestamp(second, datetime.timezone.utc):%F %T} UTC"
             for second in range(before, int(time.time()) + 1)]
    for view in "overview", "summary", "timeline":
        text = made.text(view)
        assert any(date in text for date in dates), view


def test_a_program_whose_labels_fill_its_chunks_gets_keyframes(tmp_path):
    trace = record(tmp_path, build("report_scenarios.c"), "labelled", 800_000)  # five events each
    assert keyframe_count(trace) == 3
