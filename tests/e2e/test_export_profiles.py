"""The exports without a time axis, through their real readers, and the command itself."""
import gzip
import re

import pytest

from checks import file_names
from export_readers import (callgrind_annotate, export, flamegraph, pprof, pprof_top, speedscope)
from exported_program import (CHILD_TOTALS, FAMILY_TOTALS, assert_near_the_truth, exported,
                              requests_self_times_us, requests_totals, serve_totals, totals)
from harness import PROGRAMS, build, record

FORMATS = ["firefox", "chrome", "pprof", "folded", "callgrind"]
SOURCE = PROGRAMS / "exported.c"
ALLOCATING_LINE = next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                       if "the allocating line" in line)
PPROF_TOTALS = {"alloc_objects": "allocations", "alloc_space": "allocated_bytes",
                "inuse_objects": "live_blocks", "inuse_space": "live_bytes"}


@pytest.fixture
def trace(tmp_path):
    """Ten requests."""
    return exported(tmp_path, "requests", 5)


def assert_readers_show_totals(trace, expected, *options):
    profile, _ = export(trace, "pprof", *options)
    for sample_type, key in PPROF_TOTALS.items():
        assert pprof_top(profile, sample_type)[0] == expected[key]
    rows, _ = callgrind_annotate(export(trace, "callgrind", *options)[0])
    stated = rows.pop("PROGRAM TOTALS")
    for key in PPROF_TOTALS.values():
        assert stated[key] == sum(row[key] for row in rows.values()) == expected[key]
    assert stated["peak_bytes"] == expected["peak_bytes"]
    folded, _ = export(trace, "folded", "--by", "both", "--metric", "live", *options)
    assert flamegraph(folded)["all"] == expected["live_bytes"]


def test_readers_show_the_programs_totals(trace):
    assert_readers_show_totals(trace, requests_totals(10))


def test_readers_show_the_estimates_of_a_sampled_trace(tmp_path):
    trace = exported(tmp_path, "serve", 2000, env={"SPANTRACE_SAMPLE": "4K"})
    estimates = trace.json("summary")["totals"]
    assert_near_the_truth(estimates, serve_totals(2000), 4096)
    assert_readers_show_totals(trace, estimates)
    profile, said = export(trace, "pprof")
    assert "estimates" in said and "estimates" in pprof(profile, "-comments")


def test_readers_show_the_totals_of_a_process_tree_and_of_one_process(tmp_path):
    trace = exported(tmp_path, "family")
    assert_readers_show_totals(trace, FAMILY_TOTALS)
    child = trace.json("summary")["processes"][-1]["pid"]
    assert_readers_show_totals(trace, CHILD_TOTALS, "--pid", child)


def test_pprof_has_lines_inlined_frames_and_span_paths(trace):
    profile, said = export(trace, "pprof")
    assert said == ""
    _, rows = pprof_top(profile, "inuse_space", "-lines")
    assert rows[f"inlined {SOURCE}:{ALLOCATING_LINE} (inline)"] == (1000, 1000)
    _, rows = pprof_top(profile, "alloc_space", "-tagfocus=span=^run > request > parse$")
    assert rows["scratch"] == (10000, 10000)


def test_pprof_up_to_the_peak_holds_the_peak(trace):
    assert pprof_top(export(trace, "pprof", "--to", "peak")[0], "inuse_space")[0] == 1000500


def test_callgrind_has_costs_by_line_and_counts_a_cycle_once(trace):
    path, _ = export(trace, "callgrind")
    rows, text = callgrind_annotate(path, "--show=live_bytes,allocated_bytes")
    assert rows["scratch"]["allocated_bytes"] == 10070
    assert re.search(r"^ *1,000 +1,000 .*the allocating line$", text, re.M)
    rows, _ = callgrind_annotate(path, "--inclusive=yes")
    assert [rows[name]["allocated_bytes"] for name in ("ping", "pong", "ping'2", "ping'4", "serve")
            ] == [70, 70, 70, 70, 11070]


def test_callgrind_keeps_calls_that_only_free_out_of_self_costs(tmp_path):
    trace = exported(tmp_path, "family")
    child = trace.json("summary")["processes"][-1]["pid"]
    rows, _ = callgrind_annotate(export(trace, "callgrind", "--pid", child)[0])
    assert rows.pop("PROGRAM TOTALS")["freed_bytes"] == 5000 + 2 * 1007
    assert sum(row["freed_bytes"] for row in rows.values()) == 5000 + 2 * 1007


@pytest.mark.parametrize("by, metric, name, width", [
    ("span", "spans", "request", 20),
    ("span", "allocations", "helped", 10),
    ("span", "freed", "parse", 10000),
    ("stack", "live", "inlined", 1000),
    ("stack", "peak", "hold_a_million", 1000000),
    ("both", "bytes", "request", 11070),
    ("both", "temporary", "scratch", 20),
])
def test_folded_takes_any_metric(trace, by, metric, name, width):
    assert flamegraph(export(trace, "folded", "--by", by, "--metric", metric)[0])[name] == width


