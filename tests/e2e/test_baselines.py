"""`stats --save`, `--baseline` and `--max-growth`."""
import json

import pytest

from harness import ROOT, build, record

# Of `span_samples steady`, without times. Never write it again: it stands for users' files.
VERSION_1 = ROOT / "tests/fuzz/seeds/snapshot/version-1.json"
HEAP = ("--metric", "allocations", "--metric", "bytes", "--metric", "persistent")


def trace_of(directory, *arguments, **options):
    return record(directory, build("span_samples.c"), *arguments, **options)


@pytest.fixture(scope="module")
def same(tmp_path_factory):
    return trace_of(tmp_path_factory.mktemp("same"), "steady")


@pytest.fixture(scope="module")
def worse(tmp_path_factory):
    return trace_of(tmp_path_factory.mktemp("worse"), "steady", 2)


def compared(trace, baseline, *options):
    return trace.json("stats", "--baseline", baseline, *options)["baseline"]


def standing_out(comparison):
    return {(*change["path"], change["metric"]): change["change"]
            for change in comparison["changes"] if change["stands_out"]}


def test_snapshot_holds_names_metrics_nodes_and_roots(tmp_path):
    trace, file = trace_of(tmp_path, "ramp"), tmp_path / "base.json"
    trace.run("stats", "--save", file, "--group", "nightly", "--name", "v1", "--top", 1)
    saved = json.loads(file.read_text())
    assert (saved["schema_version"], saved["group"], saved["name"]) == (1, "nightly", "v1")
    assert saved["metrics"] == [
        "time_ns", "allocations", "allocated_bytes", "persistent_bytes", "counter:rows"]
    assert saved["roots"] == [["request"]]
    assert [(node["path"], node["children"]) for node in saved["nodes"]] == [
        (["request"], [["request", "parse"]]), (["request", "parse"], [])]
    assert saved["nodes"][1]["metrics"]["allocations"]["median"] == 51
    comparison = compared(trace, file)
    assert not comparison["different"]
    assert [change["change"] for change in comparison["changes"]] == [0] * 9


def test_one_more_allocation_stands_out_among_instances_that_vary(tmp_path):
    file = tmp_path / "base.json"
    trace_of(tmp_path, "ramp").run("stats", "--save", file)
    comparison = compared(trace_of(tmp_path, "ramp", 1), file, "--metric", "allocations")
    assert standing_out(comparison) == {
        ("request", "allocations"): 1, ("request", "parse", "allocations"): 1}


def test_version_1_snapshot_shows_changes_and_new_and_vanished_nodes(same, worse):
    assert not compared(same, VERSION_1, *HEAP)["different"]
    comparison = compared(worse, VERSION_1, *HEAP)
    assert standing_out(comparison) == {("work", "allocations"): 2, ("work", "allocated_bytes"): 16}
    assert (comparison["new_nodes"], comparison["vanished_nodes"]) == ([["added"]], [["removed"]])
    text = worse.text("stats", "--baseline", VERSION_1, *HEAP)
    assert "+16 B (+2.0%)" in text and "vanished: removed" in text
    assert compared(worse, VERSION_1, *HEAP, "--focus", "work")["vanished_nodes"] == []


@pytest.mark.parametrize("limit, status, message", [
    ("2%", 0, ""),
    ("1.9%", 1, "exceeded by 2 medians"),
    ("allocations=2", 0, ""),
    ("allocations=0", 1, "allocations of 'work', by +2"),
    ("work: bytes = 15B", 1, "bytes of 'work'"),
    ("work:persistent=0%", 0, ""),
    ("added:bytes=1K", 1, "could not be checked"),
    ("wrok:bytes=1K", 1, "no span of the trace has that path"),
    ("cycles=5%", 1, "could not be checked"),
    ("time=10", 2, "is not like"),
    ("bytes=-1", 2, "is not like"),
    ("10", 2, "is not like"),
])
def test_limit_decides_the_status(worse, limit, status, message):
    options = ("stats", "--baseline", VERSION_1, *HEAP, "--max-growth", limit)
    assert message in worse.run(*options, status=status).stderr


def edited(tmp_path, change):
    file = tmp_path / "edited.json"
    content = change(VERSION_1.read_text())
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def test_change_within_the_noise_leaves_a_limit_unchecked_unless_noise_is_ignored(tmp_path, worse):
    file = edited(tmp_path, lambda text: text.replace('"noise_above":0', '"noise_above":50')
                  .replace('"min":100,', '"min":90,'))
    options = ("stats", "--baseline", file, *HEAP, "--max-growth", "allocations=1")
    assert "within the noise" in worse.run(*options, status=1).stderr
    assert "was exceeded" in worse.run(*options, "--ignore-noise", status=1).stderr


def test_incomplete_trace_or_baseline_passes_no_limit_silently(tmp_path, same):
    killed, file = trace_of(tmp_path, "killed", status=-9), tmp_path / "killed.json"
    killed.run("stats", "--save", file)
    for trace, baseline in ((killed, VERSION_1), (same, file)):
        options = ("stats", "--baseline", baseline, *HEAP, "--max-growth", "0%")
        assert "incomplete" in trace.run(*options, status=1).stderr
        trace.run(*options, "--allow-incomplete")


