"""Finds a trace's stack table and its scans, as docs/internals/format.md describes them."""
import ctypes
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ENTRY_CHUNK, ENTRY_SCAN_PART, ENTRY_SCAN = 1, 11, 12
RECORDS_COLUMN, RECORD_STACKS = 7, 6


@dataclass
class StackTable:
    packed_bytes: int = 0  # the records columns, compressed on their own at level 1
    nodes: int = 0


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def varint(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def take(self, size: int) -> bytes:
        self.position += size
        return self.data[self.position - size:self.position]


def zstd(function: str, data: bytes, capacity: int, *level: int) -> bytes:
    output = ctypes.create_string_buffer(capacity)
    call = getattr(ctypes.CDLL("libzstd.so.1"), function)
    size = call(output, ctypes.c_size_t(capacity), data, ctypes.c_size_t(len(data)), *level)
    if size < 0:
        raise RuntimeError(f"{function} failed")
    return output.raw[:size]


def entries(trace: Path) -> Iterator[tuple[int, Cursor, bytes]]:
    """The kind, body and zstd frame of each."""
    file = Cursor(trace.read_bytes())
    file.take(8 + struct.unpack_from("<I", file.data, 4)[0])
    while file.position < len(file.data):
        _, frame_bytes, _, kind, packed_bytes = struct.unpack_from("<5I", file.data, file.position)
        body = Cursor(file.take(8 + frame_bytes)[48:])
        yield kind, body, file.take(packed_bytes)


def scan_bytes(trace: Path) -> int:
    return sum(len(packed) for kind, _, packed in entries(trace)
               if kind in (ENTRY_SCAN_PART, ENTRY_SCAN))


def scan_pauses_s(trace: Path) -> list[float]:
    """Also of the scans that were given up."""
    return [[body.varint() for _ in range(7)][-1] / 1e9
            for kind, body, _ in entries(trace) if kind == ENTRY_SCAN]


def scan_count(trace: Path) -> int:
    return sum(kind == ENTRY_SCAN and bool(packed) for kind, _, packed in entries(trace))


def records_columns(trace: Path) -> Iterator[bytes]:
    for kind, body, packed in entries(trace):
        if kind == ENTRY_CHUNK:
            plain_bytes = [body.varint() for _ in range(5)][-1]
            chunk = Cursor(zstd("ZSTD_decompress", packed, plain_bytes))
            column_count = [chunk.varint() for _ in range(3)][-1]
            lengths = [chunk.varint() for _ in range(column_count)]
            yield [chunk.take(length) for length in lengths][RECORDS_COLUMN]


def stack_table(trace: Path) -> StackTable:
    table = StackTable()
    for column in records_columns(trace):
        records = Cursor(column)
        nodes = 0
        while records.position < len(column):
            kind = records.varint()
            payload = records.take(records.varint())
            if kind == RECORD_STACKS:
                nodes += sum(byte < 128 for byte in payload) - 2
        if nodes:
            table.nodes += nodes
            table.packed_bytes += len(zstd("ZSTD_compress", column, 2 * len(column) + 99, 1))
    return table
