"""Verdicts on installed programs, which nobody wrote for the rules."""
import re
import shutil

import pytest

from checks import library, record_steadily, redis_server, steady_clock
from harness import Trace, run
from leak_cases import QUICK, functions, suspects


def accused(trace, **options):
    assert trace.json("summary", **options)["totals"]["allocations"] > 100  # it was really traced
    return suspects(trace.json("leaks", **options))


@pytest.mark.parametrize("case", QUICK)
def test_hard_case_gets_the_right_verdicts(tmp_path, case):
    case(tmp_path)


def test_redis_is_accused_only_once_its_keys_are_ever_new(tmp_path):
    trace = Trace(tmp_path / "trace.zst")
    load = ["redis-benchmark", "-s", "redis.sock", "-q", "-c", 1, "-P", 16, "-n", 20_000]
    clock = steady_clock()
    # A running process lasts until the analyzer's own reading of the clock.
    analyzer_clock = {**clock, "LD_PRELOAD": library("steady_clock.c", "-O2")}
    with redis_server(tmp_path, clock):
        run(*load, "-t", "set,get", "-r", 500, cwd=tmp_path)
        assert accused(trace, env=analyzer_clock) == []
        run(*load, "-t", "set", "-r", 1_000_000_000, cwd=tmp_path)
        assert any("dictAddRaw" in stack or "kvstoreDictAddRaw" in stack
                   for stack in map(functions, accused(trace, env=analyzer_clock)))


@pytest.mark.parametrize("slots, grows", [(2000, False), (10**9, True)])
def test_table_in_a_collected_heap_is_accused_if_it_has_no_bound(tmp_path, slots, grows):
    script = f"""local kept = {{}}
        for i = 1, 150000 do
            local item = {{i, i}}
            if i % 10 == 0 then kept[i // 10 % {slots} + 1] = item end
        end"""
    assert bool(accused(record_steadily(tmp_path, "lua5.4", "-e", script))) == grows


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_shell_that_starts_a_program_is_not_suspected_without_a_scan(tmp_path, shell):
    variables = {"SPANTRACE_SCAN": "off", **{f"SETTING_{number}": number for number in range(100)}}
    assert accused(record_steadily(tmp_path, shell, "-c", "/bin/true; true", env=variables)) == []


@pytest.mark.parametrize("scan", ["auto", "off"])
def test_interpreter_that_only_starts_passes_the_gate(tmp_path, scan):
    trace = record_steadily(tmp_path, "/usr/bin/python3", "-c", "import json, re",
                            env={"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": 1,
                                 "SPANTRACE_SCAN": scan})
    # From 3.12 it loses its immortal strings as it ends, which valgrind finds too.
    loses = scan == "auto" and int(run("/usr/bin/python3", "-V").stdout.split(".")[1]) >= 12
    trace.run("leaks", "--fail-on", "growing" if loses else "leaked,growing")


def test_callers_go_on_to_the_module_that_called_into_the_interpreter(tmp_path):
    script = """import ctypes, sqlite3
def deeply(depth):
    return next(map(deeply, [depth - 1])) if depth else str(id(lose)) * 100
def lose():
    text = deeply(3)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(text))
database = sqlite3.connect(":memory:")
database.create_function("lose", 0, lose)
for _ in range(500):
    database.execute("select lose()")"""
    trace = record_steadily(tmp_path, "/usr/bin/python3", "-c", script)
    text = trace.text("leaks", "--top", 1, env={"COLUMNS": 999})
    assert re.search(r"called from .* < … < _sqlite3", text)


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust_leak_is_blamed_on_the_programs_own_line(tmp_path, mangling):
    (tmp_path / "forget.rs").write_text("""fn main() {
        let mut index = std::collections::HashMap::new();
        for i in 0..5000 {
            std::mem::forget(format!("request {}", i));
            index.insert(i, vec![0u8; 100]);
        }
    }""")
    run("rustc", "-g", *mangling, "forget.rs", cwd=tmp_path)
    findings = accused(record_steadily(tmp_path, "./forget"))
    assert [(each["verdict"], each["stack"][0]["line"]) for each in findings] == \
        [("growing", 5), ("leaked", 4)]
