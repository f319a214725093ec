"""--fail-on and suppressions, and what `leaks` says when it cannot know."""
import json

import pytest

from checks import installed_allocator, record_steadily
from harness import LIBSPANTRACE, PROGRAMS, SPANANALYZE, WORKLOADS, build, record, run


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return record_steadily(tmp_path_factory.mktemp("server"), build(WORKLOADS / "server.cpp"))


def suppress(trace, directory, content, *options, **run_options):
    (directory / "known.supp").write_bytes(content)
    return trace.run("leaks", "--suppressions", directory / "known.supp", *options, **run_options)


def test_fail_on_names_the_offender(server):
    assert "read_token" in server.run("leaks", "--fail-on", "leaked", status=1).stderr
    assert "2 findings" in server.run("leaks", "--fail-on", "leaked,growing", status=1).stderr
    assert server.json("leaks", "--fail-on", "growing", "--top", 1, status=1)["findings"]


def test_held_growth_is_no_leak(tmp_path):
    trace = record_steadily(tmp_path, build("leak_shapes.c"), "held_sessions")
    assert "Nothing is lost" in trace.text("leaks", "--fail-on", "leaked")
    trace.run("leaks", "--fail-on", "growing", status=1)


def test_unsure_finding_is_shown_and_fails_no_gate(tmp_path):
    trace = record_steadily(tmp_path, build("leak_clues.c"), "short_growth")
    text = trace.text("leaks", "--fail-on", "leaked,growing")
    assert "unsure: gathered" in text and "gathers its input and exits" in text
    assert "leak" not in text.replace("leak_", "")  # but for the files' names


def test_run_without_a_scan_says_why_once_and_still_fails_on_a_likely_leak(tmp_path):
    trace = record_steadily(tmp_path, build("leak_shapes.c"), "one_worker_leaks",
                            env={"SPANTRACE_SCAN": "off"})
    text = " ".join(trace.text("leaks", "--fail-on", "leaked", status=1).split())
    assert text.count("SPANTRACE_SCAN is off") == 1 and "3 more processes" in text
    assert trace.json("leaks")["scanned"] is False


def test_suppression_of_a_lost_block_hides_what_it_leads_to(tmp_path):
    trace = record_steadily(tmp_path, build("leak_clues.c"), "object_in_two_parts")
    suppress(trace, tmp_path, b"leak:strdup", "--fail-on", "leaked", status=1)
    result = suppress(trace, tmp_path, b"leak:add_user", "--fail-on", "leaked", "--json")
    report = json.loads(result.stdout)
    [line] = report["suppressions"]
    assert report["scanned"] and report["lost_bytes"] == report["indirectly_lost_bytes"] == 0
    assert (line["lost_bytes"], line["indirectly_lost_bytes"]) == (2000 * 64, 2000 * 5)


def test_what_an_allocator_loses_as_it_starts_fails_no_gate(tmp_path):
    preload = f"{LIBSPANTRACE} {installed_allocator('tcmalloc')}"
    trace = record(tmp_path, build("leak_clues.c"), "short_run", env={"LD_PRELOAD": preload})
    assert trace.json("leaks", "--fail-on", "leaked")["scanned"]


@pytest.mark.parametrize("verdicts", ["", "leak", "leaked,", "leaked,,growing"])
def test_fail_on_refuses_what_is_no_verdict(server, verdicts):
    assert "is not leaked, growing" in server.run("leaks", "--fail-on", verdicts, status=2).stderr


def test_incomplete_trace_passes_only_when_allowed(tmp_path):
    trace = record_steadily(tmp_path, build("leak_trials.cpp"), "killed_with_open_connections",
                            status=-9)
    assert "incomplete" in trace.run("leaks", "--fail-on", "leaked", status=1).stderr
    trace.run("leaks", "--fail-on", "leaked,growing", "--allow-incomplete", status=0)


@pytest.mark.parametrize("how", ["inlined malloc", "static"])
def test_case_20_unseen_allocations_are_no_clean_bill(tmp_path, how):
    flags = ["-static"] if how == "static" else ["-O3", "-include", PROGRAMS / "bump_allocator.c"]
    trace = record_steadily(tmp_path, "sh", "-c", '"$0" child; true', build("families.c", *flags))
    for text in (trace.text("leaks", "--fail-on", "leaked", status=1), trace.text()):
        assert "a leak cannot be ruled out" in text


@pytest.mark.parametrize("line, left", [
    ("leak:read_token", ["growing"]), ("leak:^xmalloc$", ["growing"]),
    ("leak:auth*ate(int)", ["growing"]), ("leak:^token", ["growing", "leaked"]),
    ("span:^session$", ["leaked"]), ("span:request > sess", ["leaked"]),
    ("leak:server.cpp", []), ("leak:/server$", [])])
def test_suppression_hides_only_what_it_matches(server, tmp_path, line, left):
    (tmp_path / "known.supp").write_text(f"{line}\n")
    findings = server.json("leaks", "--suppressions", tmp_path / "known.supp")["findings"]
    assert [each["verdict"] for each in findings if "growth" in each] == left


@pytest.mark.parametrize("start, end", [
    (b"", b"\n"), (b"\xef\xbb\xbf", b" \r\n"), (b"\n\t", b"\r")])
def test_each_line_reports_what_it_hid(server, tmp_path, start, end):
    lines = [b"leak:read_token", b"", b"# sessions expire elsewhere", b"span:session", b"leak:gone"]
    text = suppress(server, tmp_path, start + end.join(lines), "--fail-on", "leaked,growing").stdout
    assert "leak:read_token hid 1 finding (1 leaked or growing) that held 97.7 KiB" in \
        " ".join(text.split())
    assert "leak:gone hid nothing" in " ".join(text.split())
    assert "but those that are suppressed" in text


@pytest.mark.parametrize("line, cause", [
    (b"leak:", "empty"), (b"span: \t", "empty"), (b"leak:^", "empty"),
    (b"race:x", "expected leak:"), (b"read_token", "expected leak:"),
    ("leak:x".encode("utf-16"), "UTF-8")])
def test_case_37_bad_line_is_an_error_with_its_number(server, tmp_path, line, cause):
    result = suppress(server, tmp_path, b"# known\r\nleak:a\n" + line + b"\n", status=2)
    assert "known.supp:3: " in result.stderr and cause in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("path, cause", [
    ("missing.supp", "No such file"), (".", "Is a directory"), ("huge.supp", "1 MiB")])
def test_unreadable_suppressions_are_refused(server, tmp_path, path, cause):
    (tmp_path / "huge.supp").write_text("#\n" * 600_000)
    assert cause in server.run("leaks", "--suppressions", path, cwd=tmp_path, status=2).stderr


@pytest.mark.unsanitized
def test_memory_of_leaks_does_not_follow_events(tmp_path):
    # 4 million events in 48 MiB, so less than 13 bytes for each.
    trace = record_steadily(tmp_path, build(WORKLOADS / "churn.c", "-O2"), 1, 2_000_000)
    result = run("sh", "-c", 'ulimit -d 49152; exec "$@"', "sh", SPANANALYZE, "leaks", trace.path)
    assert "No traced site leaks" in result.stdout
