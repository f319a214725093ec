"""A finding names the user's function in Python, JavaScript, Java and Go."""
import functools
import os
import platform
import re
import shutil
import tempfile

import pytest

from checks import (assert_warns, function_bytes, perf_maps, record_and_remove_maps,
                    warnings)
from harness import PROGRAMS, Trace, preloaded, record, run, started

SOURCES = PROGRAMS / "languages"
NODE_SWITCHES = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
FRAME_POINTER = "-XX:+PreserveFramePointer"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="walks x86-64 stacks")


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@functools.lru_cache(maxsize=None)
def python():
    prefix = os.environ.get("CURRENT_PYTHON_PREFIX")
    path = f"{prefix}/bin/python" if prefix else "/usr/bin/python3"
    if run(path, "-X", "perf", "-c", "import os, sys; assert sys.is_stack_trampoline_active();"
           "os.unlink(f'/tmp/perf-{os.getpid()}.map')", status=None).returncode:
        pytest.skip("needs Python 3.12 or later; set CURRENT_PYTHON_PREFIX")
    return path


@functools.lru_cache(maxsize=None)
def java_classes():
    folder = tempfile.TemporaryDirectory()
    run(tool("javac"), "-J-XX:TieredStopAtLevel=1", "-d", folder.name, SOURCES / "Twins.java")
    return folder


def java(directory, *options, rounds):
    return record_and_remove_maps(directory, tool("java"), "-Xmx64m", "-XX:+UseSerialGC", *options,
                                  "-cp", java_classes().name, "Twins", rounds)


def first_finding(trace):
    """The functions of its stack, and its text."""
    report = trace.json("leaks")
    text = trace.text("leaks", "--top", 1, env={"COLUMNS": 200})
    finding = re.search(r"^(leaked|growing) .*(\n    .*)*", text, re.MULTILINE)[0]
    return [frame["function"] for frame in report["findings"][0]["stack"]], finding


def assert_leaky_leads(trace, headline, *callers):
    functions, text = first_finding(trace)
    assert text.splitlines()[0].endswith(f"  {headline}")
    assert [name for name in functions if name in callers] == list(callers)
    assert "healthy" not in text + str(functions)
    return text


@pytest.mark.parametrize("options, env, arguments", [
    (["-X", "perf"], {"SPANTRACE_UNWIND": "check"}, []),
    ([], {"PYTHONPERFSUPPORT": 1, "PYTHONMALLOC": "malloc"}, ["fork"])], ids=["option", "forked"])
def test_python(tmp_path, options, env, arguments):
    trace = record_and_remove_maps(tmp_path, python(), *options, SOURCES / "twins.py", *arguments,
                                   env=env)
    text = assert_leaky_leads(trace, "leaky (twins.py)", "serve", "<module>", "_start")
    assert "allocated through copy (copy.py)\n" in text
    assert "called from serve (twins.py) < <module> (twins.py)\n" in text
    assert not re.search("cut stack|-x perf|libunwind", warnings(trace))


def test_python_that_is_still_running(tmp_path):
    with perf_maps() as pids, started(python(), "-X", "perf", SOURCES / "twins.py", "wait",
                                      cwd=tmp_path, env=preloaded()) as process:
        pids.append(process.pid)
        assert process.stdout.readline() == "ready\n"
        sizes = function_bytes(Trace(tmp_path / "trace.zst"))
    assert min(sizes["leaky"], sizes["healthy"]) >= 1000 * 20_000


def test_python_package_is_not_the_users_code(tmp_path):
    if run(python(), "-c", "import numpy", status=None).returncode:
        pytest.skip("needs numpy")
    (tmp_path / "svc.py").write_text("""import ctypes, numpy
def features():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(numpy.ones(5000)))
for _ in range(500):
    features()""")
    trace = record_and_remove_maps(tmp_path, python(), "-X", "perf", "svc.py",
                                   env={"OPENBLAS_NUM_THREADS": 1})
    assert "allocated through ones (numeric.py)" in assert_leaky_leads(trace, "features (svc.py)")


