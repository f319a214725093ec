"""Totals that mislead when they are summed blindly: over processes, and past 2^64."""
import json

import pytest

from harness import Trace, build, preloaded, record, started

MIB = 1 << 20
SATURATED = 2**64 - 1
ARENA = ("--pool", "arena")


def trace_of(directory, scenario):
    return record(directory, build("extreme_totals.c"), scenario)


def words(text):
    return " ".join(text.split())


def test_what_ended_processes_left_is_not_shown_as_live(tmp_path):
    trace = trace_of(tmp_path, "children_in_turn")
    totals = trace.json("summary")["totals"]
    assert (totals["peak_bytes"], totals["live_bytes"]) == (MIB, 20 * MIB)
    assert (totals["left_bytes"], totals["left_blocks"], totals["left_by_processes"]) == (
        20 * MIB, 20, 20)
    for view in ("overview", "summary"):
        assert ("live 0 B, as no process is running left 20.0 MiB in 20 blocks never freed by "
                "20 ended processes") in words(trace.text(view))
    for view in (["graph"], ["flat"], ["bottom-up"], ["timeline"], ["diff", trace.path],
                 ["check", "--limit", "live=1G"]):
        assert "includes 20.0 MiB that 20 ended processes left" in words(trace.text(*view))
    assert "ended processes" not in trace.text("graph", "--at", "peak")


def test_one_process_has_one_figure_for_live(tmp_path):
    text = words(trace_of(tmp_path, "small_blocks").text("summary"))
    assert "live 234 KiB in 10,000 blocks at the end" in text and " left " not in text


def test_run_has_not_ended_while_a_daemon_runs(tmp_path):
    with started(build("extreme_totals.c"), "daemon_child", cwd=tmp_path,
                 env=preloaded()) as process:
        assert process.stdout.readline() == "ready\n"
        assert process.wait() == 0
        trace = Trace(tmp_path / "trace.zst")
        text, summary = words(trace.text("summary")), trace.json("summary")
    assert "1 still running (first process: exit 0)" in text and "ended: exit" not in text
    assert "live 2.00 MiB in 1 block of 1 running process" in text
    assert "left 1.00 KiB in 1 block never freed by 1 ended process" in text
    assert summary["running_processes"] == 1
    assert (summary["totals"]["live_bytes"], summary["totals"]["left_bytes"]) == (
        2 * MIB + 1024, 1024)


@pytest.fixture(scope="module")
def huge(tmp_path_factory):
    return trace_of(tmp_path_factory.mktemp("huge"), "huge_blocks_in_turn")


def test_sums_past_64_bits_saturate_and_say_so(huge):
    summary = huge.json("summary", *ARENA)
    assert [summary["totals"][key] for key in ("allocated_bytes", "freed_bytes", "peak_bytes")] == [
        SATURATED, SATURATED, 2**62]
    assert "the byte totals of 'arena' pass 2^64" in summary["warnings"][0]
    for by in ("span", "stack"):
        assert huge.nodes(*ARENA, "--by", by)[()]["total"]["allocated_bytes"] == SATURATED
    work = next(row for row in huge.json("flat", *ARENA)["rows"] if row["name"] == "work")
    assert work["self"]["allocated_bytes"] == work["total"]["freed_bytes"] == SATURATED
    assert f'"bytes":{SATURATED}' in huge.text("histogram", "--json", *ARENA)


def test_exports_of_saturated_sums_do_not_wrap(huge):
    export = ("export", *ARENA, "-o", "-", "--format")
    assert huge.text(*export, "folded", "--metric", "bytes") == f"work {SATURATED}\n"
    events = json.loads(huge.text(*export, "chrome", "--max-events", 1))["traceEvents"]
    assert [event["args"]["self"]["allocated_bytes"] for event in events
            if event["name"] == "work"] == [SATURATED]


def test_saturated_sum_passes_no_limit(huge):
    assert "was exceeded" in huge.run(
        "check", *ARENA, "--limit", f"bytes={2**63}", status=1).stderr
    assert "passes 2^64" in huge.run(
        "diff", *ARENA, "--max-growth", "bytes=0", huge.path, status=1).stderr


def test_held_bytes_past_64_bits_saturate_and_come_back(tmp_path):
    summary = trace_of(tmp_path, "huge_blocks_at_once").json("summary", *ARENA)
    assert (summary["totals"]["peak_bytes"], summary["totals"]["live_bytes"]) == (SATURATED, 100)
    assert not summary["complete"]
    assert any("2 pool blocks cut" in warning for warning in summary["warnings"])
