"""Host samples: what they say of a program, and that taking them does not harm it."""

import errno
import os
import re

import pytest
import recorded
import standin
from conftest import ROOT
from hazards import HAZARDS, SANDBOX, assert_sound, compare, hazard, skip_if_sanitized

RUNNING, FILE = 0, 1
EACH_ROUTE = pytest.mark.parametrize("route", ["auto", "signal"])
SOURCE = (ROOT / "tests/hazards/host_code.c").read_text().splitlines()


def line_of(words):
    (number,) = (number for number, line in enumerate(SOURCE, 1) if words in line)
    return number


def need_plain_frames(scenario):
    if scenario == "blocked_host":
        skip_if_sanitized("stale return addresses in its frames hide the frame pointer")


def sampled(tmp_path, *scenario, route="auto", needs_clock=True):
    need_plain_frames(scenario[0])
    trace = hazard(tmp_path, *scenario, CCTRACE_SAMPLING=route).trace
    assert_sound(trace)
    problem = trace.facts.get("sampler-problem")
    if problem := problem or (needs_clock and trace.facts.get("task-clock-problem")):
        pytest.skip(problem)
    return trace


def periods(trace, state):
    return sum(sample.periods for sample in trace["sample"] if sample.state == state)


def host_bound(trace):
    report = recorded.json_report("--stacks", "--all", trace.path)
    finding, *lesser = (each for each in report["findings"] if each["cause"] == "host-bound")
    # The scenarios' own reading of the clock may get enough samples to be named too.
    assert {each["site"]["function"] for each in lesser} <= {"cpu_ns"}
    assert finding["severity"] == "note"
    return report, finding


@EACH_ROUTE
def test_running_code_is_named_by_its_hottest_line(tmp_path, route):
    report, finding = host_bound(sampled(tmp_path, "busy_host", route=route))
    site = finding["site"]
    assert (site["function"], site["line"]) == ("prepare_input", line_of("// hot"))
    assert "main" in [frame["function"] for frame in finding["stack"]]
    assert report["loops"][0]["host_function"]["name"] == "prepare_input"


def test_known_work_gets_its_own_advice(tmp_path):
    # The loop around the draws may get enough samples for a lesser finding of its own.
    finding = recorded.json_report(sampled(tmp_path, "busy_host", "random").path)["findings"][0]
    assert (finding["cause"], finding["severity"]) == ("host-bound", "note")
    assert finding["site"]["line"] == line_of("random()") and "cuRAND" in finding["fix"]


def test_a_blocked_thread_is_followed_through_a_frame_pointer(tmp_path):
    trace = sampled(tmp_path, "blocked_host", needs_clock=False)
    assert periods(trace, FILE) > 2 * len(trace["sample"])  # a wait is one record
    _, finding = host_bound(trace)
    assert finding["site"]["line"] == line_of("read(frames[0]")
    assert "main" in [frame["function"] for frame in finding["stack"]]
    assert "blocked on a file" in finding["evidence"][0]


def test_the_timeline_shows_host_code(tmp_path):
    trace = sampled(tmp_path, "blocked_host", needs_clock=False)
    events = recorded.cctrace("report", "--format", "perfetto", trace.path).stdout
    assert len(re.findall(r'"name":"read_frame","cat":"host-code"', events)) >= 6


def test_off_takes_none_and_the_report_says_so(tmp_path):
    trace = hazard(tmp_path, "busy_host", CCTRACE_SAMPLING="off").trace
    assert not trace["sample"]
    assert any("no host samples" in each for each in recorded.json_report(trace.path)["caveats"])


def test_a_bad_value_is_named(tmp_path):
    outcome = hazard(tmp_path, "work", 1, CCTRACE_SAMPLING="perf")
    assert outcome.messages == [
        "not tracing: CCTRACE_SAMPLING=perf is none of auto, signal and off"
    ]


