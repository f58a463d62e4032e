"""One application, built with older toolkits and traced on a GPU, gets the same diagnosis."""

import lzma
from pathlib import Path

import pytest
import recorded
import standin
from accuracy.apps import RECORDINGS, culprits, read_times

APP = "scalar_readback_stack"
# The shared runtime in its stacks, and the version that its CUPTI gave.
BUILDS = {
    "11.8-static": (None, 130001),
    "11.8-shared": ("libcudart.so.11.0", 130001),
    "11.8-own-cupti": ("libcudart.so.11.0", 18),
    "12.9-static": (None, 130001),
    "12.9-shared": ("libcudart.so.12", 28),
}


@pytest.fixture(params=BUILDS)
def trace(request, tmp_path):
    path = tmp_path / f"{request.param}.cct"
    path.write_bytes(lzma.decompress((RECORDINGS / f"runtimes/{path.name}.xz").read_bytes()))
    return path


def test_the_recording_is_of_the_runtime_and_cupti_that_it_stands_for(trace):
    records = standin.Trace(trace)
    modules = (Path(module.path).name for module in records["module"])
    runtime = next((name for name in modules if name.startswith("libcudart")), None)
    assert (runtime, int(records.facts["cupti"])) == BUILDS[trace.stem]


def test_the_culprit_is_the_one_warning_and_has_its_true_price(trace):
    report = recorded.json_report("--range", "measured", trace)
    (warning,) = (finding for finding in report["findings"] if finding["severity"] == "warning")
    (culprit,), times = culprits(APP), read_times(RECORDINGS / APP)
    assert culprit.is_named_by(warning)
    assert warning["title"].startswith("cudaMemcpyAsync") and warning["count"] == 32
    assert warning["saving_ns"] / 1e6 == pytest.approx(times["slow"] - times["fixed"], rel=0.03)


def test_only_a_cupti_too_old_for_lazy_loading_is_said_to_be(trace):
    said = " ".join(recorded.cctrace("report", trace).stdout.split())
    assert ("lazy-loading cannot be found" in said) == (trace.stem == "11.8-own-cupti")
