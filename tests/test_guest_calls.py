"""What is recorded of each call, through each runtime and CUPTI, on the stand-in."""

import re

import pytest
from conftest import ROOT
from hazards import (
    CUPTI_VERSIONS,
    LAUNCH,
    SHARED_AND_STATIC,
    assert_complete,
    assert_sound,
    cupti_path,
    hazard,
    launches,
)
from hazards.observed import OBSERVED

# From trace/format.h.
LEGACY, PER_THREAD, WRAPPER, RUNTIME, DRIVER = 1, 2, 8, 16, 32
UPLOAD, DOWNLOAD, FILL = 1, 2, 6
PAGEABLE, PINNED, DEVICE = 1, 2, 3
BLOCKING, NON_BLOCKING, LEGACY_STREAM = 1, 2, 3
NOT_READY = 600


def values(records, *fields):
    return [tuple(getattr(record, field) for field in fields) for record in records]


def rows(path, pattern):
    return re.findall(pattern, (ROOT / path).read_text(), re.MULTILINE)


def test_call_table_decoders_and_wrappers_agree():
    table = rows("trace/calls.def", r"^CALL\((\d+), (\w+), (\w+), (.*)\)")
    assert sorted(int(row[0]) for row in table) == list(range(1, len(table) + 1))
    roles = {name: role for _, name, role, _ in table}
    runtime = set(rows("cupti/runtime_calls.def", r"^{RUNTIME\w*\((\w+),"))
    driver = rows("cupti/driver_calls.def", r"^{(?:DRIVER\w*|NEWER)\((\w+), (\w+)([^}]*)}")
    wrappers = dict(rows("preload/wrappers.def", r"^WRAP\w*\((\w+),(?: pt\w\w,)? (\w+),"))

    # A runtime launch is seen by its wrapper, or else only as the driver's.
    decoded = runtime | {name for name, _, _ in driver} | set(wrappers.values())
    assert decoded == roles.keys() - {"other"}
    assert {roles[name] for name in set(wrappers.values()) - runtime} == {"ROLE_LAUNCH"}
    assert all(symbol.lstrip("_") == name for symbol, name in wrappers.items())
    # Only the driver's callback gives a runtime call its arguments, and only if their roles match.
    assert {roles[name] for name in runtime} <= {roles[name] for name, _, _ in driver}
    for name, function, fields in driver:
        assert function.startswith(name)
        assert set(re.findall(r"AT\((\w+),", fields)) <= {function}
        if name.endswith("Async"):
            assert ".stream" in fields or ".decode" in fields, name


