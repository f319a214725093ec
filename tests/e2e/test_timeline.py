"""The timeline, moments and windows, histograms, and the warning about resident size."""
import re
import shutil

import pytest

from checks import marked_line, record_steadily
from harness import build

MIB = 1 << 20
PEAK = 9 * MIB + 200
PAUSE_NS = 20_000_000
SLOW_STEP_NS = 20_000  # for programs that make few events while their resident size grows


def scenario(directory, name, **options):
    return record_steadily(directory, build("heap_over_time.c"), name, **options)


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    return scenario(tmp_path_factory.mktemp("phases"), "phases")


def line_of(name):
    return marked_line("heap_over_time.c", name)


def held(trace, *options):
    """The live bytes of each span that has any."""
    rows = trace.json("flat", "--by", "span", *options)["rows"]
    return {row["name"]: row["self"]["live_bytes"] for row in rows if row["self"]["live_bytes"]}


@pytest.mark.parametrize("points", [1, 2, 7, 200, 10000])
def test_a_peak_of_one_instant_survives_any_number_of_points(phases, points):
    view = phases.json("timeline", "--points", points)
    assert len(view["points"]) <= points
    assert view["peak_bytes"] == max(point["live_bytes"] for point in view["points"]) == PEAK
    assert view["live_bytes"] == 300


def test_each_point_tells_who_held_the_heap(phases):
    view = phases.json("timeline", "--by", "span")
    paths = [" > ".join(holder["path"]) for holder in view["holders"]]
    for point in view["points"]:
        holdings = {paths[each["holder"]]: each["bytes"] for each in point["holdings"]}
        assert sum(holdings.values()) == point["live_bytes"] and point["other_bytes"] == 0
        assert point["lowest_bytes"] <= point["live_bytes"]
        if point["live_bytes"] == PEAK:
            assert holdings == {"round > spike": 8 * MIB, "load": MIB, "round": 200}
    assert {MIB, MIB + 100, MIB + 200, MIB + 300} <= {each["live_bytes"] for each in view["points"]}


def test_sites_are_lines_and_top_leaves_the_rest_as_other(phases):
    view = phases.json("timeline", "--by", "site", "--top", 2)
    assert [(each["function"], each["line"], each["peak_bytes"]) for each in view["holders"]] == [
        ("make_spike", line_of("spike"), 8 * MIB), ("load_table", line_of("table"), MIB)]
    assert max(view["points"], key=lambda point: point["live_bytes"])["other_bytes"] == 200


def test_a_zoomed_timeline_still_shows_older_blocks(phases):
    view = phases.json("timeline", "--from", "round#3", "--to", "mark:end")
    assert view["peak_bytes"] == pytest.approx(MIB + 300, abs=64)
    assert view["live_bytes"] == MIB + 300
    assert {mark["name"] for mark in view["marks"]} == {"round", "end"}


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_the_chart_fits_and_points_at_the_peak(phases, columns):
    lines = phases.text("timeline", env={"COLUMNS": columns}).splitlines()
    assert max(map(len, lines)) <= columns
    pointer = next(i for i, line in enumerate(lines) if "▼" in line)
    top = lines[pointer + 1]
    assert top.startswith("9.00 MiB ┤") and len(top) == len(lines[pointer])
    assert any(line.split()[:2] == ["a", "loaded"] for line in lines)
    assert any(line.startswith("Resident size") for line in lines)


def test_a_killed_process_is_charted_to_its_last_event(tmp_path):
    view = scenario(tmp_path, "killed", status=-9).json("timeline", "--points", 20)
    assert not view["complete"] and view["peak_bytes"] == view["live_bytes"] == 100 * 100
    assert view["to_ns"] - view["from_ns"] >= 100_000_000 and 10 <= len(view["points"]) <= 20
    heights = [point["live_bytes"] for point in view["points"]]
    assert heights == sorted(heights) and len(set(heights)) >= 5


def test_a_trace_without_allocations_has_a_timeline(tmp_path):
    trace = record_steadily(tmp_path, "true")
    assert trace.json("timeline")["peak_bytes"] == 0
    assert "peak 0 B" in trace.text("timeline")
    assert "0 blocks" in trace.text("histogram")


