"""What the tracer takes of the program's stack and memory, and how it gives way."""
import pytest

from checks import assert_churned, assert_healthy, assert_warns, scenario
from harness import build, preloaded, run

pytestmark = pytest.mark.recorder

ONE_ARENA = {"MALLOC_ARENA_MAX": 1}


def numbers(text):
    return [int(word) for word in text.split() if word.lstrip("-").isdigit()]


@pytest.mark.parametrize("env", [
    {}, {"SPANTRACE_SAMPLE": "1K"}, {"SPANTRACE_METRICS": "all"}, {"SPANTRACE_UNWIND": "libunwind"},
    {"SPANTRACE_CLOCK": "monotonic"}, {"SPANTRACE_MAX_SIZE": "16K"},
    {"SPANTRACE_SPANS": "allocations;spans;descriptors@arg1"}], ids=str)
def test_hook_needs_at_most_a_kibibyte_of_stack(tmp_path, env):
    def used_bytes(variables):
        lines = run(build("stack_use.c", "-Wl,-z,now"), cwd=tmp_path, env=variables).stdout
        return {name: int(size) for name, size in map(str.split, lines.splitlines())}

    untraced, traced = used_bytes({}), used_bytes(preloaded(env))
    assert len(traced) == 5 and traced["spans"] > untraced["spans"]
    assert {name: size for name, size in traced.items() if size > untraced[name] + 1024} == {}


def test_thread_costs_little_address_space_and_gives_it_back_when_tracing_stops(tmp_path):
    command = ["cost_of_threads", 50]
    untraced = numbers(run(build("tight_limits.c"), *command, cwd=tmp_path, env=ONE_ARENA).stdout)
    traced = numbers(scenario(tmp_path, "tight_limits.c", *command, env=ONE_ARENA).result.stdout)
    assert 256 < traced[0] - untraced[0] <= 512
    assert traced[1] - untraced[1] <= 40


@pytest.mark.parametrize("name, threads", [("threads_in_128_mib", 200),
                                           ("threads_in_locked_memory", 60)])
def test_many_small_threads_fit_under_a_limit(tmp_path, name, threads):
    trace = scenario(tmp_path, "tight_limits.c", name, threads, env=ONE_ARENA)
    assert_churned(trace, "thread", threads, 16)
    assert_healthy(trace)


def test_tracer_gives_way_to_threads_that_fit_only_without_it(tmp_path):
    trace = scenario(tmp_path, "tight_limits.c", "threads_in_128_mib", 900, env=ONE_ARENA)
    assert 200 < trace.node("thread")["self"]["allocations"] < 900
    assert_warns(trace, "the tracer (gave way|ran out of memory)")
    assert not trace.json("summary")["complete"]


def test_every_block_is_recorded_until_malloc_fails(tmp_path):
    trace = scenario(tmp_path, "tight_limits.c", "until_malloc_fails", 0)
    assert trace.node("work")["self"]["allocations"] == int(trace.result.stderr) > 1000
    assert_healthy(trace)


def test_tracer_gives_way_to_a_malloc_that_would_work_without_it(tmp_path):
    command = ["until_malloc_fails", 100]
    untraced = int(run(build("tight_limits.c"), *command, env=ONE_ARENA).stderr)
    trace = scenario(tmp_path, "tight_limits.c", *command, env=ONE_ARENA)
    blocks_in_9_mib = 144  # the library itself, and what its 100 threads keep
    assert numbers(trace.result.stderr)[-1] > untraced - blocks_in_9_mib
    assert_churned(trace, "thread", 100, 16)
    assert trace.node("work")["self"]["allocations"] > 1000
    assert_warns(trace, "the tracer gave way")
