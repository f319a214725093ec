"""`record --span`: calls of patched functions are spans, and the program behaves as before."""
import json
import re
import shutil

import pytest

from checks import (NOTICE_STACKS_CHECKED, NOTICE_STACKS_DIFFERED, assert_healthy, assert_warns,
                    churned, heap, library, notice_count, redis_server)
from harness import (LIBSPANTRACE, SPANANALYZE, WORKLOADS, Trace, analyze, build, preloaded, record,
                     run)

pytestmark = pytest.mark.recorder


def spans(directory, patterns, *command, env=None, **options):
    return record(directory, *command, env={"SPANTRACE_SPANS": patterns, **(env or {})}, **options)


def scenario(directory, name, *flags, patterns="spanned_*", **env):
    return spans(directory, patterns, build("unmarked.c", "-O2", *flags), name, env=env)


def counts(trace):
    """By path, with "spanned_" left out and " > " between names."""
    return {" > ".join(path).replace("spanned_", ""): node["count"]
            for path, node in trace.nodes("--by", "span").items() if path}


def totals(trace):
    return {row["name"]: row["count"] for row in trace.json("flat", "--by", "span")["rows"]}


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-O0"], ["-fno-asynchronous-unwind-tables"]],
                         ids=str)
def test_calls_are_spans_that_hold_their_allocations(tmp_path, flags):
    trace = scenario(tmp_path, "nesting", *flags)
    assert counts(trace) == {"outer": 1000, "outer > inner": 3000, "inner": 1}
    assert heap(trace.node("spanned_outer")["self"]) == churned(1000, 100)
    assert heap(trace.node("spanned_outer", "spanned_inner")["self"]) == churned(3000, 10)
    assert trace.json("graph")["warnings"] == []


def test_stacks_go_through_spans_as_without_them(tmp_path):
    trace = scenario(tmp_path, "nesting", SPANTRACE_UNWIND="check")
    assert notice_count(trace, NOTICE_STACKS_CHECKED) >= 4001
    assert notice_count(trace, NOTICE_STACKS_DIFFERED) == 0
    stacks = set(trace.nodes("--by", "stack"))
    assert stacks == set(scenario(tmp_path, "nesting", patterns="").nodes("--by", "stack"))


@pytest.mark.parametrize("env", [{}, {"SPANTRACE_CLOCK": "monotonic"},
                                 {"SPANTRACE_METRICS": "cpu-time"}], ids=str)
def test_arguments_and_results_of_every_kind_pass(tmp_path, env):
    found = counts(scenario(tmp_path, "arguments", **env))
    assert found.pop("vector", 3000) == 3000
    assert found == {"large": 3000, "variadic": 3000, "x87": 3000}


@pytest.mark.parametrize("name, flags, expected", [
    ("recursion", [], {"recursion": 20001}),
    ("threads", [], {"outer": 12000, "outer > inner": 12000}),
    ("cancellation", [], {"thread": 1, "thread > wait": 1}),
    ("cancellation", ["-fexceptions"], {"thread": 1, "thread > wait": 1}),
    ("forks", [], {"fork": 1, "fork > inner": 1, "exit": 1, "outer": 1000, "outer > inner": 3000,
                   "inner": 1}),
])
def test_every_call_counts_once_and_ends(tmp_path, name, flags, expected):
    trace = scenario(tmp_path, name, *flags)
    assert counts(trace) == expected
    assert_healthy(trace)


def test_tail_calls_nest_and_take_no_stack(tmp_path):
    trace = scenario(tmp_path, "tail_calls")
    assert totals(trace) == {"spanned_even": 500001, "spanned_odd": 500000, "spanned_wrapper": 1,
                             "spanned_malloc": 1}
    assert trace.node("spanned_wrapper", "spanned_malloc")["self"]["allocated_bytes"] == 77
    assert trace.node()["self"]["allocated_bytes"] >= 5000
    assert_healthy(trace)


@pytest.mark.parametrize("flags", [[], ["-D_FORTIFY_SOURCE=2"]], ids=str)
def test_long_jump_ends_the_spans_that_it_leaves(tmp_path, flags):
    trace = scenario(tmp_path, "long_jumps", *flags)
    assert counts(trace) == {"catcher": 3000, "catcher > jump": 15000}
    assert heap(trace.node("spanned_catcher")["self"]) == churned(3000, 100)
    assert_healthy(trace)


