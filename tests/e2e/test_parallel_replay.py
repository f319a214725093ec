"""A trace of many processes is replayed in shards, whose sums are those of many_jobs.c."""
import pytest

from checks import with_cores
from harness import SPANANALYZE, build, record, run

pytestmark = pytest.mark.threaded

JOBS, PAIRS = 16, 40_000
LOST_BYTES = 100 * sum(range(1, JOBS + 1))


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    def trace(*arguments, **options):
        return record(tmp_path_factory.mktemp("t"), build("many_jobs.c"), *arguments, **options)

    return {"first": trace(1, "plain"), "middle": trace(9, "plain"), "last": trace(JOBS, "plain"),
            "spans": trace(JOBS, "spans"),
            "sampled": trace(9, "plain", env={"SPANTRACE_SAMPLE": 8, "SPANTRACE_CPU": 1000})}


def count_readers(tmp_path, trace, cores, *view):
    run("strace", "-f", "-qq", "-P", trace.path, "-o", tmp_path / "calls", SPANANALYZE, *view,
        trace.path, env=with_cores(cores))
    return len({line.split()[0] for line in (tmp_path / "calls").read_text().splitlines()})


@pytest.mark.unsanitized  # LeakSanitizer does not work under strace
@pytest.mark.parametrize("view", ["overview", "summary", "graph", "leaks"])
def test_each_core_reads_a_shard(tmp_path, traces, view):
    assert count_readers(tmp_path, traces["middle"], 4, view) == 4
    assert count_readers(tmp_path, traces["middle"], 1, view) == 1


@pytest.mark.unsanitized
def test_one_span_keeps_a_trace_in_one_piece(tmp_path, traces):
    assert count_readers(tmp_path, traces["spans"], 4, "graph") == 2  # one decodes ahead
    assert traces["spans"].json("graph", env=with_cores(4))["nodes"][1]["path"] == ["span"]


@pytest.mark.parametrize("cores", [2, 5])
@pytest.mark.parametrize("greatest", ["first", "middle", "last"])
def test_the_peak_and_its_shares_are_exact_in_whichever_shard(traces, greatest, cores):
    trace, env = traces[greatest], with_cores(cores)
    totals = trace.json("summary", env=env)["totals"]
    assert (totals["peak_bytes"], totals["allocations"], totals["deallocations"]) == (
        4_000_000, JOBS * (PAIRS + 2) + 1, JOBS * (PAIRS + 1) + 2)
    rows = trace.json("flat", "--by", "stack", env=env)["rows"]
    assert {row["name"]: (row["self"]["allocated_bytes"], row["self"]["peak_bytes"])
            for row in rows if row["self"]["allocations"]} == {
        "hold_throughout": (1_000_000, 1_000_000), "hold_most": (3_000_000, 3_000_000),
        "hold_much": ((JOBS - 1) * 2_000_000, 0), "work": (JOBS * PAIRS * 24, 0),
        "lose": (LOST_BYTES, 0)}


def test_each_shards_losses_are_proven_and_named(traces):
    report = traces["middle"].json("leaks", env=with_cores(3))
    assert report["lost_bytes"] == LOST_BYTES
    assert [(each["stack"][0]["function"], each["lost_bytes"]) for each in report["findings"]
            if each["certainty"] == "proven"] == [("lose", 100 * n) for n in range(JOBS, 0, -1)]


@pytest.mark.parametrize("name", ["middle", "sampled"])
@pytest.mark.parametrize("view", [["overview"], ["summary"], ["graph", "--by", "both"],
                                  ["leaks", "--all"]], ids=" ".join)
def test_the_number_of_cores_does_not_show(traces, name, view):
    trace = traces[name]
    assert trace.text(*view, env=with_cores(8)) == trace.text(*view, env=with_cores(1))
