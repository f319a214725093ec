"""The overview, summary, graph, flat, bottom-up and tree, on tests/programs/view_scenarios.c."""
import math
import re
import unicodedata

import pytest

from checks import marked_line, record_steadily
from harness import build, record

VIEWS = ["overview", "summary", "graph", "flat", "bottom-up", "tree"]


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    traces = {}

    def trace(scenario, **options):
        if scenario not in traces:
            traces[scenario] = record_steadily(tmp_path_factory.mktemp(scenario),
                                               build("view_scenarios.c"), scenario, **options)
        return traces[scenario]
    return trace


def line_of(marker, source="view_scenarios.c"):
    return marked_line(source, marker)


def paths(trace, view, *arguments):
    return [tuple(node["path"]) for node in trace.json(view, *arguments)["nodes"]]


def bottom_up(trace, metric, *arguments):
    nodes = trace.json("bottom-up", *arguments)["nodes"]
    return {tuple(node["path"]): node["self"][metric] for node in nodes}


def flat(trace, *arguments):
    return {row["name"]: row for row in trace.json("flat", *arguments)["rows"]}


def test_graph_is_depth_first_with_the_greatest_child_first(traced):
    assert paths(traced("requests"), "graph", "--sort", "bytes") == [
        (), ("request",), ("request", "render"), ("request", "parse"),
        ("request", "parse", "token"), ("load",), ("load", "parse")]


@pytest.mark.parametrize("options, expected", [
    (["--depth", "1"], [(), ("request",), ("load",)]),
    (["--top", "1"], [(), ("request",), ("request", "render")]),
    (["--search", "TOK"], [(), ("request",), ("request", "parse"), ("request", "parse", "token")]),
    (["--focus", "request > parse"], [("request", "parse"), ("request", "parse", "token")]),
    (["--focus", "load>parse"], [("load", "parse")]),
    (["--focus", "parse"], [("load", "parse"), ("request", "parse"),
                            ("request", "parse", "token")]),
    (["--focus", "request", "--depth", "1"],
     [("request",), ("request", "render"), ("request", "parse")]),
])
def test_options_choose_the_nodes_of_the_graph(traced, options, expected):
    assert paths(traced("requests"), "graph", "--sort", "bytes", *options) == expected


@pytest.mark.parametrize("view", ["graph", "flat", "bottom-up", "tree"])
def test_a_focus_that_names_nothing_is_an_error(traced, view):
    result = traced("requests").run(view, "--focus", "load > token", status=2)
    assert "load > token" in result.stderr and not result.stdout


def test_a_focus_may_hold_names_with_angle_brackets(traced):
    (node,) = traced("hostile").json("graph", "--focus", "map<int, vector<int> > > x")["nodes"]
    assert node["self"]["allocated_bytes"] == 2


def test_flat_adds_up_a_name_from_every_path_with_its_counters(traced):
    parse = flat(traced("requests"))["parse"]
    assert (parse["count"], parse["counters"]) == (4, {"rows": 10 + 11 + 12 - 3})
    assert (parse["self"]["live_bytes"], parse["total"]["live_bytes"]) == (1000, 1300)
    text = traced("requests").text("flat")
    assert re.search(r"^TOTAL +14 .*^parse +rows +30 +7\.50$", text, re.M | re.S)


def test_flat_total_counts_only_the_outermost_of_a_name(traced):
    row = flat(traced("mutual"))["a"]
    assert (row["count"], row["self"]["live_bytes"], row["total"]["live_bytes"]) == (2, 101, 111)


def test_bottom_up_leads_from_the_span_that_kept_memory_to_its_parents(traced):
    kept = bottom_up(traced("requests"), "persistent_bytes", "--sort", "persistent")
    assert [item for item in kept.items() if item[1]] == [
        (("parse",), 1000), (("parse", "load"), 1000), (("token",), 300),
        (("token", "parse"), 300), (("token", "parse", "request"), 300), (("request",), 21)]


def test_bottom_up_with_a_focus_stops_at_the_focus(traced):
    assert bottom_up(traced("requests"), "live_bytes", "--focus", "request > parse") == {
        ("token",): 300, ("token", "parse"): 300, ("parse",): 0}


def test_by_both_hangs_the_calls_below_their_spans(traced):
    nodes = traced("requests").nodes("--by", "both", "--frames", "own")
    assert nodes["load", "parse"]["self"]["live_bytes"] == 0
    assert nodes["load", "parse"]["total"]["live_bytes"] == 1000
    assert nodes["load", "parse", "main", "requests"]["self"]["live_bytes"] == 1000


