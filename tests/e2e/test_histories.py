"""Seeded random histories on several threads, beside a model that keeps every instance.

Odd seeds also carry spans between threads. HISTORY_SEEDS sets the number of seeds.
"""
import os
from collections import defaultdict

import pytest

from checks import assert_healthy
from harness import build, record
from history_model import HEAP_METRICS, METRICS, History, added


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


def check_tree(spans, history):
    spans = [span for span in spans if span["kind"] == "begun"]
    instances = [instance for instance in history.instances if not instance.carried]
    assert [span["name"] for span in spans] == [instance.path[-1] for instance in instances]
    for span, instance in zip(spans, instances):
        assert (span["label"] or None) == instance.label
        assert nonzero(span["counters"]) == nonzero(instance.counters)
        assert numbers(span["self"]) == numbers(instance.own())
        assert numbers(span["total"]) == numbers(instance.total())


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORY_SEEDS", 30))))
def test_every_view_equals_the_model(tmp_path, seed):
    history = History(seed, length=100 + seed % 10 * 150)
    (tmp_path / "history").write_bytes(history.encoded())
    with open(tmp_path / "history") as steps:
        trace = record(tmp_path, build("history.c"), stdin=steps)
    assert numbers(assert_healthy(trace)["totals"], history.totals()) == history.totals()
    graph, nodes = history.graph(), trace.nodes()
    check_graph(nodes, history, graph)
    check_times(nodes)
    check_flat(trace.json("flat")["rows"], graph)
    check_bottom_up(trace.json("bottom-up")["nodes"], graph)
    check_tree(trace.json("tree")["spans"], history)
