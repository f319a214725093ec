"""What it costs to record through a runtime's generated code."""
import os
import shutil
import subprocess

from report import Targets, print_table, seconds
from runner import Command, Runner
from workload_commands import SOURCES


def commands(runner: Runner) -> dict[str, tuple[Command, Command]]:
    """For each runtime that is installed: a command without its switches, and with them."""
    found = {}
    if prefix := os.environ.get("CURRENT_PYTHON_PREFIX"):
        python = [f"{prefix}/bin/python", str(SOURCES / "objects.py")]
        found["python"] = (Command(python, {"PYTHONMALLOC": "malloc"}),
                           Command(python, {"PYTHONMALLOC": "malloc", "PYTHONPERFSUPPORT": "1"}))
    if node := shutil.which("node"):
        script = [node, "-e",
                  f"for (let i = 0; i < {runner.scaled(1_000_000)}; i++) Buffer.alloc(200)"]
        switches = "--perf-basic-prof --interpreted-frames-native-stack"
        found["node"] = (Command(script), Command(script, {"NODE_OPTIONS": switches}))
    if javac := shutil.which("javac"):
        source = runner.scratch / "Empty.java"
        source.write_text("class Empty {}")
        found["javac"] = (Command([javac, str(source)]),
                          Command([javac, "-J-XX:+PreserveFramePointer", str(source)]))
    if shutil.which("go"):
        program = runner.scratch / "cgo"
        subprocess.run(["go", "build", "-o", program, SOURCES / "cgo.go"], check=True)
        go = Command([str(program), str(runner.scaled(2_000_000))])
        found["go"] = (go, go)
    return found


def costs(runner: Runner, _: Targets) -> None:
    rows = []
    for name, (plain, switched) in commands(runner).items():
        runs = runner.interleave(name, {
            "plain": plain, "switched": switched,
            "traced": runner.traced(plain, name, SPANTRACE_SCAN="off"),
            "both": runner.traced(switched, f"{name}-named", SPANTRACE_SCAN="off")})
        rows.append([name, *map(seconds, runs.values())])
    print_table("Languages, wall time, s: median (minimum)", "workload | untraced | untraced, with "
                "the switches | traced | traced, with the switches", rows)
