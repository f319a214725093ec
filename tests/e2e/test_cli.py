"""The command line: help, bad usage, colour, and where output goes."""
import os
import pty
import re
import signal

import pytest

from harness import analyze, build, record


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
])
def test_bad_usage_is_one_line_and_status_2(trace, arguments, cause):
    result = analyze(*[trace.path if word == "TRACE" else word for word in arguments], status=2)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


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
