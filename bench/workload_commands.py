"""The programs that the benchmark traces."""
import json
import shutil
import socket
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from runner import Command, Runner

SOURCES = Path(__file__).resolve().parent / "workloads"
NAMES = ["churn", "python", "lua", "sqlite", "clang", "redis", "clang-format", "scan-deps",
         "git-grep"]
CHURN_PAIRS = 10_000_000


def free_port() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


class Redis:
    """A server on a free port of loopback."""

    def __init__(self, scratch: Path) -> None:
        self.port = free_port()
        # It is the same program as redis-check-rdb, whose package starts no service.
        self.program = scratch / "redis-server"
        self.program.unlink(missing_ok=True)
        self.program.symlink_to(shutil.which("redis-check-rdb") or "redis-check-rdb")

    def command(self, *options: str) -> Command:
        return Command([str(self.program), "--bind", "127.0.0.1", "--port", self.port,
                        "--save", "", *options])

    def client(self, program: str, *arguments: object) -> list[str]:
        return [program, "-h", "127.0.0.1", "-p", self.port, *map(str, arguments)]

    def ask(self, *arguments: object, program: str = "redis-cli", check: bool = True) -> str:
        return subprocess.run(self.client(program, *arguments), capture_output=True, text=True,
                              check=check, timeout=300).stdout

    def wait(self) -> None:
        deadline = time.monotonic() + 30
        while not self.ask("ping", check=time.monotonic() > deadline):
            time.sleep(0.005)


def redis(scratch: Path, requests: int) -> Command:
    """The server's time runs from its start to its end, around a fixed load on loopback."""
    server = Redis(scratch)

    def load() -> None:
        server.wait()
        server.ask("-q", "-n", requests, "-r", 10000, "-P", 16, "-t", "set,get,lpush,lpop",
                   program="redis-benchmark")
        server.ask("shutdown", "nosave")

    return replace(server.command(), client=load)


def scan_deps(scratch: Path, files: int) -> Command:
    """Clang's tool finds the headers of many files, on two threads."""
    source = SOURCES / "headers.cpp"
    (scratch / "commands.json").write_text(json.dumps(
        [{"directory": str(scratch), "file": str(source),
          "arguments": ["clang++", "-std=c++17", f"-DNUMBER={number}", "-c", str(source)]}
         for number in range(files)]))
    program = Path(shutil.which("clang") or "clang").resolve().with_name("clang-scan-deps")
    return Command([str(program), "-j", "2", "-compilation-database", "commands.json"])


def git_grep(scratch: Path) -> Command:
    """Git unpacks and searches the system's headers three times, on two threads."""
    git = ["git", f"--git-dir={scratch}/headers.git"]
    if not (scratch / "headers.git").exists():
        for words in (["init", "-q", "--bare"], ["--work-tree=/usr/include", "add", "-A"],
                      ["repack", "-adq"]):
            subprocess.run([*git, *words], check=True)
    tree = subprocess.check_output([*git, "write-tree"], text=True).strip()
    return Command([*git, "grep", "--threads=2", "-c", "-E", "malloc|free", tree, tree, tree])


def fresh_build(runner: Runner, compiler: str) -> Command:
    """Builds the recorder, in several hundred processes. It serves for one run."""
    folder = runner.scratch / "objects"
    shutil.rmtree(folder, ignore_errors=True)
    return Command(["make", "-s", "-j2", "-C", str(SOURCES.parents[1]), f"BUILD={folder}",
                    f"CC={compiler}", f"{folder}/libspantrace.so"],
                   {"MAKEFLAGS": "", "PATH": "/usr/bin:/bin"})


def workload(runner: Runner, name: str) -> Command:
    if name == "scan-deps":
        return scan_deps(runner.scratch, max(runner.scaled(120), 2))
    if name == "git-grep":
        return git_grep(runner.scratch)
    if name == "redis":
        return redis(runner.scratch, max(runner.scaled(100_000), 1000))
    formatted = sorted(SOURCES.glob("*.c*")) * 20
    return {
        "churn": runner.program("churn", 1, runner.scaled(CHURN_PAIRS)),
        "python": Command(["/usr/bin/python3", f"{SOURCES}/objects.py"],
                          {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}),
        "lua": Command(["lua5.4", f"{SOURCES}/trees.lua"]),
        "sqlite": Command(["sqlite3", ":memory:", f".read '{SOURCES}/orders.sql'"]),
        "clang": Command(["clang++", "-fsyntax-only", "-std=c++17", f"{SOURCES}/headers.cpp"]),
        "clang-format": Command(["clang-format", "--style=Google", *map(str, formatted)]),
    }[name]


def under_heaptrack(command: Command, output: Path, *options: str) -> Command:
    """heaptrack adds a suffix to `output`."""
    return replace(command, arguments=["heaptrack", *options, "-o", str(output),
                                       *command.arguments])


def with_idle_thread(runner: Runner, command: Command, program: str) -> Command:
    """`command` may start `program` under a tracer."""
    return replace(command, preload=f"{command.preload} {runner.build}/bench/idle_thread.so",
                   env={**command.env, "IDLE_THREAD_IN": Path(program).name})
