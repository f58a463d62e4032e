"""Threads, signals and errno, on the stand-in."""

import ctypes.util
import os
import shutil
import subprocess

import pytest
import standin
from conftest import BUILD, ROOT
from hazards import (
    HAZARDS,
    SHARED_AND_STATIC,
    assert_complete,
    assert_sound,
    hazard,
    launches,
    skip_if_sanitized,
)

SUPPRESSIONS = ROOT / "tests/hazards/thread_sanitizer.supp"


def assert_crowd_complete(trace, count):
    (calls,), (kernels,) = trace["call_census"], trace["kernel_census"]
    assert (calls.total, calls.distinct, calls.unfinished) == (count + 1, count + 1, 0)
    assert (kernels.total, kernels.distinct, kernels.unfinished) == (count, count, 0)
    assert (trace.header.damaged_places, trace.header.lost_records) == (0, 0)
    assert len({record.thread for record in trace["thread_end"]}) == 64


def test_64_threads_and_ten_million_calls_lose_and_duplicate_nothing(tmp_path):
    count = 640_000 if standin.sanitizers() else 10_000_000
    trace = hazard(tmp_path, "crowd", count // 64, census=True, STANDIN_KEEPS_UP="1").trace
    size = trace.path.stat().st_size
    trace.path.unlink()
    assert_crowd_complete(trace, count)
    assert standin.sanitizers() or size <= 100 * count


def test_a_crowd_that_may_outrun_delivery_has_each_kernel_kept_or_counted(tmp_path):
    count = 64_000 if standin.sanitizers() else 1_280_000
    trace = hazard(tmp_path, "crowd", count // 64, census=True).trace
    trace.path.unlink()
    (kernels,), dropped = trace["kernel_census"], sum(each.count for each in trace["dropped"])
    assert kernels.distinct == kernels.total
    # Each thread's stream has a record too, which may be among the dropped.
    assert count <= kernels.total + dropped <= count + 2 * 64


@pytest.fixture(scope="module")
def thread_sanitized():
    """Runs a scenario from a second build, of the library and the stand-in alone."""
    skip_if_sanitized("this would only repeat the plain build's run")
    folder = BUILD / "thread-sanitizer"
    if not (folder / "build.ninja").exists():
        options = ["-Db_sanitize=thread", "-Db_lundef=false", f"-Dtoolkit={standin.toolkit()}"]
        # Clang's sanitizer takes half the time of GCC 12's.
        compilers = {"CC": "clang", "CXX": "clang++"} if shutil.which("clang") else {}
        subprocess.run(
            ["meson", "setup", folder, ROOT, *options], env=os.environ | compilers, check=True
        )
    targets = ["preload/libcctrace.so", "tests/hazards/hazards", "tests/standin/libcupti.so.13"]
    subprocess.run(["ninja", "-C", folder, *targets], check=True)
    library, program, cupti = (folder / target for target in targets)

    def run(tmp_path, *scenario):
        # Some kernels randomize addresses more widely than the sanitizer allows for.
        # At the usual priority, 64 threads would starve the tests that run beside them.
        done = standin.run(
            [
                "nice",
                "-n",
                "19",
                "setarch",
                "-R",
                "env",
                f"LD_PRELOAD={library}",
                program,
                *scenario,
            ],
            tmp_path,
            timeout=1200,
            LD_LIBRARY_PATH=cupti.parent,
            CCTRACE_REPORT="none",
            STANDIN_KEEPS_UP="1",
            TSAN_OPTIONS=f"halt_on_error=1:atexit_sleep_ms=0:suppressions={SUPPRESSIONS}",
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return standin.only_trace(tmp_path, census=True)

    return run


def test_crowd_is_clean_under_thread_sanitizer(tmp_path, thread_sanitized):
    assert_crowd_complete(thread_sanitized(tmp_path, "crowd", 156_250), 10_000_000)


@pytest.mark.parametrize(
    "scenario", ["nvtx", "stacks_threads", "calls_during_exit", "data_threads"]
)
def test_clean_under_thread_sanitizer(tmp_path, thread_sanitized, scenario):
    assert thread_sanitized(tmp_path, scenario).header.end_ns


# CUPTI's buffers come and go with its flushes, so the recorder is held to the tighter bound alone.
@pytest.mark.parametrize(("cupti", "growth"), [("off", 2 << 20), ("", 48 << 20)])
def test_ten_thousand_short_threads_leave_memory_flat(tmp_path, cupti, growth):
    skip_if_sanitized("the sanitizer keeps memory for each thread")
    outcome = hazard(tmp_path, "short_threads", CCTRACE_CUPTI=cupti)
    assert_sound(outcome.trace)
    assert len({call.thread for call in launches(outcome.trace)}) == 10_000
    assert len(outcome.trace["kernel"]) == (0 if cupti else 10_000)
    resident = [int(line) for line in (outcome.folder / "memory").read_text().split()]
    assert resident[-1] - resident[1] < growth


def test_calls_from_key_destructors(tmp_path):
    assert_complete(hazard(tmp_path, "key_destructors").trace, 50)


@SHARED_AND_STATIC
@pytest.mark.parametrize("started", [[], ["after CUDA"]], ids=["first call", "later"])
def test_tracer_adds_no_cancellation_point(tmp_path, runtime, started):
    outcome = hazard(tmp_path, "cancel", *started, runtime=runtime)
    assert outcome.stdout == "20000 launches\n"
    assert_complete(outcome.trace, 20_001)


def test_thread_cancelled_inside_a_call_does_not_spoil_its_successor(tmp_path):
    skip_if_sanitized("cancellation leaves the sanitizer's marks on the stack")
    trace = hazard(tmp_path, "cancel_inside_call").trace
    assert_complete(trace, 6)
    assert [call.name for call in trace["call"] if not call.end_ns] == ["cudaDeviceSynchronize"]


def test_no_thread_of_the_tracer_takes_a_signal(tmp_path):
    outcome = hazard(tmp_path, "sigwait")
    assert outcome.stdout == "received 15\n"
    assert_complete(outcome.trace, 3)


def test_fast_timer_interrupts_nothing(tmp_path):
    (calls,) = hazard(tmp_path, "fast_timer", census=True).trace["call_census"]
    assert (calls.distinct, calls.unfinished) == (100_001, 0)


@SHARED_AND_STATIC
@pytest.mark.parametrize(
    "variables",
    [{}, {"CCTRACE_MAX_SIZE": "32K"}, {"CCTRACE_OUTPUT": "absent/t"}, {"CCTRACE_CUPTI": "absent"}],
    ids=["recording", "stopping", "no trace", "no CUPTI"],
)
def test_errno_and_last_error_are_what_cuda_left(tmp_path, runtime, variables):
    outcome = hazard(tmp_path, "errno", runtime=runtime, census=True, **variables)
    assert len(outcome.traces) == ("CCTRACE_OUTPUT" not in variables)


def test_capture_in_global_mode_is_not_broken(tmp_path):
    trace = hazard(tmp_path, "global_capture").trace
    assert_sound(trace)
    assert [call.result for call in trace.calls("cudaStreamEndCapture")] == [0]
    assert (len(launches(trace)), len(trace["kernel"])) == (20_001, 20_000)


def test_cuda_may_start_on_a_small_stack(tmp_path):
    skip_if_sanitized("frames are larger")
    assert_complete(hazard(tmp_path, "small_stack").trace, 5000)


def test_with_another_allocator(tmp_path):
    skip_if_sanitized("the sanitizer is the allocator")
    jemalloc = ctypes.util.find_library("jemalloc")
    if not jemalloc:
        pytest.skip("jemalloc is not installed")
    assert_crowd_complete(hazard(tmp_path, "crowd", 100, preload=[jemalloc]).trace, 6400)


def test_injection_variable_alone_traces(tmp_path):
    """For programs that refuse a preload, as those built with AddressSanitizer do."""
    variables = {"CUDA_INJECTION64_PATH": standin.LIBRARY, "CCTRACE_REPORT": "none"}
    assert standin.run([HAZARDS, "work", 3], tmp_path, **variables).returncode == 0
    assert_complete(standin.only_trace(tmp_path), 3)


def test_the_first_call_does_not_deadlock_with_a_constructor(tmp_path):
    trace = hazard(tmp_path, "first_call_beside_a_constructor").trace
    assert len({call.thread for call in trace.calls() if call.stack}) == 2
