"""PYTHONMALLOC=malloc LD_PRELOAD=build/libspantrace.so python3 examples/spans.py"""

import contextlib
import ctypes
from collections.abc import Iterator

PROCESS = ctypes.PyDLL(None)
TRACED = hasattr(PROCESS, "spantrace_begin")


@contextlib.contextmanager
def span(name: str) -> Iterator[None]:
    if TRACED:
        PROCESS.spantrace_begin(name.encode())
    try:
        yield
    finally:
        if TRACED:
            PROCESS.spantrace_end()


for _ in range(3):
    with span("job"):
        with span("load"):
            rows = [bytes(100) for _ in range(1000)]
        print(len(rows), "rows")
