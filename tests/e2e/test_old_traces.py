"""A trace of each format version keeps opening, with the numbers of tests/traces/sample.c."""
import gzip

import pytest

from harness import ROOT, Trace


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2", "1.3", "1.4", "2.3", "2.4"])
def test_committed_trace_has_the_numbers_of_its_program(tmp_path, version):
    trace = Trace(ROOT / f"tests/traces/format-{version}.zst")
    if version.startswith("2."):  # a ring, which is mostly zeros
        ring = gzip.decompress(trace.path.with_suffix(".zst.gz").read_bytes())
        trace = Trace(tmp_path / "ring.zst")
        trace.path.write_bytes(ring)
    summary = trace.json("summary")
    assert summary["complete"] and len(summary["processes"]) == 2
    nodes = trace.nodes("--by", "span")
    request, parse, job = nodes["request",], nodes["request", "parse"], nodes["job",]
    assert (request["count"], request["counters"]) == (10, {"rows": 30})
    assert request["total"]["allocated_bytes"] == 11_000
    assert request["total"]["persistent_bytes"] == request["total"]["live_bytes"] == 1000
    assert (parse["self"]["persistent_bytes"], parse["self"]["live_bytes"]) == (10_000, 0)
    assert (job["count"], job["self"]["allocations"], job["self"]["freed_bytes"]) == (1, 2, 100)
    assert nodes["child",]["self"]["freed_bytes"] == 100


def test_committed_scan_proves_what_its_program_loses():
    report = Trace(ROOT / "tests/traces/format-1.1.zst").json("leaks")
    assert report["scanned"]
    assert (report["lost_blocks"], report["lost_bytes"]) == (2, 200)
    assert (report["indirectly_lost_blocks"], report["indirectly_lost_bytes"]) == (1, 100)
    assert [each["span_path"] for each in report["findings"]
            if each["certainty"] == "proven"] == [["request"]]


def test_committed_task_is_whole():
    spans = Trace(ROOT / "tests/traces/format-1.2.zst").json("tree", "--focus", "upload")["spans"]
    assert [(span["name"], span["kind"], span["label"], span["total"]["allocated_bytes"])
            for span in spans] == [("upload", "task", "second", 7), ("send", "begun", None, 7),
                                   ("part", "task", None, 0)]
    assert spans[0]["total"]["latency_ns"] - spans[0]["total"]["time_ns"] >= 10_000_000
