"""The one language of limits, the noise rule and Markdown. Times are the steady clock's."""
import functools
import json
import re

import pytest

from checks import record_steadily
from harness import ROOT, analyze, build, record, run

VERSION_1 = ROOT / "tests/fuzz/seeds/snapshot/version-1.json"
PARSE, LOWER, EMIT = "parse,200,1000", "lower,200,200", "emit,200,50000"
PLAIN = (PARSE, LOWER, EMIT)
TAIL = (PARSE + ",10,0,9000", LOWER, EMIT)  # every tenth allocates ten times as much


def timed(*microseconds, more=""):
    return tuple(f"{name},{each},0{more}"
                 for name, each in zip(("parse", "lower", "emit", "link"), microseconds))


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """Gives the trace of a job, with its snapshot in `snapshot`."""
    @functools.lru_cache(maxsize=None)
    def trace_of(steps, rounds=100, **env):
        trace = record_steadily(tmp_path_factory.mktemp("steps"), build("timed_steps.c"), rounds,
                                *steps, step_ns=0, env=env)
        trace.snapshot = trace.path.with_name("base.json")
        trace.run("stats", "--save", trace.snapshot)
        return trace
    return trace_of


@pytest.fixture(params=["diff", "stats"])
def compare(request):
    def run_command(old, new, *options, status=0):
        baseline = [old.path] if request.param == "diff" else ["--baseline", old.snapshot]
        return new.run(request.param, *baseline, *options, status=status)
    return run_command


def judged(compare, old, new, limit, *options):
    """The limit's JSON. The status is 0 only if it held."""
    result = compare(old, new, "--max-growth", limit, "--json", *options, status=None)
    [verdict] = json.loads(result.stdout)["limits"]
    assert result.returncode == (verdict["outcome"] != "held")
    return verdict


def offenders(verdict):
    return [(each["path"][-1], each["outcome"]) for each in verdict["offenders"]]


@pytest.mark.parametrize("limit, expected", [
    ("*:bytes=10%", ["parse"]), ("*:bytes=1%", ["parse", "job"]), ("*:bytes=90%", []),
    ("*:bytes=89%+1000", []), ("*:bytes=89%+999", ["parse"]), ("*:allocations=0", []),
    ("*:median.bytes=0", []), ("10%", []), ("*:count=0", []), ("min.bytes=0", []),
    ("p99.bytes=20%", ["parse"]), ("parse:max.bytes=8999", ["parse"]), ("parse:max.bytes=9000", []),
    ("parse:total.bytes=89999", ["parse"]), ("job > parse:bytes/run=900", []),
    ("*:mean.memory=899", ["parse", "job"]),
])
def test_one_text_is_one_limit_in_both_commands(steps, compare, limit, expected):
    verdict = judged(compare, steps(PLAIN), steps(TAIL), limit)
    assert offenders(verdict) == [(name, "exceeded") for name in expected]
    assert verdict["outcome"] == ("exceeded" if expected else "held")


def test_a_limit_without_a_statistic_keeps_its_commands_subject_and_says_it(steps):
    old, new = steps(PLAIN), steps(TAIL)
    assert "bytes=10%, the total bytes of the trace: 4.88 MiB → 4.97 MiB" in new.text(
        "diff", old.path, "--max-growth", "bytes=10%")
    assert "the total bytes of 'parse'" in new.text(
        "diff", old.path, "--max-growth", "parse:bytes=10%", status=1)
    text = new.text("stats", "--baseline", old.snapshot, "--max-growth", "bytes=10%")
    assert "bytes=10%, the median bytes of each span: none of 4 over" in text
    assert "but the mean bytes of 'job > parse' changed by +900 B (+90.0%)" in text
    assert re.search(r"its mean +1,?000 B +1.86 KiB .* higher", text)


@pytest.mark.parametrize("name, value, worst", [
    ("*:bytes", 5_210_000, "job"), ("*:self.bytes", 5_000_000, "emit"),
    ("max.bytes", 60_200, "job"),
    ("parse:median.bytes", 1000, "parse"), ("parse:p99.bytes", 10_000, "parse"),
    ("*:count", 100, "emit"), ("parse:counter:rows", 190_000, "parse"),
    ("*:max.counter:rows", 50_000, "emit"),
])
def test_check_limits_each_span_and_each_statistic(steps, name, value, worst):
    trace = steps(TAIL, COUNTER="rows")
    assert trace.json("check", "--limit", f"{name}={value}")["limits"][0]["value"] == value
    [verdict] = trace.json("check", "--limit", f"{name}={value - 1}", status=1)["limits"]
    assert offenders(verdict)[0] == (worst, "exceeded")


