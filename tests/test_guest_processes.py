"""Forks, execs, daemons, crashes and exits, on the stand-in."""

import signal
import sys

import pytest
from hazards import (
    FAULTS,
    HAZARDS,
    SHARED_AND_STATIC,
    assert_complete,
    assert_sound,
    compare,
    hazard,
    launches,
)
from standin import sanitizers


@SHARED_AND_STATIC
def test_forks_among_busy_threads_neither_hang_nor_duplicate(tmp_path, runtime):
    forks = 100 if runtime or sanitizers() else 1000
    outcome = hazard(tmp_path, "fork_among_threads", forks, runtime=runtime)
    assert_complete(outcome.trace, 1 + 3 * 20 * forks)
    assert not outcome.messages


@SHARED_AND_STATIC
def test_child_forked_before_cuda_has_its_own_trace(tmp_path, runtime):
    child, parent = hazard(tmp_path, "fork_first", runtime=runtime).traces
    assert_complete(child, 5)
    assert_complete(parent, 3)
    assert child.header.pid != parent.header.pid


def test_exec_leaves_two_traces_of_one_pid(tmp_path):
    before, after = hazard(tmp_path, "exec").traces
    assert before.header.pid == after.header.pid
    assert before.header.run_id != after.header.run_id
    assert_sound(before)
    assert (len(launches(before)), before.header.end_ns) == (3, 0)
    assert_complete(after, 5)


def test_recording_goes_on_after_a_failed_exec(tmp_path):
    assert_complete(hazard(tmp_path, "failed_exec").trace, 8)


@pytest.mark.parametrize("scenario", ["spawn", "vfork"])
def test_spawned_child_is_traced_apart(tmp_path, scenario):
    parent, child = hazard(tmp_path, scenario).traces
    assert_complete(parent, 3)
    assert_complete(child, 5)


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "echo a | cat"],
        ["bash", "-c", "echo $PATH $HOME | cat"],
        [sys.executable, "-c", "import os; os.system('echo a')"],
        [HAZARDS, "inventory"],
        [HAZARDS, "nvtx_alone"],
    ],
    ids=["sh", "bash", "python", "inventory", "nvtx"],
)
def test_no_cuda_means_no_file_thread_or_message(tmp_path, command):
    outcome = compare(tmp_path, *command, CCTRACE_REPORT=None)
    assert (outcome.traces, outcome.messages) == ([], [])


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_four_ranks_leave_four_traces(tmp_path, shell):
    script = 'for rank in 0 1 2 3; do RANK=$rank "$0" work $((rank + 1)) & done; wait'
    traces = compare(tmp_path, shell, "-c", script, f"{HAZARDS}-static", SLURM_JOB_ID=77).traces
    assert sorted(trace.facts["rank"] for trace in traces) == ["0", "1", "2", "3"]
    for trace in traces:
        assert_complete(trace, int(trace.facts["rank"]) + 1)
        assert trace.facts["job"] == "77"


@SHARED_AND_STATIC
def test_daemon_is_traced_and_gets_its_standard_descriptors_back(tmp_path, runtime):
    assert_complete(hazard(tmp_path, "daemon", runtime=runtime).trace, 5)


def test_relative_output_outlives_chdir(tmp_path):
    outcome = hazard(tmp_path, "chdir", CCTRACE_OUTPUT="here.cct")
    assert outcome.trace.path == outcome.folder / "here.cct"
    assert_complete(outcome.trace, 5000)


@pytest.mark.parametrize(
    ("way", "status"),
    [
        ("abort", -signal.SIGABRT),
        ("segv", -signal.SIGSEGV),
        ("kill", -signal.SIGKILL),
        ("_exit", 7),
        ("exec", 0),
    ],
)
def test_sudden_death_keeps_every_call_and_delivered_kernel(tmp_path, way, status):
    trace = hazard(tmp_path, "die", way, status=status).trace
    assert_sound(trace)
    assert trace.header.end_ns == 0
    assert len(launches(trace)) == 101
    assert all(call.end_ns for call in trace["call"])
    assert [trace.kernel_name(kernel) for kernel in trace["kernel"]] == ["brief"] * 100


