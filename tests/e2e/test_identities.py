"""Who a process is: its user can change, its pid is not unique, and it can end in many ways."""
import contextlib
import resource
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from checks import (assert_churned, assert_healthy, assert_warns, file_names, needs_root, scenario)
from harness import (LIBSPANTRACE, TIMEOUT_S, Trace, analyze, build, preloaded, record, run,
                     started)

pytestmark = pytest.mark.recorder

NAMESPACE = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]


@pytest.fixture
def public():
    """Copies a file to where every user can read it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield lambda path: shutil.copy(path, folder)


def usable_by_nobody(program):
    """Skips if the program's loader or libraries are in a folder that `nobody` cannot enter."""
    if run("setpriv", "--reuid=65534", "env", program, "child", status=None).returncode == 126:
        pytest.skip("the user nobody cannot run the test programs")
    return program


def traced_service(directory, public, *command, **options):
    return record(directory, *command, env={"LD_PRELOAD": public(LIBSPANTRACE)}, **options)


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))


@needs_root
@pytest.mark.parametrize("limit", [None, few_descriptors])
@pytest.mark.parametrize("how", ["exec", "spawn", "system", "vfork"])
def test_service_that_closes_drops_and_starts_a_program_stays_traced(tmp_path, public, how, limit):
    child = usable_by_nobody(public(build("families.c")))
    trace = traced_service(tmp_path, public, build("service.c"), how, child, "child",
                           preexec_fn=limit)
    assert_churned(trace, "before", 3, 10)
    assert_churned(trace, "after", 4, 10)
    assert_churned(trace, "child", 5, 100)
    assert_healthy(trace)
    assert {(stat.S_IMODE(path.stat().st_mode), path.stat().st_uid)
            for path in tmp_path.iterdir()} == {(0o600, 0)}


@needs_root
@pytest.mark.parametrize("launcher", ["runuser -u nobody --",
                                      "setpriv --reuid=65534 --regid=65534 --clear-groups"])
def test_program_behind_a_launcher_that_changes_the_user_is_traced(tmp_path, public, launcher):
    child = usable_by_nobody(public(build("families.c")))
    script = f'PATH=$PATH:/usr/sbin exec {launcher} sh -c \'"$0" child; "$0" by_spawn\' "$0"'
    trace = traced_service(tmp_path, public, "sh", "-c", script, child)
    assert_churned(trace, "child", 2 * 5, 100)
    assert_healthy(trace)


@needs_root
@pytest.mark.parametrize("how, flags, cause", [
    ("cleared", [], "LD_PRELOAD was cleared"), ("exec", ["-static"], "it is linked statically"),
    ("spawn", ["-static"], "it is linked statically")])
def test_untraced_program_of_another_user_does_not_get_the_trace(tmp_path, public, how, flags,
                                                                 cause):
    program = usable_by_nobody(public(build("open_files.c", *flags)))
    trace = traced_service(tmp_path, public, build("service.c"), how, program)
    assert trace.result.stdout == "0\n"
    assert_warns(trace, f"open_files, whose allocations could not be seen: {cause}")


@needs_root
def test_library_that_the_new_user_cannot_read_is_named_as_the_cause(tmp_path, public):
    library = Path(public(LIBSPANTRACE))
    library.chmod(0o700)
    program = usable_by_nobody(public(build("open_files.c")))
    trace = record(tmp_path, build("service.c"), "exec", program, env={"LD_PRELOAD": library})
    assert trace.result.stdout == "0\n"
    assert_warns(trace, "user 65534 cannot read the preloaded libspantrace.so; put it in a folder")


def test_shell_of_system_that_is_not_traced_is_reported(tmp_path):
    script = "import os; del os.environ['LD_PRELOAD']; os.system('true')"
    assert_warns(record(tmp_path, "/usr/bin/python3", "-c", script),
                 "ran /bin/sh, whose allocations could not be seen: LD_PRELOAD was cleared")


@pytest.fixture
def namespace():
    if run(*NAMESPACE, "--mount-proc", "true", status=None).returncode != 0:
        pytest.skip("this machine gives no pid namespaces")
    return [*NAMESPACE, "--mount-proc"]


def test_programs_with_one_pid_in_one_folder_each_keep_a_trace(tmp_path, namespace):
    command = [*namespace, "env", f"LD_PRELOAD={LIBSPANTRACE}", build("thread_lives.c"),
               "idle_thread"]
    with contextlib.ExitStack() as stack:
        programs = [stack.enter_context(started(*command, cwd=tmp_path)) for _ in range(5)]
        assert [program.stdout.readline() for program in programs] == ["ready\n"] * 5
        assert_warns(Trace(tmp_path / "trace.1-4.zst"), "process 1 .* is still running")
        for program in programs:
            program.communicate(timeout=TIMEOUT_S)
    assert file_names(tmp_path) == [f"trace{name}.zst"
                                    for name in (".1-2", ".1-3", ".1-4", ".1", "")]
    for path in tmp_path.iterdir():
        assert_churned(Trace(path), "after", 3, 10)


def test_programs_with_one_pid_at_one_time_in_one_trace_are_kept_apart(tmp_path, namespace):
    script = 'for i in 1 2 3 4 5 6 7 8; do "$@" & done; wait'
    trace = record(tmp_path, "sh", "-c", script, "sh", *namespace, "env", "env",
                   build("families.c"), "by_exec")
    assert_churned(trace, "child", 8 * 5, 100)
    assert_healthy(trace)


def test_end_of_a_child_in_another_namespace_is_noted(tmp_path, namespace):
    trace = record(tmp_path, *namespace, build("other_ends.c"), "by_bare_call", status=7)
    assert ends(assert_healthy(trace))[-1] == "exit 7"


def ends(summary):
    return [f"{process['end']} {process.get('exit_status')}" for process in summary["processes"]]


@pytest.mark.parametrize("how", ["by_quick_exit", "by_syscall", "after_failed_daemon"])
def test_other_ways_to_exit_give_a_complete_trace(tmp_path, how):
    trace = record(tmp_path, build("other_ends.c"), how, status=7)
    assert_churned(trace, "work", 5, 10)
    assert ends(assert_healthy(trace)) == ["exit 7"]
    assert trace.path.stat().st_size < 50000


def test_daemon_and_its_parent_each_end_as_they_did(tmp_path):
    trace = scenario(tmp_path, "other_ends.c", "as_daemon")
    assert_churned(trace, "work", 5, 10)
    assert ends(assert_healthy(trace)) == ["exit 0", "exit 7"]


def test_bare_exit_is_noted_by_record_and_explained_without_it(tmp_path):
    command = [build("other_ends.c"), "by_bare_call"]
    run(*command, cwd=tmp_path, env=preloaded(), status=7)
    trace = Trace(tmp_path / "trace.zst")
    assert_warns(trace, "a bare system call as Go does; 'spananalyze record' notes")
    analyze("record", "--", *command, cwd=tmp_path, status=7,
            env={"LD_LIBRARY_PATH": LIBSPANTRACE.parent})
    assert_churned(trace, "work", 5, 10)
    assert ends(assert_healthy(trace)) == ["exit 7"]