def test_star_is_each_function_by_stack(tmp_path_factory):
    old, new = (record(tmp_path_factory.mktemp("run"), build("two_versions.cpp", *flags), 10)
                for flags in ((), ("-DNEW",)))
    [verdict] = new.json("diff", old.path, "--by", "stack", "--max-growth", "*:self.bytes=99",
                         status=1)["limits"]
    assert [(each["function"], each["value"]) for each in verdict["offenders"]] == [
        ("audit", 100), ("parse", 3000)]


@pytest.mark.parametrize("name", ["count", "live", "allocs", "max.depth", "time.p99"])
def test_a_counter_keeps_a_name_that_is_now_a_word_of_the_language(steps, name):
    old, new = steps(("a,1,10",), 1, COUNTER=name), steps(("a,1,12",), 1, COUNTER=name)
    [verdict] = new.json("stats", "--baseline", old.snapshot, "--max-growth", f"a:{name}=1",
                         status=1)["limits"]
    assert (verdict["metric"], verdict["value"]) == (f"counter:{name}", 12)


def test_count_is_the_number_of_instances(steps, compare):
    verdict = judged(compare, steps(PLAIN, 1), steps(PLAIN), "parse:count=98")
    assert (verdict["old_value"], verdict["value"], verdict["outcome"]) == (1, 100, "exceeded")


def test_a_span_may_be_named_counter(steps):
    assert steps(("counter,1,10",), 1).json(
        "check", "--limit", "counter:bytes=10")["limits"][0]["value"] == 10


@pytest.mark.parametrize("limit", ["*:time=20%", "*:median.time=20%"])
@pytest.mark.parametrize("new, expected", [
    ((200, 200, 200), []),
    ((240, 200, 200), []),
    ((260, 200, 200), [("parse", "exceeded")]),
    ((280, 280, 280), []),                       # a slower machine
    ((364, 280, 280), [("parse", "exceeded")]),  # and a slower span on it
    ((221, 170, 170), [("parse", "exceeded")]),  # one on a faster machine, 10% up as measured
    ((195, 150, 150), [("parse", "unchecked")]),  # or the other two were improved
    ((100, 200, 200), []),                       # one span was improved
    ((100, 160, 200), []),                       # two were, each in its own way
    ((300, 300, 200), [("lower", "unchecked"), ("parse", "unchecked"), ("job", "unchecked")]),
    ((400, 400, 400), [(name, "unchecked") for name in ("job", "emit", "lower", "parse")]),
])
def test_the_other_spans_tell_the_machines_speed(steps, compare, limit, new, expected):
    assert offenders(judged(compare, steps(timed(200, 200, 200)), steps(timed(*new)),
                            limit)) == expected


def test_drift_bounds_what_is_put_down_to_the_machine(steps, compare):
    old, slower, twice = (steps(timed(each, each, each)) for each in (200, 280, 400))
    assert "1.40 times as long" in compare(old, slower, "--max-growth", "*:time=20%").stdout
    assert judged(compare, old, slower, "*:time=20%")["adjusted_value"] == pytest.approx(
        judged(compare, old, slower, "*:time=20%")["old_value"])
    for option in (("--drift", 0), ("--ignore-noise",)):
        assert judged(compare, old, slower, "*:time=20%", *option)["outcome"] == "exceeded"
    assert "more than --drift" in judged(compare, old, twice, "*:time=20%")["reason"]
    assert judged(compare, old, twice, "*:time=20%", "--drift", 100)["outcome"] == "held"


def test_the_whole_traces_time_is_never_excused(steps):
    old, slower = steps(timed(200, 200, 200)), steps(timed(280, 280, 280))
    assert "may be the machine" in slower.run("diff", old.path, "--max-growth", "time=20%",
                                              status=1).stderr


@pytest.mark.parametrize("microseconds, outcome", [(230, "held"), (260, "unchecked"),
                                                   (320, "exceeded")])
def test_a_single_span_has_no_excuse(steps, compare, microseconds, outcome):
    for limit in ("job:total.time=20%", "parse:median.time=20%"):
        assert judged(compare, steps(timed(200)), steps(timed(microseconds)),
                      limit)["outcome"] == outcome


