"""Ends a run with one line of counts. What tests call is in harness.py."""
import pytest

pytest.register_assert_rewrite("harness", "checks")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    outcomes = ("passed", "failed", "error", "skipped")
    passed, failed, errors, skipped = (len(reporter.stats.get(name, [])) for name in outcomes)
    reporter.write_line(f"{passed} passed, {failed + errors} failed"
                        + (f", {skipped} skipped" if skipped else ""))
