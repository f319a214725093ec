"""Seeded random histories on several threads, beside a model that keeps every instance.

HISTORY_SEEDS sets the number of seeds.
"""
import os
from collections import defaultdict

import pytest

from checks import assert_healthy
from history_model import HEAP_METRICS, METRICS, TIMES, History, TaskHistory, added

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", 30)))


def numbers(metrics, keys=METRICS):
    return {key: metrics[key] for key in keys}


def nonzero(counters):
    return {name: value for name, value in counters.items() if value}


def comparable(row):
    return {"count": row["count"], "self": numbers(row["self"]), "total": numbers(row["total"]),
            "counters": nonzero(row["counters"])}


def check_graph(nodes, history, graph):
    assert nodes.keys() == {(), *graph}
    assert numbers(nodes[()]["self"], HEAP_METRICS) == numbers(history.root.own(), HEAP_METRICS)
    assert numbers(nodes[()]["total"], HEAP_METRICS) == numbers(history.totals(), HEAP_METRICS)
    for path, expected in graph.items():
        assert comparable(nodes[path]) == comparable(expected), path
        assert nodes[path]["max_depth"] == expected["max_depth"], path


def check_times(nodes):
    assert nodes[()]["self"]["time_ns"] == 0
    for path, node in nodes.items():
        children = [nodes[other] for other in nodes if other and other[:-1] == path]
        rounding_ns = len(nodes)
        assert 0 <= node["self"]["corrected_time_ns"] <= node["self"]["time_ns"] + rounding_ns
        for key in ("time_ns", "corrected_time_ns"):
            parts = node["self"][key] + sum(child["total"][key] for child in children)
            assert node["total"][key] == pytest.approx(parts, abs=rounding_ns), (path, key)


def check_flat(rows, graph):
    by_name = {row["name"]: row for row in rows}
    for name in {path[-1] for path in graph}:
        named = [node for path, node in graph.items() if path[-1] == name]
        outermost = [node for path, node in graph.items()
                     if path[-1] == name and name not in path[:-1]]
        assert comparable(by_name[name]) == comparable({
            "count": sum(node["count"] for node in named),
            "self": added(node["self"] for node in named),
            "total": added(node["total"] for node in outermost),
            "counters": added(node["counters"] for node in named)}), name


def check_bottom_up(nodes, graph):
    expected = defaultdict(list)
    for path, node in graph.items():
        for length in range(1, len(path) + 1):
            expected[path[::-1][:length]].append(node)
    actual = {tuple(node["path"]): node for node in nodes if node["path"]}
    assert actual.keys() == expected.keys()
    for path, sources in expected.items():
        assert actual[path]["count"] == sum(node["count"] for node in sources), path
        assert numbers(actual[path]["self"]) == numbers(added(node["self"] for node in sources))


def pair_up(spans, history):
    spans = [span for span in spans if span["kind"] != "carried"]
    instances = [instance for instance in history.instances if instance.is_counted]
    assert [(span["name"], span["kind"]) for span in spans] == [
        (instance.path[-1], instance.kind) for instance in instances]
    return zip(spans, instances)


def check_tree(spans, history):
    for span, instance in pair_up(spans, history):
        assert (span["label"] or None) == instance.label
        assert nonzero(span["counters"]) == nonzero(instance.counters)
        assert numbers(span["self"]) == numbers(instance.own())
        assert numbers(span["total"]) == numbers(instance.total())


@pytest.mark.parametrize("kind", [History, TaskHistory])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_view_equals_the_model(tmp_path, seed, kind):
    history = kind(seed, length=100 + seed % 10 * 150)
    trace = history.record(tmp_path)
    assert numbers(assert_healthy(trace)["totals"], history.totals()) == history.totals()
    graph, nodes = history.graph(), trace.nodes()
    check_graph(nodes, history, graph)
    check_times(nodes)
    check_flat(trace.json("flat")["rows"], graph)
    check_bottom_up(trace.json("bottom-up")["nodes"], graph)
    check_tree(trace.json("tree")["spans"], history)


def assert_same_times(actual, expected, rounding_ns):
    assert numbers(actual, TIMES) == numbers(expected, TIMES)
    assert actual["corrected_time_ns"] == pytest.approx(expected["corrected_time_ns"],
                                                        abs=rounding_ns)


def check_samples(nodes, history):
    """Each instance that is not inside one of the same node is a sample."""
    samples = defaultdict(list)
    for instance in history.instances:
        if instance.is_counted and not instance.is_part_of_recursion():
            samples[instance.path].append(instance.total())
    nodes = {tuple(node["path"]): node["metrics"] for node in nodes}
    for path, totals in samples.items():
        for key in (*TIMES, "allocations", "allocated_bytes", "persistent_bytes"):
            values, found = [total[key] for total in totals], nodes[path][key]
            assert numbers(found, ("samples", "min", "max")) == {
                "samples": len(values), "min": min(values), "max": max(values)}, (path, key)


@pytest.mark.parametrize("seed", SEEDS[:len(SEEDS) // 2])
def test_the_times_of_tasks_equal_the_model(tmp_path, seed):
    history = TaskHistory(seed, length=100 + seed % 10 * 100)
    trace = history.record(tmp_path, is_timed=True)
    nodes, rounding_ns = trace.nodes(), len(history.steps)
    for path, expected in history.graph().items():
        for scope in ("self", "total"):
            assert_same_times(nodes[path][scope], expected[scope], rounding_ns)
    for span, instance in pair_up(trace.json("tree")["spans"], history):
        assert_same_times(span["self"], instance.own(), rounding_ns)
        assert_same_times(span["total"], instance.total(), rounding_ns)
    check_samples(trace.json("stats")["nodes"], history)
