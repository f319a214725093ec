"""CPU samples in the views and exports. cpu_cases.c spins for known times, in milliseconds."""
import json
import platform
import re

import pytest
from checks import spun
from export_readers import callgrind_annotate, export, firefox_profiler, flamegraph, pprof
from harness import Trace, analyze, build, record

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="built only for x86-64")

TOTALS = {"parse": spun(300), "render": spun(200), "log_line": spun(100), "serve": spun(500)}


def sampled(factory, name, **env):
    path = factory.mktemp("t") / "trace.zst"
    analyze("record", "--cpu", 1000, "-o", path, "--", build("cpu_cases.c"), name, env=env)
    return Trace(path)


@pytest.fixture(scope="module")
def with_spans(tmp_path_factory):
    return sampled(tmp_path_factory, "shares")


@pytest.fixture(scope="module")
def without_spans(tmp_path_factory):
    return sampled(tmp_path_factory, "without_spans")


@pytest.fixture(scope="module")
def slower(tmp_path_factory):
    return sampled(tmp_path_factory, "without_spans", SLOWER=1)


@pytest.fixture(scope="module")
def unsampled(tmp_path_factory):
    return record(tmp_path_factory.mktemp("t"), "ls")


def ms(costs):
    return costs["sampled_cpu_ns"] / 1e6


def assert_totals(found_ms):
    assert {name: found_ms[name] for name in TOTALS} == TOTALS


def test_functions_hang_below_their_spans(with_spans):
    nodes = with_spans.nodes("--by", "both", "--frames", "own")
    assert ms(nodes["request",]["total"]) == spun(500)
    assert ms(nodes["request", "main", "shares", "serve", "parse"]["total"]) == spun(300)
    assert ms(nodes["request", "page", "main", "shares", "serve", "render"]["total"]) == spun(200)
    assert ms(nodes["main", "shares", "log_line"]["total"]) == spun(100)
    assert ms(nodes[()]["total"]) == spun(600)  # the sleep is no CPU time


def test_spans_and_their_instances_have_cpu_time(with_spans):
    request = with_spans.node("request")
    assert (ms(request["self"]), ms(request["total"])) == (spun(300), spun(500))
    instance = with_spans.json("tree")["spans"][0]
    assert (ms(instance["self"]), ms(instance["total"])) == (spun(300), spun(500))


def test_flat_and_bottom_up_lead_with_the_hottest(with_spans):
    rows = with_spans.json("flat", "--by", "stack")["rows"]
    assert [row["name"] for row in rows[:3]] == ["parse", "render", "log_line"]
    assert_totals({row["name"]: ms(row["total"]) for row in rows})
    nodes = with_spans.json("bottom-up", "--by", "stack", "--sort", "cpu")["nodes"]
    assert [node["path"] for node in nodes[:2]] == [["parse"], ["parse", "serve"]]
    assert ms(nodes[1]["self"]) == spun(300)


def test_window_has_its_own_samples(with_spans):
    end_ns = with_spans.json("tree")["spans"][1]["start_ns"]
    before = with_spans.json("flat", "--by", "stack", "--sort", "cpu", "--to", f"{end_ns}ns")
    after = with_spans.json("flat", "--by", "stack", "--sort", "cpu", "--from", f"{end_ns}ns")
    assert (ms(before["totals"]), ms(after["totals"])) == (spun(300), spun(300))


def test_real_rate_is_stated(with_spans):
    found = with_spans.json("graph")["cpu_samples"]
    assert found["requested_hz"] == 1000 and 50 < found["real_hz"] < 1100
    assert found["samples"] / found["real_hz"] * 1000 == spun(600)
    assert "in {samples} samples, {real_hz:,} a second".format(**found) in with_spans.text("flat")


def test_overview_names_the_hottest_functions(with_spans):
    text = with_spans.text()
    assert re.search(r"^CPU time\n(.*\n){2}parse .*\nrender .*\nlog_line ", text, re.M)
    assert "graph --by both --sort cpu" in text
    assert with_spans.json("overview")["top_cpu_functions"][0]["name"] == "parse"