def test_few_instances_give_no_answer_until_the_growth_is_large(steps, compare):
    old = steps(timed(1000, 1000, 1000), 1)
    twice = steps(timed(2000, 1000, 1000), 1)
    assert "few instances" in judged(compare, old, twice, "*:time=20%")["reason"]
    assert judged(compare, old, twice, "*:time=20%+1ms")["outcome"] == "held"
    assert judged(compare, old, steps(timed(20000, 1000, 1000), 1),
                  "*:time=20%")["outcome"] == "exceeded"


STALLS = ",25,4000,0"  # 80% more in all


@pytest.mark.parametrize("old, new, limit, outcome", [
    (timed(200, 200, 200), timed(200, 200, 200, more=STALLS), "*:time=20%", "held"),
    (timed(200, 200, 200), timed(200, 200, 200, more=STALLS), "*:p99.time=20%", "unchecked"),
    # Long instances all take their share, so their median grows too.
    (timed(900, 900, 900), timed(900, 900, 900, more=",7,4000,0"), "*:time=20%", "held"),
    # A stalled baseline must hide nothing.
    (timed(200, 200, 200, more=STALLS), timed(260, 200, 200), "*:time=20%", "exceeded"),
    (timed(200, 200, 200, more=STALLS), timed(200, 200, 200), "*:p99.time=20%", "unchecked"),
    # A tail in one span alone is the program's.
    (timed(200, 200, 200), ("parse,200,0,5,1800,0", *timed(200, 200, 200)[1:]), "*:time=20%",
     "exceeded"),
    (timed(200, 200, 200), ("parse,200,0,5,1800,0", *timed(200, 200, 200)[1:]), "*:p90.time=20%",
     "exceeded"),
    (timed(200, 200, 200), ("parse,200,0,100,9000,0", *timed(200, 200, 200)[1:]), "*:time=20%",
     "unchecked"),
    # Tails that are far shorter than a time slice are no stalls, though every span has them.
    (timed(20, 20, 20), timed(20, 20, 20, more=",10,180,0"), "*:time=20%", "unchecked"),
])
def test_only_stalls_that_the_other_spans_share_are_left_out(steps, compare, old, new, limit,
                                                             outcome):
    assert judged(compare, steps(old), steps(new), limit)["outcome"] == outcome


def test_a_new_span_grows_from_zero_and_one_that_is_gone_does_not_grow(steps, compare):
    old, new = steps((PARSE, LOWER)), steps((PARSE, "audit,200,200"))
    assert offenders(judged(compare, old, new, "*:bytes=10%")) == [("audit", "exceeded")]
    assert judged(compare, old, new, "*:bytes=10%+20000")["outcome"] == "held"
    assert judged(compare, old, new, "*:median.bytes=0")["compared"] == 2
    assert judged(compare, old, new, "lower:total.bytes=1M")["outcome"] == "unchecked"
    assert judged(compare, old, steps((PARSE,)), "*:bytes=0")["outcome"] == "held"


def test_no_percentage_allows_growth_from_zero(steps, compare):
    old, new = steps(("parse,200,0",)), steps(("parse,200,1",))
    assert judged(compare, old, old, "*:bytes=0%")["outcome"] == "held"
    assert judged(compare, old, new, "*:bytes=1000%")["outcome"] == "exceeded"


def test_sampling_leaves_a_near_limit_open_and_not_a_far_one(steps, compare):
    # Parse gets about 600 samples, so two runs of it differ by about 6%.
    old, new = (steps((step,), 2000, SPANTRACE_SAMPLE="3K", SPANTRACE_SAMPLE_SEED=seed)
                for seed, step in ((1, "parse,1,1000"), (2, "parse,1,1500")))
    assert [judged(compare, old, new, f"*:bytes={percent}%")["outcome"]
            for percent in (10, 50, 100)] == ["exceeded", "unchecked", "held"]


def test_star_passes_on_no_trace_without_spans(tmp_path, compare):
    trace = record(tmp_path, "/bin/true")
    trace.snapshot = tmp_path / "base.json"
    trace.run("stats", "--save", trace.snapshot)
    assert judged(compare, trace, trace, "*:bytes=10%")["reason"] == "the trace has no spans"


def test_version_1_snapshot_has_totals_and_tails_unless_they_were_edited_out(tmp_path):
    worse = record(tmp_path, build("span_samples.c"), "steady", 2)
    options = ("stats", "--metric", "bytes", "--max-growth", "work:total.bytes=320",
               "--max-growth", "p99.bytes=16", "--baseline")
    assert [each["old_value"] for each in worse.json(*options, VERSION_1)["limits"]] == [16000, 800]
    (tmp_path / "edited.json").write_text(VERSION_1.read_text().replace('"mean":800,', ""))
    assert "lacks that figure" in worse.run(*options, tmp_path / "edited.json", status=1).stderr


