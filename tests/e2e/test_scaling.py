"""Work grows no faster than the trace. It is counted in instructions, which load cannot change."""
import re

import pytest

from checks import assert_warns, record_steadily
from harness import SPANANALYZE, build, record, run

SPANS_PER_FORK, BLOCKS_PER_FORK, BLOCK_BYTES = 20, 200, 24  # scaled_inputs.c


def instructions(directory, shape, size, *view):
    trace = record_steadily(directory, build("scaled_inputs.c"), shape, size)
    result = run("valgrind", "--tool=cachegrind", "--cache-sim=no",
                 "--cachegrind-out-file=/dev/null", SPANANALYZE, *view, trace.path)
    return int(re.search(r"I\s+refs:\s+([\d,]+)", result.stderr)[1].replace(",", ""))


@pytest.mark.unsanitized
@pytest.mark.parametrize("shape, forks", [("forks_in_spans", 20), ("generations_free", 20),
                                          ("generations_allocate", 20), ("waiting_children", 50)])
def test_five_times_the_forks_take_about_five_times_the_work(tmp_path, shape, forks):
    small, large = (instructions(tmp_path, shape, n, "summary") for n in (forks, 5 * forks))
    assert large < 6 * small


@pytest.mark.unsanitized
@pytest.mark.parametrize("format, factor", [("chrome", 1.3), ("firefox", 1.12)])
def test_names_that_cannot_merge_cost_little_more_than_those_that_fit(tmp_path, format, factor):
    export = ("export", "--format", format, "-o", "-", "--max-events")
    fitting, excessive = (instructions(tmp_path, "names", 3000, *export, limit)
                          for limit in (10_000, 2900))
    assert excessive < factor * fitting


def test_totals_include_the_outer_spans_of_deep_forks(tmp_path):
    forks = 10
    trace = record(tmp_path, build("scaled_inputs.c"), "forks_in_spans", forks)
    nodes = {len(path): node for path, node in trace.nodes("--by", "span").items()}
    depth = forks * SPANS_PER_FORK
    kept = [nodes[level]["total"]["persistent_bytes"] for level in range(depth + 1)]
    assert kept == [2 * forks * BLOCK_BYTES] * depth + [forks * BLOCK_BYTES]
    assert {nodes[level]["count"] for level in range(1, depth + 1)} == {1}
    assert_warns(trace, "10 forks inside more than 64 spans")


@pytest.mark.parametrize("shape", ["generations_free", "generations_allocate", "waiting_children"])
def test_blocks_of_distant_ancestors_are_found(tmp_path, shape):
    trace = record(tmp_path, build("scaled_inputs.c"), shape, 40)
    assert trace.json("summary")["complete"]
    assert trace.node("free")["self"]["freed_bytes"] == 40 * BLOCKS_PER_FORK * BLOCK_BYTES
