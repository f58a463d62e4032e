"""The real library on a real driver and GPU.

CCTRACE_PREFIX names a bundle or an installation to test in place of the build's two products.
The build folder then needs only testapps/, tests/standin/dump and tests/advice/list_advice.
"""

import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
import standin
from accuracy.apps import DEMO, culprits
from advice.judge import Recording, advice_of, unproven
from advice.programs import LIBRARIES
from advice.record import record
from conftest import BUILD
from hazards.server import serving, until

APPS = BUILD / "testapps"
LIBRARY, ANALYZER = standin.LIBRARY, BUILD / "analyzer/cli/cctrace"
if prefix := os.environ.get("CCTRACE_PREFIX"):
    LIBRARY = Path(prefix).resolve() / "lib/libcctrace.so"
    ANALYZER = Path(prefix).resolve() / "bin/cctrace"
LAUNCHES = 10  # of `routine`, in every scenario of life_cycle.cu
PER_THREAD_STREAM = 1 << 1
SAW_WRAPPER = 1 << 3
WATCH_TOUCHED = 1


def has_gpu():
    return shutil.which("nvidia-smi") and "GPU" in subprocess.getoutput("nvidia-smi --list-gpus")


pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not has_gpu(), reason="there is no NVIDIA GPU")]


def execute(folder, program, argument, **variables):
    tracer = {"LD_PRELOAD": str(LIBRARY), "CCTRACE_OUTPUT": str(folder / "%p.cct")}
    return subprocess.run(
        [APPS / program, argument],
        cwd=folder,
        env=os.environ | tracer | variables,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=60,
    )


def run(folder, program, argument, **variables):
    return execute(folder, program, argument, **variables), standin.only_trace(folder)


def run_app(folder, name, **variables):
    done, trace = run(folder, name, "slow", **variables)
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(r"elapsed_ms=[\d.]+\n", done.stdout)
    assert done.stderr.startswith("cctrace:")
    return done.stderr, trace


def run_scenario(folder, scenario, status=0, **variables):
    done, trace = run(folder, "life_cycle", scenario, **variables)
    assert (done.returncode, done.stdout) == (status, "launched\n"), done.stderr
    return trace


def report(trace, *options):
    return subprocess.check_output([ANALYZER, "report", *options, trace.path], text=True)


def findings(trace):
    return json.loads(report(trace, "--format", "json", "--range", "measured"))["findings"]


def launches(trace):
    return [call for call in trace.calls() if "LaunchKernel" in call.name]


def finished_kernels(trace):
    names = (trace.kernel_name(kernel) for kernel in trace["kernel"] if kernel.end_ns)
    return Counter(re.search("routine|special|spin", name)[0] for name in names)


@pytest.mark.parametrize(
    "name",
    [
        "scalar_readback_stack",
        "scalar_readback_stack-shared",
        "scalar_readback_stack-per-thread",
        "runtime_blocking_copy-shared-per-thread",
        "driver_api_blocking_copy",
        "curand_reseed_each_batch",
        DEMO,
    ],
)
def test_names_the_culprits_however_cuda_is_linked(name, tmp_path):
    text, trace = run_app(tmp_path, name)
    found = findings(trace)
    for culprit in culprits(name):
        assert any(map(culprit.is_named_by, found)), text
        assert f"{culprit.source.name}:{culprit.line}" in text
    # One record for each launch, whichever of the wrapper and the callbacks saw it.
    launched = Counter(call.correlation for call in launches(trace))
    assert launched == Counter(kernel.correlation for kernel in trace["kernel"])


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_s_advice_works_when_followed(library, tmp_path):
    module = {"pytorch": "torch", "cupy": "cupy"}.get(library)
    if module and not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed")
    bundle = tmp_path / "bundle"
    for product, folder in (LIBRARY, bundle / "lib"), (ANALYZER, bundle / "bin"):
        folder.mkdir(parents=True)
        shutil.copy(product, folder)
    assert record([library], Path(prefix) if prefix else bundle, APPS / "advice", tmp_path)
    known = advice_of(library, BUILD)
    verdicts = Recording(tmp_path / library, ANALYZER, known, tmp_path).verdicts()
    assert {case: verdict.faults for case, verdict in verdicts.items() if verdict.faults} == {}
    assert unproven(known, verdicts) == []


def test_a_per_thread_build_does_not_use_the_legacy_stream(tmp_path):
    _, trace = run_app(tmp_path, "threads_share_legacy_stream-per-thread")
    assert all(call.flags & PER_THREAD_STREAM for call in launches(trace))
    assert len({kernel.stream for kernel in trace["kernel"]}) == 4
    assert [finding for finding in findings(trace) if finding["severity"] == "warning"] == []


