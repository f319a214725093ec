"""Runs commands in interleaved rounds and keeps what each run cost."""
import json
import os
import resource
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

TIMEOUT_S = 1800
ADDRESS_SPACE_BYTES = 6 << 30  # heaptrack's interpreter would otherwise take all memory


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    preload: str = ""
    repeats: int = 1
    client: Callable[[], None] | None = None  # loads a server, then stops it
    output: Path | None = None  # removed before each run, so that no run pays for an earlier one


@dataclass
class Runs:
    """One value a round in each list."""
    wall_s: list[float] = field(default_factory=list)
    cpu_s: list[float] = field(default_factory=list)
    resident_bytes: list[float] = field(default_factory=list)

    @property
    def wall(self) -> float:
        return statistics.median(self.wall_s)

    @property
    def least_wall(self) -> float:
        return min(self.wall_s)

    @property
    def cpu(self) -> float:
        return statistics.median(self.cpu_s)

    @property
    def resident(self) -> float:
        return statistics.median(self.resident_bytes)


def limit_address_space() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))


@dataclass
class Runner:
    build: Path
    scratch: Path
    rounds: int
    scale: float

    def scaled(self, count: int) -> int:
        return max(int(count * self.scale), 1)

    def program(self, name: str, *arguments: object) -> Command:
        return Command([str(self.build / "bench" / name), *map(str, arguments)])

    def traced(self, command: Command, name: str, **settings: str) -> Command:
        trace = self.trace_path(name)
        return replace(command, preload=str(self.build / "libspantrace.so"), output=trace,
                       env={**command.env, **settings, "SPANTRACE_OUTPUT": str(trace)})

    def trace_path(self, name: str) -> Path:
        return self.scratch / f"{name}.zst"

    def analyzer(self, name: str, *arguments: str) -> Command:
        return Command([str(self.build / "spananalyze"), *arguments, str(self.trace_path(name))])

    def summary(self, name: str) -> Any:
        arguments = self.analyzer(name, "summary", "--json").arguments
        return json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)

    def run(self, command: Command, runs: Runs) -> None:
        if command.output:
            command.output.unlink(missing_ok=True)
        measure = self.program("measure", command.repeats, command.preload, *command.arguments)
        with subprocess.Popen(
                measure.arguments, cwd=self.scratch, env={**os.environ, **command.env}, text=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=limit_address_space if "heaptrack" in command.arguments[0] else None,
        ) as process:
            try:
                if command.client:
                    command.client()
                output, errors = process.communicate(timeout=TIMEOUT_S)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        # A recorder that gave up would look cheap.
        if process.returncode != 0 or "spantrace:" in errors:
            raise RuntimeError(f"{' '.join(command.arguments)}: {errors}")
        wall_s, cpu_s, resident_bytes = map(float, output.split())
        runs.wall_s.append(wall_s)
        runs.cpu_s.append(cpu_s)
        runs.resident_bytes.append(resident_bytes)

    def perf_script(self, command: Command, record_options: list[str], *options: str) -> str:
        """Samples one run by CPU time. perf itself goes without the preload."""
        data = str(self.scratch / "perf.data")
        perf = ["perf", "record", "-q", "-N", "-e", "cpu-clock", *record_options, "-o", data, "--",
                "env", f"LD_PRELOAD={command.preload}"]
        self.run(replace(command, preload="", arguments=perf + command.arguments), Runs())
        return subprocess.run(["perf", "script", "-i", data, *options], check=True,
                              capture_output=True, text=True).stdout

    def interleave(self, title: str, commands: Mapping[str, Command],
                   most_rounds: int | None = None) -> dict[str, Runs]:
        """Each round starts with another command, so that none always follows the same one."""
        results = {name: Runs() for name in commands}
        names = list(commands)
        rounds = min(self.rounds, most_rounds or self.rounds)
        print(f"{title}: {rounds} rounds", file=sys.stderr)
        for number in range(rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                self.run(commands[name], results[name])
        return results