@pytest.mark.parametrize("runtime", LAUNCH, ids=["cudart 13", "cudart 12", "static"])
@pytest.mark.parametrize("release", CUPTI_VERSIONS)
def test_each_call_is_one_record_with_its_arguments(tmp_path, runtime, release):
    outcome = hazard(tmp_path, "one_of_each", runtime=runtime, CCTRACE_CUPTI=cupti_path(release))
    trace = outcome.trace
    assert_complete(trace, 1)
    assert int(trace.facts["cupti"]) in CUPTI_VERSIONS[release]
    calls = trace.calls()
    call = {each.name: each for each in calls}
    device, pinned = call["cudaMalloc"].object, call["cudaMallocHost"].object
    event = call["cudaEventCreateWithFlags"].object
    handles = [each.object for each in calls if "StreamCreate" in each.name]
    assert len({0, device, pinned, event, *handles}) == 7
    assert values(calls, "name", "stream", "object", "amount", "detail") == [
        ("cudaSetDeviceFlags", 0, 0, 0, 2),
        ("cudaMalloc", 0, device, 1024, 0),
        ("cudaMallocHost", 0, pinned, 512, 0),
        ("cudaStreamCreate", 13, handles[0], 0, 0),
        ("cudaStreamCreateWithFlags", 14, handles[1], 0, 1),
        ("cudaStreamCreateWithPriority", 15, handles[2], 0, 1),
        ("cudaEventCreateWithFlags", 0, event, 0, 1),
        ("cudaMemsetAsync", 13, device, 1024, 0),
        ("cudaMemcpy", 7, device, 64, UPLOAD),
        ("cudaMemcpyAsync", 14, pinned, 32, DOWNLOAD),
        (LAUNCH[runtime], 15, 0, 0, 0),
        ("cudaEventRecord", 15, event, 0, 0),
        ("cudaStreamWaitEvent", 13, event, 0, 0),
        ("cudaEventSynchronize", 0, event, 0, 0),
        ("cudaStreamSynchronize", 13, 0, 0, 0),
        ("cudaEventDestroy", 0, event, 0, 0),
        ("cudaStreamDestroy", 15, 0, 0, 0),
        ("cudaDeviceSynchronize", 0, 0, 0, 0),
        ("cudaFreeHost", 0, pinned, 0, 0),
        ("cudaFree", 0, device, 0, 0),
    ]
    copy = call["cudaMemcpyAsync"]
    assert copy.flags & ~OBSERVED == RUNTIME | DRIVER | (0 if runtime == "-static" else WRAPPER)
    assert copy.source == device
    assert call["cudaStreamCreateWithPriority"].priority == 2**32 - 2
    assert all(a.start_ns <= a.end_ns <= b.start_ns for a, b in zip(calls, calls[1:], strict=False))

    transfers = sorted(trace["transfer"], key=lambda transfer: transfer.correlation)
    fields = "correlation", "stream", "bytes", "direction", "source_memory", "destination_memory"
    assert values(transfers, *fields) == [
        (call["cudaMemsetAsync"].correlation, 13, 1024, FILL, 0, DEVICE),
        (call["cudaMemcpy"].correlation, 7, 64, UPLOAD, PAGEABLE, DEVICE),
        (copy.correlation, 14, 32, DOWNLOAD, DEVICE, PINNED),
    ]
    (kernel,) = trace["kernel"]
    assert (kernel.grid_x, kernel.grid_y, kernel.channel, kernel.context) == (5, 6, 7, 1)
    assert call[LAUNCH[runtime]].start_ns < kernel.start_ns == kernel.end_ns - 1000
    assert kernel.end_ns <= call["cudaEventSynchronize"].end_ns
    assert values(trace["shape"], "block_x", "registers", "dynamic_shared") == [(128, 32, 4096)]
    assert sorted(values(trace["stream"], "stream", "kind")) == [
        (7, LEGACY_STREAM),
        (13, BLOCKING),
        (14, NON_BLOCKING),
        (15, NON_BLOCKING),
    ]
    assert values(trace["context"], "context", "legacy_stream", "parent") == [(1, 7, 0)]
    assert values(trace["device"], "name", "multiprocessors") == [("Stand-in GPU", 132)]
    assert values(trace["link"], "reserved_shared_per_block") == [(1024,)]
    assert values(trace["overhead"], "tid") == [(trace.header.pid,)]


@pytest.mark.parametrize("runtime", ["", "-12"])
def test_wrappers_alone_give_a_host_only_trace(tmp_path, runtime):
    trace = hazard(tmp_path, "one_of_each", runtime=runtime, CCTRACE_CUPTI="off").trace
    assert_sound(trace)
    assert "cupti" not in trace.facts and "CCTRACE_CUPTI=off" in trace.facts["cupti-problem"]
    assert not trace["kernel"]
    call = {each.name: each for each in trace.calls()}
    assert len(call) == len(trace["call"]) == 18
    copy = call["cudaMemcpyAsync"]
    assert (copy.flags, copy.amount, copy.detail) == (WRAPPER, 32, DOWNLOAD)
    assert copy.object == call["cudaMallocHost"].object
    assert copy.stream == call["cudaStreamCreateWithFlags"].stream
    assert copy.stream != call["cudaStreamCreate"].stream


@pytest.mark.parametrize(("runtime", "cupti"), [("", ""), ("-static", ""), ("-12", "off")])
def test_default_streams_are_told_apart(tmp_path, runtime, cupti):
    calls = hazard(tmp_path, "default_streams", runtime=runtime, CCTRACE_CUPTI=cupti).trace.calls()
    kinds = [call.flags & (LEGACY | PER_THREAD) for call in calls[1:]]
    assert kinds == [LEGACY] * 4 + [PER_THREAD] * 4
    assert cupti or [call.stream for call in calls[1:]] == [7] * 4 + [13] * 4


def test_recycled_stream_handles_get_their_new_ids(tmp_path):
    trace = hazard(tmp_path, "recycled_streams").trace
    assert_complete(trace, 100)
    assert [call.stream for call in launches(trace)] == list(range(13, 113))


@SHARED_AND_STATIC
def test_bad_arguments_are_cudas_to_refuse(tmp_path, runtime):
    trace = hazard(tmp_path, "bad_arguments", runtime=runtime).trace
    assert [call.result for call in trace.calls()] == [1, 1, 1, 1]


def test_driver_api_program(tmp_path):
    trace = hazard(tmp_path, "driver_api", CCTRACE_OBSERVE="calls").trace
    assert_complete(trace, 1)
    assert values(trace.calls(), "name", "amount", "flags") == [
        ("cuDevicePrimaryCtxRetain", 0, DRIVER),
        ("cuMemAlloc", 16, DRIVER),
        ("cuLaunchKernel", 0, DRIVER | LEGACY),
        ("cuMemcpyDtoH", 16, DRIVER | LEGACY),
    ]


