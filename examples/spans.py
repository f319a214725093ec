"""pip install bindings/python; PYTHONMALLOC=malloc LD_PRELOAD=libspantrace.so python3 spans.py"""

import spantrace


@spantrace.traced
def load() -> list[bytes]:
    return [bytes(100) for _ in range(1000)]


for _ in range(3):
    with spantrace.span("job"):
        print(len(load()), "rows")
