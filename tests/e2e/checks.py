"""Assertions and helpers that the tests of the recorder share."""
import contextlib
import functools
import json
import os
import re
import shutil
import struct
import tempfile
import time
from pathlib import Path

import pytest

from harness import LIBSPANTRACE, PROGRAMS, TIMEOUT_S, build, record, run, started

STATUS_UNSUPPORTED = 77
# valgrind would guess at inner pointers, and put its heap below 4 GiB, where a hash or the loader's
# count of cycles can pass for a pointer.
LEAK_ORACLE = ["valgrind", "--leak-check-heuristics=none", "--aspace-minaddr=0x200000000"]
ENTRY_CHUNK, ENTRY_PROCESS, ENTRY_NOTICE, ENTRY_KEYFRAME = 1, 2, 8, 16
NOTICE_STACKS_CHECKED, NOTICE_STACKS_DIFFERED = 3, 4

ALLOCATORS = {"jemalloc": "libjemalloc", "tcmalloc": "libtcmalloc_minimal",
              "mimalloc": "libmimalloc"}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes its user id")


def scenario(directory, source, *arguments, **options):
    """Traces a test program that must succeed, or skips if the machine does not allow it."""
    trace = record(directory, build(source), *arguments, status=None, **options)
    if trace.result.returncode == STATUS_UNSUPPORTED:
        pytest.skip("not supported on this machine")
    assert trace.result.returncode == 0, trace.result.stderr
    return trace


def library(source, *flags, name=None):
    return build(source, "-shared", "-fPIC", *flags, name=name)


def with_cores(count):
    """Variables under which the analyzer uses so many cores, whatever the machine has."""
    return {"LD_PRELOAD": library("given_cores.c"), "CORES": count}


@functools.lru_cache(maxsize=None)
def clock_folder():
    return tempfile.TemporaryDirectory()


def steady_clock(step_ns=50, **env):
    """Variables for `record`, with `env`, under which times do not depend on the machine.

    Each reading of the clock, so about each event, takes `step_ns`, and usleep takes just what it
    asks for. See tests/programs/steady_clock.c.
    """
    descriptor, path = tempfile.mkstemp(dir=clock_folder().name)
    with open(descriptor, "wb") as counter:
        counter.write(bytes(8))
    return {"LD_PRELOAD": f"{LIBSPANTRACE} {library('steady_clock.c', '-O2')}",
            "SPANTRACE_CLOCK": "monotonic", "STEADY_CLOCK_FILE": path,
            "STEADY_CLOCK_STEP_NS": step_ns, **env}


def record_steadily(directory, *command, env=None, step_ns=50, **options):
    """As `record`, under the steady clock."""
    return record(directory, *command, env=steady_clock(step_ns, **(env or {})), **options)


FRESH_SOURCE = """#include <stdlib.h>
void *volatile kept;
int main(void) {
    for (int i = 0; i < 100; i++)
        kept = malloc(1000); // <b>lost</b>
    free(kept = malloc(7));
}
"""


def record_fresh_source(directory, text=FRESH_SOURCE, name="fresh.c"):
    """The source is written now, since a cached program may be older than the checkout."""
    (directory / name).write_bytes(text.encode())
    run("gcc", "-g", "-O0", "-xc", name, "-o", "fresh", cwd=directory)
    return record(directory, directory / "fresh")


@functools.lru_cache(maxsize=None)
def installed_allocator(name):
    """The path of the library of one of ALLOCATORS, whichever its soname is."""
    folders = re.search(r"^libraries: =(.*)", run("gcc", "-print-search-dirs").stdout, re.M)[1]
    for folder in folders.split(":"):
        for path in sorted(Path(folder).resolve().glob(f"{ALLOCATORS[name]}.so.*")):
            return path
    pytest.fail(f"{name} is not installed: there is no {ALLOCATORS[name]}.so.* in {folders}")


