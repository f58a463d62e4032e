"""Real recordings, cut down to the window that would have missed their start."""

import pytest
import recorded
import standin
from windowed import window_of


def warnings(report):
    return {finding["cause"] for finding in report["findings"] if finding["severity"] != "note"}


def report_on_window(name, form, folder, skipped):
    """From this share of the measured range on, and the report on all of that range."""
    whole, path = recorded.report(name, form), recorded.trace(name, form)
    trace = standin.Trace(path, census=True)
    (begin,) = (r.time_ns for r in trace["range_begin"] if trace.strings[r.name] == "measured")
    start, end = begin + int(skipped * whole["elapsed_ns"]), begin + whole["elapsed_ns"]
    return recorded.json_report(window_of(path, folder / "window.cct", start, end)), whole


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("innocent_mapped_flag", "slow"),  # its flag is in memory that was mapped earlier
        ("priority_stream_device_sync", "fixed"),  # these have a backlog
        ("runtime_blocking_copy", "fixed"),
        ("plan_made_each_batch", "fixed"),
    ],
)
def test_an_unseen_start_raises_no_alarm_and_spoils_no_replay(tmp_path, name, form):
    window, whole = report_on_window(name, form, tmp_path, 0.25)
    assert warnings(window) <= warnings(whole)
    assert window["fit_to_judge"] and window["elapsed_ns"] > whole["elapsed_ns"] / 2


@pytest.mark.parametrize("name", ["pageable_pipeline", "malloc_free_each_step"])
def test_a_fault_is_found_in_a_window(tmp_path, name):
    window, whole = report_on_window(name, "slow", tmp_path, 0.25)
    assert warnings(window) == warnings(whole) != set()
