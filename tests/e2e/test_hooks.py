"""Every way to allocate is seen once, whichever allocator serves it."""
import re

import pytest

from checks import (ALLOCATORS, assert_churned, assert_healthy, churned, heap,
                    installed_allocator, library, scenario)
from harness import LIBSPANTRACE, WORKLOADS, build, record, run

pytestmark = pytest.mark.recorder

FORM_SIZES = {"malloc": 101, "calloc": 102, "realloc": 103, "reallocarray": 104,
              "posix_memalign": 105, "aligned_alloc": 256, "memalign": 107, "valloc": 108,
              "strdup": 10}


def heap_by_span(trace):
    return {path[0]: heap(node["self"]) for path, node in trace.nodes().items() if path}


def assert_every_c_form(trace):
    assert heap_by_span(trace) == {name: churned(1, size) for name, size in FORM_SIZES.items()}
    assert_healthy(trace)


def assert_every_new_form(trace):
    assert list(heap_by_span(trace).values()) == [churned(1, 192)] * 12
    assert_healthy(trace)


def test_every_c_call_counts_once_with_its_requested_size(tmp_path):
    assert_every_c_form(scenario(tmp_path, "heap_calls.c", "forms"))
    assert_churned(scenario(tmp_path, "heap_calls.c", "whole_pages"), "pvalloc", 1, 109)


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]], ids=["shared", "static"])
def test_every_new_and_delete_counts_once(tmp_path, flags):
    assert_every_new_form(record(tmp_path, build("new_forms.cpp", *flags)))


def test_zero_sizes_and_failed_calls_are_exact(tmp_path):
    trace = scenario(tmp_path, "heap_calls.c", "edges")
    nothing = (0, 0, 0, 0)
    assert heap_by_span(trace) == {
        "malloc zero": (1, 0, 0, 0), "free null": nothing, "realloc to zero": (1, 20, 1, 20),
        "realloc in place": (2, 190, 1, 100), "realloc moves": (2, 1000010, 1, 10),
        "realloc fails": (1, 30, 0, 0), "calloc overflows": nothing, "malloc fails": nothing,
        "bad alignment": nothing}
    assert assert_healthy(trace)["totals"]["live_bytes"] == 90 + 1000000 + 30


def test_calloc_that_calls_malloc_counts_once(tmp_path):
    env = {"LD_PRELOAD": f"{LIBSPANTRACE} {library('bump_allocator.c')}"}
    spans = heap_by_span(scenario(tmp_path, "heap_calls.c", "forms", env=env))
    for name in ("malloc", "calloc", "realloc", "reallocarray"):
        assert spans[name] == churned(1, FORM_SIZES[name])


@pytest.mark.parametrize("how", ["linked", "preloaded"])
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_other_allocators_are_seen_once_and_still_serve(tmp_path, allocator, how):
    def traced(source, *arguments):
        if how == "linked":
            program = build(source, "-Wl,--no-as-needed", installed_allocator(allocator))
            return record(tmp_path, program, *arguments)
        env = {"LD_PRELOAD": f"{LIBSPANTRACE} {installed_allocator(allocator)}"}
        return record(tmp_path, build(source), *arguments, env=env)

    assert_every_c_form(traced("heap_calls.c", "forms"))
    assert_every_new_form(traced("new_forms.cpp"))
    assert_churned(traced("other_allocator.cpp", "ownership"), "work", 2000, 64)


def test_mallocx_family_is_seen(tmp_path):
    program = build("other_allocator.cpp", "-Wl,--no-as-needed", installed_allocator("jemalloc"))
    trace = record(tmp_path, program, "jemalloc_calls")
    assert heap(trace.node("work")["self"]) == (4, 54300, 4, 54300)
    assert_healthy(trace)


def test_library_exports_only_hooks_and_span_calls():
    def defined(path):
        return {name.split("@")[0] for name in run("nm", "-D", "--defined-only", "-j",
                                                   path).stdout.split()}

    names = defined(LIBSPANTRACE)
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    wrapped = defined(libc).union(*(defined(installed_allocator(name)) for name in ALLOCATORS))
    ours = (r"spantrace_|__gmon_start__|GLIBC_|_Z(nw|na|dl|da)|__itt|Initialize|(mi|tc|free)_"
            r"|__aligned_alloc$")
    assert {"malloc", "free", "spantrace_begin", "_Znwm"} <= names
    assert [name for name in names - wrapped if not re.match(ours, name)] == []
    assert not {"dlopen", "dlsym", "backtrace", "memcpy"} & names


def test_library_brings_no_other_library_into_the_host():
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", LIBSPANTRACE).stdout)
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"lib(c|dl|pthread|gcc_s)\.|ld-", name)] == []


@pytest.mark.parametrize("command", [
    lambda: [build("heap_calls.c"), "forms"],
    lambda: [build("new_forms.cpp")],
    lambda: [build(WORKLOADS / "server.cpp")],
    lambda: ["sqlite3", ":memory:", "select max(hex(value)) from generate_series(1,999)"],
], ids=["c", "c++", "server", "sqlite"])
def test_totals_equal_valgrinds(tmp_path, command):
    report = run("valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no",
                 "--undef-value-errors=no", *command(), cwd=tmp_path).stderr.replace(",", "")
    expected = re.search(r"in use at exit: (?P<live_bytes>\d+) bytes in (?P<live_blocks>\d+) .*"
                         r"usage: (?P<allocations>\d+) allocs (?P<deallocations>\d+) frees "
                         r"(?P<allocated_bytes>\d+) bytes", report, re.DOTALL).groupdict()
    totals = assert_healthy(record(tmp_path, *command()))["totals"]
    assert {key: str(totals[key]) for key in expected} == expected