@contextlib.contextmanager
def redis_server(directory, env, *options):
    """Yields a server that listens on redis.sock in `directory`."""
    # It is the same program as redis-check-rdb, whose package starts no service.
    program = directory / "redis-server"
    program.symlink_to(shutil.which("redis-check-rdb"))
    with started(program, "--port", 0, "--unixsocket", "redis.sock", "--save", "", *options,
                 cwd=directory, env=env) as server:
        assert any("ready to accept" in line.lower() for line in server.stdout)
        yield server


@contextlib.contextmanager
def perf_maps():
    """Yields a list for the pids whose maps in /tmp are to be removed afterwards."""
    pids = []
    try:
        yield pids
    finally:
        for pid in pids:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def record_and_remove_maps(directory, *command, **options):
    """As `record`. The names must then come from the trace."""
    with perf_maps() as pids:
        trace = record(directory, *command, **options)
        pids += [next(varints(body)) for kind, body in entries(trace.path) if kind == ENTRY_PROCESS]
    return trace


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def marked_line(source, marker):
    """The number of the line of a test program that ends with "line: MARKER"."""
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"line: {marker}"))


def file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def heap(metrics):
    return tuple(metrics[key] for key in
                 ("allocations", "allocated_bytes", "deallocations", "freed_bytes"))


def counts_and_bytes(trace, *options):
    """The count and the self bytes of each span, by path."""
    return {path: (node["count"], node["self"]["allocated_bytes"])
            for path, node in trace.nodes("--by", "span", *options).items() if path}


def churned(count, size):
    """What `heap` gives for blocks that were all allocated and freed."""
    return count, count * size, count, count * size


def assert_churned(trace, span, count, size):
    assert heap(trace.node(span)["self"]) == churned(count, size)


def spun(ms):
    """Sampled time of a function that spun for `ms`: a sample at either end spans some ticks."""
    return pytest.approx(ms, abs=35)


def assert_healthy(trace):
    """Nothing is missing, unmatched or worth a warning. Returns the summary."""
    summary = trace.json("summary")
    assert (summary["complete"], summary["warnings"]) == (True, [])
    assert trace.result is None or "spantrace:" not in trace.result.stderr
    return summary


def warnings(trace):
    return json.dumps(trace.json("summary")["warnings"]).lower()


def assert_warns(trace, phrase):
    """One of the summary's warnings holds `phrase`, a regular expression, as whole words."""
    found = trace.json("summary")["warnings"]
    assert any(re.search(rf"(?<!\w)(?:{phrase})(?!\w)", warning) for warning in found), found


def function_bytes(trace):
    """Bytes allocated in or below each function."""
    rows = trace.json("flat", "--by", "stack")["rows"]
    return {row["name"]: row["total"]["allocated_bytes"] for row in rows}


def fnv1a(data):
    check = 2166136261
    for byte in data:
        check = (check ^ byte) * 16777619 % 2**32
    return check


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield value
            value = shift = 0


def entries(path):
    """Yields the kind and body of each entry of a sound trace, by docs/internals/format.md."""
    data = path.read_bytes()
    magic, header_bytes, signature = struct.unpack_from("<II8s", data)
    assert (magic, signature) == (0x184D2A53, b"SPANTRAC")
    assert struct.unpack_from("<I", data, 60) == (fnv1a(data[:60]),)
    start = 8 + header_bytes
    while start < len(data):
        magic, frame_bytes, check, kind, packed_bytes = struct.unpack_from("<5I", data, start)
        end = start + 8 + frame_bytes
        assert (magic, check) == (0x184D2A54, fnv1a(data[start + 12:end]))
        yield kind, data[start + 48:end]
        start = end + packed_bytes
    assert start == len(data)


def keyframe_count(trace):
    return sum(kind == ENTRY_KEYFRAME for kind, _ in entries(trace.path))


def notice_count(trace, wanted):
    notices = (tuple(varints(body)) for kind, body in entries(trace.path) if kind == ENTRY_NOTICE)
    return sum(count for notice, count, *_ in notices if notice == wanted)
