"""The HTML report of large traces: its size, its cost, and how fast Chromium draws and zooms it."""
import json
import shlex
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path

from analysis import MOST_ROUNDS, record
from report import Targets, mebibytes, print_table, seconds
from runner import Command, Runner, Runs
from workload_commands import SOURCES, workload

PAGE_TIMES = Path(__file__).resolve().parent / "page_times.mjs"


def slowest_median(times_ms: dict[str, list[float]]) -> float:
    return max(statistics.median(times) for times in times_ms.values())


def report_page(runner: Runner, targets: Targets) -> None:
    spans = runner.scaled(5_000_000)
    rows = []
    for name, command in {"clang": workload(runner, "clang"),
                          f"{spans:,} spans": runner.program("repeat", "spans", spans)}.items():
        page, writing = runner.scratch / "report.html", Runs()
        record(runner, command, "report")
        runner.run(runner.analyzer("report", "report", "-o", str(page)), writing)
        browser = subprocess.run(["node", PAGE_TIMES, page, str(min(runner.rounds, MOST_ROUNDS))],
                                 capture_output=True, text=True, check=False)
        if browser.returncode:
            raise RuntimeError(browser.stderr)
        times = json.loads(browser.stdout)
        size_mb = page.stat().st_size / 1e6
        draw_ms, zoom_ms = slowest_median(times["draw"]), slowest_median(times["zoom"])
        rows.append([name, f"{writing.wall:.2f}", f"{size_mb:.2f}", f"{draw_ms:.0f}",
                     f"{zoom_ms:.0f}"])
        targets.at_most(f"{name}: the report's size, MB", size_mb, 10)
        targets.at_most(f"{name}: the report's slowest first draw, s", draw_ms / 1000, 2)
        targets.at_most(f"{name}: the report's slowest zoom, ms", zoom_ms, 100)
    print_table("The HTML report", "trace | writing, s | size, MB | slowest first draw, ms | "
                "slowest zoom, ms", rows)


def process_menu(runner: Runner, targets: Targets) -> None:
    """What it costs that each of 12 processes can be chosen in the page: a shell and 11 runs."""
    rows = []
    for name, command in {
        "server": runner.program("server"),
        "churn": runner.program("churn", 1, runner.scaled(500_000)),
        "clang": Command(["clang", "-O1", "-c", "-o", "/dev/null", f"{SOURCES}/churn.c"]),
    }.items():
        script = f"{shlex.join(command.arguments)}; " * 11 + ":"
        record(runner, replace(command, arguments=["sh", "-c", script]), "menu")
        without, full = runner.interleave(f"report on 12 processes of {name}", {
            offered: runner.analyzer("menu", "report", "--processes", offered, "-o", "menu.html")
            for offered in ("0", "12")}).values()
        rows.append([name, seconds(without), seconds(full), mebibytes(without.resident),
                     mebibytes(full.resident)])
        targets.at_most(f"{name}: a report with a menu of 12 processes over one without",
                        full.wall / without.wall, 1.5)
    print_table("The report's menu of 12 processes",
                "runs of | without, s | with, s | without, MiB | with, MiB", rows)