def test_time_means_cpu_where_there_are_no_spans(without_spans):
    flat = without_spans.json("flat", "--sort", "time")
    assert (flat["sort"], flat["rows"][0]["name"]) == ("sampled_cpu_ns", "parse")


@pytest.mark.parametrize("arguments, advice", [
    (("flat", "--sort", "time"), "--cpu 1000 for time by function, or with --span FUNCTION"),
    (("graph", "--sort", "cpu"), "needs CPU samples, and this trace has none; record with --cpu"),
    (("export", "--format", "folded", "--metric", "cpu", "-o", "-"), "needs CPU samples")])
def test_trace_without_time_says_how_to_get_it(unsampled, arguments, advice):
    assert advice in " ".join(unsampled.run(*arguments, status=2).stderr.split())


def test_diff_finds_the_slower_function(without_spans, slower, unsampled):
    row = slower.json("diff", without_spans.path)["functions"][0]
    assert (row["name"], ms(row["old"]["self"]), ms(row["new"]["self"])) == \
        ("render", spun(100), spun(300))
    assert re.search(r"^sampled CPU time .*\+", slower.text("diff", without_spans.path), re.M)
    refused = slower.run("diff", "--sort", "cpu", unsampled.path, status=2)
    assert "old trace: --sort cpu needs CPU samples" in refused.stderr


def test_limits_allow_for_the_error_of_sampling(without_spans, slower, unsampled):
    def outcome(trace, *arguments):
        return trace.json(*arguments, status=None)["limits"][0]["outcome"]
    growth = "diff", "--by", "stack", "--max-growth"
    assert outcome(slower, *growth, "render:cpu=10%", without_spans.path) == "exceeded"
    assert outcome(slower, *growth, "render:cpu=200%", without_spans.path) == "unchecked"
    assert outcome(slower, "check", "--limit", "cpu=2s") == "held"
    assert outcome(unsampled, "check", "--limit", "cpu=2s") == "unchecked"


def test_packed_trace_keeps_its_samples(with_spans, tmp_path):
    with_spans.run("pack", "-o", tmp_path / "packed.zst")
    rows = Trace(tmp_path / "packed.zst").json("flat", "--by", "stack")["rows"]
    assert_totals({row["name"]: ms(row["total"]) for row in rows})


def test_pprof_opens_on_the_cpu_profile(with_spans):
    path, _ = export(with_spans, "pprof")
    text = pprof(path, "-top", "-unit=ms", "-nodefraction=0")
    assert "Type: cpu" in text
    rows = re.findall(r"([\d.]+)ms +\S+% +(\w+)$", text, re.M)
    assert_totals({name: float(total) for total, name in rows})
    in_page = pprof(path, "-top", "-unit=ms", "-tagfocus=span=page")
    assert float(re.search(r"accounting for ([\d.]+)ms", in_page)[1]) == spun(200)


def test_firefox_profiler_shows_each_sample(with_spans):
    path, _ = export(with_spans, "firefox")
    assert json.loads(path.read_bytes())["threads"][0]["samples"]["length"] == \
        with_spans.json("summary")["cpu_samples"]["samples"]
    with firefox_profiler(path) as viewer:
        found = {name: total for name, (_, total) in viewer.functions(viewer.threads()[0]).items()}
    assert_totals(found)
    assert (found["request"], found["page"]) == (spun(500), spun(200))


def test_reduced_firefox_export_keeps_the_total(with_spans):
    path, remarks = export(with_spans, "firefox", "--max-events", 20)
    assert "CPU samples are merged" in remarks
    assert sum(json.loads(path.read_bytes())["threads"][0]["samples"]["weight"]) == spun(600)


def test_flame_graph_and_callgrind_have_cpu_time(with_spans):
    path, _ = export(with_spans, "folded", "--by", "both")
    assert_totals({name: ns / 1e6 for name, ns in flamegraph(path).items()})
    rows, _ = callgrind_annotate(export(with_spans, "callgrind")[0], "--inclusive=yes", "--auto=no")
    assert_totals({name: ms(costs) for name, costs in rows.items()})
