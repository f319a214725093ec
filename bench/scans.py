"""What scans cost: the default one at exit, those of a whole build, and one of a running server."""
import json
import re
import subprocess
from dataclasses import replace

from report import MIB, Targets, mebibytes, print_table
from runner import Runner
from trace_size import scan_count, scan_pauses_s
from workload_commands import Redis, fresh_build, workload

REDIS_KEYS = 3_500_000  # with their values, a little over 1 GiB
REDIS_VALUE_BYTES = 200


def at_exit(runner: Runner, names: list[str], targets: Targets) -> None:
    """The pause is what the scans measured of themselves: it is far below the noise of a run."""
    rows = []
    for name in names:
        command = workload(runner, name)
        plain = runner.interleave(name, {"plain": command}, most_rounds=3)["plain"]
        pauses = []
        for _ in plain.wall_s:
            runner.interleave(name, {"traced": runner.traced(command, "scanned")}, most_rounds=1)
            pauses.append(scan_pauses_s(runner.trace_path("scanned")))
        pause_s = min(sum(run) for run in pauses)
        percent = 100 * pause_s / plain.least_wall
        rows.append([name, f"{plain.least_wall:.3f}", scan_count(runner.trace_path("scanned")),
                     f"{pause_s * 1e3:.1f}", f"{percent:.1f}"])
        targets.at_most(f"{name}: default scans, % of the untraced run", percent, 3)
    print_table("Default scans, fastest runs", "workload | untraced, s | scans made | ms | %", rows)


def of_builds(runner: Runner, targets: Targets) -> None:
    rows = []
    for compiler in ("gcc", "clang"):
        sizes = {}
        for setting in ("off", "auto"):
            traced = runner.traced(fresh_build(runner, compiler), "build", SPANTRACE_SCAN=setting)
            runner.interleave(compiler, {setting: traced}, most_rounds=1)
            sizes[setting] = runner.trace_path("build").stat().st_size
        factor = sizes["auto"] / sizes["off"]
        rows.append([compiler, len(runner.summary("build")["processes"]),
                     scan_count(runner.trace_path("build")), mebibytes(sizes["off"]),
                     mebibytes(sizes["auto"]), f"{factor:.2f}"])
        targets.at_most(f"a build with {compiler}: trace with scans over without", factor, 2)
    print_table("A build of the recorder", "compiler | programs | scans | without, MiB | "
                "with, MiB | ratio", rows)


def of_running_redis(runner: Runner, targets: Targets) -> None:
    server = Redis(runner.scratch)
    keys, rows = runner.scaled(REDIS_KEYS), []

    def fill_and_scan() -> None:
        server.wait()
        server.ask("debug", "populate", keys, "key", REDIS_VALUE_BYTES)
        facts = dict(re.findall(r"(\w+):(\d+)", server.ask("info")))
        with subprocess.Popen(server.client("redis-cli", "-r", -1, "-i", 0.001, "incr", "asked"),
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as user:
            assert user.stdout
            replies = [user.stdout.readline()]
            said = subprocess.run([runner.build / "spananalyze", "scan", facts["process_id"]],
                                  check=True, stdout=subprocess.PIPE, text=True).stdout
            later = int(server.ask("get", "asked")) + 100
            replies += [user.stdout.readline() for _ in range(later)]
            user.kill()
        failed = sum(reply.strip() != str(number) for number, reply in enumerate(replies, 1))
        pause_s, = scan_pauses_s(runner.trace_path("redis"))
        leaks = subprocess.run(runner.analyzer("redis", "leaks", "--json").arguments, check=True,
                               stdout=subprocess.PIPE).stdout
        rows.append([f"{int(facts['used_memory_rss']) / MIB:.0f}", f"{pause_s:.2f}",
                     re.findall(r"added (.*?) to", said)[0], len(replies), failed,
                     json.loads(leaks)["lost_bytes"]])
        targets.at_most("failed requests during a scan of redis", failed, 0)
        server.ask("shutdown", "nosave")

    command = server.command("--enable-debug-command", "local")
    runner.interleave("redis", {"scan": runner.traced(replace(command, client=fill_and_scan),
                                                      "redis")}, most_rounds=1)
    print_table("spananalyze scan, on a redis that is serving", "resident, MiB | pause, s | "
                "added to the trace | requests | failed | lost bytes", rows)


def costs(runner: Runner, names: list[str], targets: Targets) -> None:
    at_exit(runner, names, targets)
    of_builds(runner, targets)
    of_running_redis(runner, targets)
