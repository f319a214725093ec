"""SPANTRACE_KEEP: the trace stays under a size, and what it keeps is whole."""
import os
import random
import signal
import struct
import time

import pytest

from checks import assert_healthy, marked_line, scenario, wait_until
from harness import Trace, analyze, build, preloaded, record, run, started

SERVICE = "long_service.c"
KEEP_BYTES = 2 << 20
KEEP = {"SPANTRACE_KEEP": "2M"}
LAPS = 20_000  # so many requests write about four times what is kept
pytestmark = pytest.mark.recorder


def bytes_on_disk(directory):
    return sum(path.stat().st_size for path in directory.glob("trace.zst*"))


def kept_requests(trace, *options):
    """The numbers of the whole requests, which must be a series without a gap."""
    spans = [span for span in trace.json("tree", "--focus", "service > request", *options)["spans"]
             if span["label"] and not span["unfinished"]]
    assert {(span["total"]["allocations"], span["total"]["allocated_bytes"])
            for span in spans} <= {(65, 32_077)}
    numbers = [int(span["label"]) for span in spans]
    assert numbers == sorted(numbers)
    assert not numbers or numbers[-1] - numbers[0] + 1 == len(spans)
    return numbers


def test_the_newest_events_are_kept_whole(tmp_path):
    trace = scenario(tmp_path, SERVICE, "requests", LAPS, env=KEEP)
    assert bytes_on_disk(tmp_path) <= KEEP_BYTES
    run("zstd", "-t", trace.path)
    assert_healthy(trace)
    summary, numbers = trace.json("summary"), kept_requests(trace)
    assert summary["starts_late"] and 1000 < numbers[0] < LAPS - 1000 and numbers[-1] == LAPS - 1
    # At most one request is cut.
    assert 0 <= summary["totals"]["allocations"] - 65 * len(numbers) <= 65
    assert 0 <= summary["totals"]["live_blocks"] - 64 - len(numbers) <= 1
    assert "Only the newest events were kept: from 2" in trace.text("graph")
    first = trace.json("leaks")["findings"][0]
    assert (first["verdict"], first["span_path"]) == ("leaked", ["service", "request"])
    assert first["stack"][0]["line"] == marked_line(SERVICE, "leak")


def test_a_trace_that_fits_is_as_any_other(tmp_path):
    kept = scenario(tmp_path, SERVICE, "requests", 1000, env=KEEP).json("summary")
    assert kept["complete"] and not kept["starts_late"] and not kept["warnings"]
    assert kept_requests(Trace(tmp_path / "trace.zst")) == list(range(1000))


def test_an_ended_trace_needs_no_pending_file_and_packs(tmp_path):
    trace = scenario(tmp_path, SERVICE, "requests", LAPS, env=KEEP)
    totals = trace.json("summary")["totals"]
    (tmp_path / "trace.zst.pending").unlink()
    trace.run("pack", "-o", tmp_path / "packed.zst")
    for copy in trace, Trace(tmp_path / "packed.zst"):
        summary = copy.json("summary")
        assert summary["complete"] and summary["starts_late"] and not summary["warnings"]
        assert {**summary["totals"], "peak_time_ns": 0} == {**totals, "peak_time_ns": 0}


def test_a_thread_that_slept_through_a_lap_has_its_spans_and_its_stack(tmp_path):
    trace = scenario(tmp_path, SERVICE, "idle_thread", LAPS, env=KEEP)
    assert_healthy(trace)
    assert trace.node("sleeper", "asleep")["self"]["allocated_bytes"] == 4321
    assert [path[-1] for path, node in trace.nodes("--by", "stack").items()
            if node["self"]["allocated_bytes"] == 4321] == ["wake_up"]
    assert "sleeper" not in trace.text("stats")  # it has no whole instance


