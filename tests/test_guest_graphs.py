"""Graphs that are timed as a whole, and the nodes that the analyzer gives them, on the stand-in."""

import json
import struct
from collections import Counter

import pytest
import standin
from hazards import HAZARDS, assert_sound, cupti_path, hazard
from recorded import cctrace, json_report

WHOLE = "a graph"


def names(trace):
    return Counter(trace.kernel_name(kernel) for kernel in trace["kernel"])


def summary(trace):
    return json.loads(cctrace("summary", "--format", "json", trace.path).stdout)


def kernels(trace):
    """The runs of each, and their microseconds each."""
    return {k["name"]: (k["count"], k["ns"] / k["count"] / 1000) for k in summary(trace)["kernels"]}


def test_most_launches_are_timed_whole_and_the_report_is_as_if_none_were(tmp_path):
    traces = {}
    for graphs in "auto", "nodes":
        (tmp_path / graphs).mkdir()
        traces[graphs] = hazard(tmp_path / graphs, "graphs", CCTRACE_GRAPHS=graphs).trace
        assert_sound(traces[graphs])
    assert names(traces["nodes"]) == {"first": 300, "second": 300, "late": 200}
    sampled = names(traces["auto"])
    assert sampled == {"first": 8, "second": 8, "late": 12, WHOLE: 386}
    for trace in traces.values():
        assert kernels(trace) == {
            name: (count, pytest.approx(us, rel=0.01))
            for name, count, us in [("first", 300, 10), ("second", 300, 30), ("late", 200, 20)]
        }
    assert summary(traces["auto"])["copies"][0]["count"] == 400
    auto, nodes = (json_report(trace.path) for trace in traces.values())
    assert auto["status"].startswith("complete")
    assert "timed as a whole" in str(auto["caveats"]) and "whole" not in str(nodes["caveats"])


def test_the_last_launch_of_a_timed_run_is_not_believed(tmp_path):
    """The real CUPTI lets later launches overwrite its ends."""
    trace = hazard(tmp_path, "graphs").trace
    spoilt = trace.calls("cuGraphLaunch")[5].correlation
    data = trace.path.read_bytes()
    for kernel in (each for each in trace["kernel"] if each.correlation == spoilt):
        old, new = (
            struct.pack("<IQQ", spoilt, kernel.start_ns, kernel.end_ns + late)
            for late in (0, 10**7)
        )
        assert old in data
        data = data.replace(old, new)
    trace.path.write_bytes(data)
    assert kernels(trace)["first"] == (300, pytest.approx(10, rel=0.01))


def test_nodes_are_timed_again_before_cupti_reuses_their_places(tmp_path):
    assert not standin.run([HAZARDS, "graph_among_kernels"], tmp_path, True).returncode
    assert "34 graph launches" in str(json_report(*tmp_path.glob("*.cct"))["caveats"])


def test_a_host_function_s_time_is_no_kernel_s(tmp_path):
    trace = hazard(tmp_path, "graphs_with_host_nodes").trace
    assert names(trace)[WHOLE] == 68
    ((name, (count, us)),) = kernels(trace).items()
    assert (name, count) == ("first", 40)
    # Two launches have no times, and are cut short if the next one came soon after their calls.
    assert 10 * 38 / 40 <= us <= 10.1


def test_switching_for_one_thread_s_graph_disturbs_no_other_thread(tmp_path):
    trace = hazard(
        tmp_path, "graphs_on_threads"
    ).trace  # the stand-in would abort, as CUPTI crashes
    assert names(trace)[WHOLE] > 400 and names(trace)["brief"] == 10_000
    assert kernels(trace)["first"][0] > 600


@pytest.mark.parametrize("why", ["old CUPTI", "late"])
def test_graphs_are_not_timed_whole_where_that_could_crash(tmp_path, why):
    program = HAZARDS.with_name("early-hazards-static") if why == "late" else HAZARDS
    cupti = cupti_path("13" if why == "late" else "12.1")
    assert not standin.run([program, "graphs"], tmp_path, True, CCTRACE_CUPTI=cupti).returncode
    found = names(standin.only_trace(tmp_path))
    assert (found["first"], found[WHOLE]) == (300, 0)


@pytest.mark.parametrize(("release", "gives_up"), [("12.9", True), ("13", True), ("13.5", False)])
def test_peer_copies_give_way_to_graphs_that_they_could_fault(tmp_path, release, gives_up):
    trace = hazard(tmp_path, "graphs", CCTRACE_CUPTI=cupti_path(release)).trace
    assert ("no-peer-copies" in trace.facts) == gives_up


def test_a_long_run_of_large_graphs_keeps_each_kernel_s_share(tmp_path):
    assert not standin.run([HAZARDS, "long_graph", 8100], tmp_path, True).returncode
    trace = standin.only_trace(tmp_path, census=True)
    times = {kernel["name"]: kernel["ns"] for kernel in summary(trace)["kernels"]}
    assert times == pytest.approx({"one": 8100 * 5000, "three": 8100 * 15000}, rel=0.01)
    assert "count as one" in str(json_report(trace.path)["caveats"])
