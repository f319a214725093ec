"""The verdicts and their evidence, on programs whose bugs are known by construction."""
import re
import shutil
import xml.etree.ElementTree as ElementTree

import pytest

from checks import record_steadily
from harness import PROGRAMS, WORKLOADS, build, run

SHAPES = ["leak_shapes.c", "leak_trials.cpp"]
SCENARIOS = [(source, name) for source in SHAPES
             for name in re.findall(r"SCENARIO\((\w+)\)", (PROGRAMS / source).read_text())]


def line_with(source, text):
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def planted(source, scenario):
    lines = enumerate((PROGRAMS / source).read_text().splitlines(), 1)
    return sorted((match[1], number) for number, line in lines
                  if (match := re.search(rf"PLANTED {scenario} (\w+)", line)))


def suspects(trace, *options):
    return [finding for finding in trace.json("leaks", *options)["findings"]
            if finding["verdict"] in ("leaked", "growing")]


def verdicts(findings):
    return [(finding["verdict"], finding["stack"][0]["line"]) for finding in findings]


def clues(directory, scenario):
    return record_steadily(directory, build("leak_clues.c"), scenario)


@pytest.mark.parametrize("source, scenario", SCENARIOS)
def test_planted_bugs_are_accused_and_nothing_else(tmp_path, source, scenario):
    status = -9 if "killed" in scenario else 0
    trace = record_steadily(tmp_path, build(source), scenario, status=status)
    assert sorted(verdicts(suspects(trace))) == planted(source, scenario)


@pytest.mark.parametrize("flags", [[], ["-DSPANTRACE_DISABLE"]], ids=["spans", "no spans"])
def test_server_has_its_two_bugs_first(tmp_path, flags):
    source = WORKLOADS / "server.cpp"
    trace = record_steadily(tmp_path, build(source, *flags))
    findings = [each for each in trace.json("leaks")["findings"] if not each["is_runtime"]]
    assert verdicts(findings[:2]) == [("growing", line_with(source, "sessions[request] =")),
                                      ("leaked", line_with(source, "xmalloc(200)"))]
    assert {(each["verdict"], each["stack"][0]["function"].split("(")[0])
            for each in findings[2:]} == {("bounded", "cache_page"), ("one-time", "load_routes")}
    assert (findings[1]["live_blocks"], findings[1]["live_bytes"]) == (500, 100_000)
    text = trace.text("leaks", env={"COLUMNS": 80})
    assert "500 of 2,500 never freed" in text
    assert ("per second" if flags else "10 B per request") in text
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 80
    assert re.search(r"growing .*remember_session.*\n.*\nleaked .*read_token", trace.text())


def test_leak_is_blamed_on_the_worker_that_has_it(tmp_path):
    trace = record_steadily(tmp_path, build("leak_shapes.c"), "one_worker_leaks")
    assert [each["pid"] for each in suspects(trace)] == [int(trace.result.stdout)]
    assert suspects(trace, "--pid", trace.result.pid) == []


def test_pools_have_verdicts_of_their_own(tmp_path):
    trace = record_steadily(tmp_path, build("leak_shapes.c"), "pools")
    assert [(each["pool"], each["live_bytes"]) for each in suspects(trace)] == \
        [("mmap", 100 * 8192), ("arena", 2500 * 16)]
    assert [each["pool"] for each in suspects(trace, "--pool", "arena")] == ["arena"]


def test_evidence_names_the_missing_free_and_what_sets_the_leakers_apart(tmp_path):
    [leak] = suspects(clues(tmp_path, "retries"))
    assert leak["span_path"] == ["upload", "open"]
    assert (leak["growth"]["span_path"], leak["growth"]["bytes_per_instance"]) == (["upload"], 50)
    assert [(each["function"], each["span_path"], each["blocks"]) for each in leak["freed_by"]] == \
        [("close_file", ["upload", "close"], 3500)]
    assert leak["freed_by"][0]["line"] == line_with("leak_clues.c", "FREES")
    assert [(each["kind"], each["name"], each["keeping_with"], each["others_with"])
            for each in leak["distinctions"]] == \
        [("counter", "retries", 500, 0), ("span", "close", 0, 3500)]
    assert leak["curve"][-1]["live_bytes"] == 500 * 400


