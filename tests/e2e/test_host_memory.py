"""No load in a hook faults, whatever the program has taken away."""
import pytest

from checks import assert_churned, scenario
from harness import build, record

pytestmark = pytest.mark.recorder

ROUNDS = 3  # in vanishing_memory.c
THROUGH_LIBC = ["munmap", "mprotect", "mmap", "syscall"]


@pytest.mark.parametrize("how", [*THROUGH_LIBC, "bare"])
@pytest.mark.parametrize("name", ["empty_neighbour", "plausible_neighbour",
                                  "below_unguarded_thread"])
def test_memory_beside_a_fibers_stack_may_go(tmp_path, name, how):
    assert_churned(scenario(tmp_path, "vanishing_memory.c", name, how), "work", 2 * ROUNDS, 10)


def test_walk_may_follow_a_frame_pointer_from_a_fiber_to_the_threads_stack(tmp_path):
    program = build("vanishing_memory.c", "-fno-omit-frame-pointer")
    trace = record(tmp_path, program, "empty_neighbour", "bare")
    rows = trace.json("flat", "--by", "stack")["rows"]
    assert {row["name"]: row["total"]["allocations"] for row in rows}["main"] == 2 * ROUNDS


def test_another_thread_may_protect_that_memory_in_the_middle_of_a_walk(tmp_path):
    trace = scenario(tmp_path, "vanishing_memory.c", "flickering_neighbour")
    assert_churned(trace, "work", 10000 * ROUNDS, 10)


@pytest.mark.parametrize("name, how", [
    ("own_callers", "mprotect"), ("own_callers", "syscall"),
    *(("unwind_tables", how) for how in THROUGH_LIBC),
    ("bad_pointers", "munmap"), ("fills_its_hole", "mmap"), ("unmaps_strange_files", "munmap")])
def test_program_may_take_away_what_it_does_not_use_itself(tmp_path, name, how):
    trace = scenario(tmp_path, "vanishing_memory.c", name, how)
    assert_churned(trace, "work", 2 * ROUNDS, 10)
    assert trace.json("summary")["complete"]
