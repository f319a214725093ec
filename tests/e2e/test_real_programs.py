"""Installed programs give the same output and status when traced, with no unmatched event."""
import pytest

from checks import redis_server, wait_until
from harness import ROOT, TIMEOUT_S, Trace, preloaded, record, run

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
    assert summary["complete"], summary["warnings"]


@pytest.mark.parametrize("name", COMMANDS)
def test_real_program_behaves_as_untraced(tmp_path, name):
    env = {**GIT_IDENTITY, "HOME": tmp_path, "PYTHONMALLOC": "malloc"}
    for directory in ("plain", "traced"):
        (tmp_path / directory).mkdir()
    plain = run(*COMMANDS[name], cwd=tmp_path / "plain", env=env, status=None)
    trace = record(tmp_path / "traced", *COMMANDS[name], env=env, status=plain.returncode)
    assert plain.stdout and (trace.result.stdout, trace.result.stderr) == (plain.stdout, "")
    assert_all_matched(trace.json("summary"))


def test_redis_serves_and_saves_in_the_background(tmp_path):
    def client(program, *arguments):
        return run(program, "-s", "redis.sock", *arguments, cwd=tmp_path).stdout

    load = ["redis-benchmark", "-q", "-n", 4000, "-r", 500, "-P", 8, "-t"]
    with redis_server(tmp_path, preloaded()) as server:
        client(*load, "set,lpush")
        client("redis-cli", "bgsave")
        client(*load, "get,incr")
        wait_until(lambda: "rdb_bgsave_in_progress:0" in client("redis-cli", "info"))
        assert client("redis-cli", "llen", "mylist") == "4000\n"
        client("redis-cli", "shutdown", "nosave")
        assert server.wait(timeout=TIMEOUT_S) == 0
    run("redis-check-rdb", tmp_path / "dump.rdb")
    summary = Trace(tmp_path / "trace.zst").json("summary")
    assert len(summary["processes"]) >= 2
    assert_all_matched(summary)
