"""CPython's own tests have the same outcomes traced and untraced. See `make compare-hosts`."""
import collections
import warnings
import xml.etree.ElementTree as ElementTree

import pytest

from harness import TIMEOUT_S, run
from traced_host import assert_trace_opens, open_folder, tracing

MODULES = ["test_signal", "test_subprocess", "test_threading", "test_thread", "test_threadsignals",
           "test_threading_local", "test_threadedtempfile", "test_popen", "test_fork1",
           "test_wait3", "test_wait4", "test_mmap", "test_ctypes"]

# The short form: of each of these modules, the tests that match one of the patterns.
SHORT = {
    "test_subprocess": ["*close_fds*", "*preexec*", "*signal*", "*env*", "*cwd*", "*_pipe*"],
    "test_threading": ["*fork*", "*daemon*", "*finaliz*"],
    "test_signal": ["PosixTests", "PendingSignalsTests", "RaiseSignalTest"],
    "test_thread": ["*"], "test_mmap": ["*"], "test_ctypes": ["*"],
}

KNOWN_DIFFERENCES = {
    # It lists all of a child's descriptors, and finds the recorder's.
    "test.test_subprocess.POSIXProcessTestCase.test_pass_fds_redirected": ("passed", "failure"),
}

# Some of CPython's tests have deadlines, which a busy machine misses with or without the tracer.
RETRIES = 2


def outcome(case):
    return next((child.tag for child in case if child.tag in ("skipped", "failure", "error")),
                "passed")


def outcomes(module, folder, env, names=()):
    """The outcome of each test of the module, or of those named; and what the run printed."""
    report = folder / "report.xml"
    report.unlink(missing_ok=True)
    result = run("/usr/bin/python3", "-m", "test", "--verbose", "--junit-xml", report,
                 *(f"--match={name}" for name in names), module, cwd=folder, status=None,
                 env={"PYTHONMALLOC": "malloc", "TMPDIR": folder, **env}, timeout=3 * TIMEOUT_S)
    output = result.stdout + result.stderr
    assert result.returncode >= 0 and report.exists(), output[-5000:]
    cases = ElementTree.parse(report).iter("testcase")
    return {case.get("name"): outcome(case) for case in cases}, output


def compare(module, names=()):
    """The untraced outcomes, those that differ as (untraced, traced), and the traced output."""
    with open_folder() as folder:
        plain, _ = outcomes(module, folder, {}, names)
        traced, output = outcomes(module, folder, tracing(folder), names)
        assert_trace_opens(folder)
    pairs = {name: (plain.get(name), traced.get(name)) for name in {*plain, *traced}}
    return plain, {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}, output


def assert_as_untraced(module, names, record_property):
    plain, differences, output = compare(module, names)
    counts = collections.Counter(plain.values())
    assert counts["passed"] > 0, output[-5000:]
    for kind, count in counts.items():
        record_property(f"CPython's tests, {kind} untraced", count)
    known = dict(differences.items() & KNOWN_DIFFERENCES.items())
    record_property("CPython's tests, known to differ", len(known))
    differences = dict(differences.items() - known.items())
    for _ in range(RETRIES):
        if differences:
            warnings.warn(f"trying again, as these differed (untraced, traced): {differences}")
            again, differences, output = compare(module, differences)
            assert again, "the tests that differed did not run again"
    assert differences == {}, output[-5000:]


@pytest.mark.long
@pytest.mark.parametrize("module", MODULES)
def test_module(module, record_property):
    assert_as_untraced(module, [], record_property)


@pytest.mark.short
@pytest.mark.parametrize("module", SHORT)
def test_part_of_module(module, record_property):
    assert_as_untraced(module, SHORT[module], record_property)
