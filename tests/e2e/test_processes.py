"""A process and its descendants write one trace."""
import shutil

import pytest

from checks import (assert_churned, assert_healthy, assert_warns, file_names, heap, needs_root,
                    scenario, steady_clock)
from harness import LIBSPANTRACE, Trace, build, record, run


def test_forked_workers_are_each_traced_and_inherit_blocks_and_spans(tmp_path):
    trace = scenario(tmp_path, "families.c", "prefork")
    summary = trace.json("summary")
    assert summary["complete"]
    parent, *workers = summary["processes"]
    assert (parent["pid"], parent["totals"]["live_bytes"]) == (trace.result.pid, 100000)
    assert sorted(heap(worker["totals"]) for worker in workers) == [
        (n, 10 * n, 1, 100000) for n in (1, 2, 3)]
    assert sorted(worker["totals"]["live_bytes"] for worker in workers) == [10, 20, 30]
    assert 100060 >= summary["totals"]["peak_bytes"] >= 100030
    nodes = trace.nodes()
    assert (nodes["server", ]["count"], nodes["server", "request"]["count"]) == (1, 6)
    for worker in workers:
        requests = trace.nodes("--pid", worker["pid"])["server", "request"]
        assert requests["count"] == worker["totals"]["allocations"]


@pytest.mark.recorder
def test_fork_among_allocating_threads_neither_hangs_nor_repeats(tmp_path):
    trace = scenario(tmp_path, "families.c", "fork_among_threads")
    assert_churned(trace, "background", int(trace.result.stdout), 24)
    assert_churned(trace, "child", 30 * 5, 100)
    assert len(assert_healthy(trace)["processes"]) == 31


@pytest.mark.parametrize("how", ["by_vfork", "by_spawn", "by_system", "by_raw_fork",
                                 "by_failed_exec"])
def test_child_is_traced_however_it_starts(tmp_path, how):
    trace = scenario(tmp_path, "families.c", how)
    assert_churned(trace, "before", 3, 10)
    assert_churned(trace, "child", 5, 100)
    assert_churned(trace, "after", 4, 10)
    assert_healthy(trace)
    assert file_names(tmp_path) == ["trace.zst"]


def test_exec_starts_a_new_entry_and_old_blocks_are_not_live(tmp_path):
    summary = assert_healthy(scenario(tmp_path, "families.c", "by_exec"))
    old, new = summary["processes"]
    assert old["pid"] == new["pid"]
    assert "by_exec" in old["command"] and "child" in new["command"]
    assert (heap(old["totals"]), heap(new["totals"])) == ((4, 7030, 3, 30), (5, 500, 5, 500))
    assert summary["totals"]["live_bytes"] == 0


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_shell_pipeline_gives_one_trace(tmp_path, shell):
    script = 'cd / && "$0" child | "$0" child | cat; ("$0" child &  wait); exec "$0" child'
    trace = record(tmp_path, shell, "-c", script, build("families.c"))
    assert_churned(trace, "child", 4 * 5, 100)
    assert_healthy(trace)
    assert file_names(tmp_path) == ["trace.zst"]


def test_parallel_make_gives_one_trace(tmp_path):
    (tmp_path / "Makefile").write_text('a b c d e f g h:\n\t@"$(PROGRAM)" child\n')
    trace = record(tmp_path, "make", "-j4", *"abcdefgh", env={"PROGRAM": build("families.c")})
    assert_churned(trace, "child", 8 * 5, 100)
    assert_healthy(trace)
    run("zstd", "-t", trace.path)


def test_child_that_outlives_the_first_process_stays_in_its_trace(tmp_path):
    script = '(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; "$0" child) & exit'
    # The outer shell is not traced. It reaps the first process, then waits for the pipe to close.
    run("sh", "-c", 'LD_PRELOAD="$0" sh -c "$1" "$2" | cat', LIBSPANTRACE, script,
        build("families.c"), cwd=tmp_path)
    assert_churned(Trace(tmp_path / "trace.zst"), "child", 5, 100)
    assert not (tmp_path / "trace.zst.old").exists()


def test_two_thousand_processes_cost_what_their_events_do(tmp_path):
    trace = scenario(tmp_path, "families.c", "many_children", env=steady_clock())
    assert_churned(trace, "child", 2000 * 5, 100)
    assert len(assert_healthy(trace)["processes"]) == 2001
    assert trace.path.stat().st_size < 2000 * 1500
    assert file_names(tmp_path) == ["trace.zst"]


def test_processes_with_the_same_pid_are_kept_apart(tmp_path):
    namespace = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if run(*namespace, "true", status=None).returncode != 0:
        pytest.skip("this machine gives no pid namespaces")
    command = [*namespace, build("families.c"), "child"]
    trace = record(tmp_path, "sh", "-c", '"$@"; "$@"', "sh", *command)
    twins = [process for process in trace.json("summary")["processes"]
             if heap(process["totals"]) == (5, 500, 5, 500)]
    assert [process["pid"] for process in twins] == [1, 1]


def test_static_child_is_reported_as_unseen(tmp_path):
    program = build("families.c", "-static", name="static_child")
    trace = record(tmp_path, "sh", "-c", '"$0" child; true', program)
    assert not trace.json("summary")["complete"]
    assert_warns(trace, r"static_child, whose .* linked statically")


@needs_root
def test_setuid_child_is_reported_as_unseen(tmp_path):
    program = shutil.copy(build("families.c"), tmp_path / "setuid_child")
    shutil.chown(program, user=65534)
    program.chmod(0o4755)
    trace = record(tmp_path, "sh", "-c", '"$0" child; true', program)
    assert not trace.json("summary")["complete"]
    assert_warns(trace, r"setuid_child, whose .* raised privileges")
