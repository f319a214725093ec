"""Times survive a time namespace and a suspend, or the report says that they did not."""
import struct

import pytest

from checks import assert_healthy, assert_warns, fnv1a
from harness import build, record, run

pytestmark = pytest.mark.recorder

TIME_NAMESPACE = ["unshare", "--user", "--map-root-user", "--time", "--fork", "--monotonic"]
CLOCK_OFFSET, CYCLE_COUNTER = 20, 1


def two_programs(directory, *between, env=None):
    return record(directory, "sh", "-c", '"$0" first; "$@" "$0" second', build("timed_span.c"),
                  *between, env=env)


def assert_times_are_the_programs(trace):
    """Each span lies between the program's own readings, and the second follows the first."""
    spans = {span["name"]: span for span in trace.json("tree")["spans"]}
    lines = [line.split() for line in trace.result.stdout.splitlines()]
    assert [name for name, *_ in lines] == list(spans)
    for name, least_ns, most_ns in lines:
        assert 0.98 * int(least_ns) < spans[name]["total"]["time_ns"] < 1.02 * int(most_ns)
    assert max(span["start_ns"] for span in spans.values()) < 900 * 10**9


@pytest.mark.parametrize("offset_s", [1000, -5])
@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_times_survive_a_time_namespace(tmp_path, clock, offset_s):
    if run(*TIME_NAMESPACE, offset_s, "true", status=None).returncode != 0:
        pytest.skip("this machine gives no time namespaces")
    trace = two_programs(tmp_path, *TIME_NAMESPACE, offset_s, env={"SPANTRACE_CLOCK": clock})
    assert_times_are_the_programs(trace)
    assert_healthy(trace)


def test_programs_own_clock_is_not_believed(tmp_path):
    program = build("timed_span.c", "-rdynamic")
    assert_times_are_the_programs(record(tmp_path, program, "only", env={"FAST_CLOCK": 1}))


def change_clocks_of_last_program(trace, ticks=0, ns=0, unix_s=0):
    """Moves the readings in the entries of the last process, from its second entry on."""
    data = bytearray(trace.path.read_bytes())
    if struct.unpack_from("<I", data, CLOCK_OFFSET) != (CYCLE_COUNTER,):
        pytest.skip("this machine does not use the cycle counter")
    start, entries = 8 + struct.unpack_from("<I", data, 4)[0], []
    while start < len(data):
        frame_bytes, _, kind, packed_bytes = struct.unpack_from("<4I", data, start + 4)
        entries = [] if kind == 2 else [*entries, (start, start + 8 + frame_bytes)]
        start += 8 + frame_bytes + packed_bytes
    for start, end in entries:
        old_s, key, old_ticks, old_ns = struct.unpack_from("<IQQQ", data, start + 20)
        struct.pack_into("<IQQQ", data, start + 20, old_s and old_s + unix_s, key,
                         (old_ticks + ticks) % 2**64, old_ns + ns)
        struct.pack_into("<I", data, start + 8, fnv1a(data[start + 12:end]))
    trace.path.write_bytes(data)


@pytest.mark.parametrize("programs", [1, 2])
def test_times_survive_a_suspend_that_stops_only_the_systems_clock(tmp_path, programs):
    trace = (two_programs(tmp_path) if programs == 2
             else record(tmp_path, build("timed_span.c"), "only"))
    change_clocks_of_last_program(trace, ns=-15_000_000)
    assert_times_are_the_programs(trace)
    assert_healthy(trace)


def test_suspend_that_stops_both_clocks_is_reported(tmp_path):
    trace = two_programs(tmp_path)
    change_clocks_of_last_program(trace, unix_s=600)
    assert_times_are_the_programs(trace)
    assert_warns(trace, "the trace's clock and the date moved (599|600|601) s apart")


def test_suspend_that_resets_the_cycle_counter_makes_the_trace_incomplete(tmp_path):
    trace = two_programs(tmp_path)
    change_clocks_of_last_program(trace, ticks=-10**13)
    assert_warns(trace, "the trace's clock went back")
    assert not trace.json("summary")["complete"]
