"""A damaged trace gives its undamaged part with a warning, or a refusal.

tests/unit/trace_test.c tries every length and every bit. These run the command on real traces.
"""
import json
import random

import pytest

from checks import ENTRY_CHUNK
from harness import ROOT, WORKLOADS, Trace, build, record
from packed_reader import entries

SAMPLE = (ROOT / "tests/traces/format-1.0.zst").read_bytes()
HEADER_BYTES = 96


def summarize(tmp_path, content):
    """The summary, or None after a refusal in one line."""
    trace = Trace(tmp_path / "damaged.zst")
    trace.path.write_bytes(content)
    result = trace.run("summary", "--json", status=None)
    if result.returncode == 0:
        return json.loads(result.stdout)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return None


def flipped(content, offset, mask=0xff):
    return content[:offset] + bytes([content[offset] ^ mask]) + content[offset + 1:]


def test_cut_trace_is_never_complete(tmp_path):
    for length in range(len(SAMPLE) - 1, 0, -41):
        summary = summarize(tmp_path, SAMPLE[:length])
        if length < HEADER_BYTES:
            assert summary is None
        else:
            assert not summary["complete"] and "cut short" in summary["warnings"][0]


def test_flipped_byte_never_gives_other_numbers_marked_complete(tmp_path):
    right = summarize(tmp_path, SAMPLE)["totals"]
    assert right["freed_bytes"] == 10 * 1000 + 30 + 70 + 100  # see tests/traces/sample.c
    for offset in random.Random(1).sample(range(HEADER_BYTES, len(SAMPLE)), 40):
        summary = summarize(tmp_path, flipped(SAMPLE, offset))
        assert summary["totals"] == right if summary["complete"] else summary["warnings"]


def test_damaged_chunk_costs_only_its_own_events(tmp_path):
    pairs, most_in_a_chunk = 200_000, 30_000
    content = record(tmp_path, build(WORKLOADS / "churn.c", "-O2"), 1, pairs).path.read_bytes()
    frames = [(frame, end) for kind, _, frame, end in entries(content) if kind == ENTRY_CHUNK]
    summary = summarize(tmp_path, flipped(content, sum(frames[len(frames) // 2]) // 2))
    assert not summary["complete"]
    assert any("1 damaged chunk" in warning for warning in summary["warnings"])
    assert pairs - most_in_a_chunk <= summary["totals"]["allocations"] < pairs


@pytest.mark.parametrize("content, cause", [
    (b"", "is empty"),
    (b"\x28\xb5\x2f\xfd" + bytes(200), "is not a spantrace trace"),
    (flipped(SAMPLE, 16, 2), "format 3.0, newer"),
    (flipped(SAMPLE, 30), "damaged header"),
], ids=["empty", "foreign", "newer", "damaged"])
def test_unreadable_file_is_refused_with_its_cause(tmp_path, content, cause):
    trace = Trace(tmp_path / "unreadable.zst")
    trace.path.write_bytes(content)
    assert cause in trace.run("summary", status=2).stderr


def test_pending_file_of_another_trace_is_ignored(tmp_path):
    killed = record(tmp_path, "sh", "-c", "kill -9 $$", status=-9)
    right = summarize(tmp_path, SAMPLE)
    killed.path.with_suffix(".zst.pending").rename(tmp_path / "damaged.zst.pending")
    assert summarize(tmp_path, SAMPLE) == right
