"""The HTML report of large traces: its size, and how fast Chromium draws and zooms it."""
import json
import statistics
import subprocess
from pathlib import Path

from analysis import MOST_ROUNDS, record
from report import Targets, print_table
from runner import Runner, Runs
from workload_commands import workload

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
