"""Traces tests/programs/exported.c, and works out its numbers from its source."""
import signal

from checks import record_steadily
from harness import build

KEYS = ("allocations", "allocated_bytes", "deallocations", "freed_bytes", "live_blocks",
        "live_bytes", "peak_bytes")


def exported(directory, scenario, *arguments, **options):
    """Time passes only where the program sleeps, unless `step_ns` is given."""
    status = -signal.SIGKILL if scenario == "nest" else 0
    return record_steadily(directory, build("exported.c"), scenario, *arguments,
                           **{"step_ns": 0, "status": status, **options})


def totals(*values):
    return dict(zip(KEYS, values))


def serve_totals(count):
    return totals(3 * count, 1107 * count, 2 * count, 1007 * count, count, 100 * count,
                  100 * count + 1000)


HELPER_TOTALS = totals(10, 500, 10, 500, 0, 0, 50)
NO_SPANS_TOTALS = totals(2, 1100, 1, 1000, 1, 100, 1100)
FAMILY_TOTALS = totals(2 + 6, 5300 + 2214, 1 + 4, 5000 + 2014, 1 + 2, 5000 + 200, 5000 + 1200)
CHILD_TOTALS = totals(1 + 6, 300 + 2214, 1 + 4, 5000 + 2014, 2, 200, 1200)


def requests_totals(count):
    """Of `requests` with `count` in all, half of them before the burst."""
    served, burst = serve_totals(count), totals(1, 10**6, 1, 10**6, 0, 0, 10**6)
    return {**{key: served[key] + burst[key] + HELPER_TOTALS[key] for key in KEYS},
            "peak_bytes": max(served["peak_bytes"], 100 * count // 2 + 10**6)}


def request_self_times_us(count):
    return [1 + i * 7 % 500 for i in range(count)]


def serve_self_times_us(count):
    return {"request": sum(request_self_times_us(count)), "parse": 2 * count}


def requests_self_times_us(count):
    served = {name: 2 * time_us for name, time_us in serve_self_times_us(count // 2).items()}
    waiting_us, carried_us = 10 + 5 + 40, 5
    return {**served, "burst": 1000, "helped": 40, "run": 3 * 10 + waiting_us + carried_us}


def assert_near_the_truth(estimates, truth, interval_bytes):
    """A sum of small blocks has a variance of about itself times the sampling interval."""
    for key in ("allocated_bytes", "freed_bytes", "live_bytes"):
        assert abs(estimates[key] - truth[key]) < 4 * (truth[key] * interval_bytes) ** 0.5, key
