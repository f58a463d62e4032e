#!/usr/bin/env python3
"""Times `cctrace report DIR` on many copies of one trace, and gives its peak memory."""

import argparse
import json
import lzma
import resource
import subprocess
import tempfile
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cctrace", type=Path)
    parser.add_argument("recording", type=Path, help="a .cct.xz file from tests/recordings")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()

    trace = lzma.decompress(options.recording.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        for number in range(options.count):
            Path(folder, f"{number}.cct").write_bytes(trace)
        start = time.monotonic()
        report = subprocess.check_output([options.cctrace, "report", "--format", "json", folder])
        seconds = time.monotonic() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    processes = json.loads(report)["processes"]
    print(f"{processes} traces of {len(trace) // 1000} kB: {seconds:.1f} s, {peak:.0f} MiB at most")


if __name__ == "__main__":
    main()
