"""The Chrome and Firefox exports, through their real readers."""
import collections
import json
import signal

import pytest

from checks import scenario
from export_readers import devtools, export, firefox_profiler, speedscope
from harness import SPANANALYZE, build, record, run

NAMES = [b'say "hi"', b"two\nlines", b"a;b", b"bad\xff", b"</script>\\"]
SHOWN_NAMES = [name.decode(errors="replace") for name in NAMES]
ALLOCATED, RETAINED = "native-allocations", "native-retained-allocations"
FREED = "native-deallocations-sites"

# The second is long enough for flushes, and has 200 times the spans that it may write.
SIZES = pytest.mark.parametrize("requests, options", [(10, []), (50000, ["--max-events", 500])])


def self_times_ns(trace, *options):
    return {row["name"]: row["self"]["time_ns"] for row in trace.json("flat", *options)["rows"]}


def events_of(threads, category):
    return [event for thread in threads for event in thread["events"] if event["cat"] == category]


def sum_by_name(events, value):
    sums = collections.Counter()
    for event in events:
        sums[event["name"]] += value(event)
    return sums


def assert_devtools_shows_totals(trace, path):
    spans = events_of(devtools(path), "span")
    times = sum_by_name(spans, lambda span: span["self_us"] * 1000)
    for name, time_ns in self_times_ns(trace).items():
        assert times[name] == pytest.approx(time_ns, abs=len(spans) / 4)
    totals = trace.json("summary")["totals"]
    for key in ("allocations", "allocated_bytes", "deallocations", "freed_bytes"):
        assert sum(span["args"]["self"].get(key, 0) for span in spans) == totals[key]
    return spans


