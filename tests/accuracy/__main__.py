"""Run from the source tree as `python3 -m tests.accuracy STEP`. Needs only the standard library."""

import argparse
import sys
from pathlib import Path

from .apps import FORMS, all_apps
from .record import record, store
from .table import table


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.accuracy", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)

    step = steps.add_parser("record", help="trace and time the applications; needs a GPU")
    step.add_argument("bundle", type=Path, help="written by scripts/bundle")
    step.add_argument("built", type=Path, help="the build's testapps folder")
    step.add_argument("results", type=Path)
    step.add_argument("--trace", choices=("both", *FORMS, "none"), default="both")
    step.add_argument("--runs", type=int, default=3, help="untraced, of each form; may be 0")

    step = steps.add_parser("store", help="compress the results into tests/recordings")
    step.add_argument("results", type=Path)

    step = steps.add_parser("table", help="print predicted against measured savings")
    step.add_argument("analyzer", type=Path, help="the cctrace program")

    for step in steps.choices.values():
        step.add_argument("--only", nargs="+", choices=all_apps(), metavar="NAME")
    return parser.parse_args()


def main() -> bool:
    options = parse_arguments()
    names = options.only or all_apps()
    if options.step == "record":
        traced = [form for form in FORMS if options.trace in (form, "both")]
        return record(names, options.bundle, options.built, options.results, traced, options.runs)
    if options.step == "store":
        return store(names, options.results)
    text = table(names, options.analyzer)
    print(text or "None of these applications has been both traced and timed.")
    return bool(text)


sys.exit(0 if main() else 1)
