"""A processor with two kinds of core has counters for each."""
import pytest

from checks import STATUS_UNSUPPORTED
from harness import LIBSPANTRACE, Trace, build, run

pytestmark = pytest.mark.recorder

TWO_KINDS = """
mount -t tmpfs none /sys/bus/event_source/devices && cd /sys/bus/event_source/devices || exit 77
mkdir cpu_core cpu_atom && echo 4 >cpu_core/type && echo 10 >cpu_atom/type
cd "$1" && exec "$0" "$0" fault_on_both
"""


def test_events_are_counted_on_both_kinds_of_core(tmp_path):
    namespace = ["unshare", "--user", "--map-root-user", "--mount"]
    env = {"TRACEE_PRELOAD": LIBSPANTRACE, "SPANTRACE_METRICS": "instructions"}
    if run(*namespace, "true", status=None).returncode != 0:
        pytest.skip("this machine gives no mount namespaces")
    result = run(*namespace, "sh", "-c", TWO_KINDS, build("hybrid_cores.c"), tmp_path, env=env,
                 status=None)
    assert result.returncode in (0, STATUS_UNSUPPORTED), result.stderr
    if result.returncode == STATUS_UNSUPPORTED:
        pytest.skip("this machine has one core, or does not allow ptrace")
    stats = Trace(tmp_path / "trace.zst").json("stats")
    if "instructions" in stats["refused"]:
        pytest.skip("this machine does not allow perf events")
    # Scaling the first core's 100 by time gives this only by chance. Code pages add a few,
    # depending on where the libraries lie.
    assert 1000 <= stats["nodes"][0]["metrics"]["instructions"]["max"] <= 1050
