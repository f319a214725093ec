"""`spananalyze attach`, to a program that was started plainly and to a dormant one."""
import contextlib
import os
import random
import select
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from checks import (assert_healthy, file_names, installed_allocator, library, marked_line,
                    needs_root, redis_server, wait_until)
from harness import LIBSPANTRACE, SPANANALYZE, Trace, analyze, build, preloaded, run, started
from running_host import CALLS, HOST, host

DORMANT = {"SPANTRACE_START": "off"}
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
both_ways = pytest.mark.parametrize("env", [{}, preloaded(DORMANT)], ids=["plain", "dormant"])
pytestmark = pytest.mark.recorder


@contextlib.contextmanager
def attached(directory, target, *options, launcher=(), analyzer=SPANANALYZE):
    """Yields the trace, which is finished when the block is left. Its `attach` is that process."""
    with started(*launcher, analyzer, "attach", *options, target.pid, cwd=directory) as attach:
        said = []

        def is_recording():
            target.do("once")  # a dormant process answers when it allocates
            said.append(os.read(attach.stderr.fileno(), 4096).decode() if has_input(attach) else "")
            assert attach.poll() is None, "".join(said)
            return "recording process" in "".join(said)
        wait_until(is_recording)
        trace = Trace(directory / "trace.zst")
        trace.attach = attach
        yield trace
        if attach.returncode is None:
            attach.send_signal(signal.SIGINT)
            assert attach.wait() == 0, attach.stderr.read()


def has_input(process):
    return select.select([process.stderr], [], [], 0.01)[0]


def counted(trace, *options):
    """The allocations and bytes of `counted`, and what of that is live."""
    rows = [row["total"] for row in trace.json("flat", "--by", "stack", *options)["rows"]
            if row["name"] == "counted"]
    return tuple(sum(row[key] for row in rows)
                 for key in ("allocations", "allocated_bytes", "live_bytes"))


@both_ways
def test_counts_are_exact_each_time_and_the_host_is_left_as_it_was(tmp_path, env):
    with host(tmp_path, env=env) as target:
        before = target.do("state")
        assert file_names(tmp_path) == []
        for options in [], ["--sample", "4K"], ["--keep", "4M"], []:
            with attached(tmp_path, target, *options) as trace:
                target.do("count")
            size = trace.path.stat().st_size
            target.do("count")
            assert trace.path.stat().st_size == size and not list(tmp_path.glob("*.pending"))
            assert_healthy(trace)
            assert trace.json("summary")["starts_late"]
            if "--sample" in options:
                assert counted(trace)[1] == pytest.approx(1000 * CALLS, rel=0.1)
            else:
                assert counted(trace) == (4 * CALLS, 1000 * CALLS, 0)
        assert target.do("state") == before
        target.ends_well()


def test_the_output_has_the_name_of_a_program_that_was_replaced(tmp_path):
    program = Path(shutil.copy(build(HOST, "-rdynamic"), tmp_path / "service"))
    with host(tmp_path, program=program) as target:
        program.unlink()
        with attached(tmp_path, target, "-o", "%e.zst"):
            target.do("count")
    assert file_names(tmp_path) == ["service.zst"]


@pytest.mark.parametrize("name", ["jemalloc", "tcmalloc", "mimalloc"])
def test_another_allocator_is_seen(tmp_path, name):
    with host(tmp_path, env={"LD_PRELOAD": installed_allocator(name)}) as target:
        with attached(tmp_path, target) as trace:
            target.do("count")
            target.do("lose")
        target.ends_well()
    assert counted(trace) == (4 * CALLS, 1000 * CALLS, 0)
    assert "[out of sight]" not in trace.text("holders")


@both_ways
def test_it_ends_with_a_scan_that_proves_a_leak(tmp_path, env):
    with host(tmp_path, env=env) as target, attached(tmp_path, target) as trace:
        target.do("lose")
    first = trace.json("leaks")["findings"][0]
    assert (first["verdict"], first["certainty"]) == ("leaked", "proven")
    assert first["stack"][0]["line"] == marked_line(HOST, "leak") and first["lost_blocks"] >= 45


