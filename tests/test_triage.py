"""The first screen for programs of the kinds that public ones showed to be hard; see triage.md."""

import functools
import lzma
import re

import pytest
import recorded
from triage.programs import SOURCES, STORED, answer_of
from windowed import window_of


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("triage")
    for name in SOURCES:
        (folder / f"{name}.cct").write_bytes(
            lzma.decompress((STORED / f"{name}.cct.xz").read_bytes())
        )
    return lambda name: folder / f"{name}.cct"


@functools.cache
def report(path):
    return recorded.json_report(path)


def causes(path, severity):
    return [f["cause"] for f in report(path)["findings"] if f["severity"] == severity]


def text(path):
    return " ".join(recorded.cctrace("report", path).stdout.split())


# HERE stands for the line with the program's ANSWER label.
OPENINGS = {
    "brief": r"^The largest loss is the \d+ ms before the first GPU work.* of it at testapp.h:",
    "round_trips": r"HERE.*waits for the GPU 999 times, with only [\d.]+ us of work between waits",
    "wavefront": r"^The largest loss: launching takes longer than the kernels run, at HERE",
    "library_chain": r"^The largest loss: launching .* at HERE .*\(a note",
    "slow_upload": r"^The largest loss: cudaMemcpy copies slowly from pageable memory, at HERE",
    "there_and_back": r"^The largest loss: cudaMemcpy copies slowly",
    "two_inputs_restored": r"^The largest loss: cudaMemcpy uploads the same bytes",
    "small_input_restored": r"waits for the GPU 998 times",
    "kernel_dominates": r"the most is to be gained in them. The top one, spin, .* launched at HERE",
    "text_each_step": r"^The largest loss: the GPU waits for file input or output, at HERE",
    "large_result": r"^Only \d% of this run is the loop.* copies at HERE.* Pinning memory",
    "unchecked_fault": r"^The GPU faulted",
    "refused_launch": r"^CUDA refused the launch at HERE",
    "reduce_each_step": r"thrust::reduce allocates and releases memory each time, at HERE",
    "two_instances": r"^The largest loss: the GPU waits for random numbers, at HERE",
    "thrust_on_host": r"^The largest loss: the GPU waits for Thrust on the host, at HERE",
    "last_element": r"HERE",
    "round_trip_instances": r"^The largest loss: cudaMemcpy copies slowly",
    "straight_line": r"compiling at HERE.* so the next run skips most of it",
    "recurrent_training": r"^The largest loss: the host's dispatch",
    "tuned_epochs": r"^The largest loss: the GPU wait.* tuned_epochs.*HERE",
    "sparse_products": r"^The largest loss: launching takes longer than the kernels run, at HERE",
    "first_run": r"Only 0.\d% of this run is the loop.* at HERE",
    "independent_threads": r"^The largest loss: 3 threads queue on .* at HERE",
    "threads_under_a_lock": r"^The largest loss: 3 threads queue on .* at HERE .*\(a note",
}
WARNINGS = {
    "slow_upload": ["pageable-copy"],
    "there_and_back": ["pageable-copy"] * 2,
    "two_inputs_restored": ["redundant-copy"] * 2,
    "round_trip_instances": ["pageable-copy"] * 8,
    "kernel_dominates": ["pageable-copy"],
    "reduce_each_step": ["allocation-churn"],
    "independent_threads": ["default-stream"],
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_opening_is_the_answer(trace, name):
    opening = re.sub("HERE", lambda _: re.escape(answer_of(name)) + r"\b", OPENINGS[name])
    assert re.search(opening, " ".join(report(trace(name))["verdict"]))
    assert causes(trace(name), "warning") == WARNINGS.get(name, [])


def test_a_sweep_is_not_told_to_use_a_graph(trace):
    (finding,) = report(trace("wavefront"))["findings"]
    assert "graph" not in finding["fix"]


def test_threads_that_update_one_tensor_are_told_to_keep_their_stream(trace):
    caution = "keep that work on one stream"
    assert caution in text(trace("threads_under_a_lock"))
    assert caution not in text(trace("independent_threads"))


def test_page_faults_inside_cupti_are_no_gain(trace):
    """The loop's launches took 8 us at the median and 12 us on average, and take 4 us untraced."""
    assert report(trace("wavefront"))["in_loops"]["untraced_ns"] < 799 * 6500


def test_one_buffer_is_one_fix(trace):
    whole = report(trace("there_and_back"))
    (step,) = whole["plan"]
    for finding in whole["findings"][:2]:
        assert finding["saving_ns"] == pytest.approx(step["saving_ns"], rel=0.02)
    assert answer_of("there_and_back") in {
        finding["site"]["description"].split()[0] for finding in whole["findings"][:2]
    }


def test_alike_repeated_uploads_are_one_fix(trace):
    assert [step["findings"] for step in report(trace("two_inputs_restored"))["plan"]] == [[1, 2]]


def test_a_slow_copy_is_quoted_with_its_staging(trace):
    (finding, *_) = report(trace("slow_upload"))["findings"]
    held, copying = re.findall(r"(?:host for|copying took) (\d+) ms", " ".join(finding["evidence"]))
    assert int(copying) == pytest.approx(int(held), rel=0.15)


def test_a_rule_for_the_blocking_copy_still_silences_it(trace, tmp_path):
    rules = tmp_path / "rules.ini"
    rules.write_text("[upload]\ncause = blocking-copy\nfunction = slow_upload\n")
    whole = recorded.json_report("--suppress", rules, trace("slow_upload"))
    assert [f for f in whole["findings"] if f["severity"] == "warning"] == []


def test_a_rule_for_one_copy_of_a_buffer_silences_its_fix(trace, tmp_path):
    rules = tmp_path / "rules.ini"
    rules.write_text(f"[back]\ncause = pageable-copy\nfile = {answer_of('there_and_back')}\n")
    recorded.cctrace("check", "--suppress", rules, trace("there_and_back"))


def test_a_window_s_idle_start_is_not_start_up(trace, tmp_path):
    with_window = window_of(trace("brief"), tmp_path / "window.cct", 1, 2**62)
    assert "before the first GPU work" not in " ".join(report(with_window)["verdict"])


def test_a_single_copy_is_not_sent_to_the_author(trace):
    said = text(trace("large_result"))
    assert "fix: none, if the buffer serves only these few copies" in said
    assert "what to send to the author" not in said
    assert re.search(rf"the rest \d+ ms copies at {answer_of('large_result')}", said)


def test_the_instances_of_a_template_are_one_function(trace):
    functions = report(trace("two_instances"))["in_loops"]["host_functions"]
    assert functions[0]["ns"] > 0.6 * report(trace("two_instances"))["in_loops"]["elapsed_ns"]


def test_the_instances_of_a_template_are_one_fix(trace):
    (step,) = report(trace("round_trip_instances"))["plan"]
    assert step["findings"] == list(range(1, 9))
    (others,) = re.findall("the same at: (.*?) fix:", text(trace("round_trip_instances")))
    assert sorted(re.findall(r"\d+ in (\d (?:more )?instances)", others)) == [
        "3 more instances",
        "4 instances",
    ]


def test_a_note_is_not_said_to_need_the_warnings(trace):
    said = text(trace("there_and_back"))
    assert "The figure is what it adds once findings 1 and 2 are fixed." in said


def test_short_waits_may_spin(trace):
    assert "spin-wait" not in causes(trace("round_trips"), "note")


def test_a_further_gain_comes_after_the_fix(trace):
    said = text(trace("reduce_each_step"))
    assert said.index("fix: give its policy") < said.index("Not waiting here at all")


def test_the_main_loop_is_the_users_and_not_the_backward_pass(trace):
    said = text(trace("tuned_epochs"))
    assert re.search(r"main loop \d+ ms \d x \d+ ms in tuned_epochs \(frameworks.py:31-33\)", said)


def test_saving_a_picture_is_not_the_frameworks_dispatch(trace):
    (finding, *_) = report(trace("tuned_epochs"))["findings"]
    assert finding["title"] == "the GPU waits for file input or output"


def test_the_wait_that_prevents_a_graph_is_named(trace):
    said = f"A graph cannot hold a wait, such as that in torch.mm at {answer_of('sparse_products')}"
    assert said in text(trace("sparse_products"))


@pytest.mark.parametrize("name", [name for name in SOURCES if SOURCES[name].suffix == ".py"])
def test_a_framework_is_not_told_to_load_eagerly(trace, name):
    whole = recorded.json_report("--all", trace(name))
    assert "lazy-loading" not in {finding["cause"] for finding in whole["findings"]}
