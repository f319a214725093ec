"""What the comparisons of traced and untraced hosts share."""
import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from harness import LIBSPANTRACE, Trace

# Hosts may be killed, or start programs that cannot be traced. None of this is their doing.
OUR_FAULTS = re.compile("damaged|malformed|unmatched|cut short|chunks of events are missing"
                        "|lost stack|record of its start is lost")


@contextlib.contextmanager
def open_folder():
    """Yields a folder with a copy of the library, for hosts that run as another user."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        shutil.copy(LIBSPANTRACE, name)
        yield Path(name)


def tracing(folder):
    return {"LD_PRELOAD": folder / LIBSPANTRACE.name, "SPANTRACE_OUTPUT": folder / "trace.zst"}


def assert_trace_opens(folder):
    """Returns the summary."""
    summary = Trace(folder / "trace.zst").json("summary")
    assert summary["totals"]["allocations"] > 0
    assert [warning for warning in summary["warnings"] if OUR_FAULTS.search(warning)] == []
    return summary
