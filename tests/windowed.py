"""Rewrites a recording of a whole run as the trace that a window of it would have been."""

import struct
from pathlib import Path

BLOCK = 4096
FACT, CALL, KERNEL, TRANSFER = 1, 7, 13, 14
OF_A_CALL = {KERNEL, TRANSFER, 26, 27, 28}  # these begin with its correlation


def chunks(data):
    """Each as its offset, its size, and its records as (kind, bytes)."""
    at = BLOCK
    while at + 8 <= len(data):
        magic, size = struct.unpack_from("<4sI", data, at)
        if magic != b"CHNK":
            at += BLOCK
            continue
        records, place = [], at + 8
        while place + 4 <= at + size and (head := struct.unpack_from("<HH", data, place))[0]:
            records.append((head[0], data[place : place + head[1]]))
            place += head[1]
        yield at, size, records
        at += size


def start_of(call):
    return struct.unpack_from("<Q", call, 8)[0]


def correlation_of(kind, record):
    return struct.unpack_from("<I", record, 28 if kind == CALL else 4)[0]


def fact(text):
    return struct.pack("<HHI56s", FACT, 64, 2**32 - 1, text.encode())


def window_of(source: Path, target: Path, start_ns: int, end_ns: int) -> Path:
    """Keeps the calls that began between these times of the trace's clock, with their work."""
    data = bytearray(source.read_bytes())
    parts = list(chunks(bytes(data)))
    kept = {
        correlation_of(CALL, record)
        for _, _, records in parts
        for kind, record in records
        if kind == CALL and start_ns <= start_of(record) < end_ns
    }

    def stays(kind, record):
        if kind == CALL:
            return start_ns <= start_of(record) < end_ns
        if kind == FACT:
            return not record[8:].startswith(b"checksum=")
        return kind not in OF_A_CALL or correlation_of(kind, record) in kept

    for at, size, records in parts:
        body = b"".join(record for kind, record in records if stays(kind, record))
        data[at + 8 : at + size] = body.ljust(size - 8, b"\0")
    facts = fact(f"window-start={start_ns}") + fact(f"window-end={end_ns}")
    data += bytes(-len(data) % BLOCK) + struct.pack("<4sI4088s", b"CHNK", BLOCK, facts)
    target.write_bytes(data)
    return target
