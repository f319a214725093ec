"""What analysis costs, and how that grows with the trace."""
import os
from dataclasses import replace

from report import MIB, Targets, mebibytes, print_table, seconds
from runner import Command, Runner, Runs
from workload_commands import fresh_build, under_heaptrack, workload

MOST_ROUNDS = 3  # for runs of several seconds


def record(runner: Runner, command: Command, name: str) -> None:
    runner.run(runner.traced(command, name), Runs())


def overview(runner: Runner, names: list[str], targets: Targets) -> None:
    """Uses the traces that the workloads section left, or makes them."""
    rows = []
    for name in names:
        if name == "churn":
            continue
        if not runner.trace_path(name).exists():
            command = workload(runner, name)
            record(runner, command, name)
            runner.run(under_heaptrack(command, runner.scratch / f"heaptrack-{name}"), Runs())
        peer_file = next(runner.scratch.glob(f"heaptrack-{name}.*"))
        ours, peer = runner.interleave(f"overview of {name}", {
            "ours": runner.analyzer(name), "peer": Command(["heaptrack_print", str(peer_file)]),
        }).values()
        rows.append([name, seconds(ours), seconds(peer), mebibytes(ours.resident),
                     mebibytes(peer.resident)])
        targets.at_most(f"{name}: overview's time over heaptrack_print's", ours.wall / peer.wall,
                        0.5)
    print_table("The overview", "workload | spananalyze, s | heaptrack_print, s | "
                "spananalyze, MiB | heaptrack_print, MiB", rows)


def processes(runner: Runner, targets: Targets) -> None:
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    rows = []
    for compiler in ("gcc", "clang"):
        record(runner, fresh_build(runner, compiler), "build")
        for view in ("summary", "graph", "overview", "leaks"):
            command = runner.analyzer("build", view)
            one, two = runner.interleave(f"{view} of a build with {compiler}", {
                str(count): replace(command, arguments=["taskset", "-c", ",".join(cores[:count]),
                                                        *command.arguments]) for count in (1, 2)
            }, MOST_ROUNDS).values()
            rows.append([compiler, view, seconds(one), seconds(two),
                         f"{one.wall / two.wall:.2f} ({one.least_wall / two.least_wall:.2f})",
                         mebibytes(two.resident)])
            targets.at_most(f"{view} of a build with {compiler}: time on two cores over one",
                            two.wall / one.wall, 1 / 1.7)
    print_table("A build of the recorder", "compiler | view | one core, s | two cores, s | "
                "times as fast | MiB", rows)


def tenfold(runner: Runner, events: int, views: list[str], rounds: int,
            targets: Targets) -> dict[str, Runs]:
    """Each view on a churn trace of `events` and of a tenth. Returns the runs on the larger."""
    churn = runner.program("churn", 1, events // 2)
    record(runner, churn, "whole")
    record(runner, runner.program("churn", 1, events // 20), "tenth")
    commands = {f"{view} {size}": runner.analyzer(size, view)
                for view in views for size in ("tenth", "whole")}
    runs = runner.interleave(f"{events:,} events", {"untraced": churn, **commands}, rounds)
    rows = []
    for view in views:
        small, large = runs[f"{view} tenth"], runs[f"{view} whole"]
        rows.append([view, seconds(small), seconds(large), mebibytes(small.resident),
                     mebibytes(large.resident)])
        what = f"{view}, {events:,} events"
        targets.at_most(f"{what}: memory over a tenth's", large.resident / small.resident, 1.2)
        targets.at_most(f"{what}: time over a tenth's", large.wall / small.wall, 11)
        if view != "leaks":
            targets.at_most(f"{what}: time over the untraced run's",
                            large.wall / runs["untraced"].wall, 1)
    print_table(f"Analysis of churn: {events:,} events, untraced {seconds(runs['untraced'])} s",
                "view | a tenth, s | all, s | a tenth, MiB | all, MiB", rows)
    return {view: runs[f"{view} whole"] for view in views}


def scaling(runner: Runner, targets: Targets) -> None:
    tenfold(runner, runner.scaled(20_000_000), ["summary", "graph", "leaks"], runner.rounds,
            targets)


def billion(runner: Runner, targets: Targets) -> None:
    events = runner.scaled(1_000_000_000)
    summary = tenfold(runner, events, ["summary"], 1, targets)["summary"]
    targets.at_most(f"summary, {events:,} events: MiB", summary.resident / MIB, 256)


def variety(runner: Runner, targets: Targets) -> None:
    rows = []
    for kind, usual_count in {"stacks": 3_000_000, "names": 2_000_000}.items():
        count = runner.scaled(usual_count)
        record(runner, runner.program("repeat", kind, count), kind)
        runs = runner.interleave(kind, {kind: runner.analyzer(kind)}, MOST_ROUNDS)[kind]
        rows.append([f"{count:,} {kind}", seconds(runs), mebibytes(runs.resident)])
        targets.at_most(f"overview of {rows[-1][0]}: MiB", runs.resident / MIB, 600)
    print_table("The overview of many distinct things", "trace | s | MiB", rows)


def live_blocks(runner: Runner, targets: Targets) -> None:
    count = runner.scaled(10_000_000)
    record(runner, runner.program("repeat", "blocks", count), "live")
    runs = runner.interleave("live blocks", {view: runner.analyzer("live", view)
                                             for view in ("summary", "graph", "leaks")}, 1)
    print_table(f"Analysis of {count:,} live blocks", "view | s | MiB",
                [[view, f"{run.wall:.2f}", mebibytes(run.resident)] for view, run in runs.items()])
    for view, run in runs.items():
        targets.at_most(f"{view}: bytes a live block", run.resident / count, 64)


def holders(runner: Runner, targets: Targets) -> None:
    count = runner.scaled(10_000_000)
    rows = []
    for shape in ("table", "tree", "cache"):
        record(runner, runner.program("heaps", shape, count), "whole")
        record(runner, runner.program("heaps", shape, count // 10), "tenth")
        small, large = runner.interleave(f"holders of a {shape}", {
            size: runner.analyzer(size, "holders") for size in ("tenth", "whole")
        }, MOST_ROUNDS).values()
        rows.append([shape, seconds(small), seconds(large), mebibytes(small.resident),
                     mebibytes(large.resident)])
        what = f"holders, a {shape} of {count:,} blocks"
        targets.at_most(f"{what}: s for 10 million", large.wall * 1e7 / count, 10)
        targets.at_most(f"{what}: bytes a block", large.resident / count, 150)
        targets.at_most(f"{what}: time over a tenth's", large.wall / small.wall, 11)
        targets.at_most(f"{what}: memory over a tenth's", large.resident / small.resident, 11)
    print_table(f"Holders of {count:,} blocks",
                "heap | a tenth, s | all, s | a tenth, MiB | all, MiB", rows)
