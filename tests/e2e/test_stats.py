"""`stats`: distributions, worst instances, raw values, and the recorder's SPANTRACE_METRICS."""
import json
import resource
import shlex
import statistics

import pytest

from checks import record_steadily
from harness import LIBSPANTRACE, Trace, analyze, build, record

RAMP = range(1, 102)


def trace_of(directory, *arguments, metrics=None, **options):
    return record(directory, build("span_samples.c"), *arguments,
                  env={"SPANTRACE_METRICS": metrics}, **options)


def nodes_of(trace, *options):
    return {tuple(node["path"]): node for node in trace.json("stats", *options)["nodes"]}


def figures(values):
    percentiles = statistics.quantiles(values, n=100, method="inclusive")
    return {"samples": len(values), "mean": statistics.mean(values), "min": min(values),
            "stddev": statistics.pstdev(values), "max": max(values), "median": percentiles[49],
            "p90": percentiles[89], "p99": percentiles[98], "quantile_error": 0}


def assert_figures(metric, values):
    expected = figures(list(values))
    assert {key: metric[key] for key in expected} == pytest.approx(expected, rel=1e-9)


@pytest.fixture(scope="module")
def ramp(tmp_path_factory):
    return record_steadily(tmp_path_factory.mktemp("ramp"), build("span_samples.c"), "ramp",
                           step_ns=0)


def test_every_metric_has_its_exact_figures(ramp):
    metrics = nodes_of(ramp)[("request",)]["metrics"]
    assert_figures(metrics["allocations"], (i + 1 for i in RAMP))
    assert_figures(metrics["allocated_bytes"], (11 * i for i in RAMP))
    assert_figures(metrics["persistent_bytes"], RAMP)
    assert_figures(metrics["counter:rows"], (0 if i % 4 else -i for i in RAMP))
    assert_figures(metrics["time_ns"], (1000 * i for i in RAMP))
    assert len(metrics) == 5


def test_worst_instance_comes_with_a_command_that_opens_it(ramp):
    worst = nodes_of(ramp, "--sort", "bytes")[("request",)]["worst"]
    assert [(one["label"], one["value"]) for one in worst] == [
        ("/item/101", 1111), ("/item/100", 1100), ("/item/99", 1089)]
    lines = ramp.text("stats", "--sort", "bytes", "--worst", 1).splitlines()
    assert "/item/101" in lines[-2]
    spans = json.loads(analyze(*shlex.split(lines[-1])[1:], "--json").stdout)["spans"]
    assert [(span["name"], span["label"]) for span in spans] == [
        ("request", "/item/101"), ("parse", None)]


def test_options_choose_nodes_and_metrics(ramp):
    assert list(nodes_of(ramp, "--focus", "parse")) == [("request", "parse")]
    assert list(nodes_of(ramp, "--depth", 1)) == list(nodes_of(ramp, "--top", 1)) == [("request",)]
    assert ramp.json("stats", "--metric", "rows", "--metric", "bytes")["metrics"] == [
        "allocated_bytes", "counter:rows"]


@pytest.mark.parametrize("options, message", [
    (["--focus", "nowhere"], "no span has the path 'nowhere'"),
    (["--metric", "tim"], "'tim' is not time"),
    (["--sort", "cycles"], "SPANTRACE_METRICS=cycles"),
    (["--max-growth", "5%"], "needs --baseline"),
    (["--save", "-", "--json"], "standard output"),
    (["--save", "/nonexistent/base.json"], "cannot write"),
])
def test_bad_usage_is_named(ramp, options, message):
    assert message in ramp.run("stats", *options, status=2).stderr


def test_trace_without_spans_says_so(tmp_path):
    trace = record(tmp_path, "/bin/true")
    assert "no spans" in trace.text("stats")
    assert trace.json("stats")["nodes"] == []


def test_raw_values_are_grouped_by_outermost_iteration_on_each_thread(tmp_path):
    raw = json.loads(trace_of(tmp_path, "batches").text("stats", "--raw", "-", "--name", "n"))
    assert raw["name"] == "n"
    assert [iteration["index"] for iteration in raw["iterations"]] == list(range(6))
    for iteration in raw["iterations"]:
        blocks = 1 if iteration["thread"] == iteration["pid"] else 2
        assert [(one["path"], one["values"]["allocations"]) for one in iteration["instances"]] == \
            [(["batch", "item"], blocks)] * 1000 + [(["batch"], 1000 * blocks)]


def within(mebibytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20,) * 2)}


@pytest.mark.unsanitized
def test_million_instances_take_bounded_memory_and_state_their_error(tmp_path):
    trace = trace_of(tmp_path, "many", 1_000_000)
    sizes = trace.json("stats", **within(48))["nodes"][0]["metrics"]["allocated_bytes"]
    assert (sizes["samples"], sizes["min"], sizes["max"]) == (1_000_000, 1, 100_000)
    assert sizes["mean"] == 50_000.5
    assert 0 < sizes["quantile_error"] < 0.01
    for key, truth in (("median", 50_000.5), ("p90", 90_000.1), ("p99", 99_000.01)):
        assert sizes[key] == pytest.approx(truth, rel=sizes["quantile_error"])


