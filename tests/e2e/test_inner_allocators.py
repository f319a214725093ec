"""An allocator inside the executable is traced like any other, or the trace says that it is not."""
import os
import shutil
from pathlib import Path

import pytest

from checks import assert_healthy, assert_warns, churned, function_bytes, heap, warnings
from harness import LIBSPANTRACE, PROGRAMS, build, record, run

BUMP = PROGRAMS / "bump_allocator.c"
JEMALLOC = ["-l:libjemalloc_pic.a", "-lm"]
WORK = (1012, 1000 * 100 + 4064 + 3000, 1002, 1000 * 100 + 4064)


def tcmalloc():
    if "CURRENT_ALLOCATORS_PREFIX" not in os.environ:
        pytest.skip("CURRENT_ALLOCATORS_PREFIX does not name current allocators")
    return [Path(os.environ["CURRENT_ALLOCATORS_PREFIX"]) / "lib/libtcmalloc_minimal.a",
            "-lstdc++", "-lm"]


def prefixed_jemalloc(directory):
    """As Rust's crates build it."""
    archive = run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
    names = run("nm", "--defined-only", "-gj", archive).stdout.split()
    (directory / "names").write_text("".join(f"{name} _rjem_{name}\n" for name in set(names)
                                             if not name.startswith(("_Z", "DW."))))
    run("objcopy", f"--redefine-syms={directory}/names", archive, directory / "renamed.a")
    return ["-DPREFIX=_rjem_", directory / "renamed.a", "-lm"]


@pytest.mark.parametrize("flags", [lambda _: JEMALLOC, prefixed_jemalloc, lambda _: tcmalloc(),
                                   lambda _: ["-DPREFIX=tc_", *tcmalloc()]],
                         ids=["jemalloc", "prefixed jemalloc", "tcmalloc", "tcmalloc's names"])
def test_linked_allocator_is_counted_and_its_losses_proven(tmp_path, flags):
    trace = record(tmp_path, build("linked_allocator.c", *flags(tmp_path)))
    assert heap(trace.node("work")["self"]) == WORK
    assert function_bytes(trace)["lose_blocks"] == 3000
    finding = trace.json("leaks")["findings"][0]
    assert (finding["stack"][0]["function"], finding["certainty"]) == ("lose_blocks", "proven")
    assert "malloc in the executable" in assert_healthy(trace)["processes"][0]["allocator"]


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_every_entry_point_counts_once(tmp_path, allocator):
    archive, *rest = JEMALLOC + ["-lstdc++"] if allocator == "jemalloc" else tcmalloc()
    trace = record(tmp_path, build("entry_points.c", "-rdynamic", "-Wl,--whole-archive", archive,
                                   "-Wl,--no-whole-archive", *rest), "all")
    expected = {name: (2, 256, 2, 256) if moves else churned(1, 192)
                for name, *moves in map(str.split, trace.result.stdout.splitlines())}
    assert {"mallocx", "tc_malloc"} & set(expected)
    assert {path[0]: heap(node["self"]) for path, node in trace.nodes().items() if path} == expected
    assert_healthy(trace)


@pytest.mark.recorder
@pytest.mark.parametrize("flags", [[], ["-s"], ["-no-pie"]], ids=str)
def test_programs_own_malloc_is_counted(tmp_path, flags):
    trace = record(tmp_path, build("linked_allocator.c", BUMP, "-O2", *flags))
    assert heap(trace.node("work")["self"]) == WORK
    assert_healthy(trace)


def test_sampling_estimates_a_linked_allocator(tmp_path):
    trace = record(tmp_path, build("linked_allocator.c", *JEMALLOC), env={"SPANTRACE_SAMPLE": 200})
    assert trace.node("work")["self"]["allocated_bytes"] == pytest.approx(WORK[1], rel=0.2)


def test_malloc_that_the_compiler_has_inlined_is_reported_as_unseen(tmp_path):
    trace = record(tmp_path, build("linked_allocator.c", "-include", BUMP, "-O3"))
    assert_warns(trace, "the compiler has inlined the allocator into it")
    assert not trace.json("summary")["complete"]


def test_own_malloc_is_reported_as_unseen_without_the_analyzer(tmp_path):
    env = {"LD_PRELOAD": shutil.copy(LIBSPANTRACE, tmp_path), "PATH": "/nowhere"}
    trace = record(tmp_path, build("linked_allocator.c", BUMP), env=env)
    assert_warns(trace, "its own malloc")
    assert_warns(trace, "spananalyze is not beside libspantrace.so")
    assert not trace.json("summary")["complete"]


def test_stripped_allocator_that_exports_nothing_is_reported_as_unseen(tmp_path):
    trace = record(tmp_path, build("linked_allocator.c", *prefixed_jemalloc(tmp_path), "-s"))
    assert_warns(trace, "uses an allocator inside linked_allocator")
    assert not trace.json("summary")["complete"]


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
def test_rustc_is_seen(tmp_path):
    compiler = Path(run("rustc", "--print", "sysroot").stdout.strip()) / "bin/rustc"
    (tmp_path / "empty.rs").write_text("fn main() {}")
    summary = assert_healthy(record(tmp_path, compiler, "--emit=metadata", "empty.rs"))
    assert summary["totals"]["allocations"] > 5000


@pytest.mark.skipif("CURRENT_PYTHON_PREFIX" not in os.environ, reason="needs Python 3.13")
def test_mimalloc_that_python_has_inlined_is_left_to_python(tmp_path):
    python = Path(os.environ["CURRENT_PYTHON_PREFIX"]) / "bin/python"
    trace = record(tmp_path, python, "-c", "pass", env={"PYTHONMALLOC": "mimalloc"})
    assert_warns(trace, "set PYTHONMALLOC=malloc")
    assert "unmatched" not in warnings(trace)