def test_the_wrappers_alone_give_a_host_only_report(tmp_path):
    name = "scalar_readback_stack-shared"
    text, trace = run_app(tmp_path, name, CCTRACE_CUPTI="off")
    assert trace["kernel"] == []
    assert [bool(call.flags & SAW_WRAPPER) for call in launches(trace)] == [True] * (4 + 32)
    (culprit,) = culprits(name)
    assert f"{culprit.source.name}:{culprit.line}" in text
    assert "CUPTI" in text


@pytest.mark.parametrize(
    ("scenario", "status"),
    [
        ("abort", -signal.SIGABRT),
        ("segv", -signal.SIGSEGV),
        ("kill", -signal.SIGKILL),
        ("_exit", 3),
        ("exec", 0),
    ],
)
def test_a_sudden_end_loses_nothing(scenario, status, tmp_path):
    trace = run_scenario(tmp_path, scenario, status)
    assert [bool(call.end_ns) for call in launches(trace)] == [True] * LAUNCHES
    assert finished_kernels(trace) == {"routine": LAUNCHES}
    assert "cut short" in report(trace)


@pytest.mark.parametrize("scenario", ["die-at-work", "die-with-a-queue", "die-after-slowing-down"])
def test_death_with_work_in_flight_loses_under_100_ms(scenario, tmp_path):
    trace = run_scenario(tmp_path, scenario, -signal.SIGKILL)
    assert finished_kernels(trace)["spin"] > 500  # of the 600 of 1 ms that had ended


def test_a_fault_is_named_with_the_launch_that_was_outstanding(tmp_path):
    trace = run_scenario(tmp_path, "fault", 6)
    assert finished_kernels(trace)["spin"] > 200  # of 300
    found = json.loads(report(trace, "--format", "json"))
    assert found["status"].startswith("incomplete") and not found["fit_to_judge"]
    assert re.search("cudaErrorIllegalAddress.* 1 launch was outstanding", found["caveats"][0])


def test_a_hung_program_shows_where_it_was_killed(tmp_path):
    trace = run_scenario(tmp_path, "hang", -signal.SIGKILL)
    assert [call.name for call in trace.calls() if not call.end_ns] == ["cudaDeviceSynchronize"]
    assert len(launches(trace)) == LAUNCHES + 1
    assert "special" not in finished_kernels(trace)
    assert "cudaDeviceSynchronize" in report(trace)


def test_exit_with_work_in_flight(tmp_path):
    trace = run_scenario(tmp_path, "in-flight")
    assert trace.header.end_ns
    assert len(launches(trace)) == LAUNCHES + 1
    assert finished_kernels(trace)["routine"] == LAUNCHES


def test_both_sides_of_a_device_reset_are_recorded(tmp_path):
    trace = run_scenario(tmp_path, "reset")
    assert finished_kernels(trace) == {"routine": LAUNCHES, "special": 1}


def test_a_global_capture_on_another_thread_stays_valid(tmp_path):
    trace = run_scenario(tmp_path, "capture")
    assert finished_kernels(trace) == {"routine": LAUNCHES, "spin": 2, "special": 2}
    assert sum(bool(kernel.graph) for kernel in trace["kernel"]) == 1


def test_asking_the_driver_in_callbacks_harms_no_thread_and_no_capture(tmp_path):
    workers, rounds, launches_per_stack = 8, 16, 8
    trace = run_scenario(tmp_path, "crowd")  # which checks its results and each thread's last error
    if problem := trace.facts.get("buffer-problem"):
        pytest.skip(problem)
    records = [r for r in trace["buffers"] if "add_multiple" in trace.strings.get(r.kernel, "")]
    assert {(r.parameters, len(r.list), r.flags) for r in records} == {(3, 2, 0)}
    observed = Counter(record.correlation for record in records)

    by_thread = Counter(call.thread for call in launches(trace) if call.correlation in observed)
    del by_thread[launches(trace)[0].thread]  # the main thread, which captures
    assert list(by_thread.values()) == [2 * rounds * launches_per_stack] * workers
    instantiations = [call for call in trace.calls() if "GraphInstantiate" in call.name]
    assert [observed[call.correlation] for call in instantiations] == [launches_per_stack] * rounds


def test_the_host_s_read_of_a_download_is_seen(tmp_path):
    _, trace = run_app(tmp_path, "innocent_convergence_history")
    if problem := trace.facts.get("watch-problem"):
        pytest.skip(problem)
    downloads = {call.correlation for call in trace.calls() if "Memcpy" in call.name}
    assert downloads & {watch.correlation for watch in trace["watch"] if watch.end == WATCH_TOUCHED}


def test_cuda_started_by_an_earlier_constructor(tmp_path):
    trace = run_scenario(tmp_path, "return", LD_PRELOAD=f"{LIBRARY} {APPS / 'early_cuda'}")
    assert "late" in trace.facts
    assert finished_kernels(trace) == {"routine": LAUNCHES}


