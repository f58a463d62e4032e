"""Finds the build under test, orders the tests, and closes a run with one plain line of counts."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("hazards")

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CCTRACE_BUILD", ROOT / "build")).resolve()

# Longest first. They run before the rest, so that no worker is left with one of them at the end.
SLOW_FILES = [
    "test_guest_threads.py",
    "test_damaged.py",
    "test_fuzz.py",
    "test_install.py",
    "test_symbols.py",
    "test_guest_stacks.py",
    "test_guest_python.py",
    "test_guest_processes.py",
    "test_invariants.py",
    "test_guest_sampling.py",
    "test_nsys_diagnoses.py",
    "test_output_html.py",
    "test_testapps.py",
    "test_guest_settings.py",
    "test_advice.py",
    "test_guest_windows.py",
    "test_guest_watchpoints.py",
    "test_guest_files.py",
]
LONGEST_QUICK_FILE = "test_unit.py"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate([*SLOW_FILES, LONGEST_QUICK_FILE])}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))
    for item in items:
        if item.path.name in SLOW_FILES:
            item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):  # one of xdist's workers, which saw only its share
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
