"""What a stack costs on AArch64, in instructions that qemu-user has run."""
import os
import subprocess
from collections.abc import Iterable

from report import Targets, print_table
from runner import Runner

FEW, MANY = 200, 3200
# The same few stacks again and again, as in a program that has warmed up.
SCRIPT = "for i = 1, {} do local made = {{}} end"


def count_in_log(lines: Iterable[bytes]) -> int:
    """qemu lists a block's instructions just before it first runs, and then has a line a run."""
    sizes: dict[bytes, int] = {}
    listed = total = 0
    for line in lines:
        if line.startswith(b"0x"):
            listed += 1
        elif line.startswith(b"Trace"):
            block = line.split()[2]
            if listed:
                sizes[block], listed = listed, 0
            total += sizes[block]
    return total


def instructions(runner: Runner, tables: int, variables: dict[str, str]) -> int:
    root = runner.build / "aarch64/sysroot/usr"
    variables = {**variables, "LD_LIBRARY_PATH": f"{root}/lib/aarch64-linux-gnu",
                 "SPANTRACE_OUTPUT": str(runner.trace_path("emulated")), "SPANTRACE_SCAN": "off"}
    # Single steps would be so slow that the recorder took each event for the end of a pause.
    command = ["qemu-aarch64", "-d", "in_asm,exec,nochain", "-D", "/dev/stdout",
               *(word for pair in variables.items() for word in ("-E", "=".join(pair))),
               f"{root}/bin/lua5.4", "-e", SCRIPT.format(tables)]
    with subprocess.Popen(command, stdout=subprocess.PIPE,
                          env={**os.environ, "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu"}) as qemu:
        count = count_in_log(qemu.stdout or [])
    if qemu.returncode:
        raise RuntimeError("lua failed under qemu; has scripts/test-aarch64 run?")
    return count


def stack_costs(runner: Runner, _: Targets) -> None:
    preload = {"LD_PRELOAD": f"{runner.build}/aarch64/libspantrace.so"}
    ways: dict[str, dict[str, str]] = {
        "untraced": {}, "cached rules and the memo": preload,
        "libunwind": {**preload, "SPANTRACE_UNWIND": "libunwind"}}
    costs = {name: (instructions(runner, MANY, variables) - instructions(runner, FEW, variables))
             // (MANY - FEW) for name, variables in ways.items()}
    print_table("Lua on AArch64", "stacks by | instructions added to an allocation and its free",
                [[name, cost - costs["untraced"]] for name, cost in list(costs.items())[1:]])
