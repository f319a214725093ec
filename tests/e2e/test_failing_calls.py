"""Each system call of the recorder fails in turn. FAILING_ERRORS lists the error numbers to try."""
import errno
import itertools
import json
import os
import shutil

import pytest

from checks import STATUS_UNSUPPORTED, churned, heap
from harness import LIBSPANTRACE, analyze, build, run

pytestmark = [pytest.mark.recorder, pytest.mark.slow]

ERRORS = os.environ.get("FAILING_ERRORS", "EPERM").split()
SHARES = 4
BLOCKS = {"main": 20000, "thread": 5, "child": 4, "program": 3}  # in small_run.c


def check_trace(directory, stderr, case):
    if not (directory / "trace.zst").exists():
        assert "spantrace: not tracing" in stderr, case
        return
    graph = json.loads(analyze("graph", "--json", "--by", "span", directory / "trace.zst").stdout)
    seen = {node["path"][0]: heap(node["self"]) for node in graph["nodes"] if node["path"]}
    if graph["complete"]:
        assert seen == {span: churned(count, 10) for span, count in BLOCKS.items()}, case
    else:
        assert graph["warnings"]
        assert all(blocks[0] <= BLOCKS[span] for span, blocks in seen.items()
                   if span != "[unknown]"), case


def test_program_is_unharmed_when_a_call_fails_while_it_is_patched(tmp_path):
    program, injector = build("unmarked.c", "-O2"), build("failing_call.c")
    env = {"TRACEE_PRELOAD": LIBSPANTRACE, "SPANTRACE_SPANS": "spanned_*", "SPANTRACE_SCAN": "off"}
    for number in itertools.count(1):
        result = run(injector, number, errno.EPERM, program, "labels", cwd=tmp_path, status=None,
                     env=env)
        if result.returncode == STATUS_UNSUPPORTED:
            pytest.skip("this machine does not allow ptrace")
        call = int((tmp_path / "failed").read_text())
        assert result.returncode == 0, f"{number}: system call {call}"
        if call < 0:
            break
    assert number > 50


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("error", ERRORS)
def test_program_is_unharmed_and_trace_is_right_or_says_so(tmp_path, error, share):
    program, injector = build("small_run.c"), build("failing_call.c")
    expected = run(program, status=7).stdout
    for number in itertools.count(1 + share, SHARES):
        directory = tmp_path / str(number)
        directory.mkdir()
        result = run(injector, number, getattr(errno, error), program, cwd=directory, status=None,
                     env={"TRACEE_PRELOAD": LIBSPANTRACE})
        if result.returncode == STATUS_UNSUPPORTED:
            pytest.skip("this machine does not allow ptrace")
        call = int((directory / "failed").read_text())
        assert (result.returncode, result.stdout) == (7, expected), f"{number}: system call {call}"
        assert all(line.startswith("spantrace: ") for line in result.stderr.splitlines())
        check_trace(directory, result.stderr, f"{number}: system call {call}")
        shutil.rmtree(directory)
        if call < 0:
            break
    assert number > 100
