"""Files that Nsight Systems itself recorded of the test applications, on a GPU."""

import lzma

import pytest
import recorded
from accuracy.apps import RECORDINGS, culprits, read_times

APPS = sorted(path.name.split(".")[0] for path in RECORDINGS.glob("nsys/*.sqlite.xz"))


def report(name, folder):
    path = folder / f"{name}.sqlite"
    path.write_bytes(lzma.decompress((RECORDINGS / f"nsys/{path.name}.xz").read_bytes()))
    return recorded.json_report(path)


@pytest.mark.parametrize("name", [name for name in APPS if culprits(name)])
def test_the_first_finding_has_the_right_cause_and_saving(name, tmp_path):
    first, times = report(name, tmp_path)["findings"][0], read_times(RECORDINGS / name)
    assert any(first["cause"] in culprit.causes for culprit in culprits(name))
    assert first["saving_ns"] / 1e6 == pytest.approx(times["slow"] - times["fixed"], rel=0.05)


def test_stacks_name_the_function_and_the_librarys_call(tmp_path):
    first = report("thrust_waits_per_call", tmp_path)["findings"][0]
    assert (first["site"]["function"], first["library_call"]) == ("main", "thrust::for_each")


def test_a_graphs_nodes_are_kernels_that_overlap(tmp_path):
    whole = report("innocent_startup_then_graph", tmp_path)
    assert whole["findings"] == []
    assert whole["in_loops"]["top_kernels"][0]["name"] == "spin"
    assert whole["in_loops"]["overlapped_ns"] > 0.95 * whole["in_loops"]["elapsed_ns"]
