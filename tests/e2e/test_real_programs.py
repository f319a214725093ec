"""Installed programs give the same output and status when traced, with no unmatched event."""
import re
import socket
import time

import pytest

from harness import ROOT, Trace, preloaded, record, run, started

pytestmark = pytest.mark.recorder

GIT_SCRIPT = """git init -q repository && cd repository && seq 2000 > numbers && git add . &&
git commit -qm first && seq 3 3000 > numbers && git commit -qam second && git gc -q &&
git log --stat && git fsck"""
GIT_IDENTITY = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in
                {"NAME": "test", "EMAIL": "test@example.org", "DATE": "2020-01-01T00:00Z"}.items()}
PYTHON_SCRIPT = """import multiprocessing
for method in "fork", "spawn":
    pool = multiprocessing.get_context(method).Pool(2)
    print(sum(pool.map(len, [str(n) for n in range(5000)])))
    pool.close()
    pool.join()
"""
NODE_SCRIPT = """const zlib = require('zlib');
const text = JSON.stringify(Array.from({length: 50000}, (_, n) => ({n})));
zlib.gzip(text, (error, packed) => { console.log(packed.length); process.exitCode = 4; });
"""
COMMANDS = {
    "make": ["sh", "-c", 'make -s -j4 -C "$0" CFLAGS=-O1 BUILD="$PWD" $(printf "$PWD/%s " "$@") && '
             "cat analyzer/analyze/support/*.o | cksum", ROOT,
             *(f"analyzer/analyze/support/{name}.o" for name in ("error", "id_map", "memory"))],
    "git": ["sh", "-c", GIT_SCRIPT],
    "perl": ["perl", "-e", 'my %h = map { $_ => "x" x ($_ % 99) } 1..20000; '
             'print length(join "", values %h), `echo child`; exit 3'],
    "python": ["/usr/bin/python3", "-c", PYTHON_SCRIPT],
    "node": ["node", "-e", NODE_SCRIPT],
}


def assert_all_matched(summary):
    assert summary["totals"]["allocations"] > 1000
    assert not re.search("match|damage|lost|missing", str(summary["warnings"]))


@pytest.mark.parametrize("name", COMMANDS)
def test_real_program_behaves_as_untraced(tmp_path, name):
    env = {**GIT_IDENTITY, "HOME": tmp_path, "PYTHONMALLOC": "malloc"}
    for directory in ("plain", "traced"):
        (tmp_path / directory).mkdir()
    plain = run(*COMMANDS[name], cwd=tmp_path / "plain", env=env, status=None)
    trace = record(tmp_path / "traced", *COMMANDS[name], env=env, status=plain.returncode)
    assert plain.stdout and (trace.result.stdout, trace.result.stderr) == (plain.stdout, "")
    assert_all_matched(trace.json("summary"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_redis_serves_and_saves_in_the_background(tmp_path):
    port = free_port()
    address = ["-h", "127.0.0.1", "-p", port]
    with started("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                 cwd=tmp_path, env=preloaded()) as server:
        assert any("Ready to accept" in line for line in server.stdout)
        run("redis-benchmark", *address, "-q", "-n", 4000, "-r", 500, "-P", 8, "-t", "set,lpush")
        run("redis-cli", *address, "bgsave")
        run("redis-benchmark", *address, "-q", "-n", 4000, "-r", 500, "-P", 8, "-t", "get,incr")
        for _ in range(1000):
            if "rdb_bgsave_in_progress:0" in run("redis-cli", *address, "info").stdout:
                break
            time.sleep(0.02)
        assert run("redis-cli", *address, "llen", "mylist").stdout == "4000\n"
        run("redis-cli", *address, "shutdown", "nosave")
        assert server.wait(timeout=30) == 0
    run("redis-check-rdb", tmp_path / "dump.rdb")
    summary = Trace(tmp_path / "trace.zst").json("summary")
    assert len(summary["processes"]) >= 2
    assert_all_matched(summary)
