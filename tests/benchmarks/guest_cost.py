#!/usr/bin/env python3
"""Measure what the library costs its host, with no GPU: guest_cost.py BUILD

The calls go to the stand-in for CUDA, so only the differences mean anything, and only the first
figure, which involves no CUDA, holds for real programs too.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STARTS = 500
ROUNDS = 7
LAUNCHES = 1_000_000


def measure(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """Seconds and peak MiB of one run."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{command[0]} failed")
    return seconds, usage.ru_maxrss / 1024


def added_seconds(
    command: list[str], bare: dict[str, str], traced: dict[str, str], rounds: int
) -> float:
    return statistics.median(
        measure(command, traced)[0] - measure(command, bare)[0] for _ in range(rounds)
    )


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    bare = {"LD_LIBRARY_PATH": str(build / "tests/standin")}
    traced = bare | {"LD_PRELOAD": str(build / "preload/libcctrace.so"), "CCTRACE_REPORT": "none"}
    hazards = str(build / "tests/hazards/hazards")

    seconds = added_seconds(["/bin/true"], bare, traced, STARTS)
    print(f"added to a process that never uses CUDA: {seconds * 1e3:.2f} ms")
    for name, program, environment in [
        ("wrappers alone", hazards, traced | {"CCTRACE_CUPTI": "off"}),
        ("static runtime, with the stand-in CUPTI's own cost", f"{hazards}-static", traced),
    ]:
        seconds = added_seconds([program, "work", str(LAUNCHES)], bare, environment, ROUNDS)
        print(f"added to a launch, {name}: {seconds / LAUNCHES * 1e9:.0f} ns")
    for launches in (LAUNCHES, 10 * LAUNCHES):
        _, peak = measure([hazards, "work", str(launches)], traced)
        print(f"peak memory of the whole process, {launches:,} launches: {peak:.0f} MiB")


if __name__ == "__main__":
    main()
