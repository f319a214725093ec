"""Whether the recorder costs more than an earlier build of it."""
from dataclasses import replace
from pathlib import Path

from report import Targets, print_table, ratio, seconds
from runner import Command, Runner
from workload_commands import workload

NOISE = 1.05  # the fastest runs of one build differ by this much


def compare(runner: Runner, library: Path, names: list[str], targets: Targets) -> None:
    commands = {name: workload(runner, name) for name in names} | {
        "churn, 64 threads": runner.program("churn", 64, runner.scaled(100_000)),
        "spans": runner.program("repeat", "spans", runner.scaled(5_000_000)),
        "/bin/true": Command(["/bin/true"], repeats=200)}
    rows = []
    for name, command in commands.items():
        traced = runner.traced(command, "build")
        earlier, this = runner.interleave(
            name, {"earlier": replace(traced, preload=str(library)), "this": traced}).values()
        least = ratio(this.least_wall, earlier.least_wall)
        rows.append([name, seconds(earlier), seconds(this),
                     f"{ratio(this.wall, earlier.wall):.2f} ({least:.2f})"])
        targets.at_most(f"{name}: fastest run over the earlier build's", least, NOISE)
    print_table("Wall time beside an earlier build, s: median (minimum)",
                "workload | earlier | this | ratio", rows)