def test_calls_from_signal_handlers_count_wherever_they_interrupt(tmp_path):
    trace = scenario(tmp_path, "signals")
    assert totals(trace) == {"spanned_handler_work": 200, "spanned_inner": int(trace.result.stdout)}
    assert_healthy(trace)


def test_fibers_return_to_their_own_callers_and_are_said_to_end_early(tmp_path):
    trace = scenario(tmp_path, "fibers")
    assert counts(trace) == {"resume": 202, "resume > yield": 200}
    assert_warns(trace, "ended early, where their thread switched to another stack")


def test_programs_own_backtrace_is_unchanged(tmp_path):
    trace = scenario(tmp_path, "own_backtrace")
    assert counts(trace) == {"backtrace": 4}
    assert trace.result.stdout == run(*trace.result.args).stdout
    assert len(trace.result.stdout.splitlines()) > 5


def test_label_comes_from_an_argument_and_a_bad_pointer_gives_none(tmp_path):
    trace = scenario(tmp_path, "labels", patterns=" spanned_* ; spanned_labelled@arg2;\r\n")
    assert [span["label"] or None for span in trace.json("tree")["spans"]] == [
        "/users/42", None, None, "edge", None]
    assert_healthy(trace)


def test_plugin_is_patched_before_its_constructor_each_time_it_is_loaded(tmp_path):
    plugin = library("unmarked_plugin.c", name="libunmarked.so")
    trace = scenario(tmp_path, "plug_in", f"-Wl,--enable-new-dtags,-rpath,{plugin.parent}",
                     patterns="spanned_open;spanned_in_plug_in")
    assert totals(trace) == {"spanned_open": 3, "spanned_in_plug_in": 6}
    assert_healthy(trace)


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++", "-static-libgcc"],
                                   ["-Wl,--no-as-needed", "-l:libunwind.so.8"]], ids=str)
def test_exceptions_pass_and_end_spans(tmp_path, flags):
    trace = spans(tmp_path, "shop::*", build("unmarked.cpp", "-O1", *flags))
    assert counts(trace) == {"shop::serve": 200, "shop::serve > shop::checkout": 400,
                             "shop::serve > shop::checkout > shop::Cart::add": 300}
    assert trace.node("shop::serve")["self"]["allocated_bytes"] == 100 * 7777
    assert_healthy(trace)


@pytest.mark.parametrize("pattern, expected", [
    ("shop::checkout", {"shop::checkout": 400}),
    ("shop::checkout(int)", {"shop::checkout": 200}),
    ("*::add", {"shop::Cart::add": 300}),
    ("shop::Cart<double>::add", {"shop::Cart::add": 100}),
    ("_ZN4shop5serveEPKc", {"shop::serve": 200}),
    ("checkout", {}),
])
def test_pattern_matches_the_whole_name(tmp_path, pattern, expected):
    assert totals(spans(tmp_path, pattern, build("unmarked.cpp", "-O1"))) == expected


def test_first_instructions_are_moved_or_the_function_is_named_with_the_reason(tmp_path):
    program = build("prologues.c")
    names = run("nm", "-j", program).stdout.split()
    trace = spans(tmp_path, "moved_*;refused_*", program)
    assert totals(trace) == {name: 5000 if name == "moved_leaf" else 1
                             for name in names if name.startswith("moved_")}
    reasons = {"short": "shorter than a jump", "loop": "loops back", "inner_loop": "a jump lands",
               "entered_by_another": "a jump lands", "early_call": "makes a call",
               "counted_jump": "cannot be moved"}
    for name, reason in reasons.items():
        assert_warns(trace, f"{reason}.*refused_{name}")
    for operand in (program, trace.path):
        listed = json.loads(analyze("candidates", "--json", operand).stdout)["functions"]
        assert {row["name"] for row in listed if row["obstacle"] and "_" in row["name"][1:]
                and row["name"].split("_")[0] in ("moved", "refused")} == {
            f"refused_{name}" for name in reasons}


def launch(directory, *arguments, **options):
    result = analyze("record", *arguments, cwd=directory, **options)
    return Trace(directory / "trace.zst", result)


