"""The trace's name and safety, and what happens when it cannot be written."""
import os
import re
import resource
import shutil
import stat

import pytest

from checks import (ENTRY_CHUNK, assert_churned, assert_healthy, assert_warns, entries, file_names,
                    needs_root, scenario, varints, warnings)
from harness import (LIBSPANTRACE, ROOT, TIMEOUT_S, Trace, analyze, build, preloaded, record, run,
                     started)

pytestmark = pytest.mark.recorder

BLOCKS = 300000  # in each span of disturbances.c


def allocations(trace, span):
    return trace.node(span)["self"]["allocations"]


def assert_one_complaint(result):
    assert re.fullmatch(r"(lib)?spantrace: .*\n", result.stderr)


def disturbed(directory, name, **options):
    trace = scenario(directory, "disturbances.c", name, **options)
    assert trace.result.stdout == "done\n", trace.result.stderr
    return trace


def test_clean_run_leaves_one_private_file_of_valid_zstd(tmp_path):
    trace = disturbed(tmp_path, "undisturbed", umask=0)
    assert (file_names(tmp_path), trace.result.stderr) == (["trace.zst"], "")
    assert stat.S_IMODE(trace.path.stat().st_mode) == 0o600
    run("zstd", "-t", trace.path)


def test_file_is_laid_out_as_documented(tmp_path):
    trace = disturbed(tmp_path, "undisturbed", env={"SPANTRACE_SCAN": "off"})
    chunks = [tuple(varints(body)) for kind, body in entries(trace.path) if kind == ENTRY_CHUNK]
    for stream in {chunk[0] for chunk in chunks}:
        numbers = [chunk[1] for chunk in chunks if chunk[0] == stream]
        assert numbers == list(range(len(numbers)))
    assert sum(chunk[2] for chunk in chunks) >= 4 * BLOCKS
    assert sum(chunk[4] for chunk in chunks) == len(run("zstd", "-dc", trace.path, encoding=None,
                                                        errors=None).stdout)


def test_output_name_takes_the_first_pid(tmp_path):
    result = scenario(tmp_path, "families.c", "by_system",
                      env={"SPANTRACE_OUTPUT": "my \"%p\" é.zst"}).result
    assert file_names(tmp_path) == [f'my "{result.pid}" é.zst']
    assert_churned(Trace(next(tmp_path.iterdir())), "child", 5, 100)


def test_earlier_trace_becomes_old(tmp_path):
    earlier = scenario(tmp_path, "heap_calls.c", "forms").path.read_bytes()
    assert_churned(scenario(tmp_path, "families.c", "child"), "child", 5, 100)
    assert (tmp_path / "trace.zst.old").read_bytes() == earlier


def test_earlier_killed_trace_keeps_its_pending_events(tmp_path):
    record(tmp_path, build("sudden_ends.c"), "killed", status=-9)
    assert_healthy(scenario(tmp_path, "families.c", "child"))
    assert allocations(Trace(tmp_path / "trace.zst.old"), "last words") == 54321


def test_trace_in_use_is_left_alone(tmp_path):
    with started(build("thread_lives.c"), "idle_thread", cwd=tmp_path, env=preloaded()) as first:
        assert first.stdout.readline() == "ready\n"
        assert stat.S_IMODE((tmp_path / "trace.zst.pending").stat().st_mode) == 0o600
        second = scenario(tmp_path, "families.c", "child").result
        first.communicate(timeout=TIMEOUT_S)
    assert file_names(tmp_path) == [f"trace.{second.pid}.zst", "trace.zst"]
    assert_churned(Trace(tmp_path / "trace.zst"), "after", 3, 10)
    assert_churned(Trace(tmp_path / f"trace.{second.pid}.zst"), "child", 5, 100)


def test_analyzer_is_never_traced_and_moves_no_trace(tmp_path):
    trace = scenario(tmp_path, "families.c", "child")
    before = trace.path.read_bytes()
    assert "child" in analyze("graph", "trace.zst", cwd=tmp_path, env=preloaded()).stdout
    assert (file_names(tmp_path), trace.path.read_bytes()) == (["trace.zst"], before)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["trace.zst", "trace.zst.pending", "trace.zst.old"])
