"""The test applications are what the other tests take them for. None of this needs a GPU."""

import re
import subprocess

import pytest
from accuracy.apps import HELD_OUT, REAL_KERNELS, all_apps, compiled_apps, culprits, source_of
from conftest import BUILD, ROOT


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(params=compiled_apps())
def program(request):
    path = BUILD / "testapps" / request.param
    if not path.exists():
        pytest.skip("the test applications are built only by `ninja testapps`")
    return path


def test_every_source_is_built():
    assert {source_of(name) for name in compiled_apps()} == set(ROOT.glob("testapps/*.cu"))
    assert set(HELD_OUT + REAL_KERNELS) <= set(all_apps())


def test_only_innocent_programs_have_no_culprit():
    blameless = {name for name in all_apps() if not culprits(name)}
    innocent = {name for name in all_apps() if name.startswith("innocent_")}
    assert blameless == innocent | {"threads_share_legacy_stream-per-thread"}


def test_links_cuda_as_its_name_says(program):
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", program)))
    symbols = output("nm", program)
    driver_only = "SpinQueue" in source_of(program.name).read_text()
    shared = "-shared" in program.name
    assert ("libcuda.so.1" in needed) == driver_only
    assert ("libcudart.so.13" in needed) == shared
    assert ("libcudart_static" in symbols) == (not driver_only and not shared)
    if shared:
        assert bool(re.search(r"U \w+_pt(sz|ds)@", symbols)) == ("-per-thread" in program.name)


def test_each_culprit_is_the_line_of_a_call(program):
    """The compiler may merge a call with its twin, or give it another line of its statement."""
    # What follows the last code that has lines is the static runtime, fifty times as long.
    ranges = re.findall(r"^ +(\w{16}) (\w{16})$", output("readelf", "-wr", program), re.M)
    stop = f"--stop-address={max(int(start, 16) + int(size, 16) for start, size in ranges)}"
    code = output("objdump", "-d", "--no-show-raw-insn", "--section=.text", stop, program)
    calls = "\n".join(re.findall(r"^ *(\w+):\tcall", code, re.M))
    frames = output("addr2line", "--inlines", "-e", program, input=calls)
    lines = set(re.findall(r"^(?:\./)?(testapps/\w+\.cu:\d+)", frames, re.M))
    assert lines, "the debug information has no relative paths"
    assert {f"testapps/{c.source.name}:{c.line}" for c in culprits(program.name)} <= lines
