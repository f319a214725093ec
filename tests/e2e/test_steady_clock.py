"""The clock that other tests rely on really decides every time in a trace."""
from checks import record_steadily
from harness import build


def test_two_runs_have_the_same_times(tmp_path):
    def times():
        trace = record_steadily(tmp_path, build("heap_over_time.c"), "phases",
                                env={"SPANTRACE_METRICS": "cpu-time"})
        return ([(span["start_ns"], span["end_ns"]) for span in trace.json("tree")["spans"]],
                [node["metrics"]["cpu_time_ns"] for node in trace.json("stats")["nodes"]])

    assert times() == times()


def test_a_sleep_takes_exactly_its_time(tmp_path):
    trace = record_steadily(tmp_path, build("heap_over_time.c"), "phases", step_ns=0)
    assert [span["start_ns"] for span in trace.json("tree", "--depth", 1)["spans"]] == [
        0, 20_000_000, 40_000_000, 60_000_000]
