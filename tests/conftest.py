"""Finds the build under test, and closes every run with one plain line of counts."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("hazards")

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CCTRACE_BUILD", ROOT / "build")).resolve()


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
