"""What scans call lost in installed programs is what valgrind does."""
import re
import shlex

import pytest

from checks import LEAK_ORACLE
from everyday_commands import COMMANDS, FILES
from harness import record, run

# Without these valgrind would free the runtimes' blocks first.
VALGRIND = [*LEAK_ORACLE, "--log-file=valgrind.log", "--child-silent-after-fork=yes",
            "--run-libc-freeres=no", "--run-cxx-freeres=no"]
ENV = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": 1, "PERL_HASH_SEED": 1, "PATH": "/usr/bin:/bin"}
SHORT = ("sort -k2", "expr", "shuf", "xz", "perl", "ld", "git diff", "iconv")


def folder_with_files(folder):
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def valgrinds_losses(log, kind):
    found = re.search(rf"{kind} lost: (\d+) bytes in (\d+)", log.replace(",", ""))
    return (int(found[2]), int(found[1])) if found else (0, 0)


@pytest.mark.long
@pytest.mark.parametrize("command", [
    pytest.param(command, marks=[pytest.mark.short] * command.startswith(SHORT))
    for command in COMMANDS])
def test_losses_equal_valgrinds(tmp_path, command, record_property):
    words, checked = shlex.split(command), folder_with_files(tmp_path / "1")
    status = run(*VALGRIND, *words, cwd=checked, env=ENV, status=None).returncode
    log = (checked / "valgrind.log").read_text()
    assert "HEAP SUMMARY" in log
    trace = record(folder_with_files(tmp_path / "2"), *words, env=ENV, status=status)
    report = trace.json("leaks", "--pid", trace.result.pid)
    assert report["scanned"]
    assert (report["lost_blocks"], report["lost_bytes"]) == valgrinds_losses(log, "definitely")
    assert (report["indirectly_lost_blocks"],
            report["indirectly_lost_bytes"]) == valgrinds_losses(log, "indirectly")
    record_property("programs whose losses equal valgrind's", 1)
    record_property("those among them that lose something", int(report["lost_blocks"] > 0))
    record_property("bytes that they lose", report["lost_bytes"])
