"""The command line: help, bad usage, colour, and where output goes."""
import os
import pty
import re
import signal

import pytest

from checks import record_steadily
from harness import ROOT, analyze, build, record


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record(tmp_path_factory.mktemp("cli"), build("view_scenarios.c"), "requests")


def test_every_command_has_help_with_examples_that_fits_80_columns():
    overall = analyze("--help").stdout
    commands = re.findall(r"^  ([a-z-]+)  ", overall.split("Commands:")[1].split("\n\n")[0], re.M)
    assert {"summary", "graph", "flat", "bottom-up", "tree"} <= set(commands)
    for text in [overall] + [analyze(command, "--help").stdout for command in commands]:
        assert text.startswith("Usage: spananalyze ") and "\nExamples:\n  spananalyze " in text
        assert all(len(line) <= 80 for line in text.splitlines()
                   if not line.startswith(("  spananalyze ", "Usage:")))


def test_version_names_the_program():
    assert re.fullmatch(r"spananalyze \d+\.\d+\.\d+\n", analyze("--version").stdout)


@pytest.mark.parametrize("arguments, cause", [
    ([], "no trace"),
    (["graph"], "missing"),
    (["grpah", "TRACE"], "unknown view 'grpah'"),
    (["graph", "TRACE", "extra"], "unexpected 'extra'"),
    (["graph", "--colour", "TRACE"], "unknown option --colour"),
    (["graph", "--dep", "1", "TRACE"], "unknown option --dep"),
    (["summary", "--by", "span", "TRACE"], "--by does not apply to summary"),
    (["graph", "--by", "line", "TRACE"], "span|stack|both, not 'line'"),
    (["graph", "--top", "0", "TRACE"], "from 1"),
    (["graph", "--top", "-1", "TRACE"], "'-1'"),
    (["graph", "--depth", "99999999999999999999", "TRACE"], "whole number"),
    (["graph", "TRACE", "--top"], "--top needs a value"),
    (["graph", "--json=yes", "TRACE"], "takes no value"),
    (["graph", "--sort", "size\033", "TRACE"], "not 'size\\x1b'"),
    (["graph", "--pid", "4294967297", "TRACE"], "not a process id"),
    (["graph", "--pool", "absent", "TRACE"], "absent"),
    (["graph", "--sysroot", "absent", "TRACE"], "absent is not a directory"),
    (["tree", "--from", "2s", "--to", "1s", "TRACE"], "later than"),
    (["absent.zst"], "absent.zst"),
    (["summary.zst"], "cannot open summary.zst"),
    (["candidates", "--debug-dir", "absent", "/bin/true"], "absent is not a directory"),
    (["TRACE", "leaks"], "the command comes before the trace"),
])
def test_bad_usage_is_one_line_and_status_2(trace, arguments, cause):
    result = analyze(*[trace.path if word == "TRACE" else word for word in arguments], status=2)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


@pytest.mark.parametrize("arguments, meant", [
    ("grpah", "graph"), ("leak", "leaks"), ("bottomup", "bottom-up"), ("top --sort live", "flat"),
    ("flamegraph", "report"), ("compare old.zst", "diff"), ("pprof", "export --format pprof"),
    ("graph --dep 1", "--depth"), ("graph -json", "--json"), ("flat --limit 3", "--top"),
    ("flat -n 3", "--top"), ("graph --serach=x", "--search"), ("graph --by stak", "stack"),
    ("graph --sort persistant", "persistent"), ("graph --focus request>prase", "parse"),
    ("graph --pool haep", "heap"), ("graph --thread view_scen", "view_scenarios"),
])
def test_a_near_miss_gets_the_right_spelling(trace, arguments, meant):
    assert trace.run(*arguments.split(), status=2).stderr.endswith(f"; did you mean '{meant}'?\n")


@pytest.mark.parametrize("arguments", ["frobnicate", "graph --zebra", "graph --focus zebra"])
def test_a_word_that_is_like_no_other_gets_no_guess(trace, arguments):
    assert "did you mean" not in trace.run(*arguments.split(), status=2).stderr


