"""Runs the benchmark, and prints its tables as Markdown. `make bench` builds what it needs."""
import argparse
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import account
import analysis
import attaching
import baselines
import cpu_samples
import earlier_build
import emulated
import function_spans
import gate
import languages
import long_runs
import recording
import scans
import tasks
from report import Targets
from report_page import process_menu, report_page, serve
from runner import Runner
from workload_commands import NAMES

# `window` and `billion` write about 3 GB each, and `aarch64` needs scripts/test-aarch64 first.
LONG_SECTIONS = ["attaches", "window", "billion", "instructions", "aarch64"]


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"{' '.join(platform.libc_ver())}")


def main() -> int:
    sections: dict[str, Callable[[Runner, Targets], None]] = {
        "workloads": lambda runner, found: recording.workloads(runner, options.workloads, found),
        "threads": recording.threads,
        "spans": recording.spans,
        "tasks": tasks.calls,
        "layer": tasks.layer,
        "function-spans": function_spans.measure,
        "floor": recording.floor,
        "account": lambda runner, found: account.added_time(runner, options.workloads),
        "sampling": recording.sampling,
        "instructions": recording.instruction_counts,
        "start-up": recording.start_up,
        "scans": lambda runner, found: scans.costs(runner, options.workloads, found),
        "cpu": lambda runner, found: cpu_samples.accuracy_and_cost(
            runner, options.workloads, found),
        "languages": languages.costs,
        "earlier": lambda runner, found: earlier_build.compare(
            runner, options.earlier.resolve(), options.workloads, found),
        "overview": lambda runner, found: analysis.overview(runner, options.workloads, found),
        "processes": analysis.processes,
        "scaling": analysis.scaling,
        "live-blocks": analysis.live_blocks,
        "variety": analysis.variety,
        "many-tasks": tasks.analysis,
        "holders": analysis.holders,
        "report": report_page,
        "serve": serve,
        "menu": process_menu,
        "baselines": baselines.noise,
        "gate": gate.gate,
        "at-rest": attaching.at_rest,
        "planted-leak": attaching.planted_leak,
        "keep": long_runs.keep,
        "attaches": attaching.repeated,
        "window": long_runs.window,
        "billion": analysis.billion,
        "aarch64": emulated.stack_costs,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the synthetic counts")
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--sections", nargs="+", choices=sections,
                        help=f"all but {', '.join(LONG_SECTIONS)}, which take many minutes each")
    parser.add_argument("--earlier", type=Path, help="another build of libspantrace.so")
    options: argparse.Namespace = parser.parse_args()
    left_out = LONG_SECTIONS + ([] if options.earlier else ["earlier"])
    options.sections = options.sections or [name for name in sections if name not in left_out]
    if "earlier" in options.sections and not (options.earlier and options.earlier.is_file()):
        parser.error("the section earlier needs EARLIER to name a build of libspantrace.so")
    if options.rounds < 1 or options.scale <= 0:
        parser.error("--rounds and --scale must be positive")

    print(f"{describe_machine()}; {options.rounds} interleaved rounds, at most "
          f"{analysis.MOST_ROUNDS} for long analyses; scale {options.scale:g}.", flush=True)
    targets, status, start_s = Targets(), 0, time.monotonic()
    build = options.build.resolve()
    with tempfile.TemporaryDirectory(dir=build / "bench") as scratch:
        runner = Runner(build, Path(scratch), options.rounds, options.scale)
        for name in options.sections:
            try:
                sections[name](runner, targets)
            except RuntimeError as error:
                print(f"\n**Section {name} failed:** {error}")
                status = 1
            print(f"{name} done at {time.monotonic() - start_s:.0f} s", file=sys.stderr)
    targets.print()
    return status


if __name__ == "__main__":
    sys.exit(main())
