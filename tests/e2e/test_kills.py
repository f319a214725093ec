"""Traces of programs that died or still run. KILL_ROUNDS sets the number of random kills."""
import os
import random
import signal
import struct

import pytest

from checks import assert_churned, assert_warns, scenario, wait_until
from harness import TIMEOUT_S, Trace, build, preloaded, record, started

KILL_ROUNDS = int(os.environ.get("KILL_ROUNDS", 40))
ENDINGS = {"killed": -signal.SIGKILL, "exits_at_once": 3, "segfault": -signal.SIGSEGV,
           "abort": -signal.SIGABRT}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_allocation_survives_a_sudden_end(tmp_path, ending):
    trace = record(tmp_path, build("sudden_ends.c"), ending, status=ENDINGS[ending])
    span = trace.node("last words")
    assert (span["count"], span["self"]["allocations"]) == (1, 54321)
    assert_warns(trace, "1 span still open")


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_allocation_survives_the_sudden_end_of_a_child(tmp_path, ending):
    trace = record(tmp_path, "sh", "-c", '"$0" "$1"; true', build("sudden_ends.c"), ending)
    assert trace.node("last words")["self"]["allocations"] == 54321


@pytest.mark.parametrize("view", [[], ["summary"], ["graph"], ["flat"], ["bottom-up"], ["tree"]])
def test_killed_program_is_the_first_thing_that_a_view_says(tmp_path, view):
    trace = record(tmp_path, build("sudden_ends.c"), "killed", status=-signal.SIGKILL)
    assert "it was killed" in " ".join(trace.text(*view).splitlines()[:3])


def test_killed_trace_without_its_pending_file_is_not_complete(tmp_path):
    trace = record(tmp_path, build("sudden_ends.c"), "killed", status=-signal.SIGKILL)
    (tmp_path / "trace.zst.pending").unlink()
    assert not trace.json("summary")["complete"]
    assert_warns(trace, "pending file, which is missing")


def test_file_cut_short_opens_and_says_so(tmp_path):
    trace = scenario(tmp_path, "disturbances.c", "undisturbed")
    os.truncate(trace.path, trace.path.stat().st_size * 3 // 4)
    assert not trace.json("summary")["complete"]
    assert_warns(trace, "cut short")
    assert trace.node("before")["self"]["allocations"] == 300000


def bytes_of_first(count):
    cycles, rest = divmod(count, 251)
    return cycles * 251 * 252 // 2 + rest * (rest + 1) // 2


@pytest.mark.recorder
@pytest.mark.parametrize("half", [0, 1])
def test_no_returned_allocation_is_missing_or_doubled_after_a_random_kill(tmp_path, half):
    counters = tmp_path / "counters"
    for seed in range(half, KILL_ROUNDS, 2):
        counters.write_bytes(bytes(3 * 64))
        fatal_count = random.Random(seed).randrange(1, 400) ** 2
        record(tmp_path, build("self_counting.c"), counters, fatal_count, status=-signal.SIGKILL)
        nodes = Trace(tmp_path / "trace.zst").nodes("--by", "span")
        for thread, (returned,) in enumerate(struct.iter_unpack("<Q56x", counters.read_bytes())):
            seen = nodes.get((str(thread),), {"self": {"allocations": 0, "allocated_bytes": 0}})
            count = seen["self"]["allocations"]
            # The kill may fall between the hook's return and the program's count.
            assert count - returned in (0, 1), f"seed {seed}"
            assert seen["self"]["allocated_bytes"] == bytes_of_first(count), f"seed {seed}"


def test_running_program_can_be_read_with_its_idle_thread(tmp_path):
    trace = Trace(tmp_path / "trace.zst")
    with started(build("thread_lives.c"), "idle_thread", cwd=tmp_path, env=preloaded()) as process:
        assert process.stdout.readline() == "ready\n"
        assert trace.node("idle")["self"]["live_bytes"] == 700
        assert_warns(trace, "is still running")
        process.communicate(timeout=TIMEOUT_S)
    assert trace.node("idle")["self"]["live_bytes"] == 700
    assert_churned(trace, "after", 3, 10)
    assert trace.json("summary")["complete"]


def test_busy_program_can_be_read_without_unmatched_events(tmp_path):
    with started(build("hand_over.c"), 10**9, cwd=tmp_path, env=preloaded()):
        trace = Trace(tmp_path / "trace.zst")
        wait_until(lambda: trace.path.exists() and trace.path.stat().st_size >= 10000)
        summary = trace.json("summary")
    assert summary["totals"]["allocations"] > 0
    assert summary["totals"]["live_blocks"] <= 8 + 4 + 4  # slots, spares and threads
    assert not [warning for warning in summary["warnings"]
                if "is still running" not in warning and "still open" not in warning]
