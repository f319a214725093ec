"""The Chrome and Firefox exports, through their real readers."""
import collections
import json

import pytest

from export_readers import devtools, export, firefox_profiler, speedscope
from exported_program import (FAMILY_TOTALS, HELPER_TOTALS, NO_SPANS_TOTALS, assert_near_the_truth,
                              exported, request_self_times_us, requests_self_times_us,
                              requests_totals, serve_self_times_us, serve_totals, totals)
from harness import SPANANALYZE, build, record, run

NAMES = [b'say "hi"', b"two\nlines", b"a;b", b"bad\xff", b"</script>\\"]
SHOWN_NAMES = [name.decode(errors="replace") for name in NAMES]
ALLOCATED, RETAINED = "native-allocations", "native-retained-allocations"
FREED = "native-deallocations-sites"

# The second is long enough for flushes, and has 200 times the spans that it may write.
SIZES = pytest.mark.parametrize("requests, options", [(10, []), (50000, ["--max-events", 500])])


def events_of(threads, category):
    return [event for thread in threads for event in thread["events"] if event["cat"] == category]


def sum_by_name(events, value):
    sums = collections.Counter()
    for event in events:
        sums[event["name"]] += value(event)
    return sums


def assert_devtools_shows_totals(path, expected, self_times_us):
    spans = events_of(devtools(path), "span")
    times = sum_by_name(spans, lambda span: span["self_us"] * 1000)
    for name, time_us in self_times_us.items():
        assert times[name] == pytest.approx(time_us * 1000, abs=len(spans) / 4), name
    for key in ("allocations", "allocated_bytes", "deallocations", "freed_bytes"):
        assert sum(span["args"]["self"].get(key, 0) for span in spans) == expected[key]
    return spans


