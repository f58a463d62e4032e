"""The recordings, rewritten as exports of Nsight Systems, still get their diagnoses."""

import functools
import itertools
import lzma
import re
import tempfile
from pathlib import Path

import pytest
import recorded
import standin
from accuracy.apps import RECORDINGS, culprits, recorded_apps, report_options
from nsys_export import NO_ID, Export

UNSEEN = {
    "host-bound",
    "missing-sync",
    "one-stream",
    "queue-aliasing",
    "redundant-copy",
    "spin-wait",
}
# Its two faults are worth nothing apart, and one of them may be a needed wait.
MISSED = {"two_faults_mask_each_other"}
ONLY_IN_FULL = {"ptx_only_kernel"}
SHOWN = [name for name in recorded_apps() if any(c.causes - UNSEEN for c in culprits(name))]
INNOCENT = [name for name in recorded_apps() if not culprits(name)]
_EXPORTS = tempfile.TemporaryDirectory(prefix="cctrace-exports-")


@functools.cache
def export(name, events=False, stacks=False, full=False):
    path = Path(_EXPORTS.name) / f"{name}-{events}-{stacks}-{full}.sqlite"
    trace = standin.Trace(recorded.trace(name))
    return Export(events, stacks, full).with_process(trace).write(path)


def first_finding(name, **recorded_with):
    return recorded.json_report(export(name, **recorded_with))["findings"][0]


def text(name, **recorded_with):
    return " ".join(recorded.cctrace("report", export(name, **recorded_with)).stdout.split())


@pytest.mark.parametrize("name", SHOWN)
def test_the_first_finding_has_the_right_cause(name):
    cause = first_finding(name, **({"full": True} if name in ONLY_IN_FULL else {}))["cause"]
    assert any(cause in culprit.causes for culprit in culprits(name)) == (name not in MISSED)


@pytest.mark.parametrize("name", INNOCENT)
def test_an_innocent_program_gets_no_warning(name):
    findings = recorded.json_report(export(name))["findings"]
    assert [finding["title"] for finding in findings if finding["severity"] == "warning"] == []


@pytest.mark.parametrize(
    ("name", "site", "library_call"),
    [
        ("stencil_debug_sync", r"the cudaDeviceSynchronize after \w+", None),
        ("many_small_uploads", r"each upload before \w+", None),
        ("monte_carlo_batches", r"the launch of cub::reduce::DeviceReduce.*", "a Thrust call"),
        ("sort_each_partition", r"the launch of .*RadixSort.*", "a Thrust call"),
        ("curand_reseed_each_batch", r"the launch of gen_sequenced.*", "curandGenerate"),
        ("cublas_dot_to_host", r"the launch of reduce_1Block_kernel.*", "cublasSdot or the like"),
        ("handle_made_each_call", r"the .* (before|after) .*gemm.*", "cublasCreate"),
        ("torch_item_each_step", r"the download after at::reduce.*", "Tensor.item or the like"),
    ],
)
def test_a_site_is_named_by_its_kernel_and_its_library_by_its_calls(name, site, library_call):
    first = first_finding(name)
    assert re.fullmatch(site, first["site"]["description"])
    assert first["library_call"] == library_call


def test_advice_for_a_framework_is_about_python():
    assert "torch.stack(values).tolist(). (Needs a change to the Python" in text(
        "torch_item_each_step"
    )


def test_stacks_name_the_function_and_the_librarys_call():
    first = first_finding("monte_carlo_batches", stacks=True)
    assert (first["site"]["function"], first["library_call"]) == (
        "main",
        "thrust::transform_reduce",
    )
    assert first["site"]["description"].endswith(", in main")
    assert "all calls have stacks" in text("monte_carlo_batches", stacks=True)
    assert "100% of calls lack stacks" in text("monte_carlo_batches")


def test_a_polling_loop_is_one_wait_though_only_some_polls_have_stacks():
    own = recorded.json_report(recorded.trace("stream_query_poll"))["findings"][0]
    first = first_finding("stream_query_poll", stacks=True, full=True)
    assert (first["cause"], first["count"]) == (own["cause"], own["count"])


def test_a_polling_loop_is_found_though_its_calls_were_skipped():
    own = recorded.json_report(recorded.trace("stream_query_poll"))["findings"][0]
    first = first_finding("stream_query_poll")
    assert (first["title"], first["severity"]) == (own["title"], "warning")
    assert (first["count"], first["saving_ns"]) == pytest.approx(
        (own["count"], own["saving_ns"]), rel=0.03
    )