def test_a_rare_leak_in_redis_is_the_first_finding(tmp_path):
    with redis_server(tmp_path, {}, "--loadmodule", library("lookup_module.c")) as server:
        server.do = lambda _: None
        with attached(tmp_path, server) as trace:
            run("redis-benchmark", "-s", "redis.sock", "-n", 20_000, "-P", 10, "-c", 1, "lookup",
                cwd=tmp_path)
    first = trace.json("leaks")["findings"][0]
    # jemalloc's own tables are unknown memory, and point at some of the 200 blocks.
    assert (first["verdict"], first["certainty"]) == ("leaked", "proven")
    assert 0 < first["lost_blocks"] <= 200
    assert [frame["line"] for frame in first["stack"] if frame["function"] == "lookup"] == \
        [marked_line("lookup_module.c", "leak")]


@both_ways
def test_function_spans_and_later_libraries_are_followed(tmp_path, env):
    with host(tmp_path, env=env) as target:
        before = target.do("state")
        for _ in range(2):
            with attached(tmp_path, target, "--span", "counted", "--span", "plug_in_*") as trace:
                target.do("count")
                target.do(library("attached_plugin.c"))
            assert (trace.node("counted")["count"],
                    trace.node("counted")["self"]["allocated_bytes"]) == (CALLS, 1000 * CALLS)
            assert trace.node("plug_in_work")["self"]["allocated_bytes"] == 555
            assert trace.nodes("--pool", "mmap")["plug_in_work",]["self"]["allocated_bytes"] == 8192
        target.do("count")
        assert target.do("state") == before
        target.ends_well()


def test_a_dormant_programs_own_spans_are_recorded(tmp_path):
    with host(tmp_path, env=preloaded(DORMANT)) as target, attached(tmp_path, target) as trace:
        target.do("spans")
    assert trace.node("request")["self"]["allocated_bytes"] == 100


@both_ways
def test_threads_that_never_allocate_are_sampled(tmp_path, env):
    with host(tmp_path, env=env) as target:
        for _ in range(2):
            with attached(tmp_path, target, "--cpu", 200) as trace:
                target.do("burn")
            rows = {row["name"]: row for row in trace.json("flat", "--by", "stack")["rows"]}
            assert rows["burn"]["total"]["sampled_cpu_ns"] > 0.5 * 3 * 200e6  # it counts CPU time
            target.do("burn")
        target.ends_well()


@both_ways
def test_children_are_followed(tmp_path, env):
    with host(tmp_path, env=env) as target:
        with attached(tmp_path, target) as trace:
            target.do("children")
        target.do("children")
        target.ends_well()
    assert_healthy(trace)
    assert counted(trace)[:2] == (4 * 4, 4 * 1000)


def test_present_children_are_taken_in_when_asked(tmp_path):
    with host(tmp_path, launcher=["sh", "-c", '"$0" "$1"; true']) as target:
        with attached(tmp_path, target, "--children") as trace:
            target.do("count")
        target.ends_well()
    assert counted(trace) == (4 * CALLS, 1000 * CALLS, 0)


@both_ways
def test_a_host_that_exits_ends_the_attach(tmp_path, env):
    with host(tmp_path, env=env) as target, attached(tmp_path, target) as trace:
        target.do("count")
        target.ends_well()
        assert trace.attach.wait() == 0
    assert_healthy(trace)
    assert trace.json("summary")["processes"][0]["end"] == "exit"


@both_ways
def test_the_host_stops_recording_when_attach_is_killed(tmp_path, env):
    with host(tmp_path, env=env) as target:
        before = target.do("state")
        with attached(tmp_path, target) as trace:
            target.do("count")
            trace.attach.kill()
            trace.attach.wait()
            wait_until(lambda: target.do("count") and not open_files(target.pid, tmp_path))
        assert target.do("state") == before
        target.ends_well()
    assert trace.json("summary")["complete"] and counted(trace)[0] >= 4 * CALLS


def open_files(pid, directory):
    return [link for link in Path(f"/proc/{pid}/fd").iterdir()
            if link.resolve().parent == directory.resolve()]


@both_ways
def test_a_kill_of_attach_at_any_moment_harms_nothing(tmp_path, env):
    with host(tmp_path, "churns", 2, env=env) as target:
        moments = random.Random(1)
        for _ in range(int(os.environ.get("ATTACH_KILLS", 15))):
            with started(SPANANALYZE, "attach", "--for", "10ms", target.pid, cwd=tmp_path):
                time.sleep(moments.random() ** 2 / 5)
            target.do("")
        wait_until(lambda: not analyze("attach", "--for", "10ms", target.pid, cwd=tmp_path,
                                       status=None).returncode)
        target.ends_well()


