"""Runs whose verdicts are easy to get wrong, under the machine's own clock.

Each case records a run in a folder, checks its verdicts, and returns the report of `leaks --json`.
The tests run the QUICK ones once. `make repeat-verdicts` runs ALL of them many times.
"""
import contextlib
import functools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from checks import library, redis_server
from harness import (LIBSPANTRACE, PROGRAMS, ROOT, WORKLOADS, Trace, build, preloaded, record, run,
                     started)

QUICK, ALL = [], []
PYTHON = "/usr/bin/python3"
POSTGRES = Path("/usr/lib/postgresql/15/bin")
NOT_ROOT = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
KIB, MIB = 1 << 10, 1 << 20


def case(function):
    ALL.append(function)
    return function


def quick(function):
    QUICK.append(function)
    return case(function)


def suspects(report):
    return [each for each in report["findings"] if each["verdict"] in ("leaked", "growing")]


def functions(finding):
    return [frame["function"].split("(")[0] for frame in finding["stack"]]


def judged(trace):
    return trace.json("leaks", "--top", 200)


def incident(directory, failures):
    report = judged(record(directory, build("leak_cases/incident.c"), failures))
    [leak] = suspects(report)
    assert (leak["certainty"], functions(leak)[0], leak["lost_blocks"]) == \
        ("proven", "normalise", failures)
    return report


@quick
def burst_of_20000_losses(directory):
    return incident(directory, 20000)


@quick
def burst_of_5_losses(directory):
    return incident(directory, 5)


def assert_growth_leads(report, least_bytes):
    """The worst findings are growth that holds so much, and none of the growth is a trifle."""
    growing = [each for each in suspects(report) if each["verdict"] == "growing"]
    assert report["findings"][0] == growing[0]
    assert sum(each["held_bytes"] for each in growing) >= least_bytes
    assert min(each["held_bytes"] for each in growing) >= MIB
    return report


@quick
def node_keeps_buffers(directory):
    report = judged(record(directory, "node", PROGRAMS / "leak_cases/kept_buffers.js"))
    assert report["findings"][0]["held_bytes"] >= 0.95 * 2000 * 50000
    return assert_growth_leads(report, 0)


@quick
def python_fills_a_dictionary(directory):
    # Each string takes over 100 bytes.
    script = "table = {n: f'{n:060}' for n in range(1000000)}"
    return assert_growth_leads(judged(record(directory, PYTHON, "-c", script)), 100 * 1000000)


def assert_only_gathers(trace, loses_a_little=False):
    """Some programs do lose a few blocks as they start or end, as valgrind confirms."""
    report = judged(trace)
    leaks = [each for each in suspects(report) if each["verdict"] == "leaked"]
    if loses_a_little:
        assert all(each["certainty"] == "proven" and each["live_bytes"] < 100 * KIB
                   for each in leaks)
    else:
        assert leaks == []
    if len(leaks) < len(suspects(report)):
        assert "gathers its input and exits" in report["notes"][0]
    return report


@quick
def table_is_built_then_used(directory):
    program = build("leak_cases/build_then_compute.c")
    report = assert_only_gathers(record(directory, program, 6000000))
    assert [(each["verdict"], each["certainty"]) for each in suspects(report)] == \
        [("growing", "unsure")]
    return report


@functools.lru_cache(maxsize=None)
def repository(parent):
    """A history of 300 commits, each of which rewrites one of 20 files."""
    folder = parent / f"history-{os.getpid()}"
    commits = ""
    for number in range(300):
        text = "".join(f"line {line * number}\n" for line in range(200))
        commits += (f"commit refs/heads/main\ncommitter A <a@example.org> {number} +0000\ndata 0\n"
                    f"M 644 inline file{number % 20}\ndata {len(text)}\n{text}\n")
    run("git", "init", "-q", "-b", "main", folder)
    run("git", "fast-import", "--quiet", input=commits, cwd=folder)
    return folder


@quick
def git_log(directory):
    return assert_only_gathers(
        record(directory, "git", "-C", repository(directory.parent), "log", "--stat"))


@quick
def perl_fills_a_hash(directory):
    report = assert_only_gathers(
        record(directory, "perl", "-e", '$all{$_} = "x$_" for 1 .. 100000'), loses_a_little=True)
    assert report["findings"][0]["is_gathered"] and "gathered" in report["conclusion"]
    return report


@quick
def gcc_compiles(directory):
    trace = record(directory, "gcc", "-O1", "-c", f"-I{ROOT}/preload", ROOT / "examples/server.c",
                   env={"SPANTRACE_SCAN": "all"})
    return assert_only_gathers(trace, loses_a_little=True)


@case
def python_imports_pandas(directory):
    return assert_only_gathers(record(directory, PYTHON, "-c", "import pandas"))


@quick
def shell_loop(directory):
    script = 'n=0; while [ $n -lt 3000 ]; do n=$((n + 1)); eval "v$n=$n"; done'
    return assert_only_gathers(record(directory, "sh", "-c", script))