@SIZES
def test_chrome_keeps_times_bytes_counts_and_counters(tmp_path, requests, options):
    trace = scenario(tmp_path, "exported.c", "requests", requests // 2)
    path, said = export(trace, "chrome", *options)
    spans = assert_devtools_shows_totals(trace, path)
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
    totals = trace.json("summary")["totals"]
    assert (max(heap), heap[-1]) == (totals["peak_bytes"], totals["live_bytes"])


def test_chrome_keeps_the_longest_spans_as_they_were(tmp_path):
    trace = scenario(tmp_path, "exported.c", "requests", 500)
    spans = events_of(devtools(export(trace, "chrome", "--max-events", 400)[0]), "span")
    single = sorted(round(span["dur"] * 1000) for span in spans if "merged" not in span["args"])
    every = sorted(round(span["dur"] * 1000) for span in
                   events_of(devtools(export(trace, "chrome")[0]), "span") if span["ph"] == "X")
    assert 10 < len(single) < 400 and single == every[-len(single):]


def test_speedscope_shows_the_times_of_a_chrome_export(tmp_path):
    trace = scenario(tmp_path, "exported.c", "requests", 500)
    path, _ = export(trace, "chrome", "--max-events", 300, name="trace.json")
    times = collections.Counter()
    for frame, time_us in speedscope(path).items():
        times[frame.split(" {")[0]] += time_us * 1000  # it appends the arguments
    for name, time_ns in self_times_ns(trace).items():
        assert times[name] == pytest.approx(time_ns, abs=100)


def test_chrome_keeps_spans_that_end_together(tmp_path):
    trace = record(tmp_path, build("exported.c"), "nest", 300, status=-signal.SIGKILL)
    spans = assert_devtools_shows_totals(trace, export(trace, "chrome")[0])
    assert [span["args"].get("unfinished", False) for span in spans] == [True] * 299 + [False]


def test_chrome_names_threads_and_gives_each_image_a_track(tmp_path):
    trace = scenario(tmp_path, "exported.c", "family")
    path, _ = export(trace, "chrome")
    assert_devtools_shows_totals(trace, path)
    threads = devtools(path)
    assert sorted(thread["command"].split("exported ")[-1] for thread in threads) == [
        "family", "family", "serve 2"]
    assert {thread["name"] for thread in threads} == {"exported"}


def test_chrome_keeps_awkward_names(tmp_path):
    trace = scenario(tmp_path, "exported.c", "names", *NAMES)
    threads = devtools(export(trace, "chrome")[0])
    assert [(span["name"], span["args"]["label"], span["args"]["counters"])
            for span in events_of(threads, "span") if span["ph"] == "X"
            ] == [(name, name, {name: 1}) for name in SHOWN_NAMES]
    assert [mark["name"] for mark in events_of(threads, "mark")] == SHOWN_NAMES


def test_a_window_holds_only_its_spans(tmp_path):
    trace = scenario(tmp_path, "exported.c", "requests", 5)
    spans = events_of(devtools(export(trace, "chrome", "--from", "half")[0]), "span")
    assert sum_by_name(spans, lambda span: 1)["request"] == 5


def assert_firefox_shows_heap(profiler, thread, totals):
    assert [profiler.sum(thread, strategy) for strategy in (ALLOCATED, RETAINED, FREED)] == [
        totals["allocated_bytes"], totals["live_bytes"], -totals["freed_bytes"]]


@SIZES
def test_firefox_keeps_times_markers_and_retained_memory(tmp_path, requests, options):
    trace = scenario(tmp_path, "exported.c", "requests", requests // 2)
    totals = trace.json("summary")["totals"]
    path, said = export(trace, "firefox", *options)
    assert ("reduced" in said) == bool(options)
    with firefox_profiler(path) as profiler:
        main, helper = profiler.threads()
        assert (main["name"], helper["name"]) == ("exported", "helper")
        times = collections.Counter()
        for thread in (main, helper):
            times.update({name: own * 1e6 for name, (own, _) in profiler.functions(thread).items()})
        assert times == pytest.approx(self_times_ns(trace), abs=1)

        assert_firefox_shows_heap(profiler, main, totals)
        retained = profiler.functions(main, RETAINED)
        assert retained["request"][1] == retained["inlined"][0] == 100 * requests

        markers = profiler.markers(main)
        counts = sum_by_name(markers, lambda marker: marker.get("data", {}).get("merged", 1))
        assert (counts["request"], counts["served"]) == (requests, requests)
        assert len(markers) <= 1000
        assert sum(dict(marker["data"]["counters"])["rows"] for marker in markers
                   if marker["name"] == "request") == 3 * requests

        (memory,) = profiler.json("counter", "list")["counters"]
        assert memory["stats"][0]["value"] == totals["peak_bytes"]


def test_firefox_retains_neither_inherited_blocks_nor_those_lost_in_exec(tmp_path):
    trace = scenario(tmp_path, "exported.c", "family")
    with firefox_profiler(export(trace, "firefox")[0]) as profiler:
        parent, child, image = threads = profiler.threads()
        assert len({thread["pid"] for thread in threads}) == 3
        assert [profiler.sum(thread, RETAINED) for thread in threads] == [5000, 0, 200]
        freed = profiler.functions(child, FREED)
        assert (freed["[exec]"][0], sum(own for own, _ in freed.values())) == (-300, -5300)


@pytest.mark.parametrize("arguments, env, options", [
    (["no_spans"], {}, []),
    (["serve", 2000], {"SPANTRACE_SAMPLE": "4K"}, []),
    (["requests", 5], {}, ["--thread", "helper"]),
])
def test_firefox_shows_our_heap_totals(tmp_path, arguments, env, options):
    trace = scenario(tmp_path, "exported.c", *arguments, env=env)
    with firefox_profiler(export(trace, "firefox", *options)[0]) as profiler:
        (thread,) = profiler.threads()
        assert_firefox_shows_heap(profiler, thread, trace.json("summary", *options)["totals"])
        assert ("estimates" in profiler.run("profile", "meta").stdout) == bool(env)


def test_firefox_opens_on_the_allocations_of_a_program_without_spans(tmp_path):
    with firefox_profiler(export(scenario(tmp_path, "exported.c", "no_spans"), "firefox")[0]
                          ) as profiler:
        assert profiler.json("thread", "functions")["callTreeSummaryStrategy"] == ALLOCATED


def test_firefox_has_cpu_time_when_it_was_recorded(tmp_path):
    trace = scenario(tmp_path, "exported.c", "spin_and_sleep",
                     env={"SPANTRACE_METRICS": "cpu-time"})
    with firefox_profiler(export(trace, "firefox")[0]) as profiler:
        (thread,) = profiler.threads()
        assert 30 <= thread["cpuMs"] * 1.01 < 50
        assert profiler.functions(thread)["sleep"][0] >= 50


def test_firefox_keeps_awkward_names(tmp_path):
    trace = scenario(tmp_path, "exported.c", "names", *NAMES)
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
    trace = scenario(tmp_path, "exported.c", "ticks", 2_000_000)
    path = tmp_path / "export.json"
    run("sh", "-c", 'ulimit -d 49152; exec "$@"', "sh", SPANANALYZE, "export", "--format", format,
        "--max-events", 2000, "-o", path, trace.path)
    assert path.stat().st_size < 1 << 20
