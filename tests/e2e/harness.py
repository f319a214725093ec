"""Compiles test programs, traces commands and runs views.

    trace = record(tmp_path, build("blocks.c"), 3, env={"SPANTRACE_SAMPLE": "1K"})
    trace.node("work")["self"]["allocations"]
    trace.json("flat", "--by", "stack")["rows"]
    trace.text("summary")

SPANANALYZE and LIBSPANTRACE name the product under test, when it is not the one in build/.
"""
import contextlib
import fcntl
import hashlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
WORKLOADS = ROOT / "bench/workloads"
PYTHON_MODULE = {"PYTHONPATH": ROOT / "bindings/python", "PYTHONDONTWRITEBYTECODE": 1}
SPANANALYZE = Path(os.environ.get("SPANANALYZE", ROOT / "build/spananalyze")).resolve()
LIBSPANTRACE = Path(os.environ.get("LIBSPANTRACE", ROOT / "build/libspantrace.so")).resolve()
TIMEOUT_S = 300  # only a guard against hangs: a hundred times what the slowest command needs

# Of the caller's variables, commands get only those that find or configure the tools.
INHERITED = re.compile(r"PATH|TMPDIR|LD_LIBRARY_PATH|CHROMIUM|FIREFOX|(QEMU|RUSTUP|CARGO|GCOV)_.*"
                       r"|.*SAN_OPTIONS")
HOME = ROOT / "build/test-home"  # without the caller's .gitconfig, .sqliterc or .valgrindrc

# The analyzer prints this when a pass has taken ten seconds.
PROGRESS_LINE = re.compile(r"^spananalyze: [^:\n]+: \d+%\n", re.MULTILINE)

# -fno-builtin keeps every malloc and free that the source shows. Later flags override these.
DEFAULT_FLAGS = ["-O1", "-g", "-fno-builtin", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}/preload"]


def build(source, *flags, compiler=None, name=None):
    """Compiles a file of tests/programs/, or an absolute path, and returns the output's path.

    The output is shared between tests and runs: copy it before changing it.
    """
    source = PROGRAMS / source
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    command = [compiler, *DEFAULT_FLAGS, str(source), *map(str, flags)]
    digest = hashlib.sha256(repr((command, name)).encode())
    headers = {path for folder in (PROGRAMS, source.parent) for path in folder.glob("*.h")}
    for path in [source, *sorted({*headers, *ROOT.glob("preload/spantrace.h*")})]:
        digest.update(path.read_bytes())
    directory = ROOT / "build/test-programs" / digest.hexdigest()[:16]
    directory.mkdir(parents=True, exist_ok=True)
    output, finished = directory / (name or source.stem), directory / ".finished"
    with open(directory / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            run(*command, "-o", output, cwd=directory)
            finished.touch()
    return output


def environment(changes=None):
    """The same variables for every caller, with `changes`. A value of None removes a variable."""
    HOME.mkdir(parents=True, exist_ok=True)
    fixed = {"HOME": HOME, "LC_ALL": "C.UTF-8", "TZ": "UTC", "RUSTUP_HOME": Path.home() / ".rustup"}
    inherited = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
    merged = {**fixed, **inherited, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def preloaded(env=None):
    """Variables that trace a command. Sampling has a fixed seed, unless `env` gives one."""
    env = env or {}
    seed = {"SPANTRACE_SAMPLE_SEED": 1} if env.get("SPANTRACE_SAMPLE") else {}
    return {"LD_PRELOAD": LIBSPANTRACE, **seed, **env}


@contextlib.contextmanager
def started(*command, env=None, **options):
    """Yields a running Popen with text pipes. Leaving the block kills its process group."""
    defaults = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                "encoding": "utf-8", "errors": "surrogateescape"}
    arguments = [part if isinstance(part, bytes) else str(part) for part in command]
    with subprocess.Popen(arguments, env=environment(env), start_new_session=True,
                          **{**defaults, **options}) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(*command, status=0, input=None, timeout=TIMEOUT_S, **options):
    """Runs a command to its end and checks its status, unless that is None. Adds `pid`."""
    with started(*command, **options) as process:
        stdout, stderr = process.communicate(input, timeout=timeout)
    result = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
    result.pid = process.pid
    assert status in (None, result.returncode), \
        f"{result.args} ended with {result.returncode}, not {status}\n{stderr}"
    return result


def analyze(*arguments, **options):
    """Runs spananalyze, with the options of `run`."""
    result = run(SPANANALYZE, *arguments, **options)
    for report in ("Sanitizer:", "runtime error:"):
        assert report not in (result.stderr or ""), result.stderr
    result.stderr = result.stderr and PROGRESS_LINE.sub("", result.stderr)
    return result


class Trace:
    """A trace file. `result` is the traced command's CompletedProcess, if `record` ran it."""

    def __init__(self, path, result=None):
        self.path = Path(path)
        self.result = result

    def run(self, *arguments, **options):
        return analyze(*arguments, self.path, **options)

    def text(self, *arguments, **options):
        return self.run(*arguments, **options).stdout

    def json(self, view, *arguments, **options):
        text = self.text(view, "--json", *arguments, **options)
        return json.loads(text.encode(errors="surrogateescape").decode())  # must be valid UTF-8

    def nodes(self, *arguments):
        """The nodes of `graph`, by path as a tuple."""
        return {tuple(node["path"]): node for node in self.json("graph", *arguments)["nodes"]}

    def node(self, *path):
        return self.nodes("--by", "span")[path]


def record(directory, *command, env=None, **options):
    """Runs a command in `directory` under the preload, with the options of `run`."""
    result = run(*command, cwd=directory, env=preloaded(env), **options)
    return Trace(Path(directory) / "trace.zst", result)