@quick
def glib_slabs(directory):
    report = judged(record(directory, build("leak_cases/glib_arrays.c", "-l:libglib-2.0.so.0")))
    assert "forgetful" in functions(report["findings"][0])
    assert not any("tidy" in functions(each) for each in suspects(report))
    return report


@quick
def python_reads_a_tls_session(directory):
    if run(PYTHON, "-V").stdout.split(".")[1] != "11":
        pytest.skip("needs the bug of Python 3.11")
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-keyout",
        "both.pem", "-out", "both.pem", cwd=directory)
    script = PROGRAMS / "leak_cases/ssl_session.py"
    report = judged(record(directory, PYTHON, script, "both.pem", 500))
    [leak] = suspects(report)
    assert leak["certainty"] == "proven" and "_ssl" in leak["stack"][0]["module"]
    # Through stale pointers in reused blocks, some copies lead to others.
    assert 250 <= leak["lost_blocks"] <= 500 < leak["indirectly_lost_blocks"] / 10
    return report


@quick
def server_frees_in_a_destructor(directory):
    report = judged(record(directory, build(WORKLOADS / "server.cpp")))
    assert [(each["verdict"], functions(each)[0], [place["function"] for place in each["freed_by"]])
            for each in suspects(report)] == \
        [("growing", "remember_session", []), ("leaked", "read_token", ["authenticate(int)"])]
    return report


@contextlib.contextmanager
def traced_redis(directory, *options):
    """Yields the command that loads it."""
    with redis_server(directory, preloaded(), *options) as server:
        yield ["redis-benchmark", "-s", directory / "redis.sock", "-q", "-c", 1]
        run("redis-cli", "-s", "redis.sock", "shutdown", "nosave", cwd=directory)
        server.wait()


@quick
def stripped_module_of_redis(directory):
    module = library("blamed_plugin.c", "-s", name="module.so")
    with traced_redis(directory, "--loadmodule", module) as load:
        run(*load, "-n", 100, "forget")
    report = judged(Trace(directory / "trace.zst"))
    first = report["findings"][0]
    assert (first["certainty"], first["stack"][0]["module"]) == ("proven", str(module))
    return report


@case
def capped_redis_gets_ever_larger_values(directory):
    cap = ["--maxmemory", "10mb", "--maxmemory-policy", "allkeys-random"]
    with traced_redis(directory, *cap) as load:
        for size in (200, 260, 330, 400, 480, 600, 720, 860, 1000, 1200, 1450, 1700):
            # In whole batches: after a part of one, redis-benchmark now and then ends with 1.
            run(*load, "-P", 32, "-t", "set", "-r", 10**8, "-d", size,
                "-n", 12_000_000 // (size + 80) // 32 * 32)
    report = judged(Trace(directory / "trace.zst"))
    assert [each for each in suspects(report) if each["live_bytes"] > 100 * KIB] == []
    return report


@functools.lru_cache(maxsize=None)
def postgres_cluster():
    """A folder that another user can reach, since the server refuses to run as root."""
    if not (POSTGRES / "initdb").exists():
        pytest.skip("needs postgresql-15")
    holder = tempfile.TemporaryDirectory()
    Path(holder.name).chmod(0o777)
    shutil.copy(LIBSPANTRACE, holder.name)
    run(POSTGRES / "initdb", "-N", "-U", "tester", "-D", "new", cwd=holder.name, **NOT_ROOT)
    return holder


def fresh_postgres():
    """The folder, with an unused cluster as `data`, and the options that trace a command there."""
    folder = Path(postgres_cluster().name)
    run("sh", "-c", "rm -rf data && cp -a new data", cwd=folder, **NOT_ROOT)
    return folder, {"cwd": folder, "env": {"LD_PRELOAD": folder / LIBSPANTRACE.name}, **NOT_ROOT}


def postgres_server(question):
    folder, options = fresh_postgres()
    with started(POSTGRES / "postgres", "-D", "data", "-k", folder, "-h", "", **options) as server:
        assert any("ready to accept" in line for line in server.stderr)
        if question:
            run(POSTGRES / "psql", "-h", folder, "-U", "tester", "-c", question, "postgres")
        server.send_signal(signal.SIGINT)
        server.wait()
    report = assert_only_gathers(Trace(folder / "trace.zst"), loses_a_little=True)
    assert all(each["certainty"] != "likely" for each in suspects(report))
    return report


@case
def postgres_is_idle(directory):
    return postgres_server(None)


@case
def postgres_is_asked_once(directory):
    return postgres_server("select count(*) from pg_class")


@case
def extension_of_postgres_keeps_memory(directory):
    folder, options = fresh_postgres()
    extension = shutil.copy(library("leak_cases/postgres_extension.c"), folder)
    script = f"create function remember() returns int as '{extension}' language c;\n"
    run(POSTGRES / "postgres", "--single", "-D", "data", "postgres", **options,
        input=script + "select remember();\n" * 1000)
    report = judged(Trace(folder / "trace.zst"))
    first = report["findings"][0]
    assert (first["verdict"], functions(first)[0]) == ("growing", "remember")
    return report