def test_folded_is_time_by_span_or_else_bytes_by_stack(trace, tmp_path):
    widths = flamegraph(export(trace, "folded")[0])
    times_us = requests_self_times_us(10)
    assert widths["request"] == 1000 * (times_us["request"] + times_us["parse"])
    widths = flamegraph(export(exported(tmp_path, "no_spans"), "folded")[0])
    assert (widths["leak"], widths["scratch"]) == (100, 1000)


def test_folded_merges_light_branches_and_keeps_the_total(trace):
    path, said = export(trace, "folded", "--by", "both", "--metric", "bytes", "--max-events", 3)
    widths = flamegraph(path)
    assert "reduced" in said and len(path.read_text().splitlines()) <= 3
    assert widths["all"] == requests_totals(10)["allocated_bytes"]
    assert widths["burst"] == 1000000 and widths["[other]"] > 0


def test_very_deep_spans_give_files_of_bounded_size(tmp_path):
    trace = exported(tmp_path, "nest", 20000)
    path, said = export(trace, "folded", "--metric", "live")
    assert "deeper than 1,000" in said
    assert path.read_text().endswith("odd;[other] 19000\n")
    path, said = export(trace, "pprof")
    assert "outermost 100 spans" in said and pprof_top(path, "inuse_space")[0] == 20000


def test_awkward_span_names_stay_one_frame(tmp_path):
    shown = {b'say "hi"': 'say "hi"', b"two\nlines": r"two\nlines", b"a;b": r"a\x3bb",
             b"bad\xff": r"bad\xff", b"shard 12": r"shard\x2012", b"": "[unnamed]",
             "größe".encode(): "größe"}
    trace = exported(tmp_path, "names", *shown)
    expected = {name: 10 * place for place, name in enumerate(shown.values(), 1)}
    path, _ = export(trace, "folded", "--metric", "live")
    assert flamegraph(path) == {**expected, "all": 280}
    assert speedscope(path) == expected
    profile, _ = export(trace, "pprof")
    for pattern, size in [('say "hi"', 10), (r"two\nlines", 20), ("a;b", 30), ("bad\ufffd", 40)]:
        _, rows = pprof_top(profile, "inuse_space", f"-tagfocus=span=^{pattern}$")
        assert rows["leak"] == (0, size)


def test_awkward_function_and_file_names_stay_text(tmp_path):
    source = tmp_path / "odd.c"
    source.write_text(r"""#include <stdlib.h>
        #line 1 "we\"ird\nfn=x;\377.c"
        void *volatile kept;
        void odd(void) __asm__("\"(7) a;b\377 12\"");
        __attribute__((noinline)) void odd(void) { kept = malloc(123); }
        int main(void) { odd(); return 0; }""")
    trace = record(tmp_path, build(source, compiler="clang"), b"new\nline")
    assert_readers_show_totals(trace, totals(1, 123, 0, 0, 1, 123, 123))
    rows, text = callgrind_annotate(export(trace, "callgrind")[0], "--auto=no")
    assert r'we"ird\nfn=x;\xff.c:' in text
    assert [row["live_bytes"] for name, row in rows.items() if r"(7) a;b\xff 12" in name] == [123]


@pytest.mark.parametrize("format", FORMATS)
def test_warnings_go_to_stderr(tmp_path, format):
    trace = exported(tmp_path, "nest", 3)
    said = export(trace, format)[1]
    assert "it was killed" in said and "2 spans still open" in said
    assert all(warning in said for warning in trace.json("summary")["warnings"])


def test_output_may_be_compressed_or_standard_output(trace):
    packed, _ = export(trace, "chrome", name="trace.json.gz")
    plain = trace.text("export", "--format", "chrome", "-o", "-")
    assert gzip.decompress(packed.read_bytes()).decode() == plain


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_is_an_error(trace, format):
    result = trace.run("export", "--format", format, "-o", "/dev/full", status=2)
    assert "cannot write /dev/full" in result.stderr


@pytest.mark.parametrize("options, cause", [
    ([], "needs --format firefox|chrome|pprof|folded|callgrind"),
    (["--format", "svg"], "not 'svg'"),
    (["--format", "pprof", "--metric", "live"], "--metric does not apply to pprof"),
    (["--format", "callgrind", "--max-events", 5], "never reduced"),
    (["--format", "folded", "--metric", "weight"], "'weight' is not one of"),
    (["--format", "folded", "--metric", "time", "--by", "stack"], "time needs spans"),
    (["--format", "chrome", "--from", "half", "--to", "1ns"], "--from is later than --to"),
    (["--format", "pprof", "--from", "100s"], "after the trace's end"),
    (["--format", "firefox", "--thread", "nobody"], "no thread"),
])
def test_a_refused_export_names_the_cause_and_keeps_the_old_file(trace, tmp_path, options, cause):
    (tmp_path / "old").write_text("precious")
    assert cause in trace.run("export", "-o", tmp_path / "old", *options, status=2).stderr
    assert (tmp_path / "old").read_text() == "precious"
    assert file_names(tmp_path) == ["old", "trace.zst"]
