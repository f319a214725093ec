"""The report command. The tests of its page, in tests/browser/, run in browsers from here."""
import json
import re
import shutil
import signal

import pytest
from checks import record_fresh_source, record_steadily
from harness import (LIBSPANTRACE, ROOT, SPANANALYZE, TIMEOUT_S, WORKLOADS, analyze, build, record,
                     run)


def scenario(directory, name, *arguments, **options):
    return record_as(directory, name, build("report_scenarios.c"), *arguments, **options)


def record_as(directory, name, *command, **options):
    return record_steadily(directory, *command, **options).path.rename(directory / f"{name}.zst")


def record_for_the_page(directory):
    server = build(WORKLOADS / "server.cpp")
    plain_server = build(WORKLOADS / "server.cpp", "-DSPANTRACE_DISABLE")
    record_as(directory, "server", server)
    record_as(directory, "plain-server", plain_server)
    record_as(directory, "sampled", server, env={"SPANTRACE_SAMPLE": "16K"})
    record_as(directory, "stripped", build(WORKLOADS / "server.cpp", "-s", name="stripped"))
    record_as(directory, "gains", build("holders.c"), "growth")
    record(directory, build("cpu_cases.c"), "without_spans",
           env={"SPANTRACE_CPU": 1000}).path.rename(directory / "cpu.zst")
    record_as(directory, "tasks", build("tasks/cases.c"), "pool", 100, step_ns=10_000)
    record_as(directory, "loop", "sh", "-c", 'for i in $(seq 22); do "$0" 2000; done', server)
    record_fresh_source(directory).path.rename(directory / "source.zst")
    record_as(directory, "pinned", build("resident_size.c"), "fragmented")
    scenario(directory, "old-jobs", "jobs", 2)
    scenario(directory, "none-grows", "one-grows", 0)
    scenario(directory, "killed", "killed", status=-signal.SIGKILL)
    for name, count in {"jobs": 5, "hostile": 2000, "family": 3, "names": 30_000, "spans": 200_000,
                        "nested": 20_000, "nothing": 0, "labelled": 160_000,
                        "callers": 400, "one-grows": 50, "sleeper": 50 << 20}.items():
        scenario(directory, name, name, count)


@pytest.fixture(scope="module")
def page_traces(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    record_for_the_page(directory)
    return directory


# Firefox takes twice as long, so it gets the file that uses every view, from a file and served.
@pytest.mark.parametrize("tests, browser", [
    *((path.name, "chromium") for path in sorted(ROOT.glob("tests/browser/*.test.*"))),
    pytest.param("exploring.test.mjs", "firefox", marks=pytest.mark.slow)])
def test_the_page_in_a_browser(page_traces, tests, browser):
    result = run("node", ROOT / "tests/browser" / tests, status=None, timeout=3 * TIMEOUT_S,
                 env={"REPORT_TRACES": page_traces, "SPANANALYZE": SPANANALYZE,
                      "REPORT_BROWSER": browser, "LIBSPANTRACE": LIBSPANTRACE,
                      "REPORT_SCENARIOS": build("report_scenarios.c")})
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name, count", [("spans", 100_000), ("names", 50_000)])
def test_size_does_not_follow_the_trace(tmp_path, name, count):
    traces = [scenario(tmp_path, times, name, times * count) for times in (1, 4)]
    small, large = (len(analyze("report", trace, "-o", "-").stdout) for trace in traces)
    assert large < min(1.5 * small, 10_000_000)


def page_data(trace, *options):
    page = analyze("report", *options, trace, "-o", "-").stdout
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page, re.S)[1])


def span_costs(data, scope):
    """The totals of each span, by name and metric."""
    tree, keys = scope["trees"]["span"]["down"], [metric["key"] for metric in data["metrics"]]
    return {data["labels"][label][1]: dict(zip(keys, tree["records"][total]))
            for label, total in zip(tree["nodes"][6::5], tree["nodes"][9::5])}


@pytest.mark.parametrize("offered", [2, 12])
def test_the_menu_has_the_greatest_peaks_as_if_each_were_chosen_alone(tmp_path, offered):
    trace = scenario(tmp_path, "t", "quiet-giants", 6)
    data = page_data(trace, "--processes", offered)
    children = data["process_scopes"][1:]
    assert [scope["totals"]["peak_bytes"] for scope in children] == [
        megabytes * 1_000_000 for megabytes in range(6, 0, -1)][:offered - 1]
    shared = span_costs(data, data["whole"])["child"]
    assert shared["corrected_time_ns"] < shared["time_ns"]
    for scope in children:
        own = span_costs(data, scope)["child"]
        assert own["corrected_time_ns"] == own["time_ns"] > 0
        assert scope["warnings"] == ["1 span still open, closed at the last event"]
        alone = page_data(trace, "--pid", scope["pid"])
        assert span_costs(data, scope) == span_costs(alone, alone["whole"])
        for key in ("totals", "pools", "span_count", "thread_count", "start_ns", "end_ns", "leaks"):
            assert scope[key] == alone["whole"][key]


def test_a_slow_span_is_not_merged_with_its_neighbours(tmp_path):
    [lane] = page_data(scenario(tmp_path, "t", "one-slow-span", 100_000))["threads"]["lanes"]
    [boxes] = lane["rows"]
    assert sum(box[3] for box in boxes) == 100_000 > 2 * len(boxes)
    assert [box[3:] for box in boxes if box[4]] == [[1, 30, 3, 0, "slow"]]
    assert all(box[0] + box[1] <= later[0] for box, later in zip(boxes, boxes[1:]))


def test_the_analyzer_needs_no_other_file(tmp_path):
    shutil.copy(SPANANALYZE, tmp_path / "spananalyze")
    result = run("./spananalyze", "report", scenario(tmp_path, "t", "jobs", 1), cwd=tmp_path)
    assert result.stdout == "Wrote report.html\n"
    assert (tmp_path / "report.html").read_text().endswith("</html>\n")


@pytest.mark.parametrize("options", [["--thread", "server"], ["--pool", "mmap"]])
def test_a_choice_may_be_missing_from_some_processes(tmp_path, options):
    trace = record(tmp_path, "sh", "-c", '"$0" 100 | cat', build(WORKLOADS / "server.cpp"))
    assert trace.text("report", *options, "-o", "-").endswith("</html>\n")


def test_warnings_also_go_to_the_terminal(tmp_path):
    trace = scenario(tmp_path, "t", "killed", status=-signal.SIGKILL)
    assert "it was killed" in analyze("report", trace, "-o", tmp_path / "out.html").stderr


@pytest.mark.parametrize("options, cause", [
    (["--baseline", "absent.zst"], "absent.zst"),
    (["--pid", "999999999"], "999999999"),
    (["--pid", "1", "--baseline", "t.zst"], "--pid cannot be used with --baseline"),
])
def test_a_failure_keeps_the_old_report(tmp_path, options, cause):
    trace = scenario(tmp_path, "t", "jobs", 1)
    (tmp_path / "report.html").write_text("old")
    assert cause in analyze("report", *options, trace, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "report.html").read_text() == "old"


def test_the_baseline_is_not_overwritten(tmp_path):
    old, new = (scenario(tmp_path, name, "jobs", 1) for name in ("old", "new"))
    before = old.read_bytes()
    analyze("report", "--baseline", old, new, "-o", old, status=2)
    assert old.read_bytes() == before
