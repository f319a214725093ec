"""The verdicts and their evidence, on programs whose bugs are known by construction."""
import re
import shutil
import xml.etree.ElementTree as ElementTree

import pytest

from checks import LEAK_ORACLE, record_steadily
from harness import PROGRAMS, WORKLOADS, build, run

SHAPES = ["leak_shapes.c", "leak_trials.cpp"]
SCENARIOS = [(source, name) for source in SHAPES
             for name in re.findall(r"SCENARIO\((\w+)\)", (PROGRAMS / source).read_text())]


def line_with(source, text):
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


with_and_without_scan = pytest.mark.parametrize("scan", ["auto", "off"])


def planted(source, scenario, scan):
    lines = enumerate((PROGRAMS / source).read_text().splitlines(), 1)
    return sorted((match[1].split("/")[-1 if scan == "off" else 0], number)
                  for number, line in lines
                  if (match := re.search(rf"PLANTED {scenario} (\S+)", line)))


def suspects(trace, *options):
    return [finding for finding in trace.json("leaks", *options)["findings"]
            if finding["verdict"] in ("leaked", "growing")]


def verdicts(findings):
    return [(finding["verdict"], finding["stack"][0]["line"]) for finding in findings]


def clues(directory, scenario, scan="auto"):
    return record_steadily(directory, build("leak_clues.c"), scenario, env={"SPANTRACE_SCAN": scan})


def losses(holder):
    return tuple(holder[f"{kind}_{unit}"] for kind in ("lost", "indirectly_lost")
                 for unit in ("blocks", "bytes"))


def prose(text):
    return " ".join(text.split())


@with_and_without_scan
@pytest.mark.parametrize("source, scenario", SCENARIOS)
def test_planted_bugs_are_accused_and_nothing_else(tmp_path, source, scenario, scan):
    is_killed = "killed" in scenario
    trace = record_steadily(tmp_path, build(source), scenario, status=-9 if is_killed else 0,
                            env={"SPANTRACE_SCAN": scan})
    found = suspects(trace)
    assert sorted(verdicts(found)) == planted(source, scenario, scan)
    for each in found:
        is_proof = each["verdict"] == "leaked" and scan != "off" and not is_killed
        assert (each["certainty"] == "proven") == is_proof == (each["lost_bytes"] > 0)


@pytest.mark.parametrize("scenario", ["idle_server", "held_sessions", "slow_leak", "batch_job"])
def test_verdicts_do_not_depend_on_the_speed_of_the_machine(tmp_path, scenario):
    def judged(step_ns):
        trace = record_steadily(tmp_path, build("leak_shapes.c"), scenario, step_ns=step_ns,
                                env={"SPANTRACE_SCAN": "off"})
        return [(each["verdict"], each["certainty"], each["held_bytes"], each["stack"])
                for each in trace.json("leaks")["findings"]]
    assert judged(1) == judged(1_000_000) != []


@with_and_without_scan
@pytest.mark.parametrize("flags", [[], ["-DSPANTRACE_DISABLE"]], ids=["spans", "no spans"])
def test_server_has_its_two_bugs_first(tmp_path, flags, scan):
    source = WORKLOADS / "server.cpp"
    trace = record_steadily(tmp_path, build(source, *flags), env={"SPANTRACE_SCAN": scan})
    findings = [each for each in trace.json("leaks")["findings"] if not each["is_runtime"]]
    assert verdicts(findings[:2]) == [("growing", line_with(source, "sessions[request] =")),
                                      ("leaked", line_with(source, "xmalloc(200)"))]
    assert [each["certainty"] for each in findings[:2]] == \
        ["likely", "likely" if scan == "off" else "proven"]
    assert {(each["verdict"], each["stack"][0]["function"].split("(")[0])
            for each in findings[2:]} == {("bounded", "cache_page"), ("one-time", "load_routes")}
    assert (findings[1]["live_blocks"], findings[1]["live_bytes"]) == (500, 100_000)
    text = trace.text("leaks", env={"COLUMNS": 80})
    assert "500 of 2,500 never freed" in prose(text)
    assert "per second" not in prose(text) and ("10 B per request" in prose(text)) == (not flags)
    assert "_M_erase" not in text
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 80
    assert re.search(r"growing .*remember_session.*\n( .*\n)+leaked .*read_token", trace.text())


