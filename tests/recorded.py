"""Runs the analyzer on the committed recordings.

report = recorded.report("pageable_pipeline")
done = recorded.cctrace("summary", recorded.trace("pageable_pipeline", "fixed"))
"""

import functools
import json
import struct
import subprocess
import tempfile
from pathlib import Path

from accuracy.apps import unpack
from conftest import BUILD

CCTRACE = BUILD / "analyzer/cli/cctrace"
_UNPACKED = tempfile.TemporaryDirectory(prefix="cctrace-recordings-")


@functools.cache
def trace(name, form="slow"):
    """The path of a recording, unpacked once for all tests: copy it before changing it."""
    return unpack(name, form, Path(_UNPACKED.name))


def with_facts(name, facts, folder):
    """A copy of a recording in which these texts of the form key=value are true of the run."""
    block, text_size, last = 4096, 120, 2**32 - 1
    chunk = b"CHNK" + struct.pack("<I", block)
    for fact in facts:
        chunk += struct.pack(f"<HHI{text_size}s", 1, 8 + text_size, last, fact.encode())
    copy = folder / f"{name}.cct"
    copy.write_bytes(trace(name).read_bytes() + chunk.ljust(block, b"\0"))
    return copy


def cctrace(*words, status=0, **options):
    """Fails unless it ends with `status`; None accepts any. Options go to subprocess.run."""
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    done = subprocess.run(
        [CCTRACE, *map(str, words)],
        encoding="utf-8",
        errors="surrogateescape",
        timeout=120,
        check=False,
        **(defaults | options),
    )
    assert status in (None, done.returncode), f"status {done.returncode}: {done.stderr}"
    return done


def json_report(*words):
    """The report on any traces or folders, with any further options."""
    return json.loads(cctrace("report", "--format", "json", *words).stdout)


def report(name, form="slow", *options):
    """The report on a recording's range `measured`."""
    return json_report("--range", "measured", *options, trace(name, form))
