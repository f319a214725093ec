"""What recording costs the traced program."""
from dataclasses import dataclass, replace

from report import MIB, Targets, mebibytes, print_table, ratio, seconds
from runner import Command, Runner, Runs
from trace_size import scan_bytes, stack_table
from workload_commands import CHURN_PAIRS, under_heaptrack, workload

SHARES_OF_HEAPTRACK = {"python": (1 / 4, 1 / 8, 1 / 10), "lua": (1 / 4, 1 / 8, 1 / 10),
                       "sqlite": (1 / 4, 1 / 8, 1 / 10), "clang": (1 / 2, 1 / 4)}
HEAPTRACK_CHURN_DIVISOR = 5
STACK_NODE_BYTES = 12  # the node, and its share of the table that finds it
THREADS = {"churn": 2, "redis": 5}


@dataclass
class Comparison:
    plain: Runs
    traced: Runs
    sampled: Runs
    heaptrack: Runs


def compare(runner: Runner, name: str) -> Comparison:
    command = workload(runner, name)
    output = runner.scratch / f"heaptrack-{name}"
    heaptrack = under_heaptrack(command, output)
    if name == "churn":
        shorter = runner.program("churn", 1, runner.scaled(CHURN_PAIRS) // HEAPTRACK_CHURN_DIVISOR)
        heaptrack = under_heaptrack(shorter, output, "-r")
    result = Comparison(**runner.interleave(name, {
        "plain": command, "traced": runner.traced(command, name), "heaptrack": heaptrack,
        "sampled": runner.traced(command, "sampled", SPANTRACE_SAMPLE="512K")}))
    if name == "churn":
        for times in (result.heaptrack.wall_s, result.heaptrack.cpu_s):
            times[:] = [time * HEAPTRACK_CHURN_DIVISOR for time in times]
    return result


def report_times(results: dict[str, Comparison], targets: Targets) -> None:
    walls, cpus, samples = [], [], []
    for name, result in results.items():
        plain, traced, peer = result.plain, result.traced, result.heaptrack
        share = ratio(traced.wall - plain.wall, peer.wall - plain.wall)
        least = ratio(traced.least_wall - plain.least_wall, peer.least_wall - plain.least_wall)
        walls.append([name, seconds(plain), seconds(traced), seconds(peer),
                      f"{share:.3f} ({least:.3f})"])
        if name in SHARES_OF_HEAPTRACK:
            targets.at_most(f"{name}: added wall time over heaptrack's", share,
                            *SHARES_OF_HEAPTRACK[name])
        ours, theirs = traced.cpu - plain.cpu, peer.cpu - plain.cpu
        cpus.append([name, f"{plain.cpu:.3f}", f"{ours:.3f}", f"{theirs:.3f}",
                     f"{ratio(ours, theirs):.3f}"])
        percent = 100 * (result.sampled.wall / plain.wall - 1)
        least_percent = 100 * (result.sampled.least_wall / plain.least_wall - 1)
        samples.append([name, seconds(result.sampled), f"{percent:.1f} ({least_percent:.1f})"])
        targets.at_most(f"{name}: added wall time when sampling, %", percent,
                        15 if name == "churn" else 2)
    print_table("Wall time, s: median (minimum)",
                "workload | untraced | spantrace | heaptrack | added, over heaptrack's", walls)
    if "churn" in results:
        print(f"\nOn churn, heaptrack runs with `-r` on 1/{HEAPTRACK_CHURN_DIVISOR} of the pairs; "
              "its times are scaled up, and its memory and file size are not.")
    print_table("CPU time, s", "workload | untraced | spantrace adds | heaptrack adds | ratio",
                cpus)
    print_table("With SPANTRACE_SAMPLE=512K", "workload | wall time, s | added, %", samples)


def report_sizes(runner: Runner, results: dict[str, Comparison], targets: Targets) -> None:
    sizes, memories = [], []
    for name, result in results.items():
        summary, trace = runner.summary(name), runner.trace_path(name)
        events = summary["totals"]["allocations"] + summary["totals"]["deallocations"]
        file_bytes, table = trace.stat().st_size, stack_table(trace)
        event_bytes = (file_bytes - table.packed_bytes - scan_bytes(trace)) / events
        peer_file = next(runner.scratch.glob(f"heaptrack-{name}.*"))
        sizes.append([name, f"{events:,}", mebibytes(file_bytes), mebibytes(table.packed_bytes),
                      mebibytes(scan_bytes(trace)), f"{event_bytes:.2f}",
                      mebibytes(peer_file.stat().st_size)])
        targets.at_most(f"{name}: bytes an event, stack table and scans aside", event_bytes, 4, 3)
        added = result.traced.resident - result.plain.resident
        memories.append([name, mebibytes(result.plain.resident), mebibytes(added),
                         f"{table.nodes:,}", mebibytes(result.heaptrack.resident),
                         f"{summary['tracer']['longest_flush_ns'] / 1e6:.2f}"])
        allowed = 8 + THREADS.get(name, 1) / 2 + table.nodes * STACK_NODE_BYTES / MIB
        targets.at_most(f"{name}: added resident MiB", added / MIB, allowed)
    print_table("Trace size", "workload | events | file, MiB | stack table, MiB | scans, MiB | "
                "bytes an event, those aside | heaptrack's file, MiB", sizes)
    print_table("Resident memory and pauses", "workload | untraced, MiB | spantrace adds, MiB | "
                "stack nodes | heaptrack's largest process, MiB | longest flush, ms", memories)
    print(f"\nThe memory target is 8 MiB, 512 KiB a thread and {STACK_NODE_BYTES} bytes a node.")


def workloads(runner: Runner, names: list[str], targets: Targets) -> None:
    results = {name: compare(runner, name) for name in names}
    report_times(results, targets)
    report_sizes(runner, results, targets)


def threads(runner: Runner, targets: Targets) -> None:
    pairs = {1: runner.scaled(4_000_000), 2: runner.scaled(4_000_000), 64: runner.scaled(250_000)}
    commands = {}
    for count in pairs:
        commands[f"plain {count}"] = runner.program("churn", count, pairs[count])
        commands[f"traced {count}"] = runner.traced(commands[f"plain {count}"], "threads")
    runs = runner.interleave("threads", commands)
    slowdown = {count: runs[f"traced {count}"].wall / runs[f"plain {count}"].wall
                for count in pairs}
    added = {count: runs[f"traced {count}"].resident - runs[f"plain {count}"].resident
             for count in pairs}
    print_table("Threads on churn", "threads | pairs each | untraced, s | spantrace, s | "
                "slowdown | added resident MiB",
                [[count, f"{pairs[count]:,}", seconds(runs[f"plain {count}"]),
                  seconds(runs[f"traced {count}"]), f"{slowdown[count]:.2f}",
                  mebibytes(added[count])] for count in pairs])
    targets.at_most("slowdown with 2 threads over 1", slowdown[2] / slowdown[1], 1.25, 1.1)
    targets.at_most("slowdown with 64 threads over 1", slowdown[64] / slowdown[1], 1.5)


def print_unit_costs(title: str, unit: str, runs: dict[str, Runs], factor: float) -> None:
    print_table(title, f"what | {unit}: median (minimum)",
                [[name, f"{run.wall * factor:.1f} ({run.least_wall * factor:.1f})"]
                 for name, run in runs.items()])


def spans(runner: Runner, targets: Targets) -> None:
    count = runner.scaled(5_000_000)
    command = runner.program("repeat", "spans", count)
    runs = runner.interleave("spans", {
        "two bare reads of the cycle counter": runner.program("repeat", "clocks", count),
        "begin and end, traced": runner.traced(command, "spans"),
        "begin and end, without the library": command})
    print_unit_costs("Spans, with compression and writing", "ns", runs, 1e9 / count)
    clocks, traced, _ = runs.values()
    targets.at_most("a span over two reads of the cycle counter", traced.wall / clocks.wall, 4, 2)


def floor(runner: Runner, _: Targets) -> None:
    pairs = runner.scaled(4_000_000)
    command = runner.program("churn", 1, pairs)
    runs = runner.interleave("floor", {
        "untraced": command,
        "hooks that only forward": replace(command, preload=f"{runner.build}/bench/forward.so"),
        "hooks that read the clock": replace(command, preload=f"{runner.build}/bench/clock.so"),
        "spantrace": runner.traced(command, "floor")})
    print_unit_costs("The floor on churn", "ns for a malloc and a free", runs, 1e9 / pairs)


def start_up(runner: Runner, targets: Targets) -> None:
    command = Command(["/bin/true"], repeats=runner.scaled(200))
    runs = runner.interleave("start-up", {"untraced": command,
                                          "spantrace": runner.traced(command, "true")})
    print_unit_costs("/bin/true", "µs", runs, 1e6)
    targets.at_most("traced /bin/true over untraced",
                    runs["spantrace"].wall / runs["untraced"].wall, 4)