def test_nothing_is_written_through_a_planted_link(tmp_path, name, link):
    victim = tmp_path / "victim"
    victim.write_text("precious")
    link(victim, tmp_path / name)
    for _ in range(2):
        scenario(tmp_path, "families.c", "by_spawn")
    assert victim.read_text() == "precious"


@pytest.mark.parametrize("plant", [lambda path: path.symlink_to("elsewhere"), os.mkfifo, os.mkdir],
                         ids=["symlink", "fifo", "directory"])
def test_name_that_is_no_regular_file_is_refused_in_one_line(tmp_path, plant):
    plant(tmp_path / "trace.zst")
    assert_one_complaint(scenario(tmp_path, "families.c", "child").result)
    assert file_names(tmp_path) == ["trace.zst"]


@pytest.mark.parametrize("name, value", [
    ("SPANTRACE_OUTPUT", "missing/trace.zst"), ("SPANTRACE_OUTPUT", "x" * 5000),
    ("SPANTRACE_SAMPLE", "often"), ("SPANTRACE_SAMPLE", "-1"), ("SPANTRACE_MAX_SIZE", "10 apples"),
    ("SPANTRACE_UNWIND", "guess"), ("SPANTRACE_CLOCK", "sundial"),
], ids=lambda text: text[:20])
def test_wrong_setting_gets_one_line_and_the_program_runs(tmp_path, name, value):
    assert_one_complaint(scenario(tmp_path, "families.c", "child", env={name: value}).result)


@needs_root
def test_setuid_program_ignores_the_variables(tmp_path):
    # Linked in, since the loader ignores LD_PRELOAD here. Another group is enough for secure mode.
    program = shutil.copy(build("families.c", "-Wl,--no-as-needed", LIBSPANTRACE,
                                f"-Wl,-rpath,{LIBSPANTRACE.parent}"), tmp_path)
    run(program, "child", cwd=tmp_path, env={"SPANTRACE_OUTPUT": "ordinary"})
    shutil.chown(program, group=65534)
    os.chmod(program, 0o2755)
    run(program, "child", cwd=tmp_path, env={"SPANTRACE_OUTPUT": "privileged"})
    assert file_names(tmp_path) == ["families", "ordinary"]


def test_environment_values_are_not_recorded(tmp_path):
    trace = scenario(tmp_path, "families.c", "by_system", env={"PRIVATE": "not-for-the-trace"})
    contents = trace.path.read_bytes() + run("zstd", "-dc", trace.path, encoding=None,
                                             errors=None).stdout
    assert b"by_system" in contents and b"not-for-the-trace" not in contents


def limit_descriptors(soft, hard=None):
    """For `preexec_fn`. The tracer's descriptors go above a soft limit, if the hard one allows."""
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard or soft))


# Above the limit; among the program's; and, with so few, opened for each use.
LIMITS = pytest.mark.parametrize("limits", [(1024, 2048), (2048,), (64,)], ids=str)


@LIMITS
@pytest.mark.parametrize("name", ["close_all", "replace_all", "replace_meanwhile"])
def test_program_that_takes_our_descriptors_gets_none_of_our_bytes(tmp_path, name, limits):
    trace = disturbed(tmp_path, name, preexec_fn=limit_descriptors(*limits))
    assert (tmp_path / "own").read_bytes() == b""
    assert (allocations(trace, "before"), allocations(trace, "after")) == (BLOCKS, BLOCKS)
    assert_healthy(trace)


@pytest.mark.parametrize("limits", [(64, 128), (64,)], ids=str)
def test_program_gets_every_descriptor_that_its_limit_allows_and_stays_traced(tmp_path, limits):
    options = {"preexec_fn": limit_descriptors(*limits)}
    trace = disturbed(tmp_path, "uses_every_descriptor", **options)
    assert trace.result.stderr == f"{64 - 3}\n"
    assert [allocations(trace, span) for span in ("before", "thread", "after")] == [BLOCKS] * 3
    assert_healthy(trace)


def test_numbers_just_above_a_lowered_limit_stay_free(tmp_path):
    trace = record(tmp_path, build("open_files.c"), 1000, preexec_fn=limit_descriptors(29, 1024))
    assert trace.result.stdout == "0\n"
    assert_healthy(trace)