def test_one_thread_can_be_chosen_by_name(tmp_path):
    trace = scenario(tmp_path, "threads")
    assert trace.json("timeline", "--thread", "loader")["peak_bytes"] == MIB
    assert trace.json("summary", "--thread", "loader")["totals"]["allocated_bytes"] == MIB
    assert "no thread" in trace.run("flat", "--thread", "other", status=2).stderr


@pytest.mark.parametrize("options, expected", [
    (["--at", "peak"], {"load": MIB, "round": 200, "spike": 8 * MIB}),
    (["--at", "end"], {"round": 300}),
    (["--at", "loaded"], {"load": MIB}),
    (["--at", "round"], {"load": MIB, "round": 100}),
    (["--at", "round#2"], {"load": MIB, "round": 200}),
    (["--at", "round#last"], {"load": MIB, "round": 300}),
    (["--at", "mark:end"], {"load": MIB, "round": 300}),
    (["--from", "round#1", "--to", "round#3"], {"round": 200}),
    (["--from", "loaded", "--to", "peak"], {"round": 200, "spike": 8 * MIB}),
    (["--from", "round#2"], {"round": 100}),
    (["--from", "round#2", "--to", "1h"], {"round": 100}),
])
def test_live_bytes_at_a_moment_and_of_a_window(phases, options, expected):
    assert held(phases, *options) == expected


def test_a_moment_can_be_a_time(phases):
    marks = phases.json("timeline")["marks"]
    between_rounds = f"{marks[1]['time_ns'] + PAUSE_NS // 2}ns"
    assert held(phases, "--at", between_rounds) == {"load": MIB, "round": 100}


def test_graph_and_bottom_up_lead_with_what_was_held(phases):
    assert phases.nodes("--at", "peak")[()]["total"]["live_bytes"] == PEAK
    first = phases.json("bottom-up", "--by", "stack", "--at", "loaded")["nodes"][0]
    assert (first["path"], first["self"]["live_bytes"]) == (["load_table"], MIB)
    assert "at peak (" in phases.text("graph", "--at", "peak")


def test_a_process_that_has_ended_holds_nothing(tmp_path):
    trace = scenario(tmp_path, "ended_child")
    assert held(trace, "--at", "alone") == {"parent": 100}
    assert held(trace, "--at", "end") == {"parent": 100, "child": MIB}


@pytest.mark.parametrize("options, message", [
    (["graph", "--at", "nowhere"], "is not a time"),
    (["graph", "--at", "round#4"], "only 3 times"),
    (["graph", "--at", "1h"], "after the trace's end"),
    (["timeline", "--from", "1h"], "after the trace's end"),
    (["flat", "--from", "round#2", "--to", "loaded"], "later than --to"),
    (["tree", "--from", "2s", "--to", "1s"], "later than --to"),
    (["flat", "--at", "peak", "--to", "end"], "give one of them"),
    (["timeline", "--points", "10001"], "at most 10000"),
    (["histogram", "--focus", "nowhere"], "no span has the path"),
    (["histogram", "--site", "nowhere.c:1"], "no allocation has"),
])
def test_what_the_trace_lacks_is_refused(phases, options, message):
    assert message in phases.run(*options, status=2).stderr


