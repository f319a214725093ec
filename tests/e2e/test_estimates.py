"""What views and gates make of a sampled trace. The program's peak is 240,000 bytes."""
import math

import pytest

from harness import build, record

PEAK_BYTES = 240_000


def sampled(directory, interval, seed=1):
    env = {"SPANTRACE_SAMPLE": interval, "SPANTRACE_SAMPLE_SEED": seed}
    return record(directory, build("extreme_totals.c"), "small_blocks", env=env)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    trace = sampled(tmp_path_factory.mktemp("empty"), "1G")
    assert trace.json("summary")["totals"]["allocations"] == 0
    return trace


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return sampled(tmp_path_factory.mktemp("dense"), "256")


def test_estimate_of_zero_states_its_bound(empty):
    summary = empty.json("summary")
    bound = summary["totals"]["upper_bounds"]["peak_bytes"]
    assert bound == summary["zero_bound_bytes"]
    assert 0.02 < math.exp(-bound / 2**30) < 0.025  # the chance that so many bytes get no sample
    text = " ".join(empty.text("summary").split())
    assert "peak <3.84 GiB" in text and " 0 B" not in text
    assert "peak <3.84 GiB" in empty.text("timeline")
    for view in ("overview", "graph", "flat", "bottom-up", "tree", "leaks", "histogram", "stats"):
        assert "A 0 means less than 3.84 GiB" in " ".join(empty.text(view).split())


@pytest.mark.parametrize("gate", [
    ("check", "--max-peak", "1K"),
    ("check", "--max-peak", "1K", "--allow-incomplete"),
    ("check", "--limit", "work:live=0"),
    ("check", "--limit", "work:allocations/run=0.5"),
    ("check", "--limit", "work:net=1K"),
    ("leaks", "--fail-on", "leaked,growing"),
])
def test_no_gate_passes_without_samples(empty, gate):
    assert "could not be checked" in empty.run(*gate, status=1).stderr


def test_no_growth_limit_passes_without_samples(tmp_path, empty):
    empty.run("stats", "--save", tmp_path / "base.json")
    for gate in (("diff", "--max-growth", "peak=5%", empty.path),
                 ("stats", "--baseline", tmp_path / "base.json", "--max-growth", "bytes=10%")):
        assert "could not be checked" in empty.run(*gate, status=1).stderr


def test_limits_that_sampling_cannot_touch_still_hold(empty):
    empty.run("check", "--max-peak", "4G", "--limit", "work:count=10000")


@pytest.mark.parametrize("share, outcome", [(0.8, "exceeded"), (1, "unchecked"), (1.2, "held")])
def test_estimate_decides_only_outside_its_error(dense, share, outcome):
    # About 900 samples, so a standard error of 3.3%.
    limit, = dense.json("check", "--max-peak", int(share * PEAK_BYTES),
                        status=int(outcome != "held"))["limits"]
    assert limit["outcome"] == outcome
    assert limit["lower_bound"] < PEAK_BYTES < limit["upper_bound"]


def test_growth_allows_for_the_errors_of_both_traces(dense):
    dense.run("diff", "--max-growth", "peak=20%", dense.path)
    dense.run("diff", "--max-growth", "peak=8%", dense.path, status=1)


def test_bound_covers_the_truth_with_a_handful_of_samples(tmp_path):
    bounds = [sampled(tmp_path, "64K", seed).json("summary")["totals"]["upper_bounds"]["peak_bytes"]
              for seed in range(1, 21)]
    assert min(bounds) >= PEAK_BYTES


def test_variance_of_many_samples_does_not_drift(tmp_path):
    # Summed in floats, the equal terms of one site would put the error off by 0.2%.
    trace = record(tmp_path, build("repeated_events.c"), "blocks", 2_000_000,
                   env={"SPANTRACE_SAMPLE": "1K"})
    costs = trace.node("blocks")["self"]
    weight = 1000 / -math.expm1(-1000 / 1024)
    expected = math.sqrt(costs["allocated_bytes"] * (weight - 1000))
    assert costs["standard_errors"]["allocated_bytes"] == pytest.approx(expected, rel=0.0005)