def test_work_for_a_dropped_task_or_handle_is_called_earlier(tmp_path):
    trace = scenario(tmp_path, SERVICE, "old_work", LAPS, env=KEEP)
    assert_healthy(trace)
    assert trace.node("[earlier]")["self"]["allocated_bytes"] == 33


def test_function_spans_and_samples_go_on(tmp_path):
    analyze("record", "--keep", "2M", "--span", "main", "--span", "lose_one", "--cpu", 100, "--",
            build(SERVICE), "requests", LAPS, cwd=tmp_path)
    trace = Trace(tmp_path / "trace.zst")
    node = trace.node("main", "service", "request", "lose_one")
    assert trace.json("summary")["starts_late"] and trace.json("summary")["complete"]
    assert 0 <= node["count"] - node["self"]["allocated_bytes"] / 77 <= 1 < node["count"]


def test_a_running_trace_is_read_and_scanned(tmp_path):
    trace = Trace(tmp_path / "trace.zst")
    with started(build(SERVICE), "with_pauses", LAPS, cwd=tmp_path, env=preloaded(KEEP)) as service:
        for part in 1, 2:
            assert service.stdout.readline() == "ready\n"
            assert kept_requests(trace)[-1] == part * LAPS - 1
            assert trace.json("summary")["warnings"] == [
                f"process {service.pid} (long_service) is still running",
                "1 span still open, closed at the last event"]
            analyze("scan", service.pid)
            assert trace.json("leaks")["findings"][0]["certainty"] == "proven"
            service.stdin.write("\n")
            service.stdin.flush()
        assert service.wait() == 0


def progress_of(directory):
    path = directory / "progress"
    data = path.read_bytes() if path.exists() else b""
    return list(struct.iter_unpack("qq", data))


@pytest.mark.parametrize("seed", range(int(os.environ.get("KEEP_KILLS", 3))))
def test_a_kill_loses_nothing_of_what_is_kept(tmp_path, seed):
    keep = os.environ.get("KEEP_MIB", "8")
    goal = int(keep) * int(os.environ.get("KEEP_REQUESTS_PER_MIB", 10_000))
    with started(build(SERVICE), "endless", cwd=tmp_path,
                 env=preloaded({"SPANTRACE_KEEP": keep + "M"})) as service:
        def has_written_enough():
            assert bytes_on_disk(tmp_path) <= int(keep) << 20
            return sum(done for _, done in progress_of(tmp_path)) > goal
        wait_until(has_written_enough)
        time.sleep(random.Random(seed).random() / 50)
        os.killpg(service.pid, signal.SIGKILL)
        service.communicate()  # its pipes close when the last process has gone
    trace = Trace(tmp_path / "trace.zst")
    run("zstd", "-t", trace.path)
    summary = trace.json("summary")
    assert summary["starts_late"]
    assert [text for text in summary["warnings"] if "did not exit" not in text
            and "still open" not in text and "is damaged in" not in text] == []
    kept_pids = {process["pid"] for process in summary["processes"]}
    workers = [(pid, done) for pid, done in progress_of(tmp_path) if pid in kept_pids]
    assert workers
    for pid, done in workers:
        assert all(done - 1 <= last <= done for last in kept_requests(trace, "--pid", pid)[-1:])


def test_damage_in_a_ring_is_told(tmp_path):
    trace = scenario(tmp_path, SERVICE, "requests", LAPS, env=KEEP)
    with open(trace.path, "r+b") as file:
        for offset in range(100_000, trace.path.stat().st_size, 200_000):
            file.seek(offset)
            file.write(bytes(60_000))
    assert not trace.json("summary")["complete"]


def test_a_size_that_is_too_small_is_refused(tmp_path):
    trace = record(tmp_path, build(SERVICE), "requests", 1000, env={"SPANTRACE_KEEP": "1M"})
    assert "ignoring SPANTRACE_KEEP: expected a size from 2M" in trace.result.stderr
    assert "from 2M" in analyze("record", "--keep", "1M", "--", "true", status=2).stderr
