"""`diff` and `check`, on ten requests to two versions of a program."""
import json
import shutil

import pytest

from harness import analyze, build, record


def version(directory, *flags, arguments=(10,), compiler=None, name=None, **options):
    program = build("two_versions.cpp", *flags, compiler=compiler, name=name)
    return record(directory, program, *arguments, **options)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return version(tmp_path_factory.mktemp("old"))


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return version(tmp_path_factory.mktemp("new"), "-DNEW")


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    return version(tmp_path_factory.mktemp("killed"), arguments=(10, "kill"), status=-9)


def diff(old, new, *options, status=0):
    return json.loads(analyze("diff", "--json", old.path, new.path, *options, status=status).stdout)


def changes(rows, scope):
    """The old and new allocated bytes of each row where they differ; None for an absent side."""
    pairs = {row.get("name") or " > ".join(row["path"]):
             tuple(row[side] and row[side][scope]["allocated_bytes"] for side in ("old", "new"))
             for row in rows}
    return {name: pair for name, pair in pairs.items() if (pair[0] or 0) != (pair[1] or 0)}


def test_spans_match_by_path(old, new):
    assert changes(diff(old, new)["spans"], "total") == {
        "request": (12570, 13600), "request > http::parse": (2000, 3000),
        "request > audit": (None, 100), "request > legacy": (70, None)}


@pytest.mark.parametrize("compiler, flags", [("g++", []), ("g++", ["-O2", "-no-pie"]),
                                             ("clang++", ["-O0"])])
def test_functions_match_across_builds_lines_signatures_and_lambdas(old, tmp_path, compiler, flags):
    new = version(tmp_path, "-DNEW", *flags, compiler=compiler)
    assert changes(diff(old, new)["functions"], "self") == {
        "parse": (2000, 3000), "audit": (None, 100), "legacy": (70, None)}


def test_two_runs_of_a_stripped_program_do_not_differ(tmp_path_factory):
    first, second = (version(tmp_path_factory.mktemp("run"), "-s") for _ in range(2))
    text = analyze("diff", first.path, second.path).stdout
    assert "No span has changed" in text and "No function has changed" in text


def test_offsets_in_a_rebuilt_stripped_program_are_not_compared(tmp_path_factory):
    first = version(tmp_path_factory.mktemp("old"), "-s", name="before")
    second = version(tmp_path_factory.mktemp("new"), "-s", "-DNEW", name="after")
    assert changes(diff(first, second)["functions"], "self") == {"after+?": (12570, 13600)}


def test_a_baseline_whose_program_was_overwritten_must_have_been_packed(tmp_path, new):
    program = shutil.copy(build("two_versions.cpp"), tmp_path)
    plain = record(tmp_path, program, 10)
    packed = type(plain)(tmp_path / "packed.zst")
    plain.run("pack", "-o", packed.path)
    shutil.copy(build("two_versions.cpp", "-DNEW"), program)
    assert any("spananalyze pack" in warning for warning in diff(plain, new)["warnings"])
    view = diff(packed, new)
    assert view["warnings"] == [] and changes(view["functions"], "self")["parse"] == (2000, 3000)


def test_text_leads_with_the_greatest_change_and_leaves_out_the_rest(old, new):
    text = analyze("diff", "--by", "stack", old.path, new.path).stdout
    rows = [line.split() for line in text.split("Functions")[1].splitlines()[2:]]
    assert [row[0] for row in rows] == ["parse", "audit", "legacy"]
    assert "+50.0%" in rows[0] and "new" in rows[1] and "gone" in rows[2]


@pytest.mark.parametrize("limit, outcome", [
    ("http::parse:bytes=50%", "held"),
    ("http::parse:bytes=49.9%", "exceeded"),
    ("request > http::parse:allocations=10", "held"),
    ("request > http::parse:allocations/run=0.5", "exceeded"),
    ("live=100", "held"),
    ("live=99", "exceeded"),
    ("audit:bytes=1000%", "exceeded"),
    ("audit:bytes=100", "held"),
    ("legacy:bytes=1M", "unchecked"),
])
def test_limits_on_growth(old, new, limit, outcome):
    view = diff(old, new, "--max-growth", limit, status=int(outcome != "held"))
    assert [each["outcome"] for each in view["limits"]] == [outcome]
    assert view["passed"] == (outcome == "held")


def test_growth_from_an_incomplete_baseline_does_not_pass_silently(killed, old):
    assert "old trace is incomplete" in diff(killed, old, "--max-growth", "peak=1M",
                                             status=1)["limits"][0]["reason"]
    assert diff(killed, old, "--max-growth", "peak=1M", "--allow-incomplete")["passed"]
    assert not diff(killed, old)["complete"]


@pytest.mark.parametrize("name, value", [
    ("request:count", 10), ("request:bytes", 13600), ("request:self.bytes", 500),
    ("request:allocations/run", 6), ("request > http::parse : frees", 30),
    ("audit:persistent", 100), ("render:temporary", 10),
])
def test_a_limit_holds_at_the_value_and_not_below_it(new, name, value):
    assert new.json("check", "--limit", f"{name}={value}")["limits"][0]["value"] == value
    failure = new.run("check", "--limit", f"{name}={value - 1}", status=1)
    assert name in failure.stderr and "exceeded" in failure.stdout


def test_a_peak_over_its_limit_names_who_held_it(tmp_path):
    trace = record(tmp_path, build("heap_over_time.c"), "phases")
    trace.run("check", "--max-peak", (9 << 20) + 200)
    [limit] = trace.json("check", "--max-peak", "9M", status=1)["limits"]
    assert [(site["function"], site["value"]) for site in limit["sites"]] == [
        ("make_spike", 8 << 20), ("load_table", 1 << 20), ("remember", 200)]
    assert "make_spike" in trace.text("check", "--max-peak", "9M", status=1)
    trace.run("check", "--limit", "round:time=1h", "--limit", "load:peak=1M")
    trace.run("check", "--limit", "round:time=1ns", status=1)


def test_paths_name_functions_only_when_asked(new):
    new.run("check", "--by", "stack", "--limit", "main > parse:bytes=3000")
    new.run("check", "--by", "stack", "--limit", "main > parse:bytes=2999", status=1)
    assert "no span has this path" in new.run("check", "--limit", "parse:bytes=1G", status=1).stderr


def test_a_limit_on_time_needs_spans(tmp_path):
    trace = version(tmp_path, "-DSPANTRACE_DISABLE")
    assert "no spans" in trace.run("check", "--limit", "time=1h", status=1).stderr


def test_an_incomplete_trace_passes_only_when_allowed(killed):
    assert "incomplete" in killed.run("check", "--max-peak", "1G", status=1).stderr
    killed.run("check", "--max-peak", "1G", "--allow-incomplete")
    killed.run("check", "--max-peak", "1", "--allow-incomplete", status=1)


@pytest.mark.parametrize("limit, message", [
    ("peak", "METRIC=VALUE"), ("request:speed=1", "not 'speed'"), ("peak=big", "not a size"),
    ("time=soon", "not a time"), ("allocations=-1", "not a number"), ("allocations=", "not a num"),
    ("allocations=nan", "not a number"), ("peak=5%", "percentage"), (":peak=1", "is empty"),
    ("bytes/run=1", "needs the path"), ("count=1", "needs the path"),
])
def test_a_bad_limit_is_bad_usage(new, limit, message):
    assert message in new.run("check", "--limit", limit, status=2).stderr


def test_check_without_a_limit_is_bad_usage(new):
    assert "--max-peak or --limit" in new.run("check", status=2).stderr
