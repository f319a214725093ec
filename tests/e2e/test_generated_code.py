"""Stacks through generated code are right or cut, and its names stay with the trace."""
import fcntl
import os
import platform

import pytest

from checks import (NOTICE_STACKS_CHECKED, NOTICE_STACKS_DIFFERED, STATUS_UNSUPPORTED,
                    assert_healthy, assert_warns, function_bytes, notice_count,
                    record_and_remove_maps, steady_clock)
from harness import Trace, build, run

pytestmark = [pytest.mark.recorder,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")]


def jit(directory, name, launcher=(), status=0, **options):
    # With frame pointers in its own code, a wrong guess would find a way to main.
    trace = record_and_remove_maps(directory, *launcher, build("tiny_jit.c", "-O0"), name,
                                   status=None, **options)
    if trace.result.returncode == STATUS_UNSUPPORTED:
        pytest.skip("not supported on this machine")
    assert trace.result.returncode == status, trace.result.stderr
    return trace


def stacks(trace):
    """The bytes of each stack that ends in `allocate`, from main on if it gets there."""
    return {path[path.index("main") if "main" in path else 0:-1]: node["self"]["allocated_bytes"]
            for path, node in trace.nodes("--by", "stack").items() if path[-1:] == ("allocate",)}


def by_name(trace):
    return {path[-1]: size for path, size in stacks(trace).items()}


def test_stack_goes_on_only_where_no_caller_can_be_skipped(tmp_path):
    trace = jit(tmp_path, "shapes", env={"SPANTRACE_UNWIND": "check"})
    assert stacks(trace) == {("main", "shapes", "enter", "framed"): 100 * 1001,
                             ("main", "shapes", "enter", "trampoline"): 100 * 1002,
                             ("[cut stack]", "frameless"): 100 * 1003}
    assert notice_count(trace, NOTICE_STACKS_CHECKED) >= 300
    assert notice_count(trace, NOTICE_STACKS_DIFFERED) == 0


def test_wild_frame_pointer_cuts_the_stack(tmp_path):
    assert stacks(jit(tmp_path, "wild_pointers")) == {("[cut stack]", "wild"): 7 * 1001}


@pytest.mark.parametrize("name", ["replaced", "rewritten"])
def test_address_has_the_name_of_the_code_that_lay_there_at_the_time(tmp_path, name):
    trace = jit(tmp_path, name, env=steady_clock())
    assert by_name(trace) == {"first": 10 * (1001 + 1003), "second": 10 * 1002,
                              "the last": 10 * 1004}


def test_map_may_be_written_at_exit(tmp_path):
    assert by_name(jit(tmp_path, "named_at_exit")) == {"first": 1001}


def test_forked_child_has_its_parents_names_and_its_own(tmp_path):
    trace = jit(tmp_path, "forked")
    assert by_name(trace) == {"first": 1001, "second": 1002, "third": 1003}
    assert_healthy(trace)


def test_threads_name_code_at_once(tmp_path):
    assert by_name(jit(tmp_path, "threads")) == {f"function_{n}": 1000 + n for n in range(1024)}


def test_names_survive_a_kill_and_packing(tmp_path):
    trace = jit(tmp_path, "killed", status=-9)
    trace.run("pack", "-o", tmp_path / "packed.zst")
    assert by_name(trace) == by_name(Trace(tmp_path / "packed.zst")) == {"first": 1001}


def test_map_goes_by_the_pid_inside_a_namespace(tmp_path):
    namespace = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if run(*namespace, "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    folder = os.open("/tmp", os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # every run of this test has the pid 1
        assert by_name(jit(tmp_path, "named_at_exit", namespace)) == {"first": 1001}
    finally:
        os.close(folder)


def test_what_is_no_line_of_a_map_stays_out_of_the_trace(tmp_path):
    trace = jit(tmp_path, "junk")
    assert by_name(trace) == {"first": 1001}
    plain = run("zstd", "-dc", trace.path).stdout
    assert "first" in plain and "secret" not in plain


@pytest.mark.parametrize("how, reason", [
    ("symlink", "it is a link"), ("hardlink", "it is a link"), ("foreign", "another user"),
    ("writable", "anyone may write"), ("huge", "past 256 MiB"), ("old", None), ("fifo", None)])
def test_map_that_may_be_anothers_is_not_read(tmp_path, how, reason):
    trace = jit(tmp_path, how)
    assert function_bytes(trace)["allocate"] == 1001
    assert "first" not in run("zstd", "-dc", trace.path).stdout
    if reason:
        assert_warns(trace, reason)
