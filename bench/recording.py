"""What recording costs the traced program."""
import contextlib
from dataclasses import dataclass, replace

from report import MIB, Targets, mebibytes, print_table, ratio, seconds
from runner import Command, Runner, Runs
from trace_size import scan_bytes, stack_table
from workload_commands import CHURN_PAIRS, under_heaptrack, with_idle_thread, workload

SHARES_OF_HEAPTRACK = {"python": 1 / 10, "lua": 1 / 10, "sqlite": 1 / 10, "clang": 1 / 6,
                       "scan-deps": 1 / 6, "git-grep": 1 / 6}
WITH_ONE_THREAD = ["python", "lua", "sqlite", "clang", "clang-format"]
# It reports what they leave behind, which is no failure here.
LEAK_SANITIZER = {"LSAN_OPTIONS": "exitcode=0:log_path=lsan"}
HEAPTRACK_CHURN_DIVISOR = 5
STACK_NODE_BYTES = 12  # the node, and its share of the table that finds it
THREADS = {"churn": 2, "redis": 5, "scan-deps": 3, "git-grep": 3}


@dataclass
class Comparison:
    plain: Runs
    traced: Runs
    sampled: Runs
    heaptrack: Runs
    sanitizer: Runs | None = None
    idle_plain: Runs | None = None  # these have a second thread
    idle_traced: Runs | None = None
    idle_heaptrack: Runs | None = None