def test_death_with_work_in_flight_loses_only_the_last_kernels(tmp_path):
    trace = hazard(tmp_path, "die_at_work", status=-signal.SIGKILL).trace
    # A busy machine may hold the collector up, so the bound is loose; the gpu suite's is not.
    assert 250 < len(trace["kernel"]) < 1000


@SHARED_AND_STATIC
@pytest.mark.parametrize(
    ("scenario", "status"), [("hang", -signal.SIGKILL), ("exit_while_waiting", 3)]
)
def test_call_in_progress_is_in_the_trace(tmp_path, runtime, scenario, status):
    trace = hazard(tmp_path, scenario, runtime=runtime, status=status).trace
    (stuck,) = [call for call in trace["call"] if not call.end_ns]
    assert stuck.name == "cudaDeviceSynchronize"
    assert f"{HAZARDS}{runtime}" in dict(trace.frames(stuck))


def test_exit_does_not_wait_for_work_in_flight(tmp_path):
    trace = hazard(tmp_path, "exit_with_work_in_flight").trace
    assert_complete(trace, 4)
    untimed = [trace.kernel_name(kernel) for kernel in trace["kernel"] if not kernel.end_ns]
    assert untimed == ["endless"]


def test_exit_waits_for_a_backlog_that_is_shrinking(tmp_path):
    assert_complete(hazard(tmp_path, "work", 20_000, STANDIN_SLOW=1).trace, 20_000)


def test_a_buffer_outlives_its_return(tmp_path):
    assert_complete(hazard(tmp_path, "work", 3, STANDIN_LOOKS_BACK=1).trace, 3)


def test_stuck_cupti_cannot_hang_the_exit(tmp_path):
    trace = hazard(tmp_path, "work", 3, STANDIN_HANG=1).trace
    assert trace.header.end_ns and len(launches(trace)) == 3
    assert "did not hand over" in trace.facts["cupti-problem"]


@SHARED_AND_STATIC
def test_calls_during_exit_still_reach_cuda(tmp_path, runtime):
    outcome = hazard(tmp_path, "calls_during_exit", runtime=runtime)
    assert outcome.stdout.splitlines() == ["late call: 0", "late call: 4", "late call: 4"]
    assert_sound(outcome.trace)
    assert outcome.trace.header.end_ns


def with_parked_thread(tmp_path, before, *scenario):
    # CUPTI's records would come last, and lengthen the file by themselves.
    options = {"preload": FAULTS, "FAULT": f"before:{before}", "CCTRACE_CUPTI": "off"}
    return hazard(tmp_path, *scenario, **options).trace


def test_space_that_a_thread_never_got_to_use_is_no_cut(tmp_path):
    trace = with_parked_thread(tmp_path, "pwrite", "exit_past_parked_thread")
    assert_sound(trace)
    assert len(launches(trace)) == 3
    assert trace.path.stat().st_size == trace.header.end_size


def test_stack_is_stored_though_the_first_thread_to_meet_it_never_runs_again(tmp_path):
    trace = with_parked_thread(tmp_path, "pwrite", "exit_past_parked_thread", "then another thread")
    assert_sound(trace)
    assert len(launches(trace)) == 4


def test_call_that_recording_closes_under_is_not_stored_without_its_stack(tmp_path):
    trace = with_parked_thread(tmp_path, "dl_iterate_phdr", "resume_after_exit")
    assert_sound(trace)
    assert len(launches(trace)) == 2


@SHARED_AND_STATIC
def test_cuda_may_start_in_an_exit_handler(tmp_path, runtime):
    assert_complete(hazard(tmp_path, "first_call_during_exit", runtime=runtime).trace, 1)


@SHARED_AND_STATIC
def test_recording_goes_on_after_device_reset(tmp_path, runtime):
    trace = hazard(tmp_path, "device_reset", runtime=runtime).trace
    assert_complete(trace, 6)
    assert sorted(kernel.context for kernel in trace["kernel"]) == [1, 1, 1, 1, 2, 2]


def test_device_reset_collects_finished_work_at_once(tmp_path):
    trace = hazard(tmp_path, "device_reset", "then _exit").trace
    assert len(trace["kernel"]) == 6