@pytest.mark.parametrize("command, limit, status, message", [
    ("diff", "*:time.p99=5%", 2, "as in p99.time"), ("stats", "time/p99=5%", 2, "as in p99.time"),
    ("diff", "*:alocations=0", 2, "did you mean 'allocations'"),
    ("stats", "alocations=0", 1, "did you mean 'allocations'"),
    ("diff", "prase:bytes=0", 1, "did you mean 'parse'"),
    ("diff", "*:p99.count=0", 2, "but no p99"),
    ("diff", "*:p99.live=0", 2, "but no p99"), ("diff", "*:p99.bytes/run=0", 2, "is the mean"),
    ("diff", "*:bytes=10%1K", 2, "10%+1K"), ("diff", "*:total.ipc=1%", 2, "no total"),
    ("stats", "*:live=0", 2, "needs 'diff'"), ("stats", "total.bytes=0", 2, "or * for each"),
    ("diff", "*:cpu-time=5%", 1, "SPANTRACE_METRICS"),
])
def test_a_limit_that_cannot_work_says_why(steps, command, limit, status, message):
    trace = steps(PLAIN)
    baseline = [trace.path] if command == "diff" else ["--baseline", trace.snapshot]
    assert message in trace.run(command, *baseline, "--max-growth", limit, status=status).stderr


def table_rows(markdown):
    return [line.strip("| ").split(" | ") for line in markdown.splitlines()
            if line.startswith("| ")][1:]


def test_markdown_has_the_changes_alone_and_the_worst_first(steps, compare):
    old = steps(("parse,200,1000", "lower,200,5000", "emit,200,9000", "link,200,1", "idle,200,7"))
    new = steps(("parse,300,1000", "lower,200,4000", "emit,200,27000", "link,200,9", "idle,200,7"))
    markdown = compare(old, new, "--format", "markdown", "--max-growth", "*:allocations=0",
                       "--max-growth", "*:time=20%", status=1).stdout
    assert markdown.startswith("- **exceeded** `*:time=20%`\n  - total time of `job > parse`: 20.0")
    assert [(row[0], row[1].split()[-1]) for row in table_rows(markdown) if "`" in row[0]] == [
        ("`job > emit`", "bytes"), ("`job`", "bytes"), ("`job > parse`", "time"),
        ("`job > link`", "bytes"), ("`job > lower`", "bytes")]
    assert compare(old, old, "--format", "markdown").stdout == \
        "No change stands out from the noise.\n"


@pytest.mark.parametrize("name, shown", [
    ("a|b", "a|b"), ("`a``", "`a``"), ("<img src=x>", "&lt;img src=x&gt;"),
    ("[x](y) @all #1 *b*", "[x](y) @all #1 *b*"), ("a\n# b", "a\\n# b"), ("a\\|b", None),
    ("`" * 90 + "<b>", None),
])
def test_names_stay_text_in_markdown(steps, compare, name, shown):
    old, new = steps(("gone" + name + ",1,1",), 1), steps((name + ",1,100",), 1, COUNTER=name)
    markdown = compare(old, new, "--format", "markdown", "--max-growth", "*:bytes=0",
                       "--max-growth", f"{name}x:bytes=0", status=1).stdout
    html = run("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", input=markdown).stdout
    assert set(re.findall(r"<(\w+)", html)) <= {"ul", "li", "strong", "code", "p", "table", "thead",
                                                "tbody", "tr", "th", "td"}
    assert all(re.search(r"<strong>\+.*</strong></td>\n$", row)
               for row in re.findall(r"<tr>\n(<td>.*?)</tr>", html, re.S))
    assert shown is None or html.count(f"<code>job &gt; {shown}</code>") >= 2


def test_markdown_shows_functions_where_there_are_no_spans(tmp_path_factory):
    old, new = (record(tmp_path_factory.mktemp("run"),
                       build("two_versions.cpp", "-DSPANTRACE_DISABLE", *flags), 10)
                for flags in ((), ("-DNEW",)))
    rows = table_rows(analyze("diff", "--format", "markdown", old.path, new.path).stdout)
    assert ["`parse`", "self bytes", "1.95 KiB", "2.93 KiB"] in [row[:4] for row in rows]
    assert ["`legacy`", "self bytes", "70 B", "gone"] in [row[:4] for row in rows]
