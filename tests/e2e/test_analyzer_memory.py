"""The analyzer keeps what is live, not what happened."""
import json

import pytest

from checks import record_steadily
from harness import SPANANALYZE, WORKLOADS, build, record, run


@pytest.mark.unsanitized
def test_analyzer_memory_follows_live_blocks_not_events(tmp_path):
    # 8 million events in 48 MiB, so less than 8 bytes for each.
    trace = record(tmp_path, build(WORKLOADS / "churn.c", "-O2"), 1, 4_000_000)
    result = run("sh", "-c", 'ulimit -d 49152; exec "$@"', "sh",
                 SPANANALYZE, "graph", "--by", "span", "--json", trace.path)
    assert json.loads(result.stdout)["nodes"][0]["total"]["deallocations"] == 4_000_000


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", ["marks", "distinct_marks", "labels", "handles"])
def test_memory_does_not_follow_other_events(tmp_path, kind):
    # A list of them would take 24 bytes for each, and so the whole limit.
    trace = record(tmp_path, build("repeated_events.c"), kind, 2**20)
    result = run("sh", "-c", 'ulimit -d 24576; exec "$@"', "sh",
                 SPANANALYZE, "timeline", "--by", "span", trace.path)
    assert "Live heap by span" in result.stdout


def test_any_of_many_marks_names_a_moment(tmp_path):
    trace = record(tmp_path, build("repeated_events.c"), "marks", 10_000)
    assert ("late",) in trace.nodes("--by", "span", "--from", "tick#9999", "--to", "tick#last")
    assert ("late",) not in trace.nodes("--by", "span", "--to", "tick#9999")
    assert len(trace.json("timeline")["marks"]) == 10_000
    assert "10,000 times" in trace.text("timeline")
    trace = record(tmp_path, build("repeated_events.c"), "distinct_marks", 10_000)
    assert ("late",) in trace.nodes("--by", "span", "--from", "n9998")
    assert "9,974 more of other names" in trace.text("timeline")


def test_more_sites_than_stay_unpacked_keep_their_sums(tmp_path):
    count = 140_000  # past UNPACKED_RECORDS
    trace = record_steadily(tmp_path, build("many_names.c"), count)
    rows = trace.json("flat", "--sort", "bytes", "--top", 3)["rows"]
    assert [(row["count"], row["self"]["freed_bytes"]) for row in rows] == [(2, 32)] * 3
    [site] = trace.json("overview")["top_sites"]
    assert (site["self"]["allocations"], site["self"]["peak_bytes"]) == (2 * count, 16)
    # The overview has nodes only for the longest spans, among which "outer" is not.
    root, graphs_root = (next(line.split() for line in text.splitlines() if "[all]" in line)
                         for text in (trace.text("overview"), trace.text("graph", "--top", 1)))
    assert root[2:] == graphs_root[1:] and root[-1] == "2"
