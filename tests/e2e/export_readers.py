"""Runs the real reader of each export on a local file, and parses what it shows."""
import collections
import contextlib
import html
import json
import re
import tempfile
from pathlib import Path

from checks import wait_until
from harness import ROOT, run

READERS = Path(__file__).parent / "readers"
FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PROFILER_CLI = ROOT / "node_modules/.bin/profiler-cli"
SESSION = "export"


def export(trace, format, *options, name=None):
    """The file, and what the command said on stderr."""
    path = trace.path.with_name(name or f"export.{format}")
    result = trace.run("export", "--format", format, "-o", path, *options)
    assert result.stdout == ""
    return path, result.stderr


def number(text):
    return 0 if text == "." else int(text.replace(",", "").rstrip("B"))


def flamegraph(path):
    """The sum of the widths of each name's boxes; "all" is the whole."""
    result = run("perl", FLAMEGRAPH, "--minwidth", "0", path)
    assert result.stderr == ""  # it counts the lines that it ignored there
    widths = collections.Counter()
    for name, width in re.findall(r"<title>(.*) \(([\d,]+) samples, .*?\)</title>", result.stdout):
        widths[html.unescape(name)] += number(width)
    return widths


def speedscope(path):
    """The self weight of each frame, over all threads."""
    script = READERS / "speedscope.mjs"
    saved = json.loads(run("node", script, path).stdout)
    weights = collections.Counter()
    for profile in saved["profiles"]:
        stack, since = [], 0
        for event in profile["events"]:
            if stack:
                weights[saved["shared"]["frames"][stack[-1]]["name"]] += event["at"] - since
            stack = stack + [event["frame"]] if event["type"] == "O" else stack[:-1]
            since = event["at"]
    return weights


def devtools(path):
    """The threads, each with the events that found a place in its tree."""
    result = run("node", READERS / "trace_engine.mjs", path)
    assert result.stderr == ""
    return json.loads(result.stdout)


def pprof(path, *options):
    result = run("go", "tool", "pprof", "-symbolize=none", *options, path)
    assert result.stderr == ""
    return result.stdout


def pprof_top(path, sample_type, *options):
    """The total, and (flat, cumulative) by name."""
    unit = ["-unit=B"] if sample_type.endswith("space") else []
    text = pprof(path, "-top", "-nodefraction=0", f"-sample_index={sample_type}", *unit, *options)
    rows = re.findall(r"^ *(\d+B?) +\S+% +\S+% +(\d+B?) +\S+% +(.*)$", text, re.M)
    total = number(re.search(r"of (\d+B?) total", text)[1])
    return total, {name: (number(flat), number(cumulative)) for flat, cumulative, name in rows}


def callgrind_annotate(path, *options):
    """Costs by event, for "PROGRAM TOTALS" and each function; and the whole text."""
    result = run("callgrind_annotate", "--threshold=100", "--show-percs=no", *options, path,
                 cwd=path.parent)
    assert result.stderr == ""
    events = re.search(r"Events shown: *(.*)", result.stdout)[1].split()
    rows = {}
    for line in result.stdout.split("-- Auto-annotated")[0].splitlines():
        *values, place = line.split(None, len(events)) or [""]
        if len(values) == len(events) and re.fullmatch(r"[\d,.]+", values[0]):
            name = re.sub(r"^[^:]*:", "", place)
            rows.setdefault(name, collections.Counter()).update(
                dict(zip(events, map(number, values))))
    return rows, result.stdout


class FirefoxProfiler:
    """A session of the Firefox Profiler's command line."""

    def __init__(self, directory):
        self.env = {"PROFILER_CLI_SESSION_DIR": directory}
        self.answers = {}  # each command takes half a second to start

    def run(self, *arguments, **options):
        return run(PROFILER_CLI, *arguments, env=self.env, **options)

    def json(self, *arguments):
        if arguments not in self.answers:
            self.answers[arguments] = json.loads(self.run(*arguments, "--json").stdout)
        return self.answers[arguments]

    def threads(self):
        return self.json("thread", "list", "--sort", "index")["threads"]

    def functions(self, thread, strategy="timing"):
        """(self, total) by name, in milliseconds or bytes."""
        rows = self.json("thread", "functions", "--thread", thread["threadHandle"], "--limit", 0,
                         "--strategy", strategy)["functions"]
        sums = collections.defaultdict(lambda: (0, 0))
        for row in rows:
            own, total = sums[row["name"]]
            sums[row["name"]] = own + row["selfSamples"], total + row["totalSamples"]
        return dict(sums)

    def sum(self, thread, strategy):
        return sum(own for own, _ in self.functions(thread, strategy).values())

    def markers(self, thread):
        return self.json("thread", "markers", "--thread", thread["threadHandle"], "--list",
                         "--limit", 0)["flatMarkers"]


@contextlib.contextmanager
def firefox_profiler(path):
    # Only a profile that says it has no symbols makes the reader ask a symbol server.
    assert json.loads(path.read_bytes())["meta"]["symbolicated"] is True
    with tempfile.TemporaryDirectory() as directory:  # a socket's path must be short
        session = FirefoxProfiler(directory)
        try:
            # On a busy machine `load` stops waiting, with an error, while its daemon goes on.
            if session.run("load", path, "--session", SESSION, status=None).returncode != 0:
                wait_until(lambda: session.run("status", "--session", SESSION,
                                               status=None).returncode == 0)
                session.run("session", "use", SESSION)
            yield session
        finally:
            session.run("stop", "--all", status=None)  # it fails if the daemon is slow to go
