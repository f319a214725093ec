"""Counts how often `diff` and `stats --baseline` stop an unchanged program, and how often they stop
a planted regression."""
import contextlib
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator

from baselines import PAIRS
from report import Targets, print_table
from runner import Command, Runner, Runs

LIMITS = ["*:time=20%", "*:bytes=10%"]
LENIENT_LIMITS = ["*:time=20%+10ms", "*:bytes=10%"]
COMMANDS = ["diff", "stats --baseline"]


@contextlib.contextmanager
def busy_core(is_busy: bool) -> Iterator[None]:
    if not is_busy:
        yield
        return
    # It ends by itself if the benchmark is killed.
    with subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"]) as loop:
        try:
            yield
        finally:
            loop.kill()


def outcome(runner: Runner, arguments: list[str], span: str | None) -> str:
    """The worst outcome, or with `span` that span's. The status must agree."""
    result = subprocess.run(runner.analyzer("new", *arguments, "--json").arguments,
                            capture_output=True, text=True, check=False)
    if result.returncode > 1:
        raise RuntimeError(f"{' '.join(arguments)} failed: {result.stderr}")
    outcomes = {offender["outcome"] for limit in json.loads(result.stdout)["limits"]
                for offender in limit["offenders"] if span in (None, offender["path"][-1])}
    if outcomes and not result.returncode:
        raise RuntimeError(f"{' '.join(arguments)} has offenders, and gave status 0")
    if span is None and result.returncode:
        outcomes.add("unchecked")
    return min(outcomes, default="held")  # "exceeded" sorts first


def count_outcomes(runner: Runner, old: Command, new: Command, limits: list[str], span: str | None,
                   has_busy_run: bool) -> list[Counter[str]]:
    """For each of COMMANDS. The busy run is the old one in every other pair."""
    counts: list[Counter[str]] = [Counter() for _ in COMMANDS]
    options = [word for limit in limits for word in ("--max-growth", limit)]
    snapshot = str(runner.scratch / "baseline.json")
    for pair in range(PAIRS):
        for side, (name, command) in enumerate((("old", old), ("new", new))):
            with busy_core(has_busy_run and pair % 2 == side):
                runner.run(runner.traced(command, name), Runs())
        subprocess.run(runner.analyzer("old", "stats", "--save", snapshot).arguments, check=True,
                       stdout=subprocess.DEVNULL)
        for count, arguments in zip(counts, (["diff", str(runner.trace_path("old"))],
                                             ["stats", "--baseline", snapshot])):
            count[outcome(runner, arguments + options, span)] += 1
    return counts


def gate(runner: Runner, targets: Targets) -> None:
    plain, server = runner.program("steps", 100, 0), runner.program("server", 50_000)
    # The name, the two programs, the limits, the span to catch, a busy core, and the bar.
    cases: list[tuple[str, Command, Command, list[str], str | None, bool, int | None]] = [
        ("unchanged", plain, plain, LIMITS, None, False, 1),
        ("unchanged, the other core busy in one run", plain, plain, LIMITS, None, True, 1),
        ("one span of three 30% slower", plain, runner.program("steps", 130, 0), LIMITS, "parse",
         False, 2),
        ("every tenth instance allocates ten times as much", plain,
         runner.program("steps", 100, 1), LIMITS, "parse", False, 0),
        ("server.cpp, unchanged", server, server, LIMITS, None, False, None),
        ("server.cpp, unchanged, with 20%+10ms", server, server, LENIENT_LIMITS, None, False, None),
    ]
    rows = []
    for name, old, new, limits, span, has_busy_run, most_wrong in cases:
        print(f"{name}: {PAIRS} pairs", file=sys.stderr)
        counts = count_outcomes(runner, old, new, limits, span, has_busy_run)
        for command, count in zip(COMMANDS, counts):
            rows.append([name, command, count["held"], count["exceeded"], count["unchecked"]])
            if most_wrong is not None:
                targets.at_most(f"{command}, {name}: {'missed' if span else 'alarms'} of {PAIRS}",
                                count["held"] if span else PAIRS - count["held"], most_wrong)
    print_table(f"The gate: {PAIRS} pairs each, with {' and '.join(LIMITS)}",
                "two runs | command | held | exceeded | unchecked", rows)