def test_other_usual_words_work(trace):
    assert trace.text("flat", "--by", "function", "--sort", "allocs") == \
        trace.text("flat", "--by", "stack", "--sort", "allocations")
    assert trace.text("check", "--max-peak", "1G", "--format", "md") == \
        trace.text("check", "--max-peak", "1G", "--format", "markdown")
    assert analyze("help").stdout == analyze("--help").stdout
    assert analyze("help", "graph").stdout == analyze("graph", "--help").stdout


def test_a_trace_may_be_named_like_a_near_miss(trace, tmp_path):
    for name in ("top", "help"):
        (tmp_path / name).symlink_to(trace.path)
        assert "Top sites" in analyze(name, cwd=tmp_path).stdout


def test_help_puts_each_command_under_a_question():
    listing = analyze("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    assert re.fullmatch(r"( \w.*\?\n(  .*\n)+)+", listing + "\n")
    assert re.search(r"worse\?\n  diff .*\n  check ", listing)


@pytest.mark.parametrize("arguments, remark", [
    ("graph --skip main", "--skip main has no effect on spans"),
    ("flat --lines", "--lines has no effect on spans"),
    ("graph --by stack --frames all --skip main", "--skip main has no effect with --frames all"),
    ("diff --skip ^main$ --skip ^zebra TRACE", "--skip '^zebra' has no effect: this view met no"),
    ("summary --functions main", "--functions main matches no span of -finstrument-functions"),
    ("graph --by stack --lines --skip ^main$", None),
])
def test_an_option_without_effect_says_so_and_fails_nothing(trace, arguments, remark):
    words = [trace.path if word == "TRACE" else word for word in arguments.split()]
    lines = trace.run(*words, "--json").stderr.splitlines()
    assert [line[:len(f"spananalyze: {remark}")] for line in lines] == \
        ([f"spananalyze: {remark}"] if remark else [])


def test_options_for_debug_files_and_lines_say_when_they_cannot_help(trace, tmp_path):
    trace.run("pack", "-o", tmp_path / "packed.zst")
    assert "a packed trace" in analyze("--debug-dir", tmp_path, tmp_path / "packed.zst").stderr
    assert trace.run("--debug-dir", tmp_path).stderr == ""
    bare = record(tmp_path, build("call_chains.cpp", "-g0", "-std=c++17"))
    assert "no debug information" in bare.run("flat", "--lines").stderr


def test_an_output_of_a_hundred_times_the_trace_is_pointed_out(tmp_path):
    trace = record_steadily(tmp_path, build(ROOT / "examples/server.c"))
    result = trace.run("tree", "--json")
    times = len(result.stdout.encode()) // trace.path.stat().st_size
    assert f" MiB, {times:,} times the size of the trace; for less, see --top" in result.stderr
    assert trace.run("tree", "--json", "--top", 100).stderr == ""
    result = trace.run("export", "--format", "chrome", "-o", tmp_path / "out.json")
    times = (tmp_path / "out.json").stat().st_size // trace.path.stat().st_size
    assert f" {times:,} times the size of the trace; for less, see --from" in result.stderr


def test_options_may_stand_anywhere(trace):
    expected = trace.text("flat", "--top", "1", "--json")
    assert analyze("flat", trace.path, "--top=1", "--json").stdout == expected
    assert analyze("--json", "--top", "1", "flat", "--", trace.path).stdout == expected


def test_a_failed_write_is_an_error(trace):
    with open("/dev/full", "w") as full:
        assert "No space left" in trace.run("graph", stdout=full, status=2).stderr


@pytest.mark.parametrize("ignores_signal", [False, True])
def test_a_closed_pipe_is_quiet(trace, ignores_signal):
    reader, writer = os.pipe()
    os.close(reader)
    result = trace.run("graph", stdout=writer, restore_signals=not ignores_signal,
                       status=0 if ignores_signal else -signal.SIGPIPE)
    os.close(writer)
    assert result.stderr == ""


@pytest.mark.parametrize("no_color, is_coloured", [(None, True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(trace, no_color, is_coloured):
    master, slave = pty.openpty()
    trace.run("graph", "--depth", "1", stdout=slave, env={"NO_COLOR": no_color, "TERM": "xterm"})
    text = os.read(master, 4096)
    os.close(master)
    os.close(slave)
    assert b"Graph" in text and (b"\033[" in text) == is_coloured
