"""SPANTRACE_CPU in the host. The times are those for which cpu_cases.c spins, in milliseconds."""
import platform

import pytest
from checks import assert_warns, scenario, spun, warnings
from harness import build, record, run

pytestmark = [pytest.mark.recorder,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="built only for x86-64")]

SAMPLED = {"SPANTRACE_CPU": 1000}


def sample(directory, name, **env):
    return scenario(directory, "cpu_cases.c", name, env={**SAMPLED, **env})


def total_ms(trace, *options):
    rows = trace.json("flat", "--by", "stack", *options)["rows"]
    return {row["name"]: row["total"]["sampled_cpu_ns"] / 1e6 for row in rows}


def coverage_ms(trace, *options):
    found = trace.json("summary", *options)["cpu_samples"]
    return {part: found[f"{part}_cpu_ns"] / 1e6 for part in ("sampled", "tracer", "unsampled")}


def assert_spun(trace, **expected_ms):
    found = total_ms(trace)
    assert {name: found.get(name, 0) for name in expected_ms} == \
        {name: spun(ms) for name, ms in expected_ms.items()}


def test_every_thread_is_sampled_whatever_it_blocks(tmp_path):
    assert_spun(sample(tmp_path, "threads"), parse=100, render=100, spin=100)


def test_ended_threads_leave_no_timer_and_no_stack(tmp_path):
    sample(tmp_path, "many_threads")


def test_children_are_sampled_after_fork_and_exec(tmp_path):
    trace = sample(tmp_path, "family")
    assert_spun(trace, parse=100, render=100, after_exec=100)
    assert trace.node("forking")["self"]["sampled_cpu_ns"] / 1e6 == spun(200)
    # The clock runs on through an exec, and the first program's time is not missing twice.
    assert sum(coverage_ms(trace).values()) == spun(300)


def test_time_in_the_kernel_goes_to_the_caller(tmp_path):
    trace = sample(tmp_path, "in_kernel")
    if trace.json("summary")["cpu_samples"]["user_only"]:
        pytest.skip("needs Linux 5.10")
    assert_spun(trace, read_zeros=200, spin=100)


def test_time_in_the_vdso_goes_to_the_function_that_the_program_called(tmp_path):
    rows = sample(tmp_path, "in_vdso").json("flat", "--frames", "own")["rows"]
    assert "clock_gettime" in rows[0]["name"]
    assert rows[0]["self"]["sampled_cpu_ns"] / 1e6 == spun(100)


def test_older_kernel_gets_samples_of_user_code_and_says_so(tmp_path):
    trace = record(tmp_path, "setarch", "--uname-2.6", build("cpu_cases.c"), "in_kernel",
                   env=SAMPLED)
    assert total_ms(trace).get("read_zeros", 0) < 100 < coverage_ms(trace)["unsampled"]
    assert_warns(trace, "includes all time in the kernel")


def test_no_call_fails_with_eintr(tmp_path):
    assert_spun(sample(tmp_path, "waits"), spin=100)


def test_hosts_signals_and_timers_are_its_own(tmp_path):
    assert_spun(sample(tmp_path, "own_timers"), spin=100)


def test_hosts_own_profiler_does_not_get_the_time(tmp_path):
    assert_spun(sample(tmp_path, "own_profiler"), spin=100, count_tick=0)


def test_host_may_reset_every_signal(tmp_path):
    assert_spun(sample(tmp_path, "resets_every_signal"), spin=100)


def test_signal_from_elsewhere_has_its_usual_effect(tmp_path):
    command = build("cpu_cases.c"), "gets_the_signal"
    record(tmp_path, *command, env=SAMPLED, status=run(*command, status=None).returncode)


def test_time_with_the_signal_blocked_is_called_unsampled(tmp_path):
    trace = sample(tmp_path, "blocks_past_libc")
    assert_spun(trace, blocks_past_libc=100, spin=100)
    assert coverage_ms(trace)["unsampled"] == spun(200)
    assert_warns(trace, "of CPU time was not sampled")


