"""Attaching to servers under load, many times over, and what a process pays outside of that."""
import contextlib
import json
import os
import signal
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from recording import print_unit_costs
from report import Targets, print_table
from runner import Runner, Runs
from workload_commands import Redis, free_port

ROOT = Path(__file__).resolve().parent.parent
PATIENCE_S = 60
NGINX_SETTINGS = """daemon off; worker_processes 2; user nobody nogroup; pid nginx.pid; events {}
error_log stderr;
http { access_log off; keepalive_requests 1000000000;
       server { listen 127.0.0.1:PORT; location / { return 200 "answer"; } } }"""


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    ask: Callable[[], bool]  # makes a request; true if the answer is right


class Client(threading.Thread):
    """Makes one request after another, and notes the longest wait."""

    def __init__(self, server: Server) -> None:
        super().__init__(daemon=True)
        self.server, self.is_over = server, False
        self.requests, self.failures, self.longest_s = 0, 0, 0.0

    def run(self) -> None:
        while not self.is_over:
            start_s = time.perf_counter()
            try:
                self.failures += not self.server.ask()
            except OSError:
                self.failures += 1
                return
            self.requests += 1
            self.longest_s = max(self.longest_s, time.perf_counter() - start_s)

    def take_longest_ms(self) -> float:
        longest_s, self.longest_s = self.longest_s, 0.0
        return longest_s * 1e3


