"""Windows of a program that goes on running, by the clock and on demand, on the stand-in."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import standin
from hazards import (
    HAZARDS,
    assert_complete,
    assert_sound,
    cupti_path,
    hazard,
    launches,
    skip_if_sanitized,
)
from hazards.server import serving, until
from recorded import CCTRACE, cctrace, json_report

import python

LAUNCHES = 10  # of a request
NON_BLOCKING = 2
MANUAL = {"CCTRACE_CAPTURE": "manual"}


def server(folder, *orders, runtime="", **variables):
    return serving(
        [f"{HAZARDS}{runtime}", "server", *orders], folder, standin.environment(True, **variables)
    )


def run_server(folder, *options):
    command = [CCTRACE, "run", *options, HAZARDS, "server", "crowd"]
    return serving(command, folder, standin.environment(TMPDIR=folder))


def window(process, *words):
    """The report on what these orders do."""
    process.start()
    process.ask(*words)
    return json.loads(process.stop("--format", "json").stdout)


def threads_of(process):
    return {path.read_text().strip() for path in Path(f"/proc/{process.pid}/task").glob("*/comm")}


@pytest.mark.parametrize("runtime", ["", "-static"])
def test_each_window_is_a_whole_trace_of_its_own(tmp_path, runtime):
    with server(tmp_path, runtime=runtime, **MANUAL) as process:
        process.ask("request", "fork", "plant")
        assert not standin.traces(tmp_path)
        for requests in 1, 3:
            report = window(process, *["request"] * requests)
            assert report["status"].startswith("complete; all calls have stacks")
            process.ask("request")
        process.ask("check")
    assert process.log() == (
        f"cctrace: waiting; to record hazards{runtime}, run: cctrace start {process.pid}\n"
    )
    for trace, requests in zip(standin.traces(tmp_path), (1, 3), strict=True):
        assert_complete(trace, requests * LAUNCHES)
        assert trace["seal"] and trace["device"] and trace["link"] and trace["buffers"]
        assert trace.facts["command"].endswith("server") and "cupti" in trace.facts
        assert any("hazards" in (path or "") for path, _ in trace.frames(launches(trace)[0]))
        (stream,) = (s for s in trace["stream"] if s.stream == trace["kernel"][0].stream)
        assert (stream.kind, stream.priority) == (NON_BLOCKING, 2**32 - 1)
    first = standin.traces(tmp_path)[0]
    assert {first.strings[each.name] for each in first["range_begin"]} == {"serving", "request"}


def test_outside_a_window_cupti_is_off_and_nothing_grows(tmp_path):
    with server(tmp_path, **MANUAL) as process:
        assert process.ask("enabled") == 0
        process.start()
        assert process.ask("request", "recording") > 0
        process.stop()
        (path,) = tmp_path.glob("*.cct")
        sealed = path.read_bytes()
        assert process.ask("recording") == 0
        assert process.ask("many", "many") < 64 << 10 or standin.sanitizers()
        assert "cctrace" not in threads_of(process)
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        assert path.name not in maps  # deleting it frees its space
    assert path.read_bytes() == sealed
    assert f" {process.pid} " not in Path("/proc/sysvipc/shm").read_text()


def test_a_cure_outlasts_a_window(tmp_path):
    with server(tmp_path, CCTRACE_CURE="keep-pool", CCTRACE_DURATION="10ms") as process:
        until(lambda: standin.only_trace(tmp_path).header.end_ns)
        assert process.ask("enabled") == 4  # the calls that allocate from a pool


def test_windows_open_and_close_among_busy_threads(tmp_path):
    with server(tmp_path, **MANUAL) as process:
        process.ask("crowd")
        reports = [window(process, "request") for _ in range(4)]
    for trace, report in zip(standin.traces(tmp_path), reports, strict=True):
        assert_sound(trace)
        assert report["status"].startswith("complete; all calls have stacks"), report["caveats"]
        assert {call.correlation for call in launches(trace)} <= {
            kernel.correlation for kernel in trace["kernel"]
        }


def test_peer_copies_are_timed_until_the_first_capture(tmp_path):
    with server(tmp_path) as process:
        assert process.ask("request", "peers") == 1
        assert process.ask("begin", "peers") == 0
        assert process.ask("end", "request", "peers") == 0


def test_a_window_times_peer_copies_only_where_that_spares_later_graphs(tmp_path):
    kinds = {}
    for release in "13", "13.5":
        folder = tmp_path / release
        folder.mkdir()
        with server(folder, CCTRACE_CUPTI=cupti_path(release), **MANUAL) as process:
            process.start()
            kinds[release] = process.ask("request", "peers")
            process.stop()
            assert window(process, "request")["status"].startswith("complete")
        said = ["no-peer-copies" in trace.facts for trace in standin.traces(folder)]
        assert said == [release == "13"] * 2
    assert kinds == {"13": 0, "13.5": 1}


def test_a_call_may_span_two_windows(tmp_path):
    with server(tmp_path, **MANUAL) as process:
        process.ask("long")  # a window would wait for a kernel of its own
        window(process, "wait", "request")
        window(process, "join")
    assert_complete(standin.traces(tmp_path)[1], LAUNCHES)


def test_a_window_waits_for_its_work_and_leaves_out_the_backlog(tmp_path):
    with server(tmp_path, **MANUAL) as process:
        process.ask("slow", "slow")
        report = window(process, "request", "request")
        window(process, "slow")
    behind, ahead = standin.traces(tmp_path)
    first, last = behind.calls()[0], behind.calls()[-1]
    waited = min(kernel.start_ns for kernel in behind["transfer"]) - first.start_ns
    assert report["elapsed_ns"] <= last.end_ns - first.start_ns - waited + 100_000
    assert [bool(kernel.end_ns) for kernel in ahead["kernel"]] == [True]


def test_a_capture_that_began_before_the_window_loses_no_work(tmp_path):
    with server(tmp_path, **MANUAL) as process:
        process.ask("begin")
        process.start()
        assert process.ask("end") == 0
        process.ask("request")
        report = json.loads(process.stop("--format", "json").stdout)
    assert report["status"].startswith("complete") and "outstanding" not in str(report["caveats"])


def test_python_lines_are_in_each_window(tmp_path):
    script = tmp_path / "serve.py"
    script.write_text(
        "import os, sys, marks\n"
        "marks.mark(); print(os.getpid(), flush=True)\n"
        "for line in sys.stdin: marks.mark(); print(0, flush=True)\n"
    )
    environment = standin.environment(True, **MANUAL, **python.VARIABLES)
    with serving([sys.executable, script], tmp_path, environment) as process:
        for _ in range(2):
            window(process, "request", "request")
    for trace in standin.traces(tmp_path):
        stacks = python.stacks(trace)
        outermost = [stacks[call.stack][-1] for call in trace.calls("cudaMalloc")]
        assert outermost == [[str(script), "<module>", 3]] * 2


def test_without_cupti_a_window_has_the_host_s_calls(tmp_path):
    with server(tmp_path, CCTRACE_CUPTI="off", **MANUAL) as process:
        assert "host only" in window(process, "request")["status"]
    assert len(launches(standin.only_trace(tmp_path))) == LAUNCHES


def test_a_window_that_is_open_at_exit_ends_as_any_trace(tmp_path):
    with server(tmp_path, CCTRACE_REPORT="stderr", **MANUAL) as process:
        process.start()
        process.ask("request")
    assert_complete(standin.only_trace(tmp_path), LAUNCHES)
    assert "a window of the run" in " ".join(process.log().split())


def test_a_watch_that_outlives_its_window_harms_no_later_one(tmp_path):
    with server(tmp_path, **MANUAL) as process:
        window(process, "request")
        process.start()
    assert [bool(trace.header.end_ns) for trace in standin.traces(tmp_path)] == [True, True]


def test_start_and_stop_say_what_is_wrong(tmp_path):
    (tmp_path / "out").mkdir()
    with server(tmp_path, CCTRACE_OUTPUT="out", **MANUAL) as process:
        assert "is not being recorded" in process.stop(status=2).stderr
        (tmp_path / "out").rmdir()
        assert "cannot create" in process.start(status=2).stderr
        (tmp_path / "out").mkdir()
        process.start()
        assert "already" in process.start(status=2).stderr
    with server(tmp_path) as process:
        assert "CCTRACE_CAPTURE=manual" in process.start(status=2).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_only_the_owner_may_start(tmp_path):
    with server(tmp_path, **MANUAL) as process, tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        copy = shutil.copy(CCTRACE, public)
        done = cctrace("start", process.pid, status=2, executable=copy, user=65534, cwd="/")
        assert "only its owner" in done.stderr
        segments = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
        assert [fields[2][-3:] for fields in segments if fields[4] == str(process.pid)] == ["600"]
    assert not standin.traces(tmp_path)


def test_the_variables_record_a_window_and_report_while_the_program_runs(tmp_path):
    times = {"CCTRACE_DELAY": "0.3 s", "CCTRACE_DURATION": "300MS", "CCTRACE_REPORT": "stderr"}
    with server(tmp_path, "crowd", **times) as process:
        until(lambda: "\ntrace: " in process.log() and "cctrace-window" not in threads_of(process))
        assert process.ask("enabled") == 0
    trace = standin.only_trace(tmp_path)
    assert_sound(trace)
    assert trace["seal"] and trace["kernel"] and process.log().count("\ntrace: ") == 1
    assert int(trace.facts["window-end"]) - int(trace.facts.get("window-start", 0)) >= 299_000_000


def test_a_duration_alone_records_from_the_first_call(tmp_path):
    with server(tmp_path, CCTRACE_DURATION="300ms") as process:
        until(lambda: standin.only_trace(tmp_path).header.end_ns)
        process.ask("request")
    trace = standin.only_trace(tmp_path)
    assert trace.calls()[0].name == "cudaStreamCreateWithPriority" and not launches(trace)
    assert "window-start" not in trace.facts


def test_a_program_that_ends_before_the_delay_is_told_so(tmp_path):
    outcome = hazard(tmp_path, "work", 3, CCTRACE_DELAY="1h")
    assert outcome.messages == [
        "nothing was recorded: hazards ended before CCTRACE_DELAY=1h had passed"
    ]
    assert not outcome.traces


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CCTRACE_DELAY": "10"}, "CCTRACE_DELAY=10 is not a time"),
        ({"CCTRACE_DELAY": "-1s"}, "not a time"),
        ({"CCTRACE_DURATION": "0s"}, "CCTRACE_DURATION=0s is not a time"),
        ({"CCTRACE_DELAY": "1s", **MANUAL}, "both say when to start"),
        ({"CCTRACE_DURATION": "1s", "CCTRACE_CAPTURE": "profiler"}, "both say when to stop"),
    ],
)
def test_a_bad_window_gets_one_line(tmp_path, variables, cause):
    outcome = hazard(tmp_path, "work", 3, **variables)
    (message,) = outcome.messages
    assert message.startswith("not tracing") and cause in message and not outcome.traces


def test_run_reports_once_when_the_window_closes(tmp_path):
    options = "--delay", "300ms", "--duration", "300ms", "--format", "json"
    with run_server(tmp_path, *options) as process:
        until(lambda: process.log().endswith("}\n"))
        process.ask("request")
    assert json.loads(process.log()) == json_report(standin.only_trace(tmp_path).path)


def test_run_leaves_a_stopped_window_to_stop(tmp_path):
    with run_server(tmp_path, "--capture", "manual") as process:
        window(process, "request")
    assert process.log().splitlines()[1:] == []


@pytest.mark.parametrize("release", ["13", "12.1"])
def test_cupti_s_buffers_are_capped_and_the_drops_counted(tmp_path, release):
    skip_if_sanitized("this takes too long")
    count, variables = 700_000, {"CCTRACE_CUPTI": cupti_path(release), "CCTRACE_OBSERVE": "calls"}
    done = standin.run([HAZARDS, "endless_backlog", count], tmp_path, True, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    trace = standin.only_trace(tmp_path, census=True)
    trace.path.unlink()
    (kernels,), dropped = trace["kernel_census"], sum(each.count for each in trace["dropped"])
    assert dropped > 0 and count < kernels.total + dropped < count + 10
