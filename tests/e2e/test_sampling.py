"""Sampled estimates beside the true sizes. SAMPLING_SEEDS sets the number of runs."""
import os
import statistics

import pytest

from checks import library, steady_clock
from harness import LIBSPANTRACE, build, record

SEEDS = range(1, 1 + int(os.environ.get("SAMPLING_SEEDS", 100)))
BLOCKS = {"tiny": (100000, 16), "middle": (200, 10000), "huge": (20, 1 << 20)}  # mixed_sizes.c


def sampled(directory, seed):
    env = {"SPANTRACE_SAMPLE": "16K", "SPANTRACE_SAMPLE_SEED": seed}
    return record(directory, build("mixed_sizes.c"), env=env)


def true_values(span):
    count, size = BLOCKS[span]
    return {"allocations": count, "allocated_bytes": count * size,
            "freed_bytes": count * size // 2, "live_bytes": count * size // 2}


@pytest.mark.recorder
def test_estimates_are_unbiased_and_inside_their_error_as_often_as_stated(tmp_path):
    runs = [sampled(tmp_path, seed).nodes() for seed in SEEDS]
    for span in ("tiny", "middle"):
        for metric, truth in true_values(span).items():
            costs = [nodes[span, ]["self"] for nodes in runs]
            estimates = [cost[metric] for cost in costs]
            errors = [cost["standard_errors"][metric] for cost in costs]
            # Each bound is four standard deviations of the statistic that it limits.
            spread, margin = statistics.stdev(estimates), 4 / len(runs) ** 0.5
            assert abs(statistics.mean(estimates) - truth) < margin * spread, (span, metric)
            assert abs(spread / statistics.mean(errors) - 1) < margin / 2 ** 0.5, (span, metric)
            inside = statistics.mean(abs(estimate - truth) <= 1.96 * error
                                     for estimate, error in zip(estimates, errors))
            assert abs(inside - 0.95) < margin * (0.95 * 0.05) ** 0.5, (span, metric)


def test_spans_and_blocks_far_above_the_interval_stay_exact(tmp_path):
    nodes = sampled(tmp_path, 1).nodes()
    assert {span: nodes[span, ]["count"] for span in BLOCKS} == dict.fromkeys(BLOCKS, 10)
    assert {key: nodes["huge", ]["self"][key] for key in true_values("huge")} == true_values("huge")


def test_a_block_is_not_temporary_because_the_events_around_it_went_unsampled(tmp_path):
    nodes = sampled(tmp_path, 1).nodes()
    assert nodes["interleaved", ]["self"]["temporary_allocations"] == 0
    assert nodes["huge", ]["self"]["temporary_allocations"] == 10


def test_unsampled_blocks_write_nothing_and_raise_no_warning(tmp_path):
    trace = record(tmp_path, build("hand_over.c"), 1_000_000,
                   env=steady_clock(SPANTRACE_SAMPLE="512K"))
    summary = trace.json("summary")
    assert (summary["complete"], summary["warnings"]) == (True, [])
    assert summary["totals"]["allocations"] > 0
    assert trace.path.stat().st_size < 20000


@pytest.mark.parametrize("view", ["summary", "graph", "flat", "bottom-up", "tree"])
def test_every_view_says_that_its_numbers_are_estimates(tmp_path, view):
    trace = sampled(tmp_path, 1)
    assert trace.json(view)["estimated"]
    assert "estimates" in trace.text(view).splitlines()[0]


@pytest.mark.recorder
def test_seed_repeats_in_forked_children_which_still_differ_from_each_other(tmp_path):
    def estimates():
        nodes = record(tmp_path, build("sampled_forks.c"), env={"SPANTRACE_SAMPLE": "4K"}).nodes()
        return [nodes[name, ]["self"]["allocated_bytes"] for name in "abc"]

    # Rounding moves each of some 1,200 weights by under a byte; another sample moves 4K and more.
    rounding_bytes = 2000
    first = estimates()
    assert estimates() == pytest.approx(first, abs=rounding_bytes)
    assert max(first) - min(first) > rounding_bytes


@pytest.mark.recorder
def test_block_that_starts_the_library_is_sampled_like_any_other(tmp_path):
    # The C++ runtime's constructor runs before ours, and allocates about 72 KiB.
    trace = record(tmp_path, build("new_forms.cpp"), env={"SPANTRACE_SAMPLE": "1T"})
    assert trace.json("summary")["totals"]["allocations"] == 0


def test_an_allocators_calls_of_itself_do_not_raise_the_estimate(tmp_path):
    layer = library("layered_calloc.c", "-DLIBRARY")
    env = {"SPANTRACE_SAMPLE": "4K", "LD_PRELOAD": f"{LIBSPANTRACE} {layer}"}
    work = record(tmp_path, build("layered_calloc.c"), env=env).node("work")
    assert work["self"]["allocated_bytes"] == pytest.approx(200_000 * 100, rel=0.06)  # 4 errors
