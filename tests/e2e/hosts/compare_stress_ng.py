"""stress-ng's stressors end alike traced and untraced. See `make compare-hosts`.

Each stops after a count of operations. None uses the network or a system setting, and root's
privileges are dropped first.
"""
import os
import re
import resource

import pytest

from harness import TIMEOUT_S, run
from traced_host import assert_trace_opens, open_folder, tracing

NOBODY = 65534
MAX_DATA_BYTES = 2 << 30  # for each process
MAX_TASKS = 1000

# The timeout ends a stressor that hangs, even if it has left the process group.
COMMON_OPTIONS = ["--verify", "--seed", 1, "--oomable", "--no-oom-adjust", "--no-madvise",
                  "--metrics-brief", "--timeout", TIMEOUT_S - 20]

# The operations, and the options that bound the size. "pthread" is absent: it does not join its
# last thread, which crashes now and then if exit is slow, also untraced.
SHORT = {
    "malloc": (20000, "--malloc-bytes 16K --malloc-max 1024 --malloc-pthreads 4"),
    "mmap": (4, "--mmap-bytes 2M --mmap-mprotect"),
    "mremap": (10, "--mremap-bytes 2M"),
    "mprotect": (2000, ""),
    "mutex": (1000, "--mutex-procs 4"),
    "context": (50, ""),
    "fork": (200, "--fork-max 4"),
    "vfork": (200, "--vfork-max 4"),
    "exec": (20, "--exec-max 2"),
    "sigsegv": (2000, ""),
}
LONG = {
    "bigheap": (500, "--bigheap-growth 64K"),
    "brk": (5000, ""),
    "vm": (2000, "--vm-bytes 8M"),
    "mmapfixed": (3, ""),
    "mmapaddr": (500, ""),
    "munmap": (500, "--timeout 5"),
    "pagemove": (5, "--pagemove-bytes 1M"),
    "mincore": (200, ""),
    "msync": (50, "--msync-bytes 2M"),
    "stackmmap": (5, ""),
    "bad-altstack": (50, ""),
    "tsearch": (10, "--tsearch-size 8192"),
    "skiplist": (10, "--skiplist-size 4096"),
    "sparsematrix": (5, "--sparsematrix-items 2000 --sparsematrix-size 200"),
    "dynlib": (20, ""),
    "exit-group": (20, ""),
    "signest": (200, ""),
    "sigchld": (200, ""),
    "clone": (100, "--clone-max 8"),
    "spawn": (20, ""),
    "daemon": (50, ""),
    "session": (50, ""),
    "zombie": (100, "--zombie-max 16"),
    "wait": (500, ""),
}


def confine():
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_DATA_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if os.geteuid() == 0:
        resource.setrlimit(resource.RLIMIT_NPROC, (MAX_TASKS,) * 2)
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)


def outcome(stressor, folder, env):
    operations, options = {**SHORT, **LONG}[stressor]
    result = run("stress-ng", f"--{stressor}", 1, f"--{stressor}-ops", operations,
                 *COMMON_OPTIONS, *options.split(), cwd=folder, env=env, preexec_fn=confine,
                 status=None)
    output = result.stdout + result.stderr
    done = re.search(rf"\] {stressor} +(\d+) ", output)
    return {"status": result.returncode, "finished": bool(done) and int(done[1]) >= operations,
            "complaints": re.findall(r"^(?:stress-ng: (?:fail|error):|(?:lib)?spantrace:).*",
                                     output, re.MULTILINE)}, output


@pytest.mark.long
@pytest.mark.parametrize("stressor", [
    *(pytest.param(name, marks=pytest.mark.short) for name in SHORT), *LONG])
def test_stressor_ends_as_untraced(stressor, record_property):
    with open_folder() as folder:
        plain, output = outcome(stressor, folder, {})
        if plain["status"] in (3, 4):
            pytest.skip(f"this machine does not allow the stressor: {output}")
        assert plain == {"status": 0, "finished": True, "complaints": []}, output
        traced, output = outcome(stressor, folder, tracing(folder))
        assert_trace_opens(folder)
    assert traced == plain, output
    record_property("stressors that end alike", 1)