def test_capture_between_profiler_start_and_stop(tmp_path):
    trace = run_scenario(tmp_path, "profiler", CCTRACE_CAPTURE="profiler")
    assert len(launches(trace)) == 1
    assert finished_kernels(trace) == {"special": 1}


def kernel_times(trace):
    """As the analyzer has them: (runs, microseconds each) of the two kernels of a Round."""
    listed = json.loads(
        subprocess.check_output([ANALYZER, "summary", "--format", "json", trace.path])
    )["kernels"]
    return {
        name: (each["count"], each["ns"] / each["count"] / 1000)
        for each in listed
        for name in re.findall("increment|special|a graph", each["name"])
    }


@pytest.mark.parametrize(("scenario", "count"), [("graphs", 200), ("graphs-on-threads", 480)])
def test_graphs_are_timed_whole_and_keep_their_kernels(scenario, count, tmp_path):
    trace = run_scenario(tmp_path, scenario)
    names = Counter(trace.kernel_name(kernel) for kernel in trace["kernel"] if kernel.graph)
    assert names["a graph"] > count / 2
    assert json.loads(report(trace, "--format", "json"))["status"].startswith("complete")
    times = kernel_times(trace)
    if scenario == "graphs":
        assert times == {
            "increment": (count, pytest.approx(100, rel=0.1)),
            "special": (count, pytest.approx(300, rel=0.1)),
        }
    assert times["increment"][0] == times["special"][0] > 0.9 * count


def test_a_graph_that_is_timed_whole_spoils_no_other_record(tmp_path):
    assert execute(tmp_path, "life_cycle", "graph-among-kernels").returncode == 0
    command = [ANALYZER, "summary", "--format", "json", *tmp_path.glob("*.cct")]
    kernels = {
        each["name"]: each for each in json.loads(subprocess.check_output(command))["kernels"]
    }
    assert kernels["spin"]["count"] >= 340_000 and kernels["special"]["count"] == 400_000
    assert max(kernels[name]["longest_ns"] for name in ("spin", "special")) < 100_000


@pytest.mark.parametrize("timing", ["auto", "nodes"])
def test_graphs_with_copies_do_not_fault_and_their_copies_are_timed(timing, tmp_path):
    trace = run_scenario(tmp_path, "graphs-with-copies", CCTRACE_GRAPHS=timing)
    graphs = {call.correlation for call in trace.calls("cudaGraphLaunch")}
    copies = Counter(copy.correlation in graphs for copy in trace["transfer"] if copy.end_ns)
    assert copies[True] == 300 * 64 and copies[False] >= 300 * 65


def test_graphs_with_copies_do_not_fault_in_a_window_that_opened_before_them(tmp_path):
    tracer = {"LD_PRELOAD": str(LIBRARY), "CCTRACE_CAPTURE": "manual"}
    command = [APPS / "life_cycle", "graphs-on-demand"]
    with serving(command, tmp_path, os.environ | tracer, ANALYZER) as server:
        server.start()
        server.ask("")
        server.stop()
    assert len(standin.only_trace(tmp_path).calls("cudaGraphLaunch")) == 300


def assert_served(trace, found):
    assert found["status"].startswith("complete; all calls have stacks"), found["caveats"]
    assert [each for each in found["findings"] if each["cause"] == "missing-sync"] == []
    assert {"routine", "special"} <= set(re.findall("routine|special", str(trace.strings)))
    worked = {kernel.correlation for kernel in trace["kernel"] if kernel.end_ns}
    launched = {call.correlation for call in trace.calls() if "Launch" in call.name}
    captured = 2 if trace.calls("cudaStreamBeginCapture") else 0
    assert len(launched) > 100 and len(launched - worked) == captured


def test_start_and_stop_record_windows_of_a_server(tmp_path):
    tracer = {"LD_PRELOAD": str(LIBRARY), "CCTRACE_CAPTURE": "manual"}
    reports = []
    with serving(
        [APPS / "life_cycle", "server"], tmp_path, os.environ | tracer, ANALYZER
    ) as server:
        for _ in range(3):
            server.start()
            time.sleep(0.2)
            reports.append(json.loads(server.stop("--format", "json").stdout))
    for trace, found in zip(standin.traces(tmp_path), reports, strict=True):
        assert_served(trace, found)


@pytest.mark.parametrize("delay", ["0s", "2s"])
def test_run_reports_on_a_window_while_the_server_goes_on(delay, tmp_path):
    options = "--delay", delay, "--duration", "1.5s", "--format", "json"
    command = [ANALYZER, "run", *options, APPS / "life_cycle", "server"]
    with serving(command, tmp_path, os.environ) as server:
        until(lambda: server.log().endswith("}\n"))
        size = standin.only_trace(tmp_path).path.stat().st_size
        time.sleep(0.2)
    trace = standin.only_trace(tmp_path)
    assert trace.path.stat().st_size == size
    assert_served(trace, json.loads(server.log()))