def compare(runner: Runner, name: str) -> Comparison:
    command = workload(runner, name)
    output = runner.scratch / f"heaptrack-{name}"
    heaptrack = under_heaptrack(command, output)
    if name == "churn":
        shorter = runner.program("churn", 1, runner.scaled(CHURN_PAIRS) // HEAPTRACK_CHURN_DIVISOR)
        heaptrack = under_heaptrack(shorter, output, "-r")
    commands = {"plain": command, "traced": runner.traced(command, name), "heaptrack": heaptrack,
                "sampled": runner.traced(command, "sampled", SPANTRACE_SAMPLE="512K")}
    sanitized = replace(command, preload="liblsan.so.0", env={**command.env, **LEAK_SANITIZER})
    if not command.client:  # redis needs its own jemalloc
        with contextlib.suppress(RuntimeError):  # and git crashes
            runner.run(sanitized, Runs())
            commands["sanitizer"] = sanitized
    if name in WITH_ONE_THREAD:
        for way, each in {"plain": command, "traced": runner.traced(command, f"idle-{name}"),
                          "heaptrack": under_heaptrack(command, runner.scratch / "idle")}.items():
            commands[f"idle_{way}"] = with_idle_thread(runner, each, command.arguments[0])
    result = Comparison(**runner.interleave(name, commands))
    if name == "churn":
        for times in (result.heaptrack.wall_s, result.heaptrack.cpu_s):
            times[:] = [time * HEAPTRACK_CHURN_DIVISOR for time in times]
    return result


def added_share(ours: Runs, without: Runs, theirs: Runs, their_base: Runs) -> tuple[float, str]:
    """One added wall time over another, and that in words with the ratio of the minimums."""
    share = ratio(ours.wall - without.wall, theirs.wall - their_base.wall)
    least = ratio(ours.least_wall - without.least_wall, theirs.least_wall - their_base.least_wall)
    return share, f"{share:.3f} ({least:.3f})"


def report_second_thread(runner: Runner, results: dict[str, Comparison], targets: Targets) -> None:
    rows = []
    for name, result in results.items():
        plain, traced, peer = result.idle_plain, result.idle_traced, result.idle_heaptrack
        if not (plain and traced and peer):
            continue
        over_one, shown = added_share(traced, plain, result.traced, result.plain)
        size, size_with_one = (runner.trace_path(each).stat().st_size
                               for each in (f"idle-{name}", name))
        rows.append([name, seconds(plain), seconds(traced), seconds(peer),
                     added_share(traced, plain, peer, plain)[1], shown,
                     f"{size / size_with_one:.2f}"])
        targets.at_most(f"{name}: added wall time with a second thread over one", over_one, 1.2)
        targets.at_most(f"{name}: trace size with a second thread over one",
                        size / size_with_one, 1.3)
    print_table("With an idle second thread, s: median (minimum)",
                "workload | untraced | spantrace | heaptrack | added, over heaptrack's | "
                "added, over one thread's | size, over one thread's", rows)


def report_sanitizer(results: dict[str, Comparison], targets: Targets) -> None:
    rows = []
    for name, result in results.items():
        if result.sanitizer:
            share, shown = added_share(result.traced, result.plain, result.sanitizer, result.plain)
            rows.append([name, seconds(result.sanitizer), shown])
            targets.at_most(f"{name}: added wall time over LeakSanitizer's", share, 1)
    print_table("Beside LeakSanitizer", "workload | its wall time, s | added, over its", rows)


def report_times(results: dict[str, Comparison], targets: Targets) -> None:
    walls, cpus, samples = [], [], []
    for name, result in results.items():
        plain, traced, peer = result.plain, result.traced, result.heaptrack
        share, shown = added_share(traced, plain, peer, plain)
        walls.append([name, seconds(plain), seconds(traced), seconds(peer), shown])
        if name in SHARES_OF_HEAPTRACK:
            targets.at_most(f"{name}: added wall time over heaptrack's", share,
                            SHARES_OF_HEAPTRACK[name])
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
    report_second_thread(runner, results, targets)
    report_sanitizer(results, targets)
    report_sizes(runner, results, targets)


def threads(runner: Runner, targets: Targets) -> None:
    # Untraced, some of 64 threads end before others have filled their slots, and the peak varies.
    pairs = {"1": runner.scaled(4_000_000), "2": runner.scaled(4_000_000),
             "64": runner.scaled(250_000), "64 together": runner.scaled(250_000)}
    commands = {}
    for count in pairs:
        number, *mode = count.split()
        commands[f"plain {count}"] = runner.program("churn", number, pairs[count], *mode)
        commands[f"traced {count}"] = runner.traced(commands[f"plain {count}"], "threads")
    runs = runner.interleave("threads", commands)
    slowdown = {count: runs[f"traced {count}"].wall / runs[f"plain {count}"].wall
                for count in pairs}
    added = {count: runs[f"traced {count}"].resident - runs[f"plain {count}"].resident
             for count in pairs}
    print_table("Threads on churn", "threads | pairs each | untraced, s | spantrace, s | "
                "slowdown | untraced, MiB | added resident MiB",
                [[count, f"{pairs[count]:,}", seconds(runs[f"plain {count}"]),
                  seconds(runs[f"traced {count}"]), f"{slowdown[count]:.2f}",
                  mebibytes(runs[f"plain {count}"].resident), mebibytes(added[count])]
                 for count in pairs])
    targets.at_most("slowdown with 2 threads over 1", slowdown["2"] / slowdown["1"], 1.25, 1.1)
    targets.at_most("slowdown with 64 threads over 1", slowdown["64"] / slowdown["1"], 1.5)
    for count in "64", "64 together":
        targets.at_most(f"added resident MiB, threads: {count}", added[count] / MIB, 24)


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
    targets.at_most("a span over two reads of the cycle counter", traced.wall / clocks.wall, 1.7)


def floor(runner: Runner, targets: Targets) -> None:
    pairs = runner.scaled(4_000_000)
    command = runner.program("churn", 1, pairs)
    runs = runner.interleave("floor", {
        "untraced": command,
        "hooks that only forward": replace(command, preload=f"{runner.build}/bench/forward.so"),
        "hooks that read the clock": replace(command, preload=f"{runner.build}/bench/clock.so"),
        "spantrace": runner.traced(command, "floor")})
    print_unit_costs("The floor on churn", "ns for a malloc and a free", runs, 1e9 / pairs)
    targets.at_most("ns added to an allocation and its free on churn",
                    (runs["spantrace"].wall - runs["untraced"].wall) * 1e9 / pairs, 120)


def instructions(runner: Runner, command: Command) -> int:
    output = runner.scratch / "callgrind.out"
    runner.run(replace(command, arguments=["valgrind", "-q", "--tool=callgrind",
                                           f"--callgrind-out-file={output}", *command.arguments]),
               Runs())
    return int(output.read_text().rsplit("totals:")[-1])


def instruction_counts(runner: Runner, targets: Targets) -> None:
    """Counts that the machine's noise cannot change."""
    rows = []
    for name in ("python", "lua", "sqlite"):
        command = workload(runner, name)
        traced = runner.traced(command, "counted", SPANTRACE_SCAN="off")
        plain, one = instructions(runner, command), instructions(runner, traced)
        totals = runner.summary("counted")["totals"]
        events = totals["allocations"] + totals["deallocations"]
        two = instructions(runner, with_idle_thread(runner, traced, command.arguments[0]))
        over_one = (two - plain) / (one - plain)
        rows.append([name, f"{plain / events:.0f}", f"{(one - plain) / events:.0f}",
                     f"{over_one:.2f}"])
        targets.at_most(f"{name}: added instructions with a second thread over one", over_one, 1.2)
    print_table("Instructions for each event", "workload | untraced | spantrace adds | "
                "with an idle thread, over that", rows)


def sampling(runner: Runner, targets: Targets) -> None:
    """Both samplers at 512 KiB, and both on jemalloc."""
    rows = []
    for name in ("churn", "python", "lua"):
        plain = replace(workload(runner, name), preload="libjemalloc.so.2")
        sampled = runner.traced(plain, "sampled", SPANTRACE_SAMPLE="512K")
        without, ours, theirs = runner.interleave(f"sampling {name}", {
            "plain": plain,
            "spantrace": replace(sampled, preload=f"{sampled.preload} {plain.preload}"),
            "jemalloc": replace(plain, env={**plain.env, "MALLOC_CONF":
                                            "prof:true,lg_prof_sample:19,prof_final:true"}),
        }).values()
        rows.append([name, seconds(without), seconds(ours), seconds(theirs)])
        targets.at_most(f"{name}: sampled wall time over that with jemalloc's profiler",
                        ours.wall / theirs.wall, 1)
    print_table("Sampling on jemalloc, s: median (minimum)",
                "workload | untraced | spantrace | jemalloc's profiler", rows)
    few, many = 200_000, 2_200_000  # enough samples that their number hardly varies
    added = {pairs: instructions(runner, runner.traced(churn, "sampled", SPANTRACE_SAMPLE="512K",
                                                       SPANTRACE_SCAN="off"))
             - instructions(runner, churn)
             for pairs in (few, many) for churn in [runner.program("churn", 1, pairs)]}
    targets.at_most("instructions that sampling adds to a call",
                    (added[many] - added[few]) / (2 * (many - few)), 10)


def start_up(runner: Runner, targets: Targets) -> None:
    command = Command(["/bin/true"], repeats=runner.scaled(200))
    runs = runner.interleave("start-up", {"untraced": command,
                                          "spantrace": runner.traced(command, "true")})
    print_unit_costs("/bin/true", "µs", runs, 1e6)
    targets.at_most("traced /bin/true over untraced",
                    runs["spantrace"].wall / runs["untraced"].wall, 4)
