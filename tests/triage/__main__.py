"""Records the programs on a GPU. Run from the source tree as `python3 -m tests.triage`."""

import argparse
import json
import lzma
import os
import sys
from pathlib import Path

# As under pytest, the packages in tests/ know each other by their own names.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from accuracy.record import describe_hardware, staged

from .programs import SOURCES, STORED

parser = argparse.ArgumentParser(prog="python3 -m tests.triage", description=__doc__)
parser.add_argument("bundle", type=Path, help="written by scripts/bundle")
parser.add_argument("built", type=Path, help="the build's testapps/triage folder")
parser.add_argument("--only", nargs="+", choices=SOURCES, default=SOURCES, metavar="NAME")
options = parser.parse_args()

STORED.mkdir(exist_ok=True)
(STORED / "hardware.json").write_text(json.dumps(describe_hardware()) + "\n")
with staged(options.bundle) as stage:
    os.environ["CUPY_CACHE_DIR"] = str(stage.path / "empty")
    results = stage.path / "results"
    results.mkdir()
    for name in options.only:
        done = stage.trace(stage.add(SOURCES[name], options.built / "native"), name, results)
        if done.returncode:
            sys.exit(f"{name}: exit {done.returncode}: {done.stderr}")
        trace = (results / f"{name}.cct").read_bytes()
        (STORED / f"{name}.cct.xz").write_bytes(lzma.compress(trace))