@contextlib.contextmanager
def running(arguments: list[str], scratch: Path,
            env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(arguments, cwd=scratch, env={**os.environ, **(env or {})}, bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          start_new_session=True) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def asker(port: str, request: bytes, answer_end: bytes) -> Callable[[], bool]:
    deadline = time.monotonic() + PATIENCE_S
    connection = socket.socket()
    while connection.connect_ex(("127.0.0.1", int(port))) and time.monotonic() < deadline:
        time.sleep(0.01)
    connection.settimeout(PATIENCE_S)

    def ask() -> bool:
        connection.sendall(request)
        return connection.recv(4096).endswith(answer_end)
    return ask


@contextlib.contextmanager
def redis(runner: Runner) -> Iterator[Server]:
    server = Redis(runner.scratch)
    with running(server.command("--loglevel", "warning").arguments, runner.scratch) as process:
        yield Server(process, asker(server.port, b"set key value\r\n", b"+OK\r\n"))


@contextlib.contextmanager
def nginx(runner: Runner) -> Iterator[Server]:
    """From conda-forge, since Debian's package starts a service."""
    prefix, port = runner.build / "conda/nginx", free_port()
    subprocess.run([ROOT / "scripts/fetch-conda", prefix, "nginx"], check=True)
    (runner.scratch / "var/tmp/nginx").mkdir(parents=True, exist_ok=True)
    (runner.scratch / "nginx.conf").write_text(NGINX_SETTINGS.replace("PORT", port))
    with running([f"{prefix}/sbin/nginx", "-p", str(runner.scratch), "-c", "nginx.conf", "-e",
                  "stderr"], runner.scratch) as process:
        yield Server(process, asker(port, b"GET / HTTP/1.1\r\nHost: here\r\n\r\n", b"answer"))


@contextlib.contextmanager
def churn(runner: Runner) -> Iterator[Server]:
    """Its threads check their blocks, their registers and errno. The first thread echoes."""
    with running(runner.program("attached_host", "churns", 8).arguments, runner.scratch) as process:
        def ask() -> bool:
            assert process.stdin and process.stdout
            return process.stdin.write(b".") == 1 and process.stdout.read(1) == b"."
        assert process.stdout
        process.stdout.readline()
        yield Server(process, ask)


def attach(runner: Runner, pid: int, duration: str, *options: str) -> bool:
    """True if all went well, without a warning."""
    result = subprocess.run(
        [runner.build / "spananalyze", "attach", "--for", duration, "-o",
         runner.trace_path("attached"), *options, str(pid)],
        stderr=subprocess.PIPE, text=True, timeout=PATIENCE_S, check=False)
    is_clean = result.returncode == 0 and "warning" not in result.stderr
    if not is_clean:
        print(result.stderr)
    return is_clean


def repeated(runner: Runner, targets: Targets) -> None:
    count, rows = runner.scaled(1000), []
    for start in redis, nginx, churn:
        with start(runner) as server:
            client = Client(server)
            client.start()
            waits_ms, calm_ms, failed = [], [], 0
            for _ in range(count):
                time.sleep(0.02)
                calm_ms.append(client.take_longest_ms())
                failed += not attach(runner, server.process.pid, "10ms", "--children")
                waits_ms.append(client.take_longest_ms())
            client.is_over = True
            client.join()
            failed += server.process.poll() is not None
        rows.append([start.__name__, count, failed, f"{client.requests:,}", client.failures,
                     f"{statistics.median(waits_ms):.1f}", f"{max(waits_ms):.1f}",
                     f"{statistics.median(calm_ms):.1f}", f"{max(calm_ms):.1f}"])
        targets.at_most(f"{start.__name__}: failed attaches and requests",
                        failed + client.failures, 0)
    print_table("Attaches under load. The pause is a client's longest wait, in ms",
                "server | attaches | failed | requests | failed | median pause | longest | "
                "median between attaches | longest", rows)


def planted_leak(runner: Runner, targets: Targets) -> None:
    server, module = Redis(runner.scratch), runner.build / "bench/lookup.so"
    load = server.client("redis-benchmark", "-q", "-l", "-r", 10000)
    with running(server.command("--loadmodule", str(module)).arguments, runner.scratch) as process:
        server.wait()
        with running([*load, "lookup"], runner.scratch), \
                running([*load, "-t", "set,get,lpush,lpop"], runner.scratch):
            attach(runner, process.pid, "10s")
    findings = json.loads(subprocess.run(runner.analyzer("attached", "leaks", "--json").arguments,
                                         check=True, stdout=subprocess.PIPE).stdout)["findings"]
    places = [next((f"{Path(frame['file']).name}:{frame['line']}" for frame in finding["stack"]
                    if frame["line"]), "") for finding in findings]
    print_table("A redis that loses a block in 1% of lookups, after 10 s of attach",
                "first finding | certainty | at | lost blocks",
                [[findings[0]["verdict"], findings[0]["certainty"], places[0],
                  findings[0]["lost_blocks"]]])
    targets.at_most("findings before the planted leak",
                    [place.startswith("lookup_module") for place in places + ["lookup_module"]]
                    .index(True), 0)


def at_rest(runner: Runner, targets: Targets) -> None:
    """Each run waits, with an allocation now and then, until its input ends. Then it is timed."""
    pairs = runner.scaled(40_000_000)
    command = runner.program("churn", 1, pairs, "waits")
    dormant = {"LD_PRELOAD": str(runner.build / "libspantrace.so"), "SPANTRACE_START": "off"}
    cases: dict[str, tuple[dict[str, str], bool]] = {
        "untraced": ({}, False), "dormant": (dormant, False),
        "after a detach": ({}, True), "dormant, after a detach": (dormant, True)}
    runs = {name: Runs() for name in cases}
    for _ in range(runner.rounds):
        for name, (env, attaches) in cases.items():
            with running(command.arguments, runner.scratch, env) as process:
                assert process.stdin and process.stdout
                process.stdout.readline()
                if attaches and not attach(runner, process.pid, "10ms"):
                    raise RuntimeError("attach failed")
                start_s = time.perf_counter()
                process.stdin.close()
                process.wait()
                runs[name].wall_s.append(time.perf_counter() - start_s)
    print_unit_costs("Churn while nothing is recorded", "ns for a malloc and a free", runs,
                     1e9 / pairs)
    plain = runs.pop("untraced")
    for name, run in runs.items():
        targets.at_most(f"{name}: ns added to a malloc and a free, fastest runs",
                        (run.least_wall - plain.least_wall) * 1e9 / pairs, 3)
