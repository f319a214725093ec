"""Function spans: their cost beside uftrace's, and clang's passes beside its own timing."""
import json
import subprocess
from dataclasses import replace

from report import Targets, print_table, ratio
from runner import Command, Runner
from workload_commands import SOURCES

PASSES_COMPARED = 5
# These only run other passes.
MANAGERS = ("ModuleInlinerWrapperPass", "DevirtSCCRepeatedPass", "RunPass", "RunLoopPass")


def cost(runner: Runner, targets: Targets) -> None:
    count = runner.scaled(5_000_000)
    calls = runner.program("repeat", "calls", count)
    data = str(runner.scratch / "uftrace.data")
    uftrace = ["uftrace", "record", "-d", data, "--no-libcall", "--no-event", "-P", "called_often"]
    runs = runner.interleave("function spans", {
        "a bare call": calls,
        "a marked span": runner.traced(runner.program("repeat", "spans", count), "marked"),
        "a function span": runner.traced(calls, "patched", SPANTRACE_SPANS="called_often"),
        "uftrace record -P": replace(calls, arguments=uftrace + calls.arguments)})
    report = subprocess.run(["uftrace", "report", "-d", data], check=True, capture_output=True,
                            text=True).stdout
    if runner.summary("patched")["span_count"] != count or f" {count} " not in report:
        raise RuntimeError("a tracer has missed calls")
    print_table("A call, with all that it takes to record it", "what | ns: median (minimum)",
                [[name, f"{1e9 * run.wall / count:.1f} ({1e9 * run.least_wall / count:.1f})"]
                 for name, run in runs.items()])
    bare, marked, patched, peer = (run.wall for run in runs.values())
    targets.at_most("a function span over uftrace's", ratio(patched - bare, peer - bare), 0.5)
    targets.at_most("a function span over a marked span", ratio(patched - bare, marked), 1.5)


def clang_passes(runner: Runner, targets: Targets) -> None:
    def compiling(output: str, *flags: str) -> Command:
        return Command(["clang++", "-O2", "-std=c++17", "-c", f"{SOURCES}/headers.cpp", "-o",
                        output, *flags])

    timed = compiling("patched.o", "-ftime-trace", "-ftime-trace-granularity=1000000")
    runner.interleave("passes", {
        "untraced": compiling("plain.o"),
        "patched": runner.traced(timed, "passes", SPANTRACE_SPANS="llvm::*Pass::run",
                                 SPANTRACE_SAMPLE="512K")}, 1)
    if (runner.scratch / "plain.o").read_bytes() != (runner.scratch / "patched.o").read_bytes():
        raise RuntimeError("clang wrote another object file")
    events = json.loads((runner.scratch / "patched.json").read_text())["traceEvents"]
    theirs = {event["name"].removeprefix("Total "): (event["args"]["count"], event["dur"] / 1e3)
              for event in events if event["name"].startswith("Total ")
              and event["name"].endswith("Pass")}
    flat = subprocess.run(runner.analyzer("passes", "flat", "--json").arguments, check=True,
                          stdout=subprocess.PIPE).stdout
    ours = {row["name"].split("::")[-2]: (row["count"], row["total"]["time_ns"] / 1e6)
            for row in json.loads(flat)["rows"]}

    def slowest(passes: dict[str, tuple[int, float]]) -> list[str]:
        return sorted(set(passes) - set(MANAGERS),
                      key=lambda name: -passes[name][1])[:PASSES_COMPARED]

    print_table("The slowest passes of clang -O2",
                "pass | calls | ms | -ftime-trace: calls | -ftime-trace: ms",
                [[f"`{name}`", f"{ours[name][0]:,}", f"{ours[name][1]:.0f}",
                  f"{theirs[name][0]:,}", f"{theirs[name][1]:.0f}"] for name in slowest(theirs)])
    targets.at_most("of the five slowest passes, those that differ from -ftime-trace's",
                    len(set(slowest(ours)) - set(slowest(theirs))), 0)


def measure(runner: Runner, targets: Targets) -> None:
    cost(runner, targets)
    clang_passes(runner, targets)