@SIZES
def test_chrome_keeps_times_bytes_counts_and_counters(tmp_path, requests, options):
    trace = exported(tmp_path, "requests", requests // 2)
    path, said = export(trace, "chrome", *options)
    expected = requests_totals(requests)
    spans = assert_devtools_shows_totals(path, expected, requests_self_times_us(requests))
    assert ("reduced" in said) == bool(options) and len(spans) <= 500
    counts = sum_by_name(spans, lambda span: span["args"].get("merged", 1))
    assert (counts["request"], counts["parse"], counts["helped"]) == (requests, requests, 1)
    rows = sum_by_name(spans, lambda span: span["args"].get("counters", {}).get("rows", 0))
    assert rows["request"] == 3 * requests
    assert {span["parent"] for span in spans if span["name"] == "parse"} == {"request"}

    events = json.loads(path.read_bytes())["traceEvents"]  # DevTools draws no counters
    marks = sum_by_name((event for event in events if event["cat"] == "mark"),
                        lambda mark: mark["args"].get("merged", 1))
    assert marks == {"served": requests, "half": 1}
    heap = [event["args"]["bytes"] for event in events if event["name"] == "heap"]
    assert (max(heap), heap[-1]) == (expected["peak_bytes"], expected["live_bytes"])


def test_chrome_keeps_the_longest_spans_as_they_were(tmp_path):
    trace = exported(tmp_path, "requests", 500)
    spans = events_of(devtools(export(trace, "chrome", "--max-events", 400)[0]), "span")
    single = sorted(round(span["dur"] * 1000) for span in spans if "merged" not in span["args"])
    requests_us = [time_us + 2 for time_us in request_self_times_us(500)] * 2
    burst_us, run_us = 1000, sum(requests_self_times_us(1000).values()) - (5 + 40)
    every = sorted(1000 * time_us for time_us in [*requests_us, burst_us, run_us])
    assert 10 < len(single) < 400 and single == every[-len(single):]


def test_speedscope_shows_the_times_of_a_chrome_export(tmp_path):
    trace = exported(tmp_path, "requests", 500)
    path, _ = export(trace, "chrome", "--max-events", 300, name="trace.json")
    times = collections.Counter()
    for frame, time_us in speedscope(path).items():
        times[frame.split(" {")[0]] += time_us * 1000  # it appends the arguments
    for name, time_us in requests_self_times_us(1000).items():
        assert times[name] == pytest.approx(time_us * 1000, abs=100)


def test_chrome_keeps_spans_that_end_together(tmp_path):
    trace = exported(tmp_path, "nest", 300)
    path, _ = export(trace, "chrome")
    spans = assert_devtools_shows_totals(path, totals(300, 300, 0, 0), {"even": 150, "odd": 150})
    assert [span["args"].get("unfinished", False) for span in spans] == [True] * 299 + [False]


def test_chrome_names_threads_and_gives_each_image_a_track(tmp_path):
    trace = exported(tmp_path, "family")
    path, _ = export(trace, "chrome")
    served_us = serve_self_times_us(2)
    parent_us, child_us = 10 + (20 + 10 + sum(served_us.values())) + 10, 20
    assert_devtools_shows_totals(path, FAMILY_TOTALS, {**served_us, "family": parent_us + child_us})
    threads = devtools(path)
    assert sorted(thread["command"].split("exported ")[-1] for thread in threads) == [
        "family", "family", "serve 2"]
    assert {thread["name"] for thread in threads} == {"exported"}


def test_chrome_keeps_awkward_names(tmp_path):
    trace = exported(tmp_path, "names", *NAMES)
    threads = devtools(export(trace, "chrome")[0])
    assert [(span["name"], span["args"]["label"], span["args"]["counters"])
            for span in events_of(threads, "span") if span["ph"] == "X"
            ] == [(name, name, {name: 1}) for name in SHOWN_NAMES]
    assert [mark["name"] for mark in events_of(threads, "mark")] == SHOWN_NAMES


def test_a_window_holds_only_its_spans(tmp_path):
    trace = exported(tmp_path, "requests", 5)
    spans = events_of(devtools(export(trace, "chrome", "--from", "half")[0]), "span")
    assert sum_by_name(spans, lambda span: 1)["request"] == 5


def assert_firefox_shows_heap(profiler, thread, expected):
    assert [profiler.sum(thread, strategy) for strategy in (ALLOCATED, RETAINED, FREED)] == [
        expected["allocated_bytes"], expected["live_bytes"], -expected["freed_bytes"]]


@SIZES
def test_firefox_keeps_times_markers_and_retained_memory(tmp_path, requests, options):
    trace = exported(tmp_path, "requests", requests // 2)
    expected = requests_totals(requests)
    path, said = export(trace, "firefox", *options)
    assert ("reduced" in said) == bool(options)
    with firefox_profiler(path) as profiler:
        main, helper = profiler.threads()
        assert (main["name"], helper["name"]) == ("exported", "helper")
        times = collections.Counter()
        for thread in (main, helper):
            times.update({name: own * 1e3 for name, (own, _) in profiler.functions(thread).items()})
        assert times == pytest.approx(requests_self_times_us(requests), abs=0.001)

        assert_firefox_shows_heap(profiler, main, expected)
        retained = profiler.functions(main, RETAINED)
        assert retained["request"][1] == retained["inlined"][0] == 100 * requests

        markers = profiler.markers(main)
        counts = sum_by_name(markers, lambda marker: marker.get("data", {}).get("merged", 1))
        assert (counts["request"], counts["served"]) == (requests, requests)
        assert len(markers) <= 1000
        assert sum(dict(marker["data"]["counters"])["rows"] for marker in markers
                   if marker["name"] == "request") == 3 * requests

        (memory,) = profiler.json("counter", "list")["counters"]
        assert memory["stats"][0]["value"] == expected["peak_bytes"]


def test_firefox_retains_neither_inherited_blocks_nor_those_lost_in_exec(tmp_path):
    trace = exported(tmp_path, "family")
    with firefox_profiler(export(trace, "firefox")[0]) as profiler:
        parent, child, image = threads = profiler.threads()
        assert len({thread["pid"] for thread in threads}) == 3
        assert [profiler.sum(thread, RETAINED) for thread in threads] == [5000, 0, 200]
        freed = profiler.functions(child, FREED)
        assert (freed["[exec]"][0], sum(own for own, _ in freed.values())) == (-300, -5300)


def test_firefox_shows_the_heap_of_one_thread(tmp_path):
    path, _ = export(exported(tmp_path, "requests", 5), "firefox", "--thread", "helper")
    with firefox_profiler(path) as profiler:
        (thread,) = profiler.threads()
        assert_firefox_shows_heap(profiler, thread, HELPER_TOTALS)


def test_firefox_shows_the_estimates_of_a_sampled_trace(tmp_path):
    trace = exported(tmp_path, "serve", 2000, env={"SPANTRACE_SAMPLE": "4K"})
    estimates = trace.json("summary")["totals"]
    assert_near_the_truth(estimates, serve_totals(2000), 4096)
    with firefox_profiler(export(trace, "firefox")[0]) as profiler:
        (thread,) = profiler.threads()
        assert_firefox_shows_heap(profiler, thread, estimates)
        assert "estimates" in profiler.run("profile", "meta").stdout


def test_firefox_opens_on_the_allocations_of_a_program_without_spans(tmp_path):
    with firefox_profiler(export(exported(tmp_path, "no_spans"), "firefox")[0]) as profiler:
        assert profiler.json("thread", "functions")["callTreeSummaryStrategy"] == ALLOCATED
        (thread,) = profiler.threads()
        assert_firefox_shows_heap(profiler, thread, NO_SPANS_TOTALS)
        assert "estimates" not in profiler.run("profile", "meta").stdout


def test_firefox_has_cpu_time_when_it_was_recorded(tmp_path):
    trace = record(tmp_path, build("exported.c"), "spin_and_sleep",
                   env={"SPANTRACE_METRICS": "cpu-time"})
    with firefox_profiler(export(trace, "firefox")[0]) as profiler:
        (thread,) = profiler.threads()
        assert 30 / 1.01 <= thread["cpuMs"] <= int(trace.result.stdout) / 1000
        assert profiler.functions(thread)["sleep"][0] >= 50 / 1.01


def test_firefox_keeps_awkward_names(tmp_path):
    trace = exported(tmp_path, "names", *NAMES)
    with firefox_profiler(export(trace, "firefox")[0]) as profiler:
        (thread,) = profiler.threads()
        retained = profiler.functions(thread, RETAINED)
        assert [retained[name][1] for name in SHOWN_NAMES] == [10, 20, 30, 40, 50]
        assert [(marker["name"], marker["data"]["label"]) for marker in profiler.markers(thread)
                if marker["category"] == "Span"] == [(name, name) for name in SHOWN_NAMES]


@pytest.mark.unsanitized
@pytest.mark.parametrize("format", ["chrome", "firefox"])
def test_memory_and_size_do_not_follow_the_events(tmp_path, format):
    # 2 million spans and as many blocks in 48 MiB, so less than 13 bytes for each.
    trace = exported(tmp_path, "ticks", 2_000_000, step_ns=50)
    path = tmp_path / "export.json"
    run("sh", "-c", 'ulimit -d 49152; exec "$@"', "sh", SPANANALYZE, "export", "--format", format,
        "--max-events", 2000, "-o", path, trace.path)
    assert path.stat().st_size < 1 << 20