def test_pattern_that_matches_nothing_in_any_process_gets_the_nearest_names(tmp_path):
    program = build("unmarked.cpp", "-O1")
    trace = launch(tmp_path, "--span", "shop::chekout", "--span", "serve", "--span", "*::add", "--",
                   "sh", "-c", '"$0"; true', program)
    for text in (trace.result.stderr, trace.text("summary", env={"COLUMNS": 300})):
        assert "no function matches 'shop::chekout'; the nearest are shop::checkout" in text
        assert re.search("no function matches 'serve'; the nearest are [^;]*shop::serve", text)
        assert "*::add" not in text
    assert totals(trace) == {"shop::Cart::add": 300}


@pytest.mark.parametrize("pattern", ["main@arg7", "main@1", "@arg1", ";"])
def test_launcher_refuses_a_wrong_pattern_before_the_run(tmp_path, pattern):
    launch(tmp_path, "--span", pattern, "--", "touch", "ran", status=2)
    assert not (tmp_path / "ran").exists()


def test_names_come_from_a_debug_file(tmp_path):
    (tmp_path / "debug").mkdir()
    program = shutil.copy(build("unmarked.c", "-O2"), tmp_path / "app")
    run("objcopy", "--only-keep-debug", program, tmp_path / "debug/any.debug")
    run("strip", program)
    assert totals(spans(tmp_path, "spanned_outer", program, "nesting")) == {}
    trace = launch(tmp_path, "--span", "spanned_outer", "--debug-dir", "debug", program, "nesting")
    assert totals(trace) == {"spanned_outer": 1000}


def test_without_the_analyzer_the_program_is_traced_and_the_cause_is_named(tmp_path):
    alone = shutil.copy(LIBSPANTRACE, tmp_path)
    trace = scenario(tmp_path, "nesting", LD_PRELOAD=alone, PATH="/nowhere")
    assert "spananalyze is not beside libspantrace.so" in trace.result.stderr
    assert_warns(trace, "spananalyze is not beside libspantrace.so")
    assert trace.node()["total"]["allocations"] >= 4001


def test_overview_suggests_a_command_that_gives_spans(tmp_path):
    program = build("unmarked.c", "-O2")
    line, = [line for line in record(tmp_path, program, "nesting").text().splitlines()
             if "record --span" in line]
    assert "--span spanned_inner" in line
    run("sh", "-c", line, cwd=tmp_path, env={"PATH": f"{SPANANALYZE.parent}:/bin"})
    assert totals(Trace(tmp_path / "trace.zst"))["spanned_inner"] == 3001


def test_redis_has_a_span_for_each_command(tmp_path):
    env = preloaded({"SPANTRACE_SPANS": "processCommand;*Command"})
    with redis_server(tmp_path, env) as server:
        commands = "set key value\n" * 300 + "get key\n" * 200 + "shutdown nosave\n"
        run("redis-cli", "-s", tmp_path / "redis.sock", "--pipe", input=commands, status=None)
        assert server.wait() == 0
    found = totals(Trace(tmp_path / "trace.zst"))
    assert [found[f"{name}Command"] for name in ("process", "set", "get")] == [501, 300, 200]


def test_sqlite_steps_once_for_each_row_and_once_more(tmp_path):
    def steps(rows):
        query = f"select value from generate_series(1, {rows})"
        return totals(spans(tmp_path, "sqlite3_step", "sqlite3", ":memory:", query))["sqlite3_step"]

    assert steps(1000) - steps(0) == 1000


@pytest.mark.parametrize("program, arguments, script", [
    ("sqlite3", [":memory:"], (WORKLOADS / "orders.sql").read_text().replace("0000", "")),
    ("perl", [], 'use POSIX; for (1..50) { eval { die "x$_\n" }; print $@, floor($_ / 3) }'),
], ids=["sqlite3", "perl"])
def test_program_with_every_function_patched_gives_the_same_output(tmp_path, program, arguments,
                                                                   script):
    listed = json.loads(analyze("candidates", "--json", program).stdout)["functions"]
    assert sum(not row["obstacle"] for row in listed) >= 0.97 * len(listed) > 200
    trace = spans(tmp_path, "*", program, *arguments, input=script)
    assert trace.result.stdout == run(program, *arguments, input=script).stdout != ""
    assert len(totals(trace)) > 100
    assert trace.json("summary")["complete"]
