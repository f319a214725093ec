"""Seeded random histories: however hard a timeline is reduced, it keeps the model's totals."""
import collections
import json

import pytest

from export_readers import export
from history_model import HEAP_METRICS, STEP_NS, History, TaskHistory, added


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
        named = [event for event in events if event["name"] == name and event["ph"] in "Xb"]
        spans = [event["args"] for event in named if event["cat"] != "task run"]
        assert sum(span.get("merged", not span.keys() & {"carried", "suspended"})
                   for span in spans) == sum(node["count"] for node in nodes)
        for key in ("allocations", "allocated_bytes", "freed_bytes"):
            assert sum(event["args"]["self"].get(key, 0) for event in named if event["ph"] == "X"
                       ) == sum(node["self"][key] for node in nodes)
        spans = [event["args"] for event in named]
        assert sum(span["self"].get("persistent_bytes", 0) for span in spans) == sum(
            node["self"]["persistent_bytes"] for node in nodes)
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


@pytest.mark.parametrize("kind", [History, TaskHistory])
@pytest.mark.parametrize("seed", range(8))
def test_reduced_timelines_equal_the_model(tmp_path, seed, kind):
    history = kind(seed, length=1500)
    trace = history.record(tmp_path, is_timed=True)
    totals = {key: history.totals()[key] for key in HEAP_METRICS}
    graph = history.graph()
    for limit in (1, 100, 200, 100000):
        chrome, firefox = (json.loads(export(trace, format, "--max-events", limit)[0].read_bytes())
                           for format in ("chrome", "firefox"))
        check_chrome(chrome["traceEvents"], graph)
        check_firefox(firefox, totals, history.time_ns())


@pytest.mark.parametrize("seed", range(3))
def test_each_task_shows_how_long_it_was_open_and_waited(tmp_path, seed):
    history = TaskHistory(seed, length=600)
    path, _ = export(history.record(tmp_path, is_timed=True), "chrome")
    lengths = collections.defaultdict(collections.Counter)
    for event in json.loads(path.read_bytes())["traceEvents"]:
        if event["ph"] in "be":
            sign = 1 if event["ph"] == "e" else -1
            lengths[event["id"]][event["name"]] += sign * round(event["ts"] * 1000)
    assert [+length for length in lengths.values()] == [
        +collections.Counter({task.path[-1]: STEP_NS * (task.ended_at - task.began_at),
                              "[waiting]": task.waiting_ns()}) for task in history.tasks]