def test_mappings_end_in_pieces_and_are_remapped(tmp_path):
    trace = scenario(tmp_path, "mappings")
    for moment, pieces, remapped in [("whole", 4, 0), ("holed", 3, 0), ("trimmed", 2, 0),
                                     ("grown", 2, 6), ("end", 2, 2)]:
        expected = {"pieces": pieces * MIB, **({"remapped": remapped * MIB} if remapped else {})}
        assert held(trace, "--pool", "mmap", "--at", moment) == expected
    view = trace.json("timeline", "--pool", "mmap")
    assert (view["pool"], view["peak_bytes"], view["live_bytes"]) == ("mmap", 8 * MIB, 4 * MIB)
    sizes = trace.json("histogram", "--pool", "mmap")["sizes"]
    assert [each["bytes"] // MIB for each in sizes] == [1, 2, 4, 6]
    assert trace.json("timeline")["peak_bytes"] == 0
    assert "'mmap' held up to 8.00 MiB" in trace.text("timeline")


def test_histogram_of_a_span_covers_the_spans_below_it(phases):
    view = phases.json("histogram", "--focus", "round")
    assert [(each["min_bytes"], each["max_bytes"], each["blocks"], each["live_blocks"])
            for each in view["sizes"]] == [(33, 64, 30, 0), (65, 128, 3, 3),
                                           (4 * MIB + 1, 8 * MIB, 1, 0)]
    assert sum(each["blocks"] for each in view["lifetimes"]) == 31
    assert view["live"] == {"blocks": 3, "bytes": 300}
    assert "34 blocks" in phases.text("histogram", "--focus", "round")


@pytest.mark.parametrize("site", ["load_table", f"heap_over_time.c:{line_of('table')}"])
def test_histogram_of_a_site_tells_its_lifetime(phases, site):
    view = phases.json("histogram", "--site", site)
    [lifetime] = view["lifetimes"]
    assert (lifetime["blocks"], lifetime["bytes"]) == (1, MIB)
    assert lifetime["max_ns"] >= 4 * PAUSE_NS and lifetime["min_ns"] <= view["to_ns"]


def gap_warnings(trace, view="summary"):
    return [warning for warning in trace.json(view)["warnings"] if "resident" in warning]


def test_memory_that_bypasses_malloc_is_named_where_resident_size_is_shown(tmp_path):
    trace = record_steadily(tmp_path, build("resident_size.c"), "bypassing")
    for view in ("overview", "leaks", "graph"):
        assert gap_warnings(trace, view) == []
    assert "static data" in trace.text("report", "-o", "-")
    for view in ("summary", "timeline"):
        [warning] = gap_warnings(trace, view)
        assert "static data" in warning
    assert trace.json("timeline")["peak_resident_bytes"] >= 100 * MIB


def test_fragmentation_is_named_when_work_goes_on_after_the_heap_has_fallen(tmp_path):
    [warning] = gap_warnings(record_steadily(tmp_path, build("resident_size.c"), "fragmented"))
    assert "fragmentation" in warning and "peak of 100 MiB" in warning


@pytest.mark.parametrize("name", ["freed_at_exit", "tiny_blocks", "mapped", "forking"])
def test_a_healthy_program_gets_no_warning(tmp_path, name):
    trace = record_steadily(tmp_path, build("resident_size.c"), name)
    assert trace.json("summary")["warnings"] == []


# These two end with calls of malloc, so that the resident size is sampled while it is large.
def test_pythons_allocator_is_named(tmp_path):
    script = "x = [bytes(400) for _ in range(200000)]\nfor _ in range(20000): bytes(1000)"
    trace = record_steadily(tmp_path, "/usr/bin/python3", "-c", script, step_ns=SLOW_STEP_NS)
    [warning] = gap_warnings(trace)
    assert "PYTHONMALLOC=malloc" in warning


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_garbage_collected_runtime_is_named(tmp_path):
    script = ("x = []; for (let i = 0; i < 2000; i++) x.push(new Array(8000).fill(0.5));"
              "for (let i = 0; i < 10000; i++) new ArrayBuffer(100)")
    [warning] = gap_warnings(record_steadily(tmp_path, "node", "-e", script, step_ns=SLOW_STEP_NS))
    assert "garbage-collected runtime (V8)" in warning


def test_a_sampled_timeline_states_an_error_that_covers_the_truth(tmp_path):
    trace = record_steadily(tmp_path, build("resident_size.c"), "freed_at_exit",
                            env={"SPANTRACE_SAMPLE": "64K"})
    view = trace.json("timeline")
    assert view["estimated"] and view["warnings"] == []
    standard_error = (100 * MIB * 65536) ** 0.5
    assert view["peak_bytes"] == pytest.approx(100 * MIB, abs=6 * standard_error)
    assert re.search(r"peak [\d.]+ MiB ±[56]%", trace.text("timeline"))


def test_paths_too_deep_for_json_are_refused(tmp_path):
    trace = scenario(tmp_path, "deep")
    assert "use --top" in trace.run("timeline", "--json", status=2).stderr
    assert trace.json("timeline", "--top", 1)["peak_bytes"] == 30000 * 100