@LIMITS
@pytest.mark.parametrize("name", ["daemon_closes", "closes_unseen", "closes_until_gone", *(
    pytest.param(name, marks=needs_root) for name in (
        "daemon_drops_privileges", "daemon_drops_and_closes", "daemon_closes_and_drops"))])
def test_daemon_goes_on_in_the_same_trace(tmp_path, name, limits):
    trace = disturbed(tmp_path, name, preexec_fn=limit_descriptors(*limits))
    assert (allocations(trace, "before"), allocations(trace, "after")) == (BLOCKS, BLOCKS)
    assert_healthy(trace)


@needs_root
def test_daemon_that_can_no_longer_open_the_trace_is_reported(tmp_path):
    trace = disturbed(tmp_path, "daemon_locks_itself_out")
    assert_one_complaint(trace.result)
    assert not trace.json("summary")["complete"]
    assert_warns(trace, "could not be opened again: Permission denied; start it as the user")
    assert allocations(trace, "before") == BLOCKS


def test_file_size_limit_stops_the_trace_but_not_the_program(tmp_path):
    trace = disturbed(tmp_path, "size_limit")
    assert_one_complaint(trace.result)
    assert not trace.json("summary")["complete"]
    assert allocations(trace, "before") == BLOCKS


@pytest.mark.parametrize("blocks", [0, 1, 600, 1200])
def test_file_size_limit_from_the_start_does_not_kill_the_program(tmp_path, blocks):
    result = run("sh", "-c", 'ulimit -f $0; LD_PRELOAD="$1" exec "$2" undisturbed', blocks,
                 LIBSPANTRACE, build("disturbances.c"), cwd=tmp_path)
    assert result.stdout == "done\n"
    assert_one_complaint(result)


@pytest.mark.parametrize("name", ["deleted", "truncated"])
def test_losing_the_trace_gets_one_line_and_the_program_goes_on(tmp_path, name):
    assert_one_complaint(disturbed(tmp_path, name).result)


@pytest.mark.parametrize("size", ["64k", "900k"])
def test_full_disk_gets_one_line_and_what_was_written_opens(tmp_path, size):
    (tmp_path / "disk").mkdir()
    mount = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec"]
    script = f"mount -t tmpfs -o size={size} none disk"
    if run(*mount, script, cwd=tmp_path, status=None).returncode != 0:
        pytest.skip("this machine gives no mount namespaces")
    script += '; cd disk; LD_PRELOAD="$0" "$1" undisturbed; cp * ..'
    result = run(*mount, script, LIBSPANTRACE, build("disturbances.c"), cwd=tmp_path)
    assert result.stdout == "done\n"
    assert_one_complaint(result)
    trace = Trace(tmp_path / "trace.zst")
    assert not trace.json("summary")["complete"]
    assert allocations(trace, "before") > 0


def test_max_size_stops_recording_cleanly_and_the_trace_says_so(tmp_path):
    trace = disturbed(tmp_path, "undisturbed", env={"SPANTRACE_MAX_SIZE": "300K"})
    assert 150 * 1024 < trace.path.stat().st_size <= 300 * 1024
    run("zstd", "-t", trace.path)
    assert not trace.json("summary")["complete"]
    assert "spantrace_max_size" in warnings(trace)
    assert 0 < allocations(trace, "before") < BLOCKS


def test_program_goes_on_when_seccomp_refuses_our_calls(tmp_path):
    trace = disturbed(tmp_path, "sandbox")
    assert allocations(trace, "before") == BLOCKS
    assert not trace.json("summary")["complete"] or allocations(trace, "after") == BLOCKS


def test_system_calls_of_the_recorder_are_documented(tmp_path):
    def calls(*options):
        run("strace", "-f", "-o", "calls", *options, build("disturbances.c"), "close_all",
            cwd=tmp_path)
        return set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "calls").read_text(), re.MULTILINE))

    added = calls("-E", f"LD_PRELOAD={LIBSPANTRACE}") - calls()
    documented = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert added and [call for call in sorted(added) if f"`{call}`" not in documented] == []