def test_run_passes_its_option_on(tmp_path):
    command = ["run", "--sampling", "signal", "--", standin.PIPELINE]
    environment = standin.environment(LD_PRELOAD=" ".join(standin.sanitizers()))
    recorded.cctrace(*command, cwd=tmp_path, env=environment)
    assert standin.only_trace(tmp_path).facts["sampling"] == "signal"
    refused = recorded.cctrace("run", "--sampling", "perf", "--", "true", status=None)
    assert refused.returncode and "choose auto, signal or off" in refused.stderr


def test_by_default_no_signal_is_touched(tmp_path):
    assert hazard(tmp_path, "no_signal_is_used").trace.facts["sampling"] == "auto"


@pytest.mark.parametrize("when", [[], ["later"]], ids=["before CUDA", "later"])
def test_the_signal_is_left_to_a_program_that_handles_it(tmp_path, when):
    outcome = hazard(tmp_path, "own_urgent_handler", *when, CCTRACE_SAMPLING="signal")
    assert outcome.stdout == "1\n"
    assert "handles SIGURG" in outcome.trace.facts["task-clock-problem"]


@pytest.mark.parametrize("scenario", ["awaits_signals", "takes_turns_with_signals"])
def test_a_thread_that_waits_for_signals_is_sent_none(tmp_path, scenario):
    assert periods(sampled(tmp_path, scenario, route="signal"), RUNNING) == 0


def test_a_program_that_uses_libunwind_too_does_not_deadlock(tmp_path):
    assert periods(sampled(tmp_path, "unwinds_itself"), RUNNING) > 0


@EACH_ROUTE
@pytest.mark.parametrize("scenario", ["poll_loop", "small_coroutine", "in_loader_and_malloc"])
def test_a_sample_can_come_anywhere(tmp_path, scenario, route):
    if scenario == "small_coroutine":
        skip_if_sanitized("a coroutine needs more stack")
    trace = sampled(tmp_path, scenario, route=route)
    # Without privilege, the task clock does not see time in the kernel.
    assert periods(trace, RUNNING) > 0 or (route == "auto" and os.geteuid())


@pytest.mark.parametrize("answer", [errno.EACCES, errno.ENOSYS, "kill"])
def test_without_perf_events_the_report_gives_the_command(tmp_path, answer):
    trace = compare(tmp_path, SANDBOX, f"perf_event_open:{answer}", HAZARDS, "busy_host").trace
    assert periods(trace, RUNNING) == 0
    caveats = recorded.json_report(trace.path)["caveats"]
    assert any("cctrace run --sampling signal -- " in caveat for caveat in caveats)


@pytest.mark.parametrize(("scenario", "route"), [("busy_host", "signal"), ("blocked_host", "auto")])
def test_these_need_no_perf_events(tmp_path, scenario, route):
    need_plain_frames(scenario)
    command = [SANDBOX, "perf_event_open:kill", HAZARDS, scenario]
    trace = compare(tmp_path, *command, CCTRACE_SAMPLING=route).trace
    if problem := trace.facts.get("sampler-problem"):
        pytest.skip(problem)
    host_bound(trace)


@EACH_ROUTE
@pytest.mark.parametrize("rule", ["process_vm_readv:kill", f"close_range:{errno.ENOSYS}"])
def test_other_refusals_cost_only_the_samples(tmp_path, rule, route):
    trace = compare(tmp_path, SANDBOX, rule, HAZARDS, "busy_host", CCTRACE_SAMPLING=route).trace
    assert rule.split(":")[0] in trace.facts["sampler-problem"]
    assert not trace["sample"] and len(trace["kernel"]) == 13


@EACH_ROUTE
@pytest.mark.parametrize("call", ["process_vm_readv", "perf_event_open"])
def test_a_filter_that_comes_later_kills_nothing(tmp_path, call, route):
    assert sampled(tmp_path, "busy_host_adds_filter", f"{call}:kill", route=route).header.end_ns
