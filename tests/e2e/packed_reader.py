"""Reads a packed trace's symbols from docs/internals/format.md alone."""
import io
import struct
import subprocess

ENTRY_SYMBOLS = 9


def entries(data):
    """Yields each entry's kind, its offset, and the bounds of its zstd frame."""
    offset = 8 + struct.unpack_from("<I", data, 4)[0]
    while offset < len(data):
        _, size, _, kind, frame_bytes = struct.unpack_from("<5I", data, offset)
        frame = offset + 8 + size
        yield kind, offset, frame, frame + frame_bytes
        offset = frame + frame_bytes


def varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 0x80 else byte - 0x80 + (varint(stream) << 7)


def text(stream):
    return stream.read(varint(stream)).decode(errors="surrogateescape")


def shared_text(stream, texts):
    number = varint(stream)
    if number == 0:
        texts.append(text(stream))
    return texts[number - 1]


def packed_frames(trace):
    """Packs a trace, and yields each address's (function, file, line) frames."""
    packed = trace.path.with_name("for-symbols.zst")
    trace.run("pack", "-o", packed)
    data = packed.read_bytes()
    for kind, _, start, end in entries(data):
        if kind != ENTRY_SYMBOLS:
            continue
        plain = subprocess.check_output(["zstd", "-d"], input=data[start:end])
        stream, texts = io.BytesIO(plain), []
        for field in (text, text, varint, varint, text):
            field(stream)
        while stream.tell() < len(plain):
            varint(stream)
            frames = [(shared_text(stream, texts), varint(stream), shared_text(stream, texts),
                       varint(stream)) for _ in range(varint(stream))]
            yield [(name, file, line) for name, _, file, line in frames]
