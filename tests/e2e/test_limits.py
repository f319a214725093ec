"""Past each limit of docs/reference/warnings.md the answer is quick and clear, in little memory."""
import json
import struct

import pytest

from harness import SPANANALYZE, run

pytestmark = pytest.mark.unsanitized

ALLOC, BEGIN, END, RECORD = 1, 6, 7, 9
OPS, RECENTS, ADDRESSES, SIZES, SITES, RECORDS = 0, 3, 4, 5, 6, 7
ENTRY_MAGIC = 0x184D2A54


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7f | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def check(content):
    value = 2166136261
    for byte in content:
        value = (value ^ byte) * 16777619 & 0xffffffff
    return struct.pack("<I", value)


def entry(kind, body, frame=b""):
    checked = struct.pack("<IIIQQQ", kind, len(frame), 0, 1, 0, 0) + body
    return struct.pack("<II", ENTRY_MAGIC, len(checked) + 4) + check(checked) + checked + frame


def record(kind, payload):
    return varints(kind, len(payload)) + payload


def name(text):
    return record(7, varints(1, 0, len(text)) + text)


def chunk(columns, stated_bytes=None):
    ordered = [columns.get(column, b"") for column in range(8)]
    plain = varints(1, 9, 8, *map(len, ordered)) + b"".join(ordered)
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(plain))  # zstd, with raw blocks
    for start in range(0, len(plain), 1 << 17):
        block = plain[start:start + (1 << 17)]
        is_last = start + len(block) == len(plain)
        frame += struct.pack("<I", len(block) << 3 | is_last)[:3] + block
    return entry(1, varints(0, 0, len(columns[OPS]), 0, stated_bytes or len(plain)), frame)


def view(tmp_path, entries, *arguments):
    """A view's JSON for a process that wrote `entries`, in 512 MiB and with a 1 MiB stack."""
    header = struct.pack("<II8sHH", 0x184D2A53, 88, b"SPANTRAC", 1, 0) + bytes(40)
    process = entry(2, varints(9, 1, 0, 0, 0, 0, 0, 0, 0, 0))
    path = tmp_path / "trace.zst"
    path.write_bytes(header + check(header) + bytes(32) + process + entries + entry(3, b"\0"))
    limited = 'ulimit -v 524288; ulimit -s 1024; exec "$@"'
    result = run("sh", "-c", limited, "sh", SPANANALYZE, *arguments, "--json", path)
    return json.loads(result.stdout)


def warns(report, text):
    return any(text in warning for warning in report["warnings"])


def nested_spans(depth):
    """Two names in turn, so that no level folds."""
    return chunk({OPS: bytes([RECORD] * 2 + [BEGIN] * depth + [END] * depth),
                  SITES: b"\1\2" * (depth // 2),
                  RECORDS: name(b"a") + record(7, varints(2, 0, 1) + b"b")})


def test_span_depth_of_a_hundred_thousand_needs_no_deep_stack(tmp_path):
    report = view(tmp_path, nested_spans(100_000), "flat")
    assert report["complete"]
    assert {row["name"]: row["count"] for row in report["rows"]}["a"] == 50_000


def test_spans_past_the_depth_limit_are_counted(tmp_path):
    report = view(tmp_path, nested_spans(1_000_000), "summary")
    assert report["warnings"] == [
        "800000 spans past the depth limit of 200000, charged to the span at the limit"]


def test_name_past_the_limit_is_cut(tmp_path):
    report = view(tmp_path, chunk({OPS: bytes([RECORD, BEGIN, END]), SITES: b"\1",
                                   RECORDS: name(b"x" * 1_000_000)}), "graph")
    assert warns(report, "1 name cut to the limit of 4096 bytes")
    assert ["x" * 4096] in [node["path"] for node in report["nodes"]]


def test_stack_past_the_limit_is_cut(tmp_path):
    depth = 1_000_000
    records = record(5, varints(1, 0, 0x1000)) + record(6, varints(1, 1) + b"\1" * depth)
    report = view(tmp_path, chunk({OPS: bytes([RECORD, RECORD, ALLOC]), RECENTS: b"\0",
                                   ADDRESSES: b"\2", SIZES: b"\7", SITES: varints(depth),
                                   RECORDS: records}), "summary")
    assert warns(report, "1 allocation with a cut stack")
    assert report["totals"]["live_bytes"] == 7


def test_threads_past_the_limit_are_merged(tmp_path):
    count = 400_000
    records = b"".join(record(1, varints(thread + 1, 10)) for thread in range(count))
    report = view(tmp_path, chunk({OPS: bytes([RECORD] * count), RECORDS: records}), "summary")
    assert warns(report, "past the limit of 250000 threads")


def test_chunk_past_the_limit_is_skipped_unread(tmp_path):
    report = view(tmp_path, chunk({OPS: bytes([END])}, stated_bytes=1 << 40), "summary")
    assert not report["complete"] and warns(report, "past the limit of 16 MiB")


def test_file_full_of_false_entries_is_given_up(tmp_path):
    # Each claims a body of 64 KiB: checking them all would read 64 GiB.
    false_entries = struct.pack("<IIIII", ENTRY_MAGIC, 65536, 0, 0, 0) * 1_000_000
    report = view(tmp_path, false_entries, "summary")
    assert not report["complete"] and warns(report, "damaged")
