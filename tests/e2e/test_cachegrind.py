"""spananalyze cachegrind. CURRENT_VALGRIND_PREFIX names a second, newer valgrind to test with."""
import collections
import json
import os
import re
import sys

import pytest
from harness import ROOT, SPANANALYZE, analyze, build, run

EVENTS = "Ir I1mr ILmr Dr D1mr DLmr Dw D1mw DLmw".split()
SAMPLE = (ROOT / "tests/fuzz/seeds/cachegrind/sample").read_text()


def view(*arguments, **options):
    return json.loads(analyze("cachegrind", "--json", *arguments, **options).stdout)


def saved(tmp_path, text):
    path = tmp_path / "cachegrind.out"
    path.write_bytes(text.encode())
    return path


@pytest.fixture(params=["system", "current"])
def valgrind_path(request):
    if request.param == "system":
        return {"PATH": os.environ["PATH"]}
    if "CURRENT_VALGRIND_PREFIX" not in os.environ:
        pytest.skip("CURRENT_VALGRIND_PREFIX is not set")
    folders = [os.environ["CURRENT_VALGRIND_PREFIX"] + "/bin", os.path.dirname(sys.executable)]
    return {"PATH": ":".join([*folders, os.environ["PATH"]])}


def annotated(path, env):
    """cg_annotate's totals, and its counts by function."""
    text = run("cg_annotate", "--threshold=0", "--auto=no", "--show-percs=no", path, env=env).stdout
    rows = re.compile(r"^([> ]?) *((?:[\d,]+ +){9})(.*)$", re.MULTILINE)
    is_new_layout = "Function:file summary" in text
    totals, functions = None, collections.defaultdict(collections.Counter)
    for mark, numbers, name in rows.findall(text):
        counts = dict(zip(EVENTS, map(int, numbers.replace(",", "").split())))
        if name.startswith("PROGRAM TOTALS"):
            totals = counts
        elif not is_new_layout:
            functions[name.split(":", 1)[1]].update(counts)
        elif mark == ">" and any(counts.values()):
            functions[name.rsplit(":", 1)[0]].update(counts)
    return totals, {name: dict(counts) for name, counts in functions.items()}


def test_every_count_agrees_with_cg_annotate(tmp_path, valgrind_path):
    kept = tmp_path / "kept"
    result = view("-o", kept, "--", build("strides.cpp"), env=valgrind_path)
    totals, functions = annotated(kept, valgrind_path)
    assert result["complete"] and result["totals"] == totals
    assert {row["function"]: row["counts"] for row in result["functions"]} == functions
    assert functions["grid::touch(char)"]["Dw"] == functions["grid::touch(char)"]["D1mw"] == 4096
    assert view(kept) == result


def test_a_function_is_summed_over_its_files_and_demangled(tmp_path):
    result = view(saved(tmp_path, SAMPLE))
    scan, main = result["functions"]
    assert (scan["function"], scan["file"]) == ("table::scan(int)", "table.cpp")
    assert scan["counts"] == dict(zip(EVENTS, [750, 3, 1, 200, 50, 7, 50, 0, 0]))
    assert scan["shares"]["Ir"] == 0.75
    assert scan["miss_rates"] == {"I1": 3 / 750, "D1": 50 / 250, "LL": 8 / 1000}
    assert main["counts"]["Ir"] == 250


def test_sort_and_top_choose_rows_but_leave_totals(tmp_path):
    path = saved(tmp_path, SAMPLE)
    result = view("--sort", "d1mw", "--top", 1, path)
    assert [row["function"] for row in result["functions"]] == ["main"]
    assert result["totals"]["Ir"] == 1000
    assert re.search(r"75\.0% +750 .* 20\.00% .*table::scan", analyze("cachegrind", path).stdout)
    assert "the events are Ir I1mr" in analyze("cachegrind", "--sort", "x", path, status=2).stderr


def test_a_file_without_cache_events_says_so_and_shows_no_zeros(tmp_path):
    result = view(saved(tmp_path, "cmd: a\nevents: Ir\nfl=a.c\nfn=f\n1 5\nsummary: 5\n"))
    assert result["totals"] == {"Ir": 5} and result["miss_rates"]["D1"] is None
    assert "--cache-sim=yes" in result["warnings"][0]


@pytest.mark.parametrize("text", [SAMPLE.replace("\n", "\r\n"), "\ufeff" + SAMPLE, SAMPLE.strip(),
                                  SAMPLE.replace("\n", " \n\n"), SAMPLE.replace("\n", "\r")],
                         ids=["crlf", "bom", "unended", "blanks", "cr"])
def test_a_resaved_file_reads_the_same(tmp_path, text):
    assert view(saved(tmp_path, text)) == view(saved(tmp_path, SAMPLE))


def test_a_file_cut_anywhere_is_called_cut(tmp_path):
    for length in range(len("desc: "), len(SAMPLE) - 1, 3):
        result = analyze("cachegrind", saved(tmp_path, SAMPLE[:length]), status=2)
        assert "cut short" in result.stderr and not result.stdout


@pytest.mark.parametrize("text, message", [
    ("", "is empty"),
    ("hello\n", "not cachegrind's output"),
    ("# callgrind format\nversion: 1\n", "callgrind's format"),
    (SAMPLE.replace("12 700", "12 701"), "not the sum of the lines"),
    (SAMPLE.replace("12 700", "12 7x0"), "line 9: a count is not a whole number"),
    (SAMPLE.replace("12 700", "12 -700"), "negative"),
    (SAMPLE.replace("12 700", "12 " + "9" * 20), "64 bits"),
    (SAMPLE + SAMPLE, "more after the summary"),
    ("x" * (5 << 20), "longer than 4 MiB"),
], ids=range(9))
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    assert message in analyze("cachegrind", saved(tmp_path, text), status=2).stderr


def test_a_failing_command_gets_its_arguments_untouched_and_is_reported(tmp_path):
    words = ["a b", "$HOME;*", "--top", "two\nlines"]
    scratch = tmp_path / "100%p"
    scratch.mkdir()
    result = analyze("cachegrind", "--json", "--", build("strides.cpp"), 3, *words, status=2,
                     env={"TMPDIR": scratch})
    assert "".join(f"[{word}]\n" for word in words) in result.stderr
    assert re.search("the command failed: .* exited with status 3", result.stderr)
    assert not json.loads(result.stdout)["complete"]
    assert not list(scratch.iterdir())


def test_a_missing_valgrind_or_command_is_named_and_the_output_is_kept(tmp_path):
    kept = saved(tmp_path, "earlier")
    result = analyze("cachegrind", "-o", kept, "--", "/bin/true", env={"PATH": tmp_path}, status=2)
    assert "valgrind is not installed" in result.stderr
    assert "cannot run ./absent" in analyze("cachegrind", "--", "./absent", status=2).stderr
    assert kept.read_text() == "earlier"


@pytest.mark.unsanitized
def test_valgrind_out_of_memory_is_named(tmp_path, valgrind_path):
    result = run("sh", "-c", 'ulimit -c 0; ulimit -v 40000; exec "$@"', "sh", SPANANALYZE,
                 "cachegrind", "--", "/bin/true", env=valgrind_path, cwd=tmp_path, status=2)
    assert re.match("spananalyze: valgrind .* out of memory", result.stderr.splitlines()[-1])


def test_a_command_that_execs_is_explained():
    result = analyze("cachegrind", "--", "sh", "-c", "exec /bin/true", status=2)
    assert "--trace-children=yes" in result.stderr