def test_without_spans_the_nodes_are_functions_with_inlining_and_folded_recursion(traced):
    nodes = traced("calls").nodes("--frames", "own")
    assert {path[2:]: node["self"]["allocated_bytes"] for path, node in nodes.items()
            if len(path) > 2} == {
        ("two_lines",): 1020, ("two_lines", "inlined_helper"): 300, ("descend",): 20,
        ("make_buffer",): 0, ("make_buffer", "xmalloc"): 70000, ("scratch",): 400,
        ("after_peak",): 60000}


def test_bytes_at_the_peak_are_those_held_at_that_moment(traced):
    rows = flat(traced("calls"), "--sort", "peak")
    assert [(name, row["self"]["peak_bytes"]) for name, row in rows.items()
            if row["self"]["peak_bytes"]] == [
        ("xmalloc", 70000), ("two_lines", 1020), ("inlined_helper", 300), ("descend", 20)]


@pytest.mark.parametrize("scenario, allocated", [
    ("calls", (59, 1320 + 20 + 70000 + 400 + 60000)), ("requests", (13, 3 * 8107 + 1000)),
    ("forks", (2, 5300))])
@pytest.mark.parametrize("by", ["span", "stack", "both"])
def test_the_root_of_every_graph_has_the_totals_of_the_summary(traced, scenario, allocated, by):
    totals = traced(scenario).json("summary")["totals"]
    root = traced(scenario).nodes("--by", by)[()]["total"]
    assert (root["allocations"], root["allocated_bytes"]) == allocated
    for key in ("peak_time_ns", "left_blocks", "left_bytes", "left_by_processes"):
        del totals[key]
    assert {key: root[key] for key in totals} == totals


def test_sorting_by_temporary_finds_the_blocks_that_were_freed_at_once(traced):
    found = bottom_up(traced("calls"), "temporary_allocations", "--sort", "temporary", "--top", "1",
                      "--depth", "2")
    assert found == {("scratch",): 50, ("scratch", "calls"): 50}


def test_bottom_up_by_stack_starts_from_the_allocating_line(traced):
    text = traced("calls").text("bottom-up")
    for function, marker, size in [("two_lines", "first", "1000"), ("two_lines", "second", "20"),
                                   ("inlined_helper", "inlined", "300")]:
        assert re.search(rf"^{function} +view_scenarios.c:{line_of(marker)} +{size} B", text, re.M)
    root = next(node for node in traced("calls").json("bottom-up")["nodes"]
                if node["path"] == ["two_lines"])
    assert [(line["line"], line["self"]["allocated_bytes"]) for line in root["lines"]] == [
        (line_of("first"), 1000), (line_of("second"), 20)]


def test_skipped_frames_give_their_costs_to_their_callers(traced):
    rows = flat(traced("calls"), "--skip", "^xmalloc$")
    assert "xmalloc" not in rows and rows["make_buffer"]["self"]["allocated_bytes"] == 70000


def test_a_metric_of_spans_cannot_sort_stacks(traced):
    assert "has none" in traced("calls").run("graph", "--sort", "time", status=2).stderr


def test_the_overview_names_the_caller_of_a_wrapper_and_fits_a_screen(traced):
    text = traced("calls").text()
    assert re.search(rf"Top sites.*\n.*\nmake_buffer +view_scenarios.c:{line_of('buffer')} ", text)
    assert len(text.splitlines()) <= 45


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_overview_steps_over_the_standard_library(tmp_path, level):
    site = record(tmp_path, build("view_containers.cpp", level)).json("overview")["top_sites"][0]
    assert site["function"].startswith("core::fill(")
    assert site["line"] == line_of("reserve", "view_containers.cpp")
    assert site["self"]["peak_bytes"] == 800000


def test_tree_lists_instances_in_order_with_labels_counters_and_live_bytes(traced):
    spans = traced("requests").json("tree")["spans"]
    assert [(span["name"], span["depth"], span["label"], span["counters"],
             span["self"]["live_bytes"], span["total"]["live_bytes"]) for span in spans[4:8]] == [
        ("request", 1, "/users/1", {}, 7, 107), ("parse", 2, None, {"rows": 11}, 0, 100),
        ("token", 3, None, {}, 100, 100), ("render", 2, None, {}, 0, 0)]
    assert re.search(r"^request .*/users/0\n  parse .*rows=10\n    token ",
                     traced("requests").text("tree"), re.M)


