"""The trace file under a hostile program and a failing system, on the stand-in."""

import errno
import os
import re
import stat

import pytest
import standin
from hazards import (
    FAULTS,
    HAZARDS,
    SHARED_AND_STATIC,
    assert_complete,
    assert_sound,
    hazard,
    launches,
    skip_if_sanitized,
)

LAUNCHES = 20000  # what the scenarios of files.c make


def work_lost(outcome, error, count):
    """Checks for one warning, a readable beginning, and the rest counted. Returns how many
    records of the `count` launches and their kernels are missing."""
    (warning,) = outcome.messages
    assert warning.startswith("recording stopped") and "/traced/" in warning
    assert ("CCTRACE_MAX_SIZE" if error == errno.EOVERFLOW else os.strerror(error)) in warning
    trace = outcome.trace
    assert_sound(trace)
    assert trace.header.stop_errno == error
    lost = 2 * count - len(launches(trace)) - len(trace["kernel"])
    assert 0 <= lost <= trace.header.lost_records
    return lost


def assert_stopped(outcome, error, count):
    assert work_lost(outcome, error, count) > 0


@SHARED_AND_STATIC
def test_reused_descriptors_are_left_alone(tmp_path, runtime):
    outcome = hazard(tmp_path, "reuse_descriptors", runtime=runtime)
    assert {path.read_text() for path in outcome.folder.glob("canary*")} == {"canary"}
    assert_complete(outcome.trace, 1 + LAUNCHES)


def test_signal_dispositions_and_mask_stay_as_they_were(tmp_path):
    assert_complete(hazard(tmp_path, "inventory", "after CUDA").trace, 3)


@pytest.mark.parametrize("limit", [4096, 100_000])
def test_file_size_limit_stops_recording_without_a_signal(tmp_path, limit):
    outcome = hazard(tmp_path, "limit_file_size", limit)
    assert_stopped(outcome, errno.EFBIG, LAUNCHES)
    assert outcome.trace.path.stat().st_size <= limit


def test_file_size_limit_of_nothing(tmp_path):
    outcome = hazard(tmp_path, "limit_file_size", 0)
    (warning,) = outcome.messages
    assert os.strerror(errno.EFBIG) in warning and not outcome.traces


@pytest.mark.parametrize(
    ("text", "size"), [("100000", 100_000), ("64k", 64 << 10), ("0.25 MiB", 256 << 10)]
)
def test_max_size(tmp_path, text, size):
    outcome = hazard(tmp_path, "work", LAUNCHES, CCTRACE_MAX_SIZE=text)
    assert_stopped(outcome, errno.EOVERFLOW, LAUNCHES)
    assert size / 4 < outcome.trace.path.stat().st_size <= size


@pytest.mark.parametrize(("call", "error"), [("pwrite", errno.ENOSPC), ("close", errno.EDQUOT)])
def test_full_disk_at_each_step_in_turn(tmp_path, call, error):
    stopped = 0
    for step in range(1, 1000):
        folder = tmp_path / str(step)
        folder.mkdir()
        outcome = hazard(folder, "work", 200, preload=FAULTS, FAULT=f"{call}:{step}")
        if not outcome.messages:
            break
        if outcome.traces:
            # The last steps may come after the last kernel is stored.
            stopped += work_lost(outcome, error, 200) > 0
        else:
            (warning,) = outcome.messages
            assert warning.startswith("not tracing") and os.strerror(error) in warning
    assert stopped > 2
    assert_complete(outcome.trace, 200)


@pytest.mark.parametrize("step", [1, 2, 4])
def test_file_system_that_cannot_map(tmp_path, step):
    outcome = hazard(tmp_path, "work", 500, preload=FAULTS, FAULT=f"mmap:{step}")
    assert_complete(outcome.trace, 500)
    assert not outcome.messages


@pytest.mark.parametrize("scenario", [("work", 3), ("blocked_host",)])
def test_other_threads_take_the_programs_descriptors_only_to_store_gpu_records(tmp_path, scenario):
    skip_if_sanitized("the sanitizer opens files of its own")
    log = tmp_path / "opened"
    watch = ["strace", "-f", "-qq", "-o", log, "-e", "trace=openat,close_range", "-E"]
    command = [*watch, f"LD_PRELOAD={standin.LIBRARY}", HAZARDS, *scenario]
    assert standin.run(command, tmp_path, traced=False, CCTRACE_REPORT="none").returncode == 0
    trace = standin.only_trace(tmp_path)
    calls = log.read_text()
    opened = re.findall(r'^(\d+) +openat\(\w+, "(.*?)"', calls, re.MULTILINE)
    # The sampler reads /proc whenever it finds a thread blocked, with descriptors of its own.
    unshared = re.findall(r"^(\d+) +close_range\(.*CLOSE_RANGE_UNSHARE", calls, re.MULTILINE)
    paths = {path for thread, path in opened if thread not in (str(trace.header.pid), *unshared)}
    assert {path for path in paths if not path.startswith("/sys/bus/pci/")} == {str(trace.path)}


def test_losing_access_is_a_write_failure(tmp_path):
    assert_stopped(hazard(tmp_path, "lose_access"), errno.EACCES, LAUNCHES)


def test_file_that_takes_the_traces_name_is_not_written(tmp_path):
    outcome = hazard(tmp_path, "replace_trace", CCTRACE_OUTPUT="trace")
    assert (outcome.folder / "trace").read_text() == "mine"
    assert_stopped(outcome, errno.ESTALE, LAUNCHES)


def test_setuid_program_is_not_traced(tmp_path):
    outcome = hazard(tmp_path, "work", 3, preload=FAULTS, FAULT="secure")
    assert (outcome.traces, outcome.messages) == ([], [])


@pytest.mark.parametrize("scenario", ["broken_stderr", "reuse_stderr"])
def test_warning_and_report_keep_off_a_replaced_stderr(tmp_path, scenario):
    outcome = hazard(tmp_path, scenario, CCTRACE_MAX_SIZE="64K", CCTRACE_REPORT=None)
    assert outcome.trace.header.stop_errno and not outcome.messages


def test_warning_into_a_pipe_with_no_reader_raises_no_signal(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = standin.run(
            [HAZARDS, "work", LAUNCHES], tmp_path, True, pipe, CCTRACE_MAX_SIZE="64K"
        )
    assert done.returncode == 0
    assert standin.only_trace(tmp_path).header.stop_errno


def test_planted_file_and_link_are_unchanged(tmp_path):
    (tmp_path / "t.out").write_text("mine")
    (tmp_path / "t.1.out").symlink_to("absent")
    standin.run([HAZARDS, "work", 3], tmp_path, traced=True, CCTRACE_OUTPUT="t.out")
    assert sorted(os.listdir(tmp_path)) == ["t.1.out", "t.2.out", "t.out"]
    assert (tmp_path / "t.out").read_text() == "mine"
    assert stat.S_IMODE((tmp_path / "t.2.out").stat().st_mode) == 0o600
    assert_complete(standin.Trace(tmp_path / "t.2.out"), 3)
