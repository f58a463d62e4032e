"""The library's environment variables, and its report at exit, on the stand-in."""

import os
import shutil
import socket
import subprocess

import pytest
import standin
from hazards import HAZARDS, SHARED_AND_STATIC, assert_complete, hazard, launches


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        (None, "cctrace.hazards.{host}.{pid}.cct"),
        ("", "cctrace.hazards.{host}.{pid}.cct"),
        (".", "cctrace.hazards.{host}.{pid}.cct"),
        ("%e %h-%p.cct", "hazards {host}-{pid}.cct"),
        ("100%%.%q{WORD}%q{UNSET}.cct", "100%.a%pb.cct"),
    ],
)
def test_output_patterns(tmp_path, pattern, name):
    trace = hazard(tmp_path, "work", 1, CCTRACE_OUTPUT=pattern, WORD="a%pb").trace
    assert trace.path.name == name.format(host=socket.gethostname(), pid=trace.header.pid)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("CCTRACE_OUTPUT", "%z.cct", "a % must start"),
        ("CCTRACE_OUTPUT", "trace%", "a % must start"),
        ("CCTRACE_OUTPUT", "%q{OPEN", "a % must start"),
        pytest.param("CCTRACE_OUTPUT", "x" * 5000, "too long", id="long"),
        ("CCTRACE_OUTPUT", "absent/\033[1m.cct", "absent/?[1m.cct: No such file"),
        ("CCTRACE_OUTPUT", "../pipe", "not a file or a folder"),
        ("CCTRACE_MAX_SIZE", "lots", "not a size"),
        ("CCTRACE_MAX_SIZE", "0", "not a size"),
        ("CCTRACE_MAX_SIZE", "-0.5G", "not a size"),
        ("CCTRACE_MAX_SIZE", "5X", "not a size"),
        ("CCTRACE_MAX_SIZE", "99999999999T", "not a size"),
        ("CCTRACE_GRAPHS", "some", "neither auto nor nodes"),
        ("CCTRACE_CAPTURE", "some", "neither all nor profiler"),
    ],
)
def test_bad_value_gets_one_line_and_the_program_runs(tmp_path, variable, value, cause):
    os.mkfifo(tmp_path / "pipe")
    outcome = hazard(tmp_path, "work", 3, **{variable: value})
    (message,) = outcome.messages
    assert message.startswith("not tracing") and variable in message and cause in message
    assert not outcome.traces and len(os.listdir(tmp_path)) == 3


def test_values_as_a_windows_editor_saves_them(tmp_path):
    values = {"OUTPUT": "t.cct", "REPORT": "None", "CAPTURE": " ALL ", "CUPTI": "Off"}
    variables = {f"CCTRACE_{name}": value + "\r" for name, value in values.items()}
    outcome = hazard(tmp_path, "work", 3, **variables)
    assert (outcome.trace.path.name, outcome.messages) == ("t.cct", [])
    assert "turned CUPTI off" in outcome.trace.facts["cupti-problem"]


def test_relative_cupti_path_outlives_chdir(tmp_path):
    (tmp_path / "cupti.so").symlink_to(standin.FOLDER / "libcupti.so.13")
    assert_complete(hazard(tmp_path, "chdir", CCTRACE_CUPTI="../cupti.so").trace, 5000)


@SHARED_AND_STATIC
def test_capture_between_profiler_start_and_stop(tmp_path, runtime):
    trace = hazard(tmp_path, "profiler_window", runtime=runtime, CCTRACE_CAPTURE="profiler").trace
    assert_complete(trace, 1)
    assert trace.facts["capture"] == "profiler"
    assert trace.kernel_name(trace["kernel"][0]) == "wanted"
    assert [call.name for call in trace.calls() if call not in launches(trace)] == [
        *("cudaStreamCreateWithFlags", "cudaProfilerStart"),
        *("cudaDeviceSynchronize", "cudaProfilerStop"),
    ]


def test_profiler_calls_change_nothing_unless_asked(tmp_path):
    assert_complete(hazard(tmp_path, "profiler_window").trace, 9)


@pytest.fixture
def installed(tmp_path):
    """Runs a scenario with a copy of the library, beside which a shell script is the analyzer."""
    for folder in ("prefix/lib", "prefix/bin"):
        (tmp_path / folder).mkdir(parents=True)
    library = shutil.copy(standin.LIBRARY, tmp_path / "prefix/lib")

    def run(script, *scenario, stderr=subprocess.PIPE, **variables):
        if script:
            (tmp_path / "prefix/bin/cctrace").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "prefix/bin/cctrace").chmod(0o700)
        chosen = {"LD_PRELOAD": " ".join([*standin.sanitizers(), str(library)]), **variables}
        command = [HAZARDS, *(scenario or ["work", 3])]
        done = standin.run(command, tmp_path, stderr=stderr, CCTRACE_OUTPUT="t.cct", **chosen)
        assert done.returncode == 0
        return done

    return run


def test_analyzer_runs_untraced_and_keeps_off_stdout(tmp_path, installed):
    done = installed('echo out; echo "$@" $LD_PRELOAD $CUDA_INJECTION64_PATH >&2')
    assert (done.stdout, done.stderr) == ("", f"finish {tmp_path}/t.cct\n")


def test_without_an_unwinder_calls_are_kept_and_the_cause_is_told(tmp_path, installed):
    (tmp_path / "prefix/lib/cctrace").mkdir()
    (tmp_path / "prefix/lib/cctrace/libcctrace-unwind.so").touch()
    installed("true")
    trace = standin.only_trace(tmp_path)
    assert "install libunwind8" in trace.facts["stack-problem"]
    assert [call.stack for call in launches(trace)] == [0, 0, 0]


def test_report_to_a_file(tmp_path, installed):
    done = installed('echo "$@" >&2', "chdir", CCTRACE_REPORT="%e.txt")
    assert done.stderr == f"finish {tmp_path}/t.cct --output {tmp_path}/hazards.txt\n"


def test_bad_report_pattern_falls_back_to_stderr(tmp_path, installed):
    warning, report = installed('echo "$@" >&2', CCTRACE_REPORT="%z").stderr.splitlines()
    assert warning.startswith("cctrace: CCTRACE_REPORT=%z: a % must start")
    assert report == f"finish {tmp_path}/t.cct"


def test_report_none_runs_no_analyzer(installed):
    assert installed("echo ran >&2", CCTRACE_REPORT="none").stderr == ""


@pytest.mark.parametrize("disposition", [[], ["ignored"]], ids=["handled", "ignored"])
def test_program_gets_no_sigchld_and_reaps_no_stranger(installed, disposition):
    done = installed("sleep 0.05; echo report >&2", "watch_children", *disposition)
    assert (done.stdout, done.stderr) == ("", "report\n")


def test_report_follows_the_programs_output_in_a_shared_log(installed):
    done = installed("echo report >&2", "buffered_output", stderr=subprocess.STDOUT)
    assert done.stdout == "the program's last words\nreport\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "no cctrace was found beside the library"),
        ("exit 1", "the analyzer failed"),
        ("kill -KILL $$", "the analyzer failed"),
        ("exec sleep 1000", "the analyzer needs more time"),
    ],
)
def test_without_a_report_one_line_gives_the_command(tmp_path, installed, script, cause):
    stderr = installed(script).stderr
    assert stderr == f"cctrace: {cause}; for the report, run: cctrace report {tmp_path}/t.cct\n"
    assert_complete(standin.only_trace(tmp_path), 3)
