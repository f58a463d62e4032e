"""A short seeded run of each libFuzzer target, under ASan and UBSan."""

import re
import shutil
import subprocess

import fuzz
import pytest
import standin
from conftest import BUILD

RUNS = {"trace": 400, "suppressions": 1000}


@pytest.fixture(scope="module")
def folder():
    if not shutil.which("clang"):
        pytest.skip("libFuzzer needs clang")
    # For so few runs, optimizing would cost ten times what it saves.
    fuzz.build(BUILD / "fuzz", f"-Dtoolkit={standin.toolkit()}", "-Doptimization=0")
    return BUILD / "fuzz"


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_fuzzer_finds_nothing(folder, tmp_path, target):
    corpus, runs = tmp_path / target, RUNS.get(target, 20_000)
    corpus.mkdir()
    for count in (30, 100, 200) if target == "trace" else ():
        program = BUILD / "tests/synthetic/synthesize"
        subprocess.run([program, "random", str(count), corpus / f"random-{count}"], check=True)
        subprocess.run([program, "random", str(count), corpus / f"data-{count}", "3"], check=True)
    done = fuzz.run(folder, target, corpus, "-seed=1", f"-runs={runs}")
    assert done.returncode == 0, done.stderr[-6000:]
    # libFuzzer may finish a round of mutations after its last run.
    assert int(re.search(r"Done (\d+) runs", done.stderr)[1]) >= runs
