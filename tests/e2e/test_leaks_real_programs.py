"""Verdicts on installed programs, which nobody wrote for the rules."""
import shutil

import pytest

from harness import Trace, preloaded, record, run, started


def accused(trace):
    return [each for each in trace.json("leaks")["findings"] if "growth" in each]


def functions(finding):
    return [frame["function"] for frame in finding["stack"]]


def test_redis_is_accused_only_once_its_keys_are_ever_new(tmp_path):
    trace = Trace(tmp_path / "trace.zst")
    load = ["redis-benchmark", "-s", "redis.sock", "-q", "-c", 4, "-P", 16, "-n", 20_000]
    with started("redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                 cwd=tmp_path, env=preloaded()) as server:
        assert any("ready to accept" in line.lower() for line in server.stdout)
        run(*load, "-t", "set,get", "-r", 500, cwd=tmp_path)
        assert accused(trace) == []
        run(*load, "-t", "set", "-r", 1_000_000_000, cwd=tmp_path)
        assert any("dbAdd" in functions(each) for each in accused(trace))


@pytest.mark.parametrize("slots, grows", [(2000, False), (10**9, True)])
def test_table_in_a_collected_heap_is_accused_if_it_has_no_bound(tmp_path, slots, grows):
    script = f"""local kept = {{}}
        for i = 1, 150000 do
            local item = {{i, i}}
            if i % 10 == 0 then kept[i // 10 % {slots} + 1] = item end
        end"""
    assert bool(accused(record(tmp_path, "lua5.4", "-e", script))) == grows


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_shell_that_starts_a_program_is_not_accused(tmp_path, shell):
    variables = {f"SETTING_{number}": number for number in range(100)}
    assert accused(record(tmp_path, shell, "-c", "/bin/true; true", env=variables)) == []


def test_interpreter_that_only_starts_is_not_accused(tmp_path):
    trace = record(tmp_path, "/usr/bin/python3", "-c", "import json, re",
                   env={"PYTHONMALLOC": "malloc"})
    assert accused(trace) == []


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
    findings = accused(record(tmp_path, "./forget"))
    assert [(each["verdict"], each["stack"][0]["line"]) for each in findings] == \
        [("growing", 5), ("leaked", 4)]
