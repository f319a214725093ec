"""The page of large traces, from a file and served: its cost, and how fast it answers."""
import json
import shlex
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis import MOST_ROUNDS, record
from report import Targets, mebibytes, print_table, seconds
from runner import Command, Runner, Runs
from workload_commands import SOURCES, workload


def in_browser(script: str, *arguments: object) -> Any:
    result = subprocess.run(["node", Path(__file__).with_name(script), *map(str, arguments)],
                            capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout)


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
        times = in_browser("page_times.mjs", page, min(runner.rounds, MOST_ROUNDS))
        size_mb = page.stat().st_size / 1e6
        draw_ms, zoom_ms, key_ms = (slowest_median(times[kind]) for kind in ("draw", "zoom", "key"))
        rows.append([name, f"{writing.wall:.2f}", f"{size_mb:.2f}", f"{draw_ms:.0f}",
                     f"{zoom_ms:.0f}", f"{key_ms:.0f}"])
        targets.at_most(f"{name}: the report's size, MB", size_mb, 10)
        targets.at_most(f"{name}: the report's slowest first draw, s", draw_ms / 1000, 2)
        targets.at_most(f"{name}: the report's slowest zoom, ms", zoom_ms, 100)
        targets.at_most(f"{name}: the report's slowest key or letter, ms", key_ms, 50)
    print_table("The HTML report", "trace | writing, s | size, MB | slowest first draw, ms | "
                "slowest zoom, ms | slowest key or letter, ms", rows)


def serve(runner: Runner, targets: Targets) -> None:
    requests, graph = runner.scaled(25_000_000), Runs()
    record(runner, runner.program("repeat", "requests", requests), "served")
    runner.run(runner.analyzer("served", "graph"), graph)
    found = in_browser("serve_times.mjs", runner.build / "spananalyze",
                       runner.trace_path("served"), requests)
    first_s, indexed_s = found["first_screen"] / 1000, found["indexed"] / 1000
    print_table(f"serve on {4 * requests:,} spans, and as many heap events",
                "graph, s | first screen, s | indexed, s | most memory, MiB",
                [[seconds(graph), f"{first_s:.2f}", f"{indexed_s:.1f}", found["most_kib"] >> 10]])
    targets.at_most("serve: first screen, s", first_s, 2)
    targets.at_most("serve: indexed over graph", indexed_s / graph.wall, 1.5)
    targets.at_most("serve: most memory, MiB", found["most_kib"] >> 10, 1024)
    rows = []
    for step, times_ms in found["steps"].items():
        most_ms = statistics.quantiles(times_ms, n=20, method="inclusive")[-1]
        rows.append([step, *(f"{ms:.0f}" for ms in (statistics.median(times_ms), most_ms))])
        targets.at_most(f"serve: 95th percentile of {step}, ms", most_ms, 200)
    print_table("Answers of serve", "step | median, ms | 95th percentile, ms", rows)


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
