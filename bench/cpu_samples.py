"""CPU samples: their shares beside known ones and beside perf's, and what they cost."""
import json
import re
import subprocess
from collections import Counter
from collections.abc import Mapping

from report import Targets, print_table
from runner import Command, Runner
from workload_commands import SOURCES, workload

HZ = "1000"
PARTS = 10
SHARE_ROUNDS = 150_000
COMPARED = 10
MOST_POINTS = 3
MOST_ADDED_PERCENT = 3


def bare_name(name: str) -> str:
    """Without the parts that the two tools spell differently."""
    if "+0x" in name:
        return name
    name = name.replace("(anonymous namespace)", "anonymous")
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    name = name.split("(")[0].split(" ")[-1]
    return re.sub(r"^(__GI_)?__libc_|^c(?=free)|[@.].*", "", name)  # aliases and clones


def as_percent(weights: Counter[str]) -> dict[str, float]:
    return {name: 100 * weight / weights.total() for name, weight in weights.items()}


def sampled_shares(runner: Runner, command: Command) -> tuple[dict[str, float], str]:
    runner.interleave("shares", {"sampled": runner.traced(command, "cpu", SPANTRACE_CPU=HZ)}, 1)
    arguments = runner.analyzer("cpu", "flat", "--by", "stack", "--sort", "cpu", "--json").arguments
    flat = json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)
    weights: Counter[str] = Counter()
    for row in flat["rows"]:
        weights[bare_name(row["name"])] += row["self"]["sampled_cpu_ns"]
    return as_percent(weights), "{samples:,} samples at {real_hz} Hz".format(**flat["cpu_samples"])


def perf_shares(runner: Runner, command: Command) -> dict[str, float]:
    """Of the untraced program. A sample in the kernel goes to the function that entered it."""
    script = runner.perf_script(command, ["-F", HZ, "-g"], "-F", "ip,sym", "--no-inline")
    weights: Counter[str] = Counter()
    for sample in script.split("\n\n"):
        frames = re.findall(r"^\s*([0-9a-f]+) (.*)$", sample, re.M)
        weights.update([bare_name(name) for address, name in frames
                        if int(address, 16) < 1 << 63][:1])
    return as_percent(weights)


def compare(title: str, peer: str, ours: Mapping[str, float], theirs: Mapping[str, float],
            targets: Targets) -> None:
    """The largest by either side, so that neither can hide one. Offsets cannot be matched."""
    named = [name for name in {**ours, **theirs} if not re.search(r"0x|\[unknown\]", name)]
    names = sorted(named, key=lambda name: -max(ours.get(name, 0), theirs.get(name, 0)))[:COMPARED]
    pairs = [(name, ours.get(name, 0), theirs.get(name, 0)) for name in names]
    print_table(title, f"function | spantrace, % | {peer}, % | difference",
                [[f"`{name}`", f"{our:.1f}", f"{their:.1f}", f"{our - their:+.1f}"]
                 for name, our, their in pairs])
    targets.at_most(f"CPU shares beside {peer}: greatest difference in points",
                    max(abs(our - their) for _, our, their in pairs), MOST_POINTS)


def added_time(runner: Runner, commands: Mapping[str, Command], targets: Targets) -> None:
    rows = []
    for name, command in commands.items():
        runs = runner.interleave(name, {"traced": runner.traced(command, "heap"),
                                        "sampled": runner.traced(command, "cpu", SPANTRACE_CPU=HZ)})
        without, sampled = min(runs["traced"].cpu_s), min(runs["sampled"].cpu_s)
        percent = 100 * (sampled / without - 1)
        rows.append([name, f"{without:.3f}", f"{sampled:.3f}", f"{percent:+.1f}",
                     runner.summary("cpu")["cpu_samples"]["real_hz"]])
        targets.at_most(f"{name}: --cpu {HZ} adds, % of CPU time", percent, MOST_ADDED_PERCENT)
    print_table(f"What --cpu {HZ} adds, least CPU time in seconds",
                "workload | traced | with --cpu | % | real rate, Hz", rows)


def accuracy_and_cost(runner: Runner, names: list[str], targets: Targets) -> None:
    shares, samples = sampled_shares(runner, runner.program("shares", runner.scaled(SHARE_ROUNDS)))
    known = as_percent(Counter({f"part_{number}": number for number in range(1, PARTS + 1)}))
    compare(f"Known shares, {samples}", "known", shares, known, targets)

    clang = Command(["clang++", "-O2", "-std=c++17", "-c", f"{SOURCES}/headers.cpp", "-o", "a.o"])
    shares, samples = sampled_shares(runner, clang)
    compare(f"clang -O2, {samples}", "perf", shares, perf_shares(runner, clang), targets)

    added_time(runner, {"shares": runner.program("shares", runner.scaled(SHARE_ROUNDS // 8)),
                        **{name: workload(runner, name) for name in names}}, targets)
