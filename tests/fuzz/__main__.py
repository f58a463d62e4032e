"""Fuzzes the parsers: python3 -m tests.fuzz build/fuzz --seconds 600 trace"""

import argparse
import sys
from pathlib import Path

from . import TARGETS, build, run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="for the build, the corpora and failing inputs")
parser.add_argument("targets", nargs="+", choices=TARGETS)
parser.add_argument("--seconds", type=int, default=600, help="for each target")
options = parser.parse_intermixed_args()

build(options.folder)
for target in options.targets:
    corpus = options.folder / "corpus" / target
    done = run(options.folder, target, corpus, f"-max_total_time={options.seconds}")
    print(target, *done.stderr.splitlines()[-60 if done.returncode else -7 :], sep="\n")
    if done.returncode:
        sys.exit(1)
