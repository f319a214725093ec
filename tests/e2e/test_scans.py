"""Scans find just the blocks that a program has lost, and leave the program as it was."""
import os
import signal

import pytest

from checks import ALLOCATORS, assert_healthy, entries, installed_allocator, library, scenario
from harness import LIBSPANTRACE, Trace, analyze, build, preloaded, record, run, started

pytestmark = pytest.mark.recorder

KEYS = ("lost_blocks", "lost_bytes", "indirectly_lost_blocks", "indirectly_lost_bytes")
GRAPH_SEEDS = int(os.environ.get("GRAPH_SEEDS", 3))
ENTRY_SCAN_PART = 11


def losses(trace, *options):
    report = trace.json("leaks", *options)
    assert report["scanned"]
    return tuple(report[key] for key in KEYS)


def assert_no_proof(trace, reason):
    report = trace.json("leaks")
    assert not report["scanned"]
    assert all(finding["certainty"] != "proven" for finding in report["findings"])
    assert reason in " ".join(trace.text("leaks").split())


@pytest.mark.parametrize("where", ["main", "thread", "child"])
@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_random_graphs_lose_what_brute_force_says(tmp_path, allocator, where):
    env = {"LD_PRELOAD": f"{LIBSPANTRACE} {installed_allocator(allocator) if allocator else ''}",
           "SPANTRACE_SCAN": "all" if where == "child" else None}
    for seed in range(GRAPH_SEEDS):
        trace = record(tmp_path, build("object_graph.c"), seed, where, env=env)
        findings = [finding for finding in trace.json("leaks")["findings"]
                    if finding["span_path"] == ["graph"]]
        assert [sum(finding[key] for finding in findings) for key in KEYS] == [
            int(number) for number in trace.result.stdout.split()], f"seed {seed}"


@pytest.mark.parametrize("name, expected", [
    ("litter", (1, 100, 0, 0)),
    ("before_free_chunks", (2, 48, 0, 0)),
    ("mapped_chunks", (1, 1 << 20, 1, 100)),
    ("edges", (2, 16, 0, 0)),
    ("held_by_caller", (0, 0, 0, 0)),
    ("odd_roots", (0, 0, 0, 0)),
    ("past_the_asked_size", (0, 0, 0, 0)),
    ("held_from_a_pause", (1, 30, 0, 0)),
    ("unreadable_mappings", (1, 40, 0, 0)),
    ("forked", (1, 70, 0, 0)),
    ("busy_threads", (10, 800, 0, 0)),
    ("waiting_thread", (0, 0, 0, 0)),
    ("first_thread_has_ended", (1, 90, 0, 0)),
    ("many_pointers", (1, 100, 0, 0)),
])
def test_scenario_loses_what_its_comment_says(tmp_path, name, expected):
    trace = scenario(tmp_path, "scan_cases.c", name)
    assert losses(trace) == expected
    assert trace.json("summary")["complete"]


def test_scan_by_call_is_proof_after_a_kill_but_not_of_what_is_freed_later(tmp_path):
    trace = record(tmp_path, build("scan_cases.c"), "scanned_then_killed", status=-signal.SIGKILL)
    assert losses(trace) == (1, 50, 0, 0)


def test_in_a_sample_a_block_that_was_not_recorded_still_holds(tmp_path):
    trace = scenario(tmp_path, "scan_cases.c", "for_sampling", env={"SPANTRACE_SAMPLE": "16K"})
    _, lost_bytes, _, _ = losses(trace)
    assert lost_bytes == pytest.approx(10_000_000, rel=0.2)  # five standard errors


@pytest.mark.parametrize("action", ["kill", "refuse"])
def test_scan_that_cannot_stop_the_threads_is_no_proof(tmp_path, action):
    trace = scenario(tmp_path, "scan_cases.c", "under", "ptrace", action, "with_thread")
    assert_no_proof(trace, "ptrace could not stop them")


@pytest.mark.parametrize("name", ["litter", "with_thread"])
def test_inherited_filter_against_reading_memory_does_not_kill(tmp_path, name):
    trace = scenario(tmp_path, "scan_cases.c", "under", "process_vm_readv", "kill", name)
    assert losses(trace) == (1, 100, 0, 0)


