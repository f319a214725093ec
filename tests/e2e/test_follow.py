"""--follow: the overview is drawn again as the trace grows."""
import contextlib
import fcntl
import itertools
import json
import os
import pty
import struct
import termios

import pytest

from checks import marked_line, scenario
from harness import SPANANALYZE, Trace, analyze, preloaded, started
from running_host import CALLS, HOST, host

LAG_NS = 10**9  # of the replay that goes on
TRACED_CHILDREN = 3  # for the line "children"; a fourth has no variables
MOST_PICTURES = 120
pytestmark = pytest.mark.recorder


def pictures_of(follower):
    text = ""
    for line in follower.stdout:
        text += line
        if line.endswith("}\n"):
            with contextlib.suppress(json.JSONDecodeError):
                picture, text = json.loads(text), ""
                yield picture


@contextlib.contextmanager
def followed(directory):
    with started(SPANANALYZE, "--follow", "--json", "trace.zst", cwd=directory) as follower:
        yield itertools.islice(pictures_of(follower), MOST_PICTURES)
        assert (follower.wait(), follower.stderr.read()) == (0, "")


def counted_bytes(picture):
    return sum(site["self"]["allocated_bytes"] for site in picture["top_sites"]
               if site["function"] == "counted")


def await_replayed(pictures, expected_bytes):
    """Returns when those bytes are in the replay that goes on, and not only in a picture."""
    seen = next(picture for picture in pictures if counted_bytes(picture) >= expected_bytes)
    later = next(picture for picture in pictures
                 if picture["duration_ns"] > seen["duration_ns"] + LAG_NS)
    assert counted_bytes(seen) == counted_bytes(later) == expected_bytes


def untimed_totals(overview):
    """A follower works out the clock's rate from the start of the run alone."""
    return [{**each["totals"], "peak_time_ns": 0} for each in overview["processes"]]


def test_only_what_is_new_is_read(tmp_path):
    with host(tmp_path, env=preloaded({"SPANTRACE_SCAN": "off"})) as target, \
            followed(tmp_path) as pictures:
        target.do("count")
        await_replayed(pictures, 1000 * CALLS)
        with open(tmp_path / "trace.zst", "r+b") as file:
            file.seek(file.read().index(b"\x28\xb5\x2f\xfd"))  # the first zstd frame
            file.write(bytes(4))
        target.do("count")
        target.ends_well()
        *_, last = pictures
    assert last["complete"] and counted_bytes(last) == 2 * 1000 * CALLS
    assert not Trace(tmp_path / "trace.zst").json("summary")["complete"]


@pytest.mark.parametrize("env", [{}, {"SPANTRACE_KEEP": "16M"}], ids=["file", "ring"])
def test_the_last_picture_is_the_overview(tmp_path, env):
    with host(tmp_path, env=preloaded(env)) as target, followed(tmp_path) as pictures:
        next(pictures)
        for line in "count", "children", "lose":
            target.do(line)
        analyze("scan", target.pid)
        await_replayed(pictures, 1000 * (CALLS + TRACED_CHILDREN))
        for line in "children", "count", "lose":
            target.do(line)
        target.ends_well()
        *_, last = pictures
    whole = Trace(tmp_path / "trace.zst").json("overview")
    assert last["warnings"] == whole["warnings"]
    assert counted_bytes(last) == 2 * 1000 * (CALLS + TRACED_CHILDREN)
    assert untimed_totals(last) == untimed_totals(whole)
    first = last["findings"][0]
    assert (first["certainty"], first["lost_blocks"], first["stack"][0]["line"]) == \
        ("proven", whole["findings"][0]["lost_blocks"], marked_line(HOST, "leak"))


def test_a_terminal_gets_as_many_lines_as_it_has(tmp_path):
    rows = 6
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, 100, 0, 0))
    with host(tmp_path, env=preloaded()), \
            started(SPANANALYZE, "--follow", "trace.zst", cwd=tmp_path, stdout=terminal,
                    env={"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        while b"\033[J" not in shown:
            shown += os.read(screen, 1)
    os.close(screen)
    assert shown.startswith(b"\033[H") and shown.count(b"\n") == rows - 1


def test_an_ended_trace_is_shown_once(tmp_path):
    trace = scenario(tmp_path, HOST, "is_child")
    assert trace.text("overview", "--follow") == trace.text("overview")
    for option in "--to", "--thread":
        assert option in analyze("--follow", option, "1s", trace.path, status=2).stderr