@SHARED_AND_STATIC
def test_polls_are_folded_and_counted(tmp_path, runtime):
    outcome = hazard(tmp_path, "poll", runtime=runtime)
    polls = int((outcome.folder / "polls").read_text())
    records = outcome.trace.calls("cudaStreamQuery")
    assert sum(record.amount for record in records) == polls > 10 * len(records)
    assert [record.result for record in records] == [NOT_READY] * (len(records) - 1) + [0]


def test_queries_with_calls_between_them_are_not_folded(tmp_path):
    records = hazard(tmp_path, "poll_between_launches").trace.calls("cudaStreamQuery")
    assert [record.amount for record in records] == [1] * 5


def test_sleeping_wait_is_recorded_as_asleep(tmp_path):
    trace = hazard(tmp_path, "wait").trace
    (wait,) = trace.calls("cudaDeviceSynchronize")
    (sleep,) = [record for record in trace["asleep"] if record.end_ns == wait.end_ns]
    assert wait.start_ns <= sleep.start_ns < (wait.start_ns + wait.end_ns) / 2


def test_awkward_names_are_stored_as_they_are(tmp_path):
    trace = hazard(tmp_path, "awkward_names").trace
    names = {trace.kernel_name(kernel) for kernel in trace["kernel"]}
    assert names == {'b\033[1m"\n\ufffd', "k" * 60000}
    assert {thread.name for thread in trace["thread"]} == {'a\033[1m"\n'}


def test_cuda_variables_are_read_when_cuda_starts_and_others_never(tmp_path):
    trace = hazard(tmp_path, "set_variable", CUDA_LICENCE_KEY="hunter2").trace
    assert trace.facts["env.CUDA_DEVICE_MAX_CONNECTIONS"] == "17"
    assert b"hunter2" not in trace.path.read_bytes()


@pytest.mark.parametrize("every", [1, 7])
def test_every_dropped_record_is_counted(tmp_path, every):
    trace = hazard(tmp_path, "drops", STANDIN_DROP_EVERY=every).trace
    dropped = sum(record.count for record in trace["dropped"])
    assert (dropped, len(trace["kernel"])) == (7000 // every, 7000 - 7000 // every)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("STANDIN_TAKEN", 1, "another profiler"),
        ("STANDIN_FAIL", "cuptiSubscribe", "could not start"),
        ("STANDIN_FAIL", "cuptiGetVersion", "could not tell its version"),
        ("STANDIN_FAIL", "cuptiEnableCallback", "could not report calls"),
        ("STANDIN_FAIL", "cuptiActivityRegisterTimestampCallback", "could not take our clock"),
        ("STANDIN_FAIL", "cuptiActivityRegisterCallbacks", "could not take our buffers"),
        ("STANDIN_FAIL", "cuptiActivityEnable", "could not enable activity records"),
        ("CCTRACE_CUPTI", "/absent/libcupti.so", "/absent/libcupti.so"),
        ("CCTRACE_CUPTI", "libm.so.6", "cuptiSubscribe"),
    ],
)
def test_without_cupti_calls_are_kept_and_the_cause_is_told(tmp_path, variable, value, cause):
    trace = hazard(tmp_path, "work", 3, **{variable: value}).trace
    assert_sound(trace)
    assert cause in trace.facts["cupti-problem"]
    assert (len(launches(trace)), len(trace["kernel"])) == (3, 0)


def test_a_failed_flush_loses_the_last_work_and_says_so(tmp_path):
    """CUPTI's own thread may have returned a full buffer by then."""
    trace = hazard(tmp_path, "work", 3, STANDIN_FAIL="cuptiActivityFlushAll").trace
    assert_sound(trace)
    assert "could not hand over its records" in trace.facts["cupti-problem"]
    assert len(trace["kernel"]) < len(launches(trace)) == 3


@pytest.mark.parametrize("function", ["cuptiActivitySetAttribute", "cuptiSetThreadIdType"])
def test_cupti_may_refuse_what_is_optional(tmp_path, function):
    assert_complete(hazard(tmp_path, "work", 3, STANDIN_FAIL=function).trace, 3)


def test_machine_without_a_gpu(tmp_path):
    trace = hazard(tmp_path, "bad_arguments", STANDIN_FAIL="cuInit").trace
    assert [call.result for call in trace.calls()] == [100] * 4
    assert "CUDA did not start" in trace.facts["cupti-problem"]
