"""Stacks are right or marked as cut, and the program's own unwinding is undisturbed."""
import platform

import pytest

from checks import (NOTICE_STACKS_CHECKED, NOTICE_STACKS_DIFFERED, assert_churned, assert_healthy,
                    assert_warns, function_bytes, library, notice_count, scenario)
from harness import WORKLOADS, build, record, run

pytestmark = pytest.mark.recorder

PORTABLE = {"SPANTRACE_UNWIND": "libunwind", "SPANTRACE_CLOCK": "monotonic"}
HARDENED = "-fcf-protection" if platform.machine() == "x86_64" else "-mbranch-protection=standard"


@pytest.mark.parametrize("command", [
    lambda: [build(WORKLOADS / "churn.c", "-O2"), 2, 20000],
    lambda: [build(WORKLOADS / "churn.c", "-O2"), 32, 6000],  # too many for each memo to grow
    lambda: [build("odd_stacks.c", "-O2"), "changing_frames"],
    lambda: [build("odd_stacks.c", "-O2", compiler="clang"), "changing_frames"],
    lambda: [build("odd_stacks.c", "-O0"), "changing_frames"],
    lambda: [build("odd_stacks.c", "-O2"), "far_callers"],
    lambda: [build(WORKLOADS / "server.cpp", "-O2", "-fomit-frame-pointer"), 3000],
    lambda: ["/usr/bin/python3", "-c", "import argparse, json"],
    lambda: ["lua5.4", "-e", "for i = 1, 20000 do local text = ('x'):rep(i % 90) .. i end"],
    lambda: ["sqlite3", ":memory:", "select max(hex(value)) from generate_series(1,9999)"],
    lambda: ["clang++", "-fsyntax-only", "-xc++", "-include", "utility", "/dev/null"],
], ids=["churn", "many threads", "gcc", "clang", "unoptimized", "far callers", "c++", "python",
        "lua", "sqlite", "compiler"])
def test_stacks_equal_libunwinds(tmp_path, command):
    env = {"SPANTRACE_UNWIND": "check", "PYTHONMALLOC": "malloc"}
    trace = record(tmp_path, *command(), env=env)
    assert notice_count(trace, NOTICE_STACKS_CHECKED) >= 10000
    assert notice_count(trace, NOTICE_STACKS_DIFFERED) == 0


@pytest.mark.parametrize("flag", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_stacks_that_differ_only_far_up_are_told_apart(tmp_path, flag):
    trace = record(tmp_path, build("odd_stacks.c", "-O2", flag), "far_callers")
    functions = function_bytes(trace)
    assert (functions["from_west"], functions["from_east"]) == (4000 * 1001, 8000 * 1001)


@pytest.mark.parametrize("flag", ["-fno-omit-frame-pointer", "-fomit-frame-pointer", HARDENED])
def test_a_handlers_stack_goes_on_through_the_interrupted_function(tmp_path, flag):
    trace = record(tmp_path, build("odd_stacks.c", "-O2", flag), "in_handler")
    names = {"main", "with_large_frame", "touch_page", "unlock_page", "allocate_here"}
    assert {tuple(name for name in path if name in names)
            for path, node in trace.nodes("--by", "stack").items()
            if node["self"]["allocated_bytes"] == 1001} == {
        ("main", "with_large_frame", "touch_page", "unlock_page", "allocate_here"),
        ("main", "allocate_here")}


def test_portable_path_gives_the_same_stacks_and_numbers(tmp_path):
    def stacks(env):
        trace = record(tmp_path, build(WORKLOADS / "churn.c", "-O2"), 2, 500, env=env)
        assert_healthy(trace)
        return {path: (node["self"]["allocations"], node["self"]["allocated_bytes"])
                for path, node in trace.nodes("--by", "stack").items() if "work" in path}

    portable = stacks(PORTABLE)
    assert sum(count for count, _ in portable.values()) == 1000
    assert portable == stacks({})


def test_entry_point_without_unwind_data_ends_a_whole_stack(tmp_path):
    start = run("gcc", "-print-file-name=Scrt1.o").stdout.strip()
    run("objcopy", "--remove-section=.eh_frame", start, tmp_path / "Scrt1.o")
    run("gcc", f"-B{tmp_path}", "-pthread", WORKLOADS / "churn.c", "-o", tmp_path / "app")
    trace = record(tmp_path, tmp_path / "app", 1, 10)
    assert "main" in function_bytes(trace)
    assert_healthy(trace)


@pytest.mark.parametrize("env", [{}, PORTABLE], ids=["tuned", "portable"])
class TestOnBothPaths:
    def test_fiber_stacks_are_walked(self, tmp_path, env):
        functions = function_bytes(scenario(tmp_path, "odd_stacks.c", "on_fibers", env=env))
        assert (functions["fiber_body"], functions["allocate_here"]) == (100 * 1001, 101 * 1001)

    @pytest.mark.parametrize("name", ["very_deep", "generated_code"])
    def test_stack_that_cannot_be_walked_to_its_end_is_marked_as_cut(self, tmp_path, env, name):
        trace = scenario(tmp_path, "odd_stacks.c", name, env=env)
        assert function_bytes(trace)["allocate_here"] == 1001
        assert_warns(trace, "with a cut stack")

    @pytest.mark.parametrize("name", ["exceptions", "registered_frames", "out_of_memory", "jumps"])
    def test_programs_own_unwinding_works_as_untraced(self, tmp_path, env, name):
        trace = scenario(tmp_path, "pass_through.cpp", name, env=env)
        assert trace.result.stdout == run(build("pass_through.cpp"), name).stdout
        assert_churned(trace, "after", 10, 10)
        assert_healthy(trace)


def test_exception_closes_the_scopes_that_it_leaves(tmp_path):
    nodes = scenario(tmp_path, "pass_through.cpp", "exceptions").nodes()
    assert {path: node["count"] for path, node in nodes.items() if path} == {
        ("level",): 50, ("after",): 10}


def test_allocations_of_a_new_handler_are_recorded(tmp_path):
    assert_churned(scenario(tmp_path, "pass_through.cpp", "out_of_memory"), "handler", 1, 10)


def test_stack_of_a_plugins_static_destructor_reaches_main(tmp_path):
    plugin = library("static_destructor.cpp", "-fno-gnu-unique")
    trace = scenario(tmp_path, "plugin_runner.c", plugin, env={"CLOSE": 1})
    paths = [path for path, node in trace.nodes("--by", "stack").items()
             if node["self"]["allocated_bytes"] == 777]
    assert len(paths) == 1 and "main" in paths[0]
    assert_healthy(trace)


def test_libunwind_ends_a_stack_at_generated_code_and_says_so(tmp_path):
    trace = record(tmp_path, build("generated_call.c"), env={"SPANTRACE_UNWIND": "libunwind"})
    [path] = [path for path in trace.nodes("--by", "stack") if path[-1:] == ("allocate",)]
    assert (path[0], len(path)) == ("[cut stack]", 3)
    assert_warns(trace, "generated code: those are built only for x86-64")
