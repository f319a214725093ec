"""Counts how often `stats --baseline` calls two runs of one program different, and how often it
sees a planted regression."""
import json
import subprocess
from collections import Counter
from typing import Any

from report import Targets, print_table
from runner import Command, Runner, Runs

PAIRS = 50
MOST_FALSE_ALARMS = 2
METRICS = "cpu-time,page-faults,context-switches,cycles,instructions,cache-misses,branch-misses"


def compare(runner: Runner, old: Command, new: Command, **settings: str) -> Any:
    def stats(command: Command, *options: str) -> Any:
        runner.run(runner.traced(command, "pair", **settings), Runs())
        arguments = runner.analyzer("pair", "stats", "--json", *options).arguments
        return json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)

    snapshot = str(runner.scratch / "baseline.json")
    stats(old, "--save", snapshot)
    return stats(new, "--baseline", snapshot)["baseline"]


def standing_out(comparison: Any) -> list[str]:
    return [f"{change['path'][-1]} {change['metric']}"
            for change in comparison["changes"] if change["stands_out"]]


def false_alarms(runner: Runner, targets: Targets) -> None:
    server, requests = runner.program("server"), runner.program("requests", 100, 0)
    cases: dict[str, tuple[Command, dict[str, str]]] = {
        "server": (server, {}),
        "requests": (requests, {}),
        "requests, with metrics": (requests, {"SPANTRACE_METRICS": METRICS}),
    }
    rows = []
    for name, (command, settings) in cases.items():
        pairs = [compare(runner, command, command, **settings) for _ in range(PAIRS)]
        different = sum(pair["different"] for pair in pairs)
        causes = Counter(cause for pair in pairs for cause in standing_out(pair))
        rows.append([name, len(pairs[0]["changes"]), different,
                     ", ".join(f"{cause} ({count})" for cause, count in causes.most_common(3))])
        targets.at_most(f"{name}: pairs of {PAIRS} called different", different, MOST_FALSE_ALARMS)
    print_table(f"Baselines: {PAIRS} pairs of runs of one program",
                "program | medians in a pair | pairs called different | by", rows)


def regressions(runner: Runner) -> None:
    cases = {
        "201 allocations for 200": (100, 1, "render allocations"),
        "1.5 times the work": (150, 0, "query time_ns"),
        "twice the work": (200, 0, "query time_ns"),
        "three times the work": (300, 0, "query time_ns"),
    }
    old, rows = runner.program("requests", 100, 0), []
    for name, (percent, extra, expected) in cases.items():
        new = runner.program("requests", percent, extra)
        rows.append([name, sum(expected in standing_out(compare(runner, old, new))
                               for _ in range(PAIRS))])
    print_table(f"Baselines: {PAIRS} pairs with a regression", "regression | seen", rows)


def noise(runner: Runner, targets: Targets) -> None:
    false_alarms(runner, targets)
    regressions(runner)