def test_program_with_a_filter_of_its_own_is_passed_over(tmp_path):
    assert_no_proof(scenario(tmp_path, "scan_cases.c", "own_filter"), "seccomp filter")


def test_scans_can_be_turned_off(tmp_path):
    analyze("record", "--scan", "off", "--", build("scan_cases.c"), "litter", cwd=tmp_path)
    assert_no_proof(Trace(tmp_path / "trace.zst"), "SPANTRACE_SCAN is off")


def test_descendant_with_many_pointers_is_scanned_only_on_request(tmp_path):
    def traced(setting):
        return record(tmp_path, build("scan_cases.c"), "as_child", "many_pointers",
                      env={"SPANTRACE_SCAN": setting})

    trace = traced("auto")
    assert_no_proof(trace, "--scan all")
    assert ENTRY_SCAN_PART not in dict(entries(trace.path))
    assert losses(traced("all")) == (1, 100, 0, 0)


def test_scan_that_would_pass_the_size_limit_leaves_the_trace_complete(tmp_path):
    trace = scenario(tmp_path, "scan_cases.c", "many_pointers", env={"SPANTRACE_MAX_SIZE": "16K"})
    assert_healthy(trace)
    assert_no_proof(trace, "size limit")


@pytest.mark.parametrize("damage", ["changed", "cut"])
def test_damaged_scan_is_no_proof(tmp_path, damage):
    trace = scenario(tmp_path, "scan_cases.c", "many_pointers")
    data = bytearray(trace.path.read_bytes())  # nearly all of it is the scan's pointers
    if damage == "changed":
        data[len(data) // 2] ^= 1
    else:
        del data[len(data) // 2:]
    trace.path.write_bytes(data)
    assert_no_proof(trace, "scan")


def test_packed_trace_keeps_its_scan(tmp_path):
    scenario(tmp_path, "scan_cases.c", "mapped_chunks").run("pack", "-o", tmp_path / "packed.zst")
    assert losses(Trace(tmp_path / "packed.zst")) == (1, 1 << 20, 1, 100)


def ask(server, count):
    for _ in range(count):
        server.stdin.write("\n")
        server.stdin.flush()
        assert server.stdout.readline() == "\n"


def scan_or_skip(pid):
    result = analyze("scan", pid, status=None)
    if "ptrace_scope" in result.stderr and os.geteuid() != 0:
        pytest.skip("this machine lets only root look into another process")
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_running_server_is_scanned_from_outside_and_goes_on(tmp_path, clock):
    trace = Trace(tmp_path / "trace.zst")
    with started(build("scan_cases.c"), "server", cwd=tmp_path,
                 env=preloaded({"SPANTRACE_CLOCK": clock})) as server:
        ask(server, 3)
        assert_no_proof(trace, f"spananalyze scan {server.pid}")
        assert str(trace.path) in scan_or_skip(server.pid).stdout
        ask(server, 2)
        assert losses(trace) == (3, 300, 0, 0)
        scan_or_skip(server.pid)
        ask(server, 1)
    assert losses(trace) == (5, 500, 0, 0)


def test_scan_from_outside_names_the_cause_of_a_refusal(tmp_path):
    def refusal(pid):
        return analyze("scan", pid, status=2).stderr

    assert "is not a process id" in refusal("trace.zst")
    assert "there is no running process" in refusal(2**31 - 1)
    with started(build("scan_cases.c"), "server", cwd=tmp_path, env=preloaded()) as server:
        ask(server, 1)
        scan_or_skip(server.pid)
        (tmp_path / "trace.zst").rename(tmp_path / "moved.zst")
        assert "No such file" in refusal(server.pid)
        ask(server, 1)
    with started(build("scan_cases.c"), "server") as untraced:
        ask(untraced, 1)
        assert "is not being traced" in refusal(untraced.pid)


def test_program_with_the_new_header_runs_under_a_library_without_scans(tmp_path):
    first_release = tmp_path / "first.c"
    first_release.write_text("static void ignore(void) {}\n"
                             f"void (*const spantrace_calls[])(void) = {{{'ignore,' * 12}}};\n")
    run(build("scan_cases.c"), "waiting_thread", env={"LD_PRELOAD": library(first_release)})