@pytest.mark.unsanitized
def test_hundred_thousand_nodes_fit(tmp_path):
    text = trace_of(tmp_path, "wide", 100_000).text("stats", "--sort", "bytes", **within(160))
    assert "node 99999" in text and "99,980 more nodes" in text


def test_very_deep_graph_has_text_and_a_quick_refusal_of_json(tmp_path):
    trace = trace_of(tmp_path, "deep", 100_000)
    assert "99,980 more nodes" in trace.text("stats")
    assert "use --depth" in trace.run("stats", "--json", status=2).stderr


def fault_metrics(trace):
    """user-faults is a perf event, which a machine may refuse."""
    return {"page_faults", "user_faults"} - set(trace.json("stats")["refused"])


def assert_pages(trace, *choice, pages, samples=9):
    nodes = nodes_of(trace, *choice)
    for key in fault_metrics(trace):
        outer, inner = (nodes[path]["metrics"][key] for path in (("outer",), ("outer", "inner")))
        assert (outer["samples"], outer["median"], inner["median"]) == (samples, pages, pages / 2)


def test_launcher_records_the_pages_that_each_span_touches(tmp_path):
    analyze("record", "--metrics", "page-faults,user-faults", "--", build("span_samples.c"),
            "pages", cwd=tmp_path, env={"LD_LIBRARY_PATH": LIBSPANTRACE.parent})
    trace = Trace(tmp_path / "trace.zst")
    assert_pages(trace, pages=100)
    assert "cpu_time_ns" not in trace.json("stats")["metrics"]


@pytest.mark.parametrize("scenario", ["pages_on_threads", "pages_after_fork"])
def test_each_thread_and_child_counts_its_own_faults(tmp_path, scenario):
    trace = trace_of(tmp_path, scenario, metrics="all")
    others = {span["thread"] for span in trace.json("tree")["spans"]} - {trace.result.pid}
    assert_pages(trace, "--thread", trace.result.pid, pages=100)
    assert_pages(trace, "--thread", others.pop(), pages=200)


def test_counting_goes_on_after_the_host_takes_the_descriptors(tmp_path):
    trace = trace_of(tmp_path, "pages_after_closing", metrics="all")
    assert_pages(trace, pages=100)
    assert "user_faults" not in nodes_of(trace)[("closing",)]["metrics"]
    assert "user_faults" in nodes_of(trace)[("closing by name",)]["metrics"]


def test_thread_that_ends_gives_back_its_descriptors(tmp_path):
    assert_pages(trace_of(tmp_path, "short_threads", metrics="all"), pages=2, samples=450)


def test_cpu_time_tells_spinning_from_sleeping(tmp_path):
    trace = trace_of(tmp_path, "spin_and_sleep", metrics="cpu-time,context-switches")
    spin_ns, spin_switches, sleep_ns, sleep_switches = map(int, trace.result.stdout.split())
    nodes = nodes_of(trace)
    spin, sleep, empty = (nodes[(name,)]["metrics"] for name in ("spin", "sleep", "empty"))
    assert 5e6 <= spin["cpu_time_ns"]["min"] and spin["cpu_time_ns"]["max"] <= spin_ns
    assert sleep["cpu_time_ns"]["max"] <= sleep_ns and sleep["time_ns"]["min"] >= 0.99 * 10e6
    assert 5 <= sleep["context_switches"]["max"] <= sleep_switches
    assert spin["context_switches"]["max"] <= spin_switches
    assert empty["cpu_time_ns"]["tracer_share"] >= spin["cpu_time_ns"]["tracer_share"] > 0


def test_flush_of_a_buffer_full_of_labels_is_not_in_a_spans_cpu_time(tmp_path):
    trace = record_steadily(tmp_path, build("span_samples.c"), "labelled", step_ns=1,
                            env={"SPANTRACE_METRICS": "cpu-time"})
    raw = json.loads(trace.text("stats", "--raw", "-"))
    values = [iteration["instances"][0]["values"] for iteration in raw["iterations"]]
    # Wall time never holds a flush. There are hundreds, and each reads the clock many times.
    assert len(values) == 5000 and all(0 < one["cpu_time_ns"] <= one["time_ns"] for one in values)


def test_refused_counter_is_named_and_has_no_figures(tmp_path):
    # With no descriptor to spare above the trace's own, no machine can open every event.
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (10, 10))

    trace = trace_of(tmp_path, "pages", metrics="all", preexec_fn=few_descriptors)
    result, text = trace.json("stats"), trace.text("stats")
    assert result["refused"]
    for key in result["refused"]:
        assert key not in result["metrics"] and key not in result["nodes"][0]["metrics"]
        assert f"refused to count {key.replace('_', '-')}" in text
    assert_pages(trace, pages=100)