@pytest.mark.parametrize("scenario", ["workers_at_once", "workers_in_turn"])
def test_verdicts_do_not_depend_on_how_processes_overlap(tmp_path, scenario):
    assert verdicts(suspects(clues(tmp_path, scenario))) == \
        [("growing", line_with("leak_clues.c", "GATHERS"))]


def test_leak_is_blamed_on_the_worker_that_has_it(tmp_path):
    trace = record_steadily(tmp_path, build("leak_shapes.c"), "one_worker_leaks")
    assert [each["pid"] for each in suspects(trace)] == [int(trace.result.stdout)]
    assert suspects(trace, "--pid", trace.result.pid) == []


def test_pools_have_verdicts_of_their_own(tmp_path):
    trace = record_steadily(tmp_path, build("leak_shapes.c"), "pools")
    assert [(each["pool"], each["live_bytes"]) for each in suspects(trace)] == \
        [("mmap", 100 * 8192), ("arena", 2500 * 16)]
    assert [each["pool"] for each in suspects(trace, "--pool", "arena")] == ["arena"]


@with_and_without_scan
def test_evidence_names_the_missing_free_and_what_sets_the_leakers_apart(tmp_path, scan):
    [leak] = suspects(clues(tmp_path, "retries", scan))
    assert leak["span_path"] == ["upload", "open"]
    assert (leak["growth"]["span_path"], leak["growth"]["bytes_per_instance"]) == (["upload"], 50)
    assert [(each["function"], each["span_path"], each["blocks"]) for each in leak["freed_by"]] == \
        [("close_file", ["upload", "close"], 3500)]
    assert leak["freed_by"][0]["line"] == line_with("leak_clues.c", "FREES")
    assert [(each["kind"], each["name"], each["keeping_with"], each["others_with"])
            for each in leak["distinctions"]] == \
        [("counter", "retries", 500, 0), ("span", "close", 0, 3500)]
    assert leak["curve"][-1]["live_bytes"] == 500 * 400


@with_and_without_scan
def test_leaking_caller_of_a_helper_is_told_from_a_healthy_one(tmp_path, scan):
    trace = clues(tmp_path, "shared_helper", scan)
    [leak] = suspects(trace)
    label, caller = (line_with("leak_clues.c", mark) for mark in ("// LABEL", "// CALLER"))
    assert [frame["line"] for frame in leak["stack"][:2]] == [label, caller]
    assert leak["live_bytes"] == 2000 * 10
    assert verdicts(suspects(trace, "--skip", "new_label")) == [("leaked", caller)]


def test_what_is_indirectly_lost_counts_under_the_block_that_leads_to_it(tmp_path):
    trace = clues(tmp_path, "object_in_two_parts")
    [leak] = suspects(trace)
    assert verdicts([leak]) == [("leaked", line_with("leak_clues.c", "// USER"))]
    assert losses(leak) == losses(trace.json("leaks")) == (2000, 2000 * 64, 2000, 2000 * 5)
    assert leak["live_bytes"] == leak["curve"][-1]["live_bytes"] == 2000 * (64 + 5)
    assert "includes 9.77 KiB in 2,000 indirectly lost blocks" in prose(trace.text("leaks"))


def test_loss_that_recurs_ranks_above_a_larger_one_that_does_not(tmp_path):
    trace = clues(tmp_path, "once_and_again")
    assert verdicts(suspects(trace)) == \
        [("leaked", line_with("leak_clues.c", mark)) for mark in ("// AGAIN", "// ONCE")]
    assert re.search("proven: lost 3 times.*proven: lost once", prose(trace.text("leaks")))


def test_held_blocks_of_a_leaking_line_are_not_leaked(tmp_path):
    findings = clues(tmp_path, "lost_beside_held").json("leaks")["findings"]
    assert [(each["verdict"], each["live_blocks"], each["lost_blocks"]) for each in findings] == \
        [("leaked", 100, 100), ("bounded", 64, 0)]


@with_and_without_scan
def test_realloc_is_no_place_where_a_free_belongs(tmp_path, scan):
    [leak] = suspects(clues(tmp_path, "resized", scan))
    assert [(each["line"], each["blocks"]) for each in leak["freed_by"]] == \
        [(line_with("leak_clues.c", "RELEASES"), 1500)]


