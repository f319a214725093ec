"""The dynamic loader: its locks, its own allocations, and code that comes and goes."""
import shutil

import pytest

from checks import assert_churned, assert_healthy, assert_warns, function_bytes, library, scenario
from harness import LIBSPANTRACE, build, record

pytestmark = pytest.mark.recorder


def test_allocating_while_another_thread_holds_the_loader_lock_does_not_hang(tmp_path):
    trace = scenario(tmp_path, "loader_host.c", "inside_callback")
    assert_churned(trace, "callback", 10, 30)
    assert_churned(trace, "other", 10, 40)


def test_allocating_during_dlopen_does_not_hang(tmp_path):
    trace = scenario(tmp_path, "loader_host.c", "during_dlopen", library("loader_plugin.c"))
    assert_churned(trace, "other", 200000, 40)
    assert_healthy(trace)


# Loading libunwind is the one part of the start that calls dlsym.
@pytest.mark.parametrize("unwind", ["rules", "libunwind"])
def test_blocks_from_before_start_up_can_be_freed_after_exit(tmp_path, unwind):
    env = {"LD_PRELOAD": f"{LIBSPANTRACE} {library('early_and_late.c', '-O2')}",
           "SPANTRACE_UNWIND": unwind}
    trace = scenario(tmp_path, "families.c", "child", env=env)
    rows = {row["name"]: row for row in trace.json("flat", "--by", "stack")["rows"]}
    assert rows["allocate_early"]["self"]["allocated_bytes"] == 5000
    assert assert_healthy(trace)["totals"]["live_bytes"] == 0


def test_thread_local_data_of_plugins_does_not_recurse(tmp_path):
    # More than the 14 spare entries, so the loader also reallocates each thread's table.
    plugins = [shutil.copy(library("loader_plugin.c"), tmp_path / f"{i}.so") for i in range(20)]
    trace = scenario(tmp_path, "loader_host.c", "thread_local_data", *plugins)
    rows = trace.json("flat", "--by", "stack")["rows"]
    assert sum(row["self"]["allocated_bytes"] for row in rows
               if row["name"] == "plugin_block") == 2 * 20 * 1001
    assert_healthy(trace)


def test_dlopen_by_bare_name_uses_the_callers_runpath(tmp_path):
    plugin = library("loader_plugin.c", name="libbare.so")
    host = build("loader_host.c", f"-Wl,--enable-new-dtags,-rpath,{plugin.parent}")
    assert function_bytes(record(tmp_path, host, "bare_name", plugin.name))["plugin_block"] >= 1001


def test_deepbind_plugin_gives_a_report_of_unmatched_events(tmp_path):
    trace = scenario(tmp_path, "loader_host.c", "deep_binding", library("loader_plugin.c"))
    assert_warns(trace, "unmatched frees?")
    assert_warns(trace, "loaded loader_plugin, which calls the C library's malloc directly")
    assert not trace.json("summary")["complete"]
    assert trace.node("after")["self"]["allocated_bytes"] == 900


@pytest.mark.parametrize("env, size", [
    ({}, 1000), ({"SPANTRACE_SAMPLE": "256K", "HUGE": 1}, 10_000_000)], ids=["whole", "sampled"])
def test_plugins_at_one_address_are_each_blamed_for_their_own(tmp_path, env, size):
    plugins = [library("loader_plugin.c", f"-DOWNER=owner_{letter}") for letter in "abc"]
    trace = scenario(tmp_path, "loader_host.c", "same_address", *plugins, env=env)
    assert len(set(trace.result.stdout.split())) < 3, "no address was used twice"
    rows = trace.json("flat", "--by", "stack")["rows"]
    assert {row["name"]: row["self"]["live_bytes"] for row in rows if "owner_" in row["name"]} == {
        "owner_a": size, "owner_b": 2 * size, "owner_c": 3 * size}
