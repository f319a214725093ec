"""The analyzer keeps what is live, not what happened."""
import json

import pytest

from harness import SPANANALYZE, WORKLOADS, build, record, run


@pytest.mark.unsanitized
def test_analyzer_memory_follows_live_blocks_not_events(tmp_path):
    # 8 million events in 48 MiB, so less than 8 bytes for each.
    trace = record(tmp_path, build(WORKLOADS / "churn.c", "-O2"), 1, 4_000_000)
    result = run("sh", "-c", 'ulimit -d 49152; exec "$@"', "sh",
                 SPANANALYZE, "graph", "--by", "span", "--json", trace.path)
    assert json.loads(result.stdout)["nodes"][0]["total"]["deallocations"] == 4_000_000