def test_large_growth_is_the_first_finding_however_short_the_run(tmp_path):
    [growth] = suspects(clues(tmp_path, "short_growth"))
    assert verdicts([growth]) == [("growing", line_with("leak_clues.c", "SHORT"))]
    assert growth["live_bytes"] == 12 << 20


def test_large_site_is_on_the_first_screen_beside_many_small_suspects(tmp_path):
    trace = clues(tmp_path, "large_table_among_small_losses")
    assert len(suspects(trace)) == 20
    for text in (trace.text("leaks"), trace.text()):
        assert f"leak_clues.c:{line_with('leak_clues.c', 'TABLE')})" in \
            "".join(text.splitlines()[:24])


def test_without_a_scan_the_parts_of_one_object_are_one_finding(tmp_path):
    [leak] = suspects(clues(tmp_path, "object_in_two_parts", "off"))
    assert [leak["stack"][0]["line"], *(site["line"] for site in leak["other_sites"])] == \
        [line_with("leak_clues.c", mark) for mark in ("// USER", "// NAME")]
    assert leak["live_bytes"] == 2000 * (64 + 5)


@with_and_without_scan
def test_leak_spread_over_many_span_names_is_one_finding(tmp_path, scan):
    [leak] = suspects(clues(tmp_path, "unique_span_names", scan))
    assert (leak["span_path"], leak["live_blocks"]) == (["serve"], 2000)


@with_and_without_scan
def test_leak_at_each_of_100_000_levels_is_one_finding(tmp_path, scan):
    (tmp_path / "known.supp").write_text("span:odd > odd\n")
    [leak] = suspects(clues(tmp_path, "deep_spans", scan),
                      "--suppressions", tmp_path / "known.supp")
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


def test_handle_that_the_runtime_gave_to_the_program_is_the_programs_to_lose(tmp_path):
    [leak] = suspects(clues(tmp_path, "unclosed_converter"))
    assert verdicts([leak]) == [("leaked", line_with("leak_clues.c", "CONVERTER"))]
    assert leak["lost_blocks"] == 1


def test_sampled_trace_gives_estimates_or_accuses_nothing(tmp_path):
    server = build(WORKLOADS / "server.cpp")
    trace = record_steadily(tmp_path, server, 50_000,
                            env={"SPANTRACE_SAMPLE": "1K", "SPANTRACE_SCAN": "off"})
    [leak] = [each for each in suspects(trace) if each["verdict"] == "leaked"]
    assert abs(leak["live_bytes"] - 500_000) < 5 * leak["live_bytes_standard_error"] < 250_000
    assert "±" in trace.text("leaks")
    trace = record_steadily(tmp_path, server, env={"SPANTRACE_SAMPLE": "1M"})
    assert "some leaks may go unseen" in prose(trace.text("leaks"))
    assert suspects(trace) == [] and "samples" in trace.json("leaks")["conclusion"]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
@pytest.mark.parametrize("source, scenario", [
    ("leak_shapes.c", "late_leak"), ("leak_trials.cpp", "thrown_past_delete"),
    ("leak_clues.c", "shared_helper"), ("leak_clues.c", "object_in_two_parts"),
    ("leak_clues.c", "once_and_again")])
def test_blocks_that_valgrind_calls_lost_are_in_the_json(tmp_path, source, scenario):
    program = build(source, "-O0")
    run(*LEAK_ORACLE, "--leak-check=full", "--xml=yes", "--xml-file=lost.xml", program, scenario,
        cwd=tmp_path)
    lost = {}
    for error in ElementTree.parse(tmp_path / "lost.xml").iterfind("error"):
        if error.findtext("kind") == "Leak_DefinitelyLost":
            line = next(int(frame.findtext("line")) for frame in error.iterfind("stack/frame")
                        if frame.findtext("file") == source)
            lost[line] = lost.get(line, 0) + int(error.findtext("xwhat/leakedblocks"))
    findings = record_steadily(tmp_path, program, scenario).json("leaks")["findings"]
    assert lost == {each["stack"][0]["line"]: each["lost_blocks"] for each in findings
                    if each["verdict"] == "leaked"} != {}