@pytest.mark.parametrize(
    ("polls", "is_in_a_call", "is_found"),
    [(1000, False, True), (1000, True, False), (500, False, False)],
    ids=["until done", "by another thread", "giving up"],
)
def test_skipped_polls_are_a_wait_only_if_they_can_be(tmp_path, polls, is_in_a_call, is_found):
    """Kernels of 1 ms go to two streams in turn, and each is polled every microsecond."""
    export, us, numbers = Export(), 1000, itertools.count(1)
    call, kernel = export.string("cudaLaunchKernel"), export.string("step")
    for stream in 13, 14:
        export.add("TARGET_INFO_CUDA_STREAM", stream, 0, 1, 0, 2)
    for job in range(40):
        start, stream, number = job * 1020 * us, 13 + job % 2, next(numbers)
        end = start + (1015 if is_in_a_call else 10) * us
        export.add("CUPTI_ACTIVITY_KIND_RUNTIME", start, end, 1, number, call, 0, None)
        where = start + 10 * us, start + 1005 * us, 0, 1, stream, number, 0
        export.add("CUPTI_ACTIVITY_KIND_KERNEL", *where, kernel, kernel, 32, *[1] * 6, 0, 0)
        for time in range(start + 11 * us, start + (11 + polls) * us, us):
            poll = time, time + us // 3, 0, 1, stream, next(numbers), 0, NO_ID
            export.add("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", *poll)
    findings = recorded.json_report(export.write(tmp_path / "polls.sqlite"))["findings"]
    assert any("cudaStreamQuery" in finding["title"] for finding in findings) == is_found


def test_a_copy_between_host_buffers_is_known_by_leaving_no_row(tmp_path):
    trace = tmp_path / "cuda.cct"
    trace.write_bytes(lzma.decompress((RECORDINGS / "advice/cuda/slow.cct.xz").read_bytes()))
    path = Export().with_process(standin.Trace(trace)).write(tmp_path / "cuda.sqlite")
    own, first = (
        recorded.json_report("--range", "host-to-host", file)["findings"][0]
        for file in (trace, path)
    )
    assert "within host memory" in first["title"]
    assert first["saving_ns"] == pytest.approx(own["saving_ns"], rel=0.05)
    both_pictures = r"stream \d+ +\S+    \S+\n"
    assert re.search(
        both_pictures, recorded.cctrace("report", "--range", "host-to-host", path).stdout
    )


def test_events_that_the_file_does_not_name_are_presumed_with_caution():
    name = "event_pipeline_host_wait"
    own = recorded.json_report(*report_options(name), recorded.trace(name))["findings"][0][
        "saving_ns"
    ]
    assert first_finding(name, events=True)["saving_ns"] == pytest.approx(own, rel=0.1)
    assert first_finding(name)["saving_ns"] <= own
    assert "--cuda-event-trace=true" in text(name)
    assert "--cuda-event-trace" not in text(name, events=True)


def test_the_report_says_what_the_file_cannot_show_and_claims_none_of_it():
    report = text("runtime_blocking_copy")
    (unseen,) = re.findall(r"Such a file cannot show (.*?)\. ", report)
    assert set(re.findall(r"\w+-\w+", unseen)) == UNSEEN
    assert "The file does not show what the host does with the buffer" in report
    assert "reuses the destination" not in report
    assert " 0 B" not in text("malloc_free_each_step")


def test_a_library_that_is_inferred_is_said_to_be():
    assert "That Thrust makes these calls is inferred" in text("monte_carlo_batches")
    assert "is inferred" not in text("monte_carlo_batches", stacks=True)
    assert first_finding("scan_temporary_storage")["library_call"] is None


def test_a_whole_graph_has_no_size():
    report = text("innocent_startup_then_graph")
    assert re.search(r"the launch of a graph: [\d,]+ times? ", report) and " 0 blocks" not in report


def test_a_few_launches_that_were_held_say_nothing_of_a_launchs_cost(tmp_path):
    export, us, host, gpu = Export(), 1000, 0, 0
    call, kernel = export.string("cudaLaunchKernel"), export.string("step")
    export.add("TARGET_INFO_CUDA_STREAM", 13, 0, 1, 0, 2)
    for number in range(1, 1001):
        start, host = host + us, host + (6 * us if number % 50 else 4000 * us)
        export.add("CUPTI_ACTIVITY_KIND_RUNTIME", start, host, 1, number, call, 0, None)
        gpu = max(gpu, host) + 100 * us
        where, shape = (gpu - 99 * us, gpu, 0, 1, 13, number, 0), (32, 1, 1, 1, 32, 1, 1, 0, 0)
        export.add("CUPTI_ACTIVITY_KIND_KERNEL", *where, kernel, kernel, *shape)
    report = recorded.json_report("--all", export.write(tmp_path / "held.sqlite"))
    assert "launch-bound" not in [finding["cause"] for finding in report["findings"]]
