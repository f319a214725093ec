"""What tasks cost: the calls, the layer for Rust, and their analysis."""
import subprocess
from pathlib import Path

from analysis import MOST_ROUNDS, record
from recording import print_unit_costs
from report import MIB, Targets, mebibytes, print_table, seconds
from runner import Command, Runner

ROOT = Path(__file__).resolve().parent.parent


def calls(runner: Runner, targets: Targets) -> None:
    count = runner.scaled(5_000_000)
    for other, threads in enumerate(["one thread", "two threads", "tasks on two threads"]):
        runs = runner.interleave("task calls", {
            name: runner.traced(runner.program("tasks", kind, count, other), kind)
            for name, kind in (("begin and end", "spans"), ("enter and leave", "visits"))})
        print_unit_costs(f"Tasks beside spans, {threads}", "ns", runs, 1e9 / count)
        spans, visits = runs.values()
        targets.at_most(f"enter and leave over begin and end, {threads}",
                        visits.wall / spans.wall, 1)


def layer(runner: Runner, targets: Targets) -> None:
    subprocess.run([ROOT / "scripts/cargo", "build", "--release", "--example", "cost"], check=True)
    program, count = str(ROOT / "build/rust/release/examples/cost"), runner.scaled(3_000_000)
    for shape in "plain", "fields":
        with_layer = Command([program, "layer", shape, str(count)])
        runs = runner.interleave("layer", {
            "bare registry": Command([program, "registry", shape, str(count)]),
            "layer, traced": runner.traced(with_layer, "layer"),
            "layer, without the library": with_layer})
        print_unit_costs(f"A span of tracing, {shape}", "ns", runs, 1e9 / count)
        bare, traced, _ = runs.values()
        targets.at_most(f"the layer over the bare registry, {shape}", traced.wall / bare.wall, 1.5)


def analysis(runner: Runner, targets: Targets) -> None:
    count, overlap = runner.scaled(10_000_000), runner.scaled(100_000)
    for name, part in ("whole", 1), ("tenth", 10):
        record(runner, runner.program("tasks", "requests", count // part, overlap // part or 1),
               name)
    rows = []
    for view in "summary", "graph", "stats", "leaks":
        small, large = runner.interleave(f"{view} of tasks", {
            size: runner.analyzer(size, view) for size in ("tenth", "whole")}, MOST_ROUNDS).values()
        rows.append([view, seconds(small), seconds(large), mebibytes(small.resident),
                     mebibytes(large.resident)])
        what = f"{view}, {count:,} tasks"
        targets.at_most(f"{what}: MiB", large.resident / MIB, 128)
        targets.at_most(f"{what}: time over a tenth's", large.wall / small.wall, 11)
    print_table(f"Analysis of {count:,} tasks, {overlap:,} open at once",
                "view | a tenth, s | all, s | a tenth, MiB | all, MiB", rows)
