"""Tasks from C++, Python and Rust, in programs whose counts, waits and bytes are known."""
import os
import shutil

import pytest

from checks import assert_healthy, assert_warns, counts_and_bytes, record_steadily
from harness import PROGRAMS, PYTHON_MODULE, ROOT, build, record, run

WAIT_NS = 30_000_000
STRICT = ["-Wall", "-Wextra", "-Werror"]


def assert_waited(node):
    """Each instance waited once, and the steady clock gives its events far less than that."""
    assert node["total"]["latency_ns"] // WAIT_NS == node["count"]
    assert 0 < node["total"]["time_ns"] < WAIT_NS


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_cpp_coroutines_on_several_threads(tmp_path, compiler, level):
    program = build("tasks/coroutines.cpp", "-std=c++20", level, *STRICT, compiler=compiler)
    run(program)
    trace = record_steadily(tmp_path, program)
    assert_healthy(trace)
    assert counts_and_bytes(trace) == {
        ("request",): (11, 10 * 301), ("request", "query"): (11, 0),
        ("request", "query", "wait"): (11, 11_000), ("request", "rows"): (10, 300)}
    assert_waited(trace.node("request"))
    assert_waited(trace.node("request", "query", "wait"))
    assert trace.node("request")["total"]["persistent_bytes"] == 1000  # of the destroyed one


def test_cpp_thread_pool_example(tmp_path):
    trace = record(tmp_path, build(ROOT / "examples/thread_pool.cpp", "-std=c++11", *STRICT))
    assert_healthy(trace)
    assert counts_and_bytes(trace)["request", "thumbnail"] == (40, 40 * 250_000)


def test_scopes_that_end_out_of_order_are_reported(tmp_path):
    program = build("tasks/taking_turns.cpp", "-std=c++20")
    assert_warns(record(tmp_path, program), "2 scopes ended out of order")
    assert_healthy(record(tmp_path, program, "nested"))


def current_python():
    if "CURRENT_PYTHON_PREFIX" not in os.environ:
        pytest.skip("needs Python 3.12 or later; set CURRENT_PYTHON_PREFIX")
    return f"{os.environ['CURRENT_PYTHON_PREFIX']}/bin/python"


def python_scenario(directory, *arguments, python="/usr/bin/python3"):
    command = [python, PROGRAMS / "tasks/scenarios.py", *arguments]
    trace = record_steadily(directory, *command, env={"PYTHONMALLOC": "malloc", **PYTHON_MODULE})
    untraced = run(*command, env=PYTHON_MODULE)
    assert (trace.result.stdout, trace.result.stderr) == (untraced.stdout, "")
    assert [each for each in trace.json("summary")["warnings"] if "PYTHONPERF" not in each] == []
    return trace


@pytest.mark.parametrize("loop, is_current", [("asyncio", False), ("uvloop", False),
                                              ("asyncio", True), ("eager", True)])
def test_python_siblings_that_take_turns(tmp_path, loop, is_current):
    python = current_python() if is_current else "/usr/bin/python3"
    trace = python_scenario(tmp_path, "serving", loop, python=python)
    assert counts_and_bytes(trace, "--pool", "own") == {
        ("request",): (20, 220), ("request", "query"): (20, 20_000),
        ("request", "render"): (20, 2000), ("health",): (20, 0)}
    assert trace.nodes("--pool", "own")["request",]["total"]["persistent_bytes"] == 20 * 101
    nodes = trace.nodes()
    assert {path: node["self"]["allocated_bytes"] // 1_000_003 for path, node in nodes.items()
            if path and node["self"]["allocated_bytes"] > 100_000} == {("request",): 20}
    for path in ("request",), ("request", "query"), ("health",):
        assert_waited(nodes[path])
    assert nodes["request", "render"]["counters"] == {"pages": 20}
    assert [span["label"] for span in trace.json("tree")["spans"] if span["name"] == "request"] == [
        f"user {number}" for number in range(20)]


@pytest.mark.parametrize("name, expected", {
    "children": {("parent",): (1, 0), ("parent", "child"): (3, 3), ("parent", "stuck"): (1, 10),
                 ("parent", "in thread"): (1, 100)},
    "threads": {("batch",): (10, 100), ("batch", "job"): (80, 8000), ("job",): (1, 1)},
    "generators": {("reader",): (1, 6000), ("reader", "pages"): (1, 300),
                   ("reader", "rows"): (1, 11)},
    "forks": {("parent",): (1, 1), ("parent", "child"): (1, 10)},
}.items())
def test_python_work_finds_its_span(tmp_path, name, expected):
    assert counts_and_bytes(python_scenario(tmp_path, name), "--pool", "own") == expected


def test_pip_installs_the_module_with_its_types(tmp_path):
    source, target = shutil.copytree(ROOT / "bindings/python", tmp_path / "copy"), tmp_path / "lib"
    run("/usr/bin/python3", "-m", "pip", "install", "--no-index", "--no-build-isolation",
        "--target", target, source)
    assert (target / "spantrace/py.typed").exists()
    trace = record(tmp_path, "/usr/bin/python3", ROOT / "examples/spans.py",
                   env={"PYTHONPATH": target})
    assert trace.node("job", "load")["count"] == 3


def rust_example(name):
    run(ROOT / "scripts/cargo", "build", "--release", "--examples")  # cargo has a lock of its own
    return ROOT / "build/rust/release/examples" / name


def test_rust_requests_on_several_workers(tmp_path):
    program = rust_example("server")
    trace = record(tmp_path, program)
    assert trace.result.stdout == run(program).stdout == "1000000 bytes sent\n"
    assert_healthy(trace)
    assert counts_and_bytes(trace) == {
        ("request",): (20, 0), ("request", "query"): (20, 20_000),
        ("request", "render"): (20, 1_000_000)}
    assert trace.node("request")["total"]["persistent_bytes"] == 0
    assert {span["label"] for span in trace.json("tree")["spans"]} == {
        None, "table=orders", *(f"user={user}" for user in range(20))}


def test_rust_latency_holds_the_wait_and_time_does_not(tmp_path):
    trace = record_steadily(tmp_path, rust_example("parked"))
    assert counts_and_bytes(trace) == {("wait",): (100, 100_000)}
    assert_waited(trace.node("wait"))


def test_rust_layer_with_a_filter_and_explicit_parents(tmp_path):
    trace = record(tmp_path, rust_example("layered"))
    assert_healthy(trace)
    assert counts_and_bytes(trace) == {("job",): (1, 0), ("job", "work"): (1, 100),
                                       ("job", "sibling"): (1, 0), ("detached",): (1, 0)}
    assert trace.json("tree")["spans"][0]["label"] == "kind=copy value=abab rows=-3"


def test_the_crates_own_tests():
    assert "3 passed" in run(ROOT / "scripts/cargo", "test", "--release", "--lib").stdout
