"""Traces of many large chunks, which a second thread decodes. `make tsan` runs these."""
import signal

import pytest

from checks import ENTRY_CHUNK, assert_warns, churned, heap, with_cores
from harness import SPANANALYZE, Trace, build, record, run
from packed_reader import entries

pytestmark = pytest.mark.threaded

BLOCKS = 60_000  # for each thread, which makes several chunks
THREADS = {"one stream": 1, "more streams than jobs": 12, "killed": 2}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    def trace(*arguments, **options):
        return record(tmp_path_factory.mktemp("t"), build("busy_threads.c"), *arguments, **options)

    return {"one stream": trace(1, BLOCKS),
            "more streams than jobs": trace(12, BLOCKS),
            "killed": trace(2, BLOCKS, "kill", status=-signal.SIGKILL)}


@pytest.mark.unsanitized  # LeakSanitizer does not work under strace
@pytest.mark.parametrize("name", THREADS)
def test_two_threads_read_the_trace(tmp_path, traces, name):
    path = traces[name].path
    run("strace", "-f", "-qq", "-P", path, "-o", tmp_path / "calls", SPANANALYZE, "summary", path,
        env=with_cores(2))
    assert len({line.split()[0] for line in (tmp_path / "calls").read_text().splitlines()}) == 2


@pytest.mark.parametrize("name, threads", THREADS.items())
def test_every_event_counts_once(traces, name, threads):
    assert heap(traces[name].node("work")["self"]) == churned(threads * BLOCKS, 24)


@pytest.mark.parametrize("command, text", [
    (["overview"], "work"), (["leaks"], "No traced site leaks"), (["timeline"], "peak"),
    (["stats"], "work"), (["flat", "--from", "half"], "30,000"),
    (["flat", "--to", "half"], "30,000"), (["tree", "--top", 1], "work"),
    (["report", "-o", "-"], "</html>"), (["export", "--format", "chrome", "-o", "-"], '"work"'),
    (["export", "--format", "firefox", "-o", "-"], '"work"'),
], ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "")
def test_views_that_stop_early_or_read_twice(traces, command, text):
    assert text in traces["one stream"].text(*command)


def test_two_traces_are_open_at_once(traces):
    old, new = traces["one stream"], traces["more streams than jobs"]
    [work] = new.json("diff", old.path, "--by", "span")["spans"]
    assert [work[side]["self"]["allocations"] for side in ("old", "new")] == [BLOCKS, 12 * BLOCKS]


def test_damage_that_the_second_thread_finds_is_reported(tmp_path, traces):
    content = bytearray(traces["one stream"].path.read_bytes())
    chunks = [entry for entry in entries(content) if entry[0] == ENTRY_CHUNK]
    _, _, frame, end = max(chunks[2:], key=lambda entry: entry[3] - entry[2])
    content[end - 1] ^= 0xff  # the frame's checksum
    damaged = Trace(tmp_path / "damaged.zst")
    damaged.path.write_bytes(content)
    assert_warns(damaged, "1 damaged chunk")