def test_leaking_caller_of_a_helper_is_told_from_a_healthy_one(tmp_path):
    trace = clues(tmp_path, "shared_helper")
    [leak] = suspects(trace)
    label, caller = (line_with("leak_clues.c", mark) for mark in ("// LABEL", "// CALLER"))
    assert [frame["line"] for frame in leak["stack"][:2]] == [label, caller]
    assert leak["live_bytes"] == 2000 * 10
    assert verdicts(suspects(trace, "--skip", "new_label")) == [("leaked", caller)]


def test_parts_of_one_object_are_one_finding(tmp_path):
    [leak] = suspects(clues(tmp_path, "object_in_two_parts"))
    assert [leak["stack"][0]["line"], *(site["line"] for site in leak["other_sites"])] == \
        [line_with("leak_clues.c", mark) for mark in ("// USER", "// NAME")]
    assert leak["live_bytes"] == 2000 * (64 + 5)


def test_leak_spread_over_many_span_names_is_one_finding(tmp_path):
    [leak] = suspects(clues(tmp_path, "unique_span_names"))
    assert (leak["span_path"], leak["live_blocks"]) == (["serve"], 2000)


def test_leak_at_each_of_100_000_levels_is_one_finding(tmp_path):
    (tmp_path / "known.supp").write_text("span:odd > odd\n")
    [leak] = suspects(clues(tmp_path, "deep_spans"), "--suppressions", tmp_path / "known.supp")
    assert (leak["span_path"], leak["live_blocks"]) == (["even"], 100_000)


def test_span_names_stay_text(tmp_path):
    trace = clues(tmp_path, "hostile_name")
    assert suspects(trace)[0]["span_path"] == ["\033[2J\ufffd\n"]
    for text in (trace.text("leaks"), trace.text()):
        assert "\033" not in text and r"24 B per \x1b[2J\xff\n" in text


def test_short_run_says_so_and_shows_its_large_block(tmp_path):
    trace = clues(tmp_path, "short_run")
    text = trace.text("leaks")
    assert "too short" in text and trace.json("leaks")["too_short"]
    line = line_with("leak_clues.c", "LARGE")
    assert re.search(rf"one-time +5.00 MiB.*leak_clues.c:{line}", text)


def test_case_8_blocks_of_the_runtimes_are_shown_as_theirs(tmp_path):
    trace = clues(tmp_path, "runtime_only")
    findings = trace.json("leaks", "--fail-on", "leaked,growing,bounded,one-time")["findings"]
    assert findings and all(each["is_runtime"] for each in findings)
    assert sum(each["live_bytes"] for each in findings) == \
        trace.json("summary")["totals"]["live_bytes"]


def test_sampled_trace_gives_estimates_or_accuses_nothing(tmp_path):
    server = build(WORKLOADS / "server.cpp")
    trace = record_steadily(tmp_path, server, 50_000, env={"SPANTRACE_SAMPLE": "1K"})
    [leak] = [each for each in suspects(trace) if each["verdict"] == "leaked"]
    assert abs(leak["live_bytes"] - 500_000) < 5 * leak["live_bytes_standard_error"] < 250_000
    assert "±" in trace.text("leaks")
    trace = record_steadily(tmp_path, server, env={"SPANTRACE_SAMPLE": "1M"})
    assert suspects(trace) == [] and "samples" in trace.json("leaks")["conclusion"]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
@pytest.mark.parametrize("source, scenario", [
    ("leak_shapes.c", "late_leak"), ("leak_trials.cpp", "thrown_past_delete"),
    ("leak_clues.c", "shared_helper"), ("leak_clues.c", "object_in_two_parts"),
    ("leak_clues.c", "short_run")])
def test_blocks_that_valgrind_calls_lost_are_in_the_json(tmp_path, source, scenario):
    program = build(source, "-O0")
    run("valgrind", "--leak-check=full", "--xml=yes", "--xml-file=lost.xml", program, scenario,
        cwd=tmp_path)
    lost = {}
    for error in ElementTree.parse(tmp_path / "lost.xml").iterfind("error"):
        if error.findtext("kind") == "Leak_DefinitelyLost":
            line = next(int(frame.findtext("line")) for frame in error.iterfind("stack/frame")
                        if frame.findtext("file") == source)
            lost[line] = lost.get(line, 0) + int(error.findtext("xwhat/leakedblocks"))
    findings = record_steadily(tmp_path, program, scenario).json("leaks")["findings"]
    assert lost
    for line, blocks in lost.items():
        assert blocks <= sum(each["live_blocks"] for each in findings if line in [
            site["line"] for site in (each["stack"][0], *each.get("other_sites", []))])
