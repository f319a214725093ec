"""Gives every run the same start, and one line of counts. What tests call is in harness.py."""
import collections
import os
import resource
import signal

import pytest

pytest.register_assert_rewrite("harness", "checks", "leak_cases")

SOFT_LIMITS = {resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: 1024,
               resource.RLIMIT_STACK: 8 << 20}


def pytest_configure():
    """Resets what commands inherit besides variables, for which see harness.environment."""
    os.umask(0o022)
    for limit, soft in SOFT_LIMITS.items():
        hard = resource.getrlimit(limit)[1]
        if hard == resource.RLIM_INFINITY or soft <= hard:
            resource.setrlimit(limit, (soft, hard))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    # As under nohup. An exec resets a handler, but keeps SIG_IGN. subprocess restores the others.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Without the test's name, whose words a message that names a file would seem to say."""
    return tmp_path_factory.mktemp("t")


def pytest_terminal_summary(terminalreporter):
    """Adds up the figures that tests gave to `record_property`."""
    sums = collections.Counter()
    for outcome in ("passed", "failed"):
        for report in terminalreporter.stats.get(outcome, []):
            sums.update(dict(report.user_properties))
    for name, total in sorted(sums.items()):
        terminalreporter.write_line(f"{name}: {total}")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    outcomes = ("passed", "failed", "error", "skipped")
    passed, failed, errors, skipped = (len(reporter.stats.get(name, [])) for name in outcomes)
    reporter.write_line(f"{passed} passed, {failed + errors} failed"
                        + (f", {skipped} skipped" if skipped else ""))