@pytest.mark.parametrize("change", [
    lambda text: "\ufeff" + json.dumps(json.loads(text), indent=2).replace("\n", "\r\n"),
    lambda text: json.dumps(json.loads(text), sort_keys=True),
    lambda text: text.replace('"nodes":[', '"later":{"nodes":[1]},"nodes":[ // ] checked\n'),
    lambda text: "/** it's \"ours\" { **/" + text.replace("\n", " /* a *//***/\n") + "// the end",
    lambda text: text.encode().replace(b'"nodes":[', b'"nodes": /* M\xe4rz */ ['),
    lambda text: text.replace('"path":', '"note":"// \\"/*","note":{"path":1,"path":2},"path":'),
    lambda text: text.replace('"nodes":', '"nod\\u0065s":').replace(":100,", ":1.0e2,"),
])
def test_reformatted_snapshot_reads_the_same(tmp_path, worse, change):
    assert compared(worse, edited(tmp_path, change), *HEAP) == compared(worse, VERSION_1, *HEAP)


@pytest.mark.parametrize("change, message", [
    (lambda text: "", "empty or cut short"),
    (lambda text: text[:-20], "empty or cut short"),
    (lambda text: text.replace('"median":100,', '"median":100'), "line 3: broken JSON"),
    (lambda text: text.encode("utf-16"), "UTF-16"),
    (lambda text: "[" * 100_000, "nested more than 32 deep"),
    (lambda text: "[]", "not a snapshot"),
    (lambda text: text.replace('"schema_version":1', '"schema_version":2'), "schema version 2"),
    (lambda text: text.replace('"median":100,', '"median":"100",'), 'line 3: "median" must be'),
    (lambda text: text.replace('"median":100,', '"median":1e999,'), "out of range"),
    (lambda text: text.replace('"median":100,', ""), 'needs "samples" and "median"'),
    (lambda text: text.replace('"median":100,', '"median":100,"median":9,'), "occurs twice"),
    (lambda text: text.replace('"median":100,', '"median":100,"medi\\u0061n":9,'), "occurs twice"),
    (lambda text: text.replace('"allocations":{', '"allocated_bytes":{'), "occurs twice"),
    (lambda text: text.replace('"pool":', '"pool":"mmap","pool":'), '"pool" occurs twice'),
    (lambda text: text.replace('"median":100,', '"median":NaN,'), "line 3: "),
    (lambda text: text.replace('"median":100,', f'"median":{10**30},'), "line 3: "),
    (lambda text: text.replace('"median":100,', '"median:100,'), "line 3: broken JSON"),
    (lambda text: text.replace('"median":100,', "'median':100,"), "line 3: broken JSON"),
    (lambda text: text.replace('"children":[]}', '"children":[]', 1), "line 3: broken JSON"),
    (lambda text: text.replace("\n]", ",\n]"), "line 4: broken JSON: a comma before"),
    (lambda text: text.replace("[]}", "[],}"), "line 2: broken JSON: a comma before"),
    (lambda text: text + text, "broken JSON"),
    (lambda text: text + "{}", "broken JSON"),
    (lambda text: text.encode().replace(b"work", b"w\xf6rk"), "utf-8"),
    (lambda text: text.replace('"path":["work"]', '"path":["removed"]'), 'the same "path"'),
    (lambda text: text.replace('"allocations":{', '"alocations":{'), '"alocations" is not in'),
    (lambda text: text.replace('"nodes":[', '"nodes":[1,'), "expected an object"),
    (lambda text: text.replace('"pool":"heap"', '"pool":"mmap"'), "give the same --pool"),
    (lambda text: text.replace('"estimated":false', '"sample_interval_bytes":512'), "alike"),
])
def test_bad_snapshot_is_refused_with_its_cause(tmp_path, same, change, message):
    kept = tmp_path / "kept.json"
    kept.write_text("before")
    result = same.run("stats", "--baseline", edited(tmp_path, change), *HEAP, "--save", kept,
                      status=2)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert kept.read_text() == "before"


def test_other_metrics_on_either_side_are_named(tmp_path, same):
    measured = trace_of(tmp_path, "steady", env={"SPANTRACE_METRICS": "cpu-time"})
    for old, new, owner in ((measured, same, "baseline"), (same, measured, "trace")):
        old.run("stats", "--save", tmp_path / "base.json")
        result = new.run("stats", "--baseline", tmp_path / "base.json", status=2)
        assert f"the {owner} has cpu_time_ns" in result.stderr
        assert not compared(new, tmp_path / "base.json", *HEAP)["different"]


def test_save_does_not_replace_the_baseline_that_it_is_compared_with(tmp_path, same):
    file = edited(tmp_path, str)
    assert "will not overwrite" in same.run("stats", "--baseline", file, "--save", file,
                                            status=2).stderr


def test_names_of_any_bytes_find_their_own_nodes(tmp_path):
    trace = trace_of(tmp_path, "renamed", env={"FIRST": '"\n\x1b[2J\udcfe',
                                               "SECOND": '"\n\x1b[2J\udcff'})
    trace.run("stats", "--save", tmp_path / "base.json")
    comparison = compared(trace, tmp_path / "base.json")
    assert not comparison["different"] and len(comparison["changes"]) == 8
    assert "\x1b" not in trace.text("stats", "--baseline", tmp_path / "base.json")


def test_counter_that_a_node_lacked_in_the_baseline_was_zero(tmp_path):
    trace, file = trace_of(tmp_path, "batches"), tmp_path / "base.json"
    saved = json.loads(trace.text("stats", "--save", "-"))
    metrics = [node["metrics"] for node in saved["nodes"]]
    metrics[1]["counter:items"] = metrics[0].pop("counter:items")
    file.write_text(json.dumps(saved))
    assert standing_out(compared(trace, file)) == {
        ("batch", "counter:items"): 1000, ("batch", "item", "counter:items"): -1000}
    trace.run("stats", "--baseline", file, "--max-growth", "batch:counter:items=999", status=1)
