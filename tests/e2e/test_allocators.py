"""The allocators' own functions are seen, or else the trace says that it is not complete."""
import os
import re
from pathlib import Path

import pytest

from checks import (ALLOCATORS, assert_churned, assert_healthy, assert_warns, churned, heap,
                    installed_allocator, library, scenario)
from harness import LIBSPANTRACE, build, record, run

pytestmark = pytest.mark.recorder

OWN_FUNCTIONS = {"jemalloc": "mallocx", "tcmalloc": "tc_malloc", "mimalloc": "mi_malloc"}
CURRENT = ["current tcmalloc", "current mimalloc"]


def allocator_path(name):
    if name not in CURRENT:
        return "" if name == "glibc" else installed_allocator(name)
    if "CURRENT_ALLOCATORS_PREFIX" not in os.environ:
        pytest.skip("CURRENT_ALLOCATORS_PREFIX does not name current allocators")
    folder = Path(os.environ["CURRENT_ALLOCATORS_PREFIX"]) / "lib"
    return min(folder.glob(f"{ALLOCATORS[name.split()[1]]}.so.*"))


def entry_points(directory, name, allocator, **env):
    env = {"LD_PRELOAD": f"{LIBSPANTRACE} {allocator_path(allocator)}", **env}
    return scenario(directory, "entry_points.c", name, env=env)


@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS, *CURRENT])
def test_every_entry_point_counts_once(tmp_path, allocator):
    trace = entry_points(tmp_path, "all", allocator)
    expected = {name: (2, 256, 2, 256) if moves else churned(1, 192)
                for name, *moves in map(str.split, trace.result.stdout.splitlines())}
    assert OWN_FUNCTIONS.get(allocator.split()[-1], "__libc_malloc") in expected
    assert {path[0]: heap(node["self"]) for path, node in trace.nodes().items() if path} == expected
    assert_healthy(trace)


@pytest.mark.parametrize("allocator", [*ALLOCATORS, *CURRENT])
def test_no_function_that_allocates_or_frees_lacks_a_hook(allocator):
    def functions(path):
        lines = run("nm", "-D", "--defined-only", path).stdout.splitlines()
        return {line.split()[2].split("@")[0] for line in lines if line.split()[1] in "TWi"}

    harmless = (r".*(size|_new|_heap_new_in_arena|_deferred_free|_new_mode|_heap_delete|_wdupenv_s"
                r"|_sys_alloc|_stats|_stats_print|_min_alignment|_heap_new_ex|_subproc_delete)$"
                r"|_Z|(tc_)?nallocx|sallocx|Malloc|TCMalloc")
    named = {name for name in functions(allocator_path(allocator))
             if re.search("alloc|free|dup|new|delete|align|expand", name)}
    assert len(named) > 10
    unhooked = named - functions(LIBSPANTRACE)
    assert [name for name in unhooked if not re.match(harmless, name)] == []


@pytest.mark.parametrize("allocator", ["mimalloc", "current mimalloc"])
def test_destroyed_heap_frees_its_blocks(tmp_path, allocator):
    trace = entry_points(tmp_path, "destroyed_heap", allocator)
    assert_churned(trace, "work", 1000, 100)
    assert_healthy(trace)


def leaking(allocator, *flags):
    return build("leaking_by_name.c", f"-DALLOCATE={OWN_FUNCTIONS[allocator]}", *flags)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_leak_through_an_allocators_own_name_fails_a_limit(tmp_path, allocator):
    trace = record(tmp_path, leaking(allocator, installed_allocator(allocator)))
    assert trace.node("work")["self"]["live_bytes"] == 20_000_000
    assert_healthy(trace)
    trace.run("check", "--max-peak", "1M", status=1)


@pytest.mark.parametrize("allocator", ["tcmalloc", "mimalloc"])
def test_allocator_that_comes_with_a_plugin_makes_the_trace_incomplete(tmp_path, allocator):
    plugin = leaking(allocator, "-shared", "-fPIC", installed_allocator(allocator))
    trace = scenario(tmp_path, "plugin_runner.c", plugin)
    assert_warns(trace, f"uses an allocator inside {ALLOCATORS[allocator]}")
    trace.run("check", "--max-peak", "1G", status=1)


def test_function_of_a_later_mimalloc_makes_the_trace_incomplete(tmp_path):
    allocator = library("future_allocator.c", name="libmimalloc.so")
    trace = record(tmp_path, build("leaking_by_name.c", "-DALLOCATE=mi_future_alloc", allocator))
    assert_warns(trace, "calls mi_future_alloc, which has no hook")
    assert not trace.json("summary")["complete"]


@pytest.mark.parametrize("unloads", [None, 1])
def test_deep_binding_makes_the_trace_incomplete_even_if_no_block_changes_hands(tmp_path, unloads):
    plugin = library("own_new_plugin.cpp", name="deep.so")
    trace = scenario(tmp_path, "plugin_runner.c", plugin, env={"DEEP": 1, "CLOSE": unloads})
    assert_warns(trace, "loaded deep.so, which calls the C library's malloc directly")
    assert not trace.json("summary")["complete"]


def test_length_of_an_unmapped_range_counts_in_whole_pages(tmp_path):
    totals = scenario(tmp_path, "partial_unmap.c").json("summary", "--pool", "mmap")["totals"]
    assert (totals["allocations"], totals["live_blocks"], totals["live_bytes"]) == (4, 0, 0)