@pytest.mark.parametrize("options, expected", [
    (["--depth", "1"], [("request", 107)] * 3 + [("load", 1000)]),
    (["--top", "2"], [("request", 107), ("parse", 100)]),
    (["--focus", "load > parse"], [("parse", 1000)]),
    (["--search", "users/2", "--depth", "2"], [("request", 107), ("parse", 100), ("render", 0)]),
    (["--search", "^/USERS*2$", "--depth", "1"], [("request", 107)]),
    (["--from", "end"], []),
])
def test_tree_totals_include_the_instances_that_are_left_out(traced, options, expected):
    spans = traced("requests").json("tree", *options)["spans"]
    assert [(span["name"], span["total"]["live_bytes"]) for span in spans] == expected


def test_tree_opens_the_instance_at_a_mark_or_a_time(traced):
    trace = traced("requests")
    (span,) = trace.json("tree", "--from", "middle", "--to", "middle", "--depth", "1")["spans"]
    assert span["label"] == "/users/1"
    time = f"{(span['start_ns'] + span['end_ns']) // 2}ns"
    assert trace.json("tree", "--from", time, "--to", time)["spans"][0] == span
    assert "nowhere" in trace.run("tree", "--from", "nowhere", status=2).stderr


def test_summary_shows_each_process_below_its_parent_with_its_end(traced):
    assert re.search(r"\d  \S+ forks +exit 0 .* 4\.88 KiB\n *\d+    \(fork\) .* exit 3 .* 300 B\n",
                     traced("forks").text("summary", env={"COLUMNS": 400}))
    child = traced("forks").json("summary")["processes"][1]
    assert (child["end"], child["exit_status"], child["forked"]) == ("exit", 3, True)


def test_a_child_that_frees_an_inherited_block_does_not_get_its_span(traced):
    child = traced("forks").json("summary")["processes"][1]
    (root,) = traced("forks").json("graph", "--by", "span", "--pid", child["pid"])["nodes"]
    assert (root["total"]["freed_bytes"], root["total"]["live_bytes"]) == (5000, 300)


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_says_first_that_a_process_was_killed(traced, view):
    trace = traced("killed", status=-9)
    assert trace.text(view).startswith("Incomplete trace")
    result = trace.json(view)
    assert result["complete"] is False and result["warnings"]


@pytest.mark.parametrize("view", ["overview", "graph", "tree"])
def test_the_span_that_a_process_died_in_is_flagged(traced, view):
    assert "doomed [open]" in traced("killed", status=-9).text(view)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("columns", [50, 80])
def test_text_fits_the_terminal_and_holds_no_control_character(traced, view, columns):
    for line in traced("hostile").text(view, env={"COLUMNS": columns}).split("\n"):
        assert line.isprintable()
        width = sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line)
        assert width <= columns or line.startswith("spananalyze ")


def test_any_bytes_in_a_name_give_valid_json(traced):
    name = "\033[31mred\n\ufffd\x9b\"</b>"
    span = traced("hostile").json("tree")["spans"][0]
    assert (span["name"], span["label"], span["counters"]) == (name, name, {name: 1})
    assert traced("hostile").text("tree", "--json").rstrip("\n").replace("\ufffd", "").isprintable()


@pytest.mark.parametrize("view", VIEWS)
def test_a_depth_of_100000_spans_is_shown_as_text(traced, view):
    expected = "100,000 spans" if view == "summary" else r"^ *even "
    assert re.search(expected, traced("deep").text(view), re.M)


@pytest.mark.parametrize("view", ["graph", "bottom-up"])
def test_json_paths_past_the_limit_are_refused_with_a_way_out(traced, view):
    result = traced("deep").run(view, "--json", status=2)
    assert "--depth" in result.stderr and not result.stdout
    assert max(map(len, paths(traced("deep"), view, "--depth", "3"))) == 3


def test_sampled_numbers_are_labelled_with_their_error(traced):
    trace = traced("many", env={"SPANTRACE_SAMPLE": "64K"})
    graph = trace.json("graph")
    assert graph["estimated"] and graph["sample_interval_bytes"] == 65536
    chance = 1 - math.exp(-1000 / 65536)
    expected = 1000 * math.sqrt(100000 * (1 - chance) / chance)
    errors = graph["nodes"][1]["self"]["standard_errors"]
    assert errors["allocated_bytes"] == pytest.approx(expected, rel=0.15)
    assert re.search(r"estimates.*many .* MiB ±\d%", trace.text("graph"), re.S)
