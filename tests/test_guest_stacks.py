"""Every recorded stack, cached or walked, is the one that the C library's unwinder finds."""

import platform
from collections import Counter

import pytest
import standin
from hazards import (
    FAULTS,
    HAZARDS,
    HOST,
    SHARED_AND_STATIC,
    assert_complete,
    compare,
    hazard,
    launches,
    skip_if_sanitized,
)

MOST_FRAMES = 128


def assert_stacks_as_witnessed(outcome):
    witnessed = (outcome.folder / "stacks").read_text().splitlines()
    for call, line in zip(launches(outcome.trace), witnessed, strict=True):
        # The witness's innermost frame returns to its own line, and a sanitizer adds one more.
        callers = [int(word, 16) for word in line.split()][2 if standin.sanitizers() else 1 :]
        recorded = outcome.trace.stacks[call.stack].addresses
        outer = recorded[recorded.index(callers[0]) :]
        assert outer == (callers[: len(outer)] if len(recorded) == MOST_FRAMES else callers)


@SHARED_AND_STATIC
@pytest.mark.parametrize(
    "kind", ["random", "alloca", "realigned", "recursion", "many_callers", "threads", "coroutines"]
)
def test_stacks_agree_with_the_full_walk(tmp_path, runtime, kind):
    if kind == "coroutines" and standin.sanitizers():
        pytest.skip("AddressSanitizer does not support swapcontext")
    outcome = hazard(tmp_path, f"stacks_{kind}", runtime=runtime)
    assert_stacks_as_witnessed(outcome)
    trace = outcome.trace
    copies = Counter(tuple(stack.addresses) for stack in trace["stack"])
    assert len(copies) == len(trace.stacks) > 1
    # Threads that meet a stack at the same moment may each store it.
    for id_, stack in trace.stacks.items():
        users = {call.thread for call in trace["call"] if call.stack == id_}
        assert copies[tuple(stack.addresses)] <= len(users)


def test_stacks_are_whole_in_a_sandbox(tmp_path):
    assert_stacks_as_witnessed(hazard(tmp_path, "stacks_alloca", preload=FAULTS))


@pytest.mark.parametrize("runtime", ["", "-12"])
def test_plugin_that_takes_an_unloaded_ones_addresses(tmp_path, runtime):
    plugins = [f"libplugin{size}{runtime}.so" for size in (200, 600, 200, 600)]
    outcome = compare(tmp_path, HOST, *(word for name in plugins for word in (name, "unload")))
    assert_stacks_as_witnessed(outcome)
    trace = outcome.trace
    owners = [
        next(path.split("/")[-1] for path, _ in trace.frames(call) if "libplugin" in path)
        for call in launches(trace)
    ]
    assert owners == [name for name in plugins for _ in range(200)]
    starts = [module.start for module in trace["module"] if "libplugin" in module.path]
    assert len(set(starts)) < len(starts), "no address was reused, so nothing was tested"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written in x86-64 assembly")
def test_code_without_unwind_tables_ends_the_stack(tmp_path):
    trace = hazard(tmp_path, "no_unwind_tables").trace
    assert_complete(trace, 2)
    assert str(HAZARDS) in dict(trace.frames(launches(trace)[0]))


def test_modules_have_absolute_paths_and_build_ids(tmp_path):
    (tmp_path / "link").symlink_to(HAZARDS)
    trace = compare(tmp_path, "../link", "chdir").trace
    (program,) = [module for module in trace["module"] if module.path == str(HAZARDS)]
    assert program.build_id_size == 20
    assert all(path.startswith("/") for path, _ in trace.frames(launches(trace)[0]))


@pytest.mark.parametrize(
    "command",
    [[HAZARDS, "stacks_many_callers"], [HOST, *["libplugin200.so", "unload"] * 10]],
    ids=["quick walks", "cache after an unload"],
)
def test_warm_stacks_take_no_system_call(tmp_path, command):
    """libunwind's slow path blocks signals for each frame, which strace can count."""
    skip_if_sanitized("the preload would reach strace")
    preload = f"LD_PRELOAD={standin.LIBRARY}"
    counter = ["strace", "-o", "log", "-e", "trace=rt_sigprocmask", "-E", preload]
    done = standin.run([*counter, *command], tmp_path, CCTRACE_REPORT="none")
    assert done.returncode == 0, done.stderr
    system_calls = len((tmp_path / "log").read_text().splitlines())
    assert system_calls < 4 * len(launches(standin.only_trace(tmp_path)))
