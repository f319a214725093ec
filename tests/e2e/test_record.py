"""spananalyze record: the command runs as it would alone, and its trace is named."""
import os
import re
import shutil
import signal

import pytest
from harness import LIBSPANTRACE, SPANANALYZE, TIMEOUT_S, Trace, build, run, started


def installed(root, library_folder):
    """A copy of the product, with the analyzer in root/bin."""
    for folder in ("bin", library_folder):
        (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(LIBSPANTRACE, root / library_folder)
    return shutil.copy(SPANANALYZE, root / "bin")


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    return [installed(tmp_path_factory.mktemp("product"), "bin"), "record"]


@pytest.fixture
def app():
    return build("ends_on_request.c")


def named_trace(directory, stderr):
    return Trace(directory / re.match(r"spananalyze: wrote (.*); read", stderr.splitlines()[-1])[1])


def assert_holds_the_work(trace):
    assert trace.node("work")["self"]["allocated_bytes"] == 1000


def test_output_and_status_are_the_commands_and_the_trace_is_named(tmp_path, launcher, app):
    result = run(*launcher, "--", app, 3, cwd=tmp_path, status=3)
    assert result.stdout == "ready\n"
    trace = named_trace(tmp_path, result.stderr)
    assert trace.path.name == "trace.zst"
    assert_holds_the_work(trace)


def test_the_pid_goes_into_the_name(tmp_path, launcher):
    result = run(*launcher, "-o", "run %p.zst", "sh", "-c", "echo $$", cwd=tmp_path)
    assert named_trace(tmp_path, result.stderr).path.name == f"run {result.stdout.strip()}.zst"


def test_options_become_variables_and_an_existing_preload_follows_ours(tmp_path, launcher):
    result = run(*launcher, "--sample=2K", "--max-size=1M", "--function-depth=3", "env",
                 cwd=tmp_path, env={"LD_PRELOAD": "libm.so.6"})
    assert re.search(r"^LD_PRELOAD=/\S+/libspantrace.so:libm.so.6$", result.stdout, re.MULTILINE)
    assert {"SPANTRACE_SAMPLE=2048", "SPANTRACE_MAX_SIZE=1048576",
            "SPANTRACE_FUNCTION_DEPTH=3"} <= set(result.stdout.splitlines())


@pytest.mark.parametrize("sent, status", [(signal.SIGUSR1, 7), (signal.SIGTERM, -signal.SIGTERM)])
def test_a_signal_is_passed_on_and_the_end_is_the_commands(tmp_path, launcher, app, sent, status):
    with started(*launcher, app, cwd=tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(sent)
        assert process.wait(timeout=TIMEOUT_S) == status
        assert_holds_the_work(named_trace(tmp_path, process.stderr.read()))


def test_the_report_says_which_signal_killed_the_command(tmp_path, launcher):
    result = run(*launcher, "sh", "-c", "kill -SEGV $$", cwd=tmp_path, status=-signal.SIGSEGV)
    summary = named_trace(tmp_path, result.stderr).json("summary")
    assert re.search("SEGV|signal 11", " ".join(summary["warnings"]))
    run("zstd", "-t", tmp_path / "trace.zst")


def test_a_name_in_use_gives_a_trace_with_the_pid_in_it(tmp_path, launcher, app):
    with started(*launcher, app, cwd=tmp_path) as first:
        assert first.stdout.readline() == "ready\n"
        result = run(*launcher, "sh", "-c", "echo $$", cwd=tmp_path)
    assert named_trace(tmp_path, result.stderr).path.name == f"trace.{result.stdout.strip()}.zst"


def test_a_launcher_inside_a_traced_program_starts_its_own_trace(tmp_path, launcher, app):
    run(*launcher, "sh", "-c", '"$@"; :', "sh", *launcher, "-o", "inner.zst", app, cwd=tmp_path)
    assert_holds_the_work(Trace(tmp_path / "inner.zst"))
    assert ("work",) not in Trace(tmp_path / "trace.zst").nodes("--by", "span")


def test_a_static_program_is_warned_of_and_an_old_trace_is_not_claimed(tmp_path, launcher, app):
    run(*launcher, app, cwd=tmp_path)
    result = run(*launcher, build("hidden_function.c", "-static"), cwd=tmp_path)
    assert "is linked statically" in result.stderr and "wrote no trace" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="giving a file away needs root")
def test_a_setuid_program_is_warned_of(tmp_path, launcher):
    program = shutil.copy(build("hidden_function.c"), tmp_path)
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    assert "is setuid" in run(*launcher, program, cwd=tmp_path).stderr


def test_a_command_that_cannot_run_has_the_shells_status(tmp_path, launcher):
    assert "cannot run ./absent" in run(*launcher, "./absent", cwd=tmp_path, status=127).stderr
    assert "Permission denied" in run(*launcher, tmp_path, cwd=tmp_path, status=126).stderr
    assert "no command" in run(*launcher, status=2).stderr


@pytest.mark.parametrize("root, folder", [("usr", "lib"), ("my tools:2", "lib"),
                                          ("usr", f"lib/{os.uname().machine}-linux-gnu")])
def test_the_library_is_found_near_the_analyzer(tmp_path, app, root, folder):
    run(installed(tmp_path / root, folder), "record", app, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert_holds_the_work(Trace(tmp_path / "trace.zst"))


def test_the_library_is_found_on_the_loaders_path(tmp_path, app):
    run(installed(tmp_path, "far"), "record", app, cwd=tmp_path,
        env={"LD_LIBRARY_PATH": tmp_path / "far"})
    assert len(Trace(tmp_path / "trace.zst").json("summary")["processes"]) == 1
    assert_holds_the_work(Trace(tmp_path / "trace.zst"))