def test_python_without_its_switch(tmp_path):
    assert_warns(record(tmp_path, python(), "-c", "pass"), "-X perf, or set PYTHONPERFSUPPORT=1")


def test_javascript(tmp_path):
    known = run(tool("node"), "--v8-options").stdout
    options = [f"--no-{name}" for name in ("turbo-inlining", "maglev-inlining") if name in known]
    trace = record_and_remove_maps(tmp_path, "node", *NODE_SWITCHES, *options, SOURCES / "twins.js")
    assert_leaky_leads(trace, "leaky (twins.js:3)", "serve", "_start")
    assert function_bytes(trace)["healthy"] >= 2000 * 20_000
    assert "run it with" not in warnings(trace)


def test_javascript_that_takes_the_place_of_other_code(tmp_path):
    sizes = function_bytes(record_and_remove_maps(
        tmp_path, tool("node"), *NODE_SWITCHES, "--expose-gc", SOURCES / "short_lived.js"))
    assert [sizes.get(f"f{number}", 0) // 3_000_000 for number in range(60)] == [1] * 60


@pytest.mark.parametrize("given", [0, 1])
def test_javascript_without_its_switches(tmp_path, given):
    trace = record_and_remove_maps(tmp_path, tool("node"), "-e", "Buffer.alloc(50000)",
                                   env={"NODE_OPTIONS": " ".join(NODE_SWITCHES[:given])})
    assert_warns(trace, f"run it with {' '.join(NODE_SWITCHES[given:])}, or")


def test_java_interpreted_and_compiled(tmp_path):
    # With -Xbatch, the methods are compiled after a fixed number of the rounds.
    trace = java(tmp_path, FRAME_POINTER, "-XX:-Inline", "-Xbatch", "-XX:TieredStopAtLevel=1",
                 "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", rounds=3000)
    functions, text = first_finding(trace)
    assert functions[:3] == ["Twins.leaky", "Twins.serve", "Twins.main"]
    assert "healthy" not in text and "inlined" not in text
    rows = trace.json("flat", "--by", "stack")["rows"]
    for name in ("Twins.leaky", "Twins.healthy"):  # linking their first calls allocates a little
        [size] = [row["total"]["allocated_bytes"] for row in rows if row["name"] == name]
        assert size == pytest.approx(3000 * 20001, rel=0.03)
    assert not re.search("cut stack|run it with", warnings(trace))


def test_java_without_its_switch(tmp_path):
    trace = java(tmp_path, "-Xbatch", "-XX:TieredStopAtLevel=1", rounds=3000)
    assert_warns(trace, f"run it with {re.escape(FRAME_POINTER)}")
    whole = [path for path in trace.nodes("--by", "stack")
             if "Twins.leaky" in path and path[0] != "[cut stack]"]
    assert whole and all("Twins.serve" in path and "Twins.main" in path for path in whole)


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_go(tmp_path, flags):
    run(tool("go"), "build", *flags, "-o", "twins", SOURCES / "twins.go", cwd=tmp_path,
        env={"CGO_ENABLED": 1, "CC": "gcc"})
    trace = record(tmp_path, "./twins")
    trace.run("pack", "-o", tmp_path / "packed.zst")
    (tmp_path / "twins").unlink()
    packed = Trace(tmp_path / "packed.zst")
    text = assert_leaky_leads(packed, "main.leaky (twins.go:10)", "main.serve", "runtime.goexit")
    assert "called from main.serve (twins.go:24) < main.main (twins.go:30)\n" in text
    sizes = function_bytes(packed)
    assert sizes["main.leaky"] == sizes["main.healthy"] == 2000 * 2001
    assert sizes["main.callBack"] == 4004
    assert sizes["main._Cfunc_viaC"] == 4004 + 3003  # from Go to C to Go to C
