"""Seeded random histories: however hard a timeline is reduced, it keeps the model's totals."""
import collections
import json

import pytest

from checks import record_steadily
from export_readers import export
from harness import build
from history_model import HEAP_METRICS, History, added


def assert_nested(events):
    """In the doubles that viewers use, no two events of a thread partly overlap."""
    ends = collections.defaultdict(list)
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        around, end = ends[event["tid"]], event["ts"] + event["dur"]
        while around and around[-1] <= event["ts"]:
            around.pop()
        assert not around or end <= around[-1], event
        around.append(end)


def check_chrome(events, graph):
    assert_nested(event for event in events if event["ph"] == "X")
    for name in {path[-1] for path in graph}:
        nodes = [node for path, node in graph.items() if path[-1] == name]
        spans = [event["args"] for event in events if event["ph"] == "X" and event["name"] == name]
        assert sum(span.get("merged", "carried" not in span) for span in spans) == sum(
            node["count"] for node in nodes)
        for key in ("allocations", "allocated_bytes", "freed_bytes", "persistent_bytes"):
            assert sum(span["self"].get(key, 0) for span in spans) == sum(
                node["self"][key] for node in nodes)
        counters = added(span.get("counters", {}) for span in spans)
        for counter, value in added(node["counters"] for node in nodes).items():
            assert counters.get(counter, 0) == value


def check_firefox(profile, totals, time_ns):
    assert sum(sum(thread["samples"]["weight"]) for thread in profile["threads"]
               ) * 1e6 == pytest.approx(time_ns, abs=1)
    for thread in profile["threads"]:
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
    (rows,) = (thread["nativeAllocations"] for thread in profile["threads"]
               if "nativeAllocations" in thread)
    assert rows["time"] == sorted(rows["time"])
    held = {}
    for address, weight in zip(rows["memoryAddress"], rows["weight"]):
        assert held.pop(address, 0) == max(-weight, 0)
        held[address] = max(weight, 0)
    assert sum(weight for weight in rows["weight"] if weight > 0) == totals["allocated_bytes"]
    assert sum(held.values()) == totals["live_bytes"]


@pytest.mark.parametrize("seed", range(8))
def test_reduced_timelines_equal_the_model(tmp_path, seed):
    history = History(seed, length=1500)
    (tmp_path / "history").write_bytes(history.encoded())
    with open(tmp_path / "history") as steps:
        trace = record_steadily(tmp_path, build("history.c"), "timed", stdin=steps, step_ns=0)
    totals = {key: history.totals()[key] for key in HEAP_METRICS}
    time_ns = 1000 * history.steps_inside_spans()
    for limit in (1, 100, 200, 100000):
        chrome, firefox = (json.loads(export(trace, format, "--max-events", limit)[0].read_bytes())
                           for format in ("chrome", "firefox"))
        check_chrome(chrome["traceEvents"], history.graph())
        check_firefox(firefox, totals, time_ns)
