"""Divides the CPU time that tracing adds among the recorder's parts, by perf's samples."""
import re
import subprocess
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from report import print_table
from runner import Command, Runner
from workload_commands import workload

PERIOD_NS = 250_000
# By the file of the innermost inlined function. The first that matches counts.
PARTS = {
    "the clock": r"ticks\.h|process_state\.h",
    "stacks, and the caller of `free`": r"collector/(stack|languages)/",
    "encoding": r"collector/(stream|format)/",
    "compressing": r"collector/file/|^[^/]*$",  # zstd has no line table
    "the scan": r"scanner/(?!kernel_call)|collector/scan",
    "the hooks, and taking the recorder": r"",
}
KERNEL, PROGRAM = "the kernel", "the program's own code"


def source_files(library: Path, offsets: Collection[int]) -> list[str]:
    """In the recorder's code, an offset in the file is also the address."""
    return subprocess.run(["addr2line", "-e", library], input="".join(f"{n:x}\n" for n in offsets),
                          check=True, capture_output=True, text=True).stdout.splitlines()


def samples_by_part(script: str, library: Path) -> Counter[str]:
    bases = {pid: int(start, 16) - int(offset, 16) for pid, start, offset in re.findall(
        rf"MMAP2 (\d+)/\d+: \[(\w+)\(\w+\) @ (\w+) .* {re.escape(str(library))}$", script, re.M)}
    parts: Counter[str] = Counter()
    offsets: Counter[int] = Counter()
    for pid, address, module in re.findall(r"^ *(\d+) +([0-9a-f]+) \((.*)\)$", script, re.M):
        if module == str(library):
            offsets[int(address, 16) - bases[pid]] += 1
        else:
            parts[KERNEL if int(address, 16) >= 1 << 63 else PROGRAM] += 1
    for count, file in zip(offsets.values(), source_files(library, offsets), strict=True):
        parts[next(part for part, files in PARTS.items() if re.search(files, file))] += count
    return parts


def profile(runner: Runner, command: Command) -> Counter[str]:
    script = runner.perf_script(command, ["-c", str(PERIOD_NS)], "-F", "pid,ip,dso",
                                "--show-mmap-events")
    return samples_by_part(script, runner.build / "libspantrace.so")


def added_time(runner: Runner, names: list[str]) -> None:
    columns = {}
    for name in names:
        command = workload(runner, name)
        if command.client:  # a server's time is its client's to decide
            continue
        rounds = [(profile(runner, command), profile(runner, runner.traced(command, "parts")))
                  for _ in range(runner.rounds)]
        plain, traced = (min(runs, key=Counter.total) for runs in zip(*rounds))
        totals = runner.summary("parts")["totals"]
        events = totals["allocations"] + totals["deallocations"]
        samples = {part: traced[part] - plain[part] for part in [*PARTS, KERNEL, PROGRAM]}
        samples |= {"**all that is added**": sum(samples.values()), "untraced": plain.total()}
        columns[name] = {part: f"{count * PERIOD_NS / events:.0f}"
                         for part, count in samples.items()}
    print_table("Added CPU time for each event, ns: the quickest traced and untraced runs",
                " | ".join(["part", *columns]),
                [[part, *(column[part] for column in columns.values())]
                 for part in next(iter(columns.values()), {})])
