"""Holds the analyzer to the known faults, and the measured gains, of the recorded applications."""

import functools
import re
import statistics

import pytest
import recorded
from accuracy.apps import FORMS, HELD_OUT, culprits, recorded_apps, source_of
from accuracy.table import NO_TIME_TO_GAIN, make_row

APPS = recorded_apps()
FAULTY = [name for name in APPS if culprits(name)]
SCOPES = {"range": ("--range", "measured"), "whole run": ()}
# It reads each value at once, on one stream, so the gain would need its logic changed.
ONLY_A_NOTE = {"torch_item_each_step"}
# What is left to gain in these mended forms is not the fault that was mended.
LEFT_AFTER_MENDING = {
    "cublas_dot_to_host": "launch-bound",
    "monte_carlo_batches": "launch-bound",
    "sort_each_partition": "launch-bound",
    "thrust_temporary_each_step": "blocking-sync",
}
# Their kernels only watch the clock, and none of their gain is the driver's varying time.
TIMER_KERNELS = (
    "first_launch_while_busy",
    "launch_blocking_left_on",
    "more_streams_than_queues",
    "null_launch_between_streams",
    "scalar_readback_stack",
    "slow_host_callback",
    "stream_query_poll",
    "threads_share_legacy_stream",
    "thrust_waits_per_call",
    "two_faults_mask_each_other",
)


@functools.cache
def report(name, form, scope):
    return recorded.json_report(*SCOPES[scope], recorded.trace(name, form))


def warnings(name, form, scope):
    return [f for f in report(name, form, scope)["findings"] if f["severity"] == "warning"]


@functools.cache
def prediction(name):
    return make_row(name, recorded.CCTRACE)


def text(name, form="slow", scope="range"):
    return " ".join(
        recorded.cctrace("report", *SCOPES[scope], recorded.trace(name, form)).stdout.split()
    )


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("name", FAULTY)
def test_the_culprits_come_first(name, scope):
    expected = culprits(name)
    first = report(name, "slow", scope)["findings"][: len(expected)]
    for culprit in expected:
        (finding,) = filter(culprit.is_named_by, first)
        is_note = culprit.causes <= NO_TIME_TO_GAIN or name in ONLY_A_NOTE
        assert finding["severity"] == ("note" if is_note else "warning")


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("name", APPS)
def test_mended_and_innocent_programs_are_not_warned(name, scope):
    for form in ["fixed"] if name in FAULTY else FORMS:
        causes = {finding["cause"] for finding in warnings(name, form, scope)}
        assert causes <= {LEFT_AFTER_MENDING.get(name)}


def test_a_sleeping_wait_burns_no_core():
    assert report("yield_still_spins", "fixed", "range")["findings"] == []


@pytest.mark.parametrize("name", TIMER_KERNELS)
def test_savings_of_timer_kernels_are_nearly_exact(name):
    assert prediction(name).error_percent <= 3
    assert prediction(name).in_range


def test_savings_get_no_worse_on_the_whole():
    """The driver's staging and compiling vary from run to run, which widens the tail."""
    rows = [row for name in FAULTY if name not in HELD_OUT and (row := prediction(name))]
    errors = [row.error_percent for row in rows]
    assert len(rows) >= 30
    assert statistics.median(errors) <= 5
    assert statistics.quantiles(errors)[2] <= 15
    assert sum(row.in_range for row in rows) >= 0.7 * len(rows)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("name", APPS)
def test_the_figures_agree(name, scope):
    for whole in (report(name, form, scope) for form in FORMS):
        assert whole["withheld"] is None
        assert sum(part["ns"] for part in whole["parts"]) == whole["elapsed_ns"]
        assert whole["overlapped_ns"] <= whole["gpu_busy_ns"] <= whole["elapsed_ns"]
        savings = [step["saving_ns"] for step in whole["plan"]]
        assert savings == sorted(savings)
        planned = [number for step in whole["plan"] for number in step["findings"]]
        assert sorted(planned) == [f["id"] for f in whole["findings"] if f["severity"] == "warning"]
        for priced in whole["plan"] + [f for f in whole["findings"] if f["saving_ns"]]:
            low, high = priced["saving_range_ns"]
            assert 0 <= low <= priced["saving_ns"] <= high
            assert priced["saving_ns"] < whole["untraced_ns"]


def test_faults_that_mask_each_other_are_one_step():
    assert [
        len(step["findings"])
        for step in report("two_faults_mask_each_other", "slow", "range")["plan"]
    ] == [2]


ANSWERS = {
    "thrust_waits_per_call": [
        "too small to fill the GPU",
        "thrust::for_each waits for the GPU before it returns",
        "inside Thrust (the longest in cudaStreamSynchronize)",
        "more engines or pinned memory would not help",
        "par_nosync.on(stream)",
    ],
    "grid_fills_gpu": [
        "No warnings",
        "launches 1,584 blocks, and the GPU holds 528",
        "limited by threads",
        "more streams or non-blocking streams will not help",
        "8 streams would overlap with grids of at most 66 blocks",
    ],
    "threads_share_legacy_stream": [
        "They are not on per-thread default streams",
        "The legacy stream was used by threads_share_legacy_stream",
        "--default-stream per-thread",
    ],
    "threads_share_legacy_stream-per-thread": [
        "Your 4 streams did overlap",
        "All 4 threads that launch kernels did so on per-thread default streams",
    ],
    "yield_still_spins": [
        "burns 300 ms of CPU",
        "cudaDeviceScheduleYield, which does not sleep",
        "cudaDeviceScheduleBlockingSync",
        "us for each wait",
    ],
    "curand_into_pageable": [
        "The main cause: cudaMemcpyAsync into pageable memory blocks the host",
        "curandGenerateNormalDouble is not to blame",
    ],
    "device_vector_element_loop": [
        "warning: thrust::device_vector::operator[]",
        "thrust::host_vector",
    ],
    "thrust_temporary_each_step": ["warning: thrust::device_vector::", "create the vector once"],
    "monte_carlo_batches": ["cub::DeviceReduce", "Thrust must wait to return a value"],
    "thread_pool_frees_each_job": [", but there is still time to gain", "summed over 4 threads"],
    "torch_item_each_step": ["waiting for at::reduce_kernel"],
}


@pytest.mark.parametrize("name", ANSWERS)
def test_the_text_answers_plainly(name):
    said = text(name)
    assert [words for words in ANSWERS[name] if words not in said] == []


def test_a_run_spent_in_calls_names_the_costliest():
    said = text("pageable_pipeline", "fixed", "whole run")
    source = source_of("pageable_pipeline").name
    assert re.search(
        rf"The costliest, apart from waiting, was \w+ \(.+ in all\), at ({source}|testapp)", said
    )


def test_a_tiny_run_gives_the_cost_of_tracing_as_a_time():
    status = report("device_vector_element_loop", "fixed", "range")["status"]
    assert re.search(r"tracing added about [\d.]+ us$", status)
    assert report("yield_still_spins", "slow", "range")["status"].endswith("added under 0.1%")