@pytest.mark.parametrize("scenario", ["churns_alone", "waits_for_signal"])
def test_a_borrowed_thread_goes_on_as_before(tmp_path, scenario):
    with host(tmp_path, scenario) as target:
        for _ in range(5):
            analyze("attach", "--for", "1ms", target.pid, cwd=tmp_path)
        target.process.send_signal(signal.SIGUSR1)
        target.ends_well()


def test_a_dormant_process_needs_no_ptrace(tmp_path):
    with host(tmp_path, env=preloaded(DORMANT)) as target, \
            started("strace", "-f", "-e", "none", "-p", target.pid) as debugger:
        debugger.stderr.readline()
        with attached(tmp_path, target, "--scan", "off") as trace:
            target.do("count")
    assert counted(trace) == (4 * CALLS, 1000 * CALLS, 0)


def refusal(directory, pid, *options, launcher=(), analyzer=SPANANALYZE):
    said = run(*launcher, analyzer, "attach", "--for", "1ms", *options, pid, cwd=directory,
               status=2).stderr
    assert not list(directory.glob("trace.zst.pending"))
    return said


def test_a_refusal_names_its_cause(tmp_path):
    with host(tmp_path, program=build(HOST, "-static")) as target:
        assert "is a static program" in refusal(tmp_path, target.pid)
    assert "no running process" in refusal(tmp_path, target.pid)
    with host(tmp_path) as target, started("strace", "-e", "none", "-p", target.pid) as debugger:
        debugger.stderr.readline()
        assert f"debugger or tracer (pid {debugger.pid})" in refusal(tmp_path, target.pid)
    with host(tmp_path, "is_filtered") as target:
        assert "seccomp filter" in refusal(tmp_path, target.pid)
        analyze("attach", "--for", "1ms", "--despite-seccomp", target.pid, cwd=tmp_path)
    with host(tmp_path, env=preloaded({"SPANTRACE_OUTPUT": "own.zst"})) as target:
        assert "has its own trace" in refusal(tmp_path, target.pid)
    with host(tmp_path, env=preloaded(DORMANT)) as target:
        assert "has not allocated anything" in refusal(tmp_path, target.pid)
    with host(tmp_path) as target, attached(tmp_path, target) as trace:
        for name, cause in ("trace.zst", "another program is writing"), ("b.zst", "another attach"):
            assert cause in analyze("attach", "-o", name, target.pid, cwd=tmp_path, status=2).stderr
        target.do("count")
    assert counted(trace) == (4 * CALLS, 1000 * CALLS, 0)


@pytest.fixture
def open_folder():
    """One that every user can reach, with copies of the product and the host."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for path in SPANANALYZE, LIBSPANTRACE, build(HOST, "-rdynamic"):
            shutil.copy(path, name)
        yield Path(name)


@needs_root
def test_only_its_own_user_and_root_can_ask(open_folder):
    env = {**DORMANT, "LD_PRELOAD": open_folder / LIBSPANTRACE.name}
    copy = {"analyzer": open_folder / SPANANALYZE.name, "launcher": NOBODY}
    program = open_folder / "attached_host"
    with host(open_folder, env=env, program=program) as target:
        assert "belongs to user 0" in refusal(open_folder, target.pid, **copy)
    with host(open_folder, env=env, launcher=NOBODY, program=program) as target:
        for asker in copy, {}:
            with attached(open_folder, target, **asker) as trace:
                target.do("count")
            assert counted(trace) == (4 * CALLS, 1000 * CALLS, 0)


@needs_root
def test_a_process_of_another_user_in_its_own_namespaces(tmp_path, open_folder):
    """Neither the trace nor the library is in its sight, and its program is not in ours."""
    isolation = ["unshare", "--mount", "--pid", "--net", "--fork", "--mount-proc"]
    if run(*isolation, "true", status=None).returncode:
        pytest.skip("cannot make namespaces")
    script = (f"mount -t tmpfs none {LIBSPANTRACE.parent}; mount -t tmpfs none /mnt; "
              f'cp "$0" /mnt/inside; exec {" ".join(NOBODY)} /mnt/inside "$1"')
    with host("/", launcher=[*isolation, "sh", "-ec", script],
              program=open_folder / "attached_host") as target:
        target.pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
        with attached(tmp_path, target, "--span", "counted") as trace:
            target.do("count")
        target.ends_well()
    assert_healthy(trace)
    assert counted(trace) == (4 * CALLS, 1000 * CALLS, 0)
    assert trace.node("counted")["count"] == CALLS
    process, = trace.json("summary")["processes"]
    assert (process["pid"], process["user"]) == (1, "nobody") and trace.json("leaks")["scanned"]
