"""A trace that is kept under a size for long, and a window at the end of a very long one."""
import contextlib
import os
import random
import re
import signal
import time
from pathlib import Path

from attaching import running
from report import MIB, Targets, mebibytes, print_table, seconds
from runner import Runner, Runs

KEEP_MIB = 64
LAPS = 20


def proc_number(pid: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def keep(runner: Runner, targets: Targets) -> None:
    """One program lives throughout. Beside it a shell starts others, which are killed."""
    churn = runner.program("churn").arguments[0]
    script = (f"{churn} 2 {10**12} & echo $!; "
              f"while :; do {churn} 1 {10**12} & echo $!; wait $!; done 2>/dev/null")
    env = {"LD_PRELOAD": str(runner.build / "libspantrace.so"), "SPANTRACE_KEEP": f"{KEEP_MIB}M",
           "SPANTRACE_OUTPUT": str(runner.trace_path("ring"))}
    moments, written, kills, reads = random.Random(1), 0, 0, 0
    disk_bytes, resident_bytes = [], []
    with running(["sh", "-c", script], runner.scratch, env) as shell:
        assert shell.stdout
        lasting = int(shell.stdout.readline())
        while written < runner.scaled(LAPS * KEEP_MIB * MIB):
            victim = int(shell.stdout.readline())
            time.sleep(moments.random() / 2)
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
            kills += 1
            if kills % 10 == 0:
                reads += bool(runner.summary("ring")["totals"]["allocations"])
            written = sum(proc_number(pid, "io", "wchar") for pid in (shell.pid, lasting))
            disk_bytes.append(sum(path.stat().st_size for path in runner.scratch.glob("ring.zst*")))
            resident_bytes.append(proc_number(lasting, "status", "VmRSS") << 10)
    reads += bool(runner.summary("ring")["totals"]["allocations"])
    early, late = resident_bytes[len(resident_bytes) // 10], resident_bytes[-1]
    print_table(f"SPANTRACE_KEEP={KEEP_MIB}M", "written, MiB | most on disk, MiB | kills | reads | "
                "resident after a tenth, MiB | at the end, MiB",
                [[mebibytes(written), mebibytes(max(disk_bytes)), kills, reads, mebibytes(early),
                  mebibytes(late)]])
    targets.at_most("keep: most on disk, MiB", max(disk_bytes) / MIB, KEEP_MIB)
    targets.at_most("keep: reads that found nothing", kills // 10 + 1 - reads, 0)
    targets.at_most("keep: resident at the end over that after a tenth", late / early, 1.1)


def window(runner: Runner, targets: Targets) -> None:
    """The program pauses, so that it runs for minutes, as a service with so many events does."""
    events = runner.scaled(1_000_000_000)
    run = Runs()
    runner.run(runner.traced(runner.program("churn", 1, events // 2, "pauses"), "long"), run)
    whole, last = Runs(), Runs()
    runner.run(runner.analyzer("long", "overview"), whole)
    for _ in range(5):
        runner.run(runner.analyzer("long", "overview", "--from", "-10s"), last)
    print_table(f"The overview of {events:,} events", "run, s | whole, s | --from -10s, s",
                [[f"{run.wall:.0f}", seconds(whole), seconds(last)]])
    targets.at_most("--from -10s over the whole", last.wall / whole.wall, 1 / 20)