def test_sample_takes_nothing_of_a_small_stack(tmp_path):
    assert_spun(sample(tmp_path, "small_fiber"), run_fiber=100)


def test_handler_on_the_hosts_signal_stack_is_sampled(tmp_path):
    assert_spun(sample(tmp_path, "roomy_signal_stack"), spin_in_handler=100, parse=100, render=100,
                main=300)


def test_sample_is_not_stacked_on_a_handler_where_room_is_scarce(tmp_path):
    trace = sample(tmp_path, "small_signal_stack")
    assert_spun(trace, parse=100, render=100, main=200)
    assert coverage_ms(trace)["unsampled"] == spun(100)


def test_thread_with_a_tiny_signal_stack_is_left_alone(tmp_path):
    trace = sample(tmp_path, "tiny_signal_stack")
    assert_spun(trace, spin_elsewhere=0, spin=100)
    assert coverage_ms(trace)["unsampled"] == spun(200)


def test_time_in_hooks_is_the_tracers(tmp_path):
    times = coverage_ms(sample(tmp_path, "in_hooks"))
    assert times["tracer"] > times["sampled"]
    assert sum(times.values()) == spun(200)


@pytest.mark.parametrize("env", [{}, {"SPANTRACE_SAMPLE": "64K"}])
def test_time_in_realloc_is_the_programs(tmp_path, env):
    trace = sample(tmp_path, "in_realloc", **env)
    nodes = trace.nodes("--by", "both", "--frames", "own")
    below = {path[-2:]: node["self"]["sampled_cpu_ns"] for path, node in nodes.items()
             if path[:1] == ("moving",)}
    assert any(ns for path, ns in below.items()
               if path[0] == "move_blocks" and path[1].endswith("realloc"))
    assert trace.node("moving")["self"]["sampled_cpu_ns"] / 1e6 + coverage_ms(trace)["tracer"] == \
        spun(200)
    assert "unmatched" not in warnings(trace)


@pytest.mark.parametrize("env", [{}, {"OWN_SIGNAL_STACK": 1}])
def test_samples_hide_no_leak(tmp_path, env):
    assert sample(tmp_path, "loses_a_block", **env).json("leaks")["lost_bytes"] == 1234


def test_registers_of_a_thread_inside_a_sample_still_hold(tmp_path):
    leaks = sample(tmp_path, "scanned_inside_sample").json("leaks")
    if not leaks["scanned"]:
        pytest.skip("threads cannot be stopped here")
    assert leaks["lost_bytes"] == 0


def test_no_sample_makes_a_call_fail_that_a_scan_has_stopped(tmp_path):
    """Most of the 24 threads have a sample that waits behind their call."""
    assert sample(tmp_path, "scanned_while_waiting", SPANTRACE_CPU=10000).result.stdout == ""


def test_refused_timer_is_reported(tmp_path):
    trace = record(tmp_path, "prlimit", "--sigpending=0", build("cpu_cases.c"), "after_exec",
                   env=SAMPLED)
    assert_warns(trace, "CPU time could not be sampled: Resource temporarily unavailable")
    assert coverage_ms(trace)["unsampled"] == spun(100)


def test_no_signal_is_handled_without_the_setting(tmp_path):
    trace = record(tmp_path, build("cpu_cases.c"), "shows_handler")
    assert trace.result.stdout == "not the recorder's\n"
    assert sample(tmp_path, "shows_handler").result.stdout == "the recorder's\n"


@pytest.mark.parametrize("value", ["fast", "1k", "-5", "10001"])
def test_wrong_setting_is_named_and_ignored(tmp_path, value):
    trace = record(tmp_path, build("cpu_cases.c"), env={"SPANTRACE_CPU": value}, status=2)
    assert trace.result.stderr.startswith("spantrace: ignoring SPANTRACE_CPU: expected")
    assert "cpu_samples" not in trace.json("summary")
