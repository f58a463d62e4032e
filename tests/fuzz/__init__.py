"""Builds, seeds and runs the libFuzzer targets in this folder. They need clang."""

import lzma
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LARGEST_TRACE = 64 << 10
TEXT_SEEDS = {
    "options": ["1.5s", "200 ms", "2min", "3µs", "0", "2.5%", "17", "keep-pool,blocking-sync"],
    "settings": ["cctrace.%e.%h.%p.cct", "/a/%q{SLURM_PROCID}%%", "4096", "1.5 GiB", "\r-9"],
    "suppressions": [
        "# why\n[a]\ncause = blocking-copy, blocking-sync\nfunction = save_*\n",
        '\ufeff[b]\r\nFile = "io/checkpoint.cu" ; note\r\nmodule=ap?\r\n',
        "[c]\nmodule = *?\udcff\udcef",
    ],
}
TARGETS = ["names", "trace", *TEXT_SEEDS]


def build(folder: Path, *meson_options: str) -> None:
    if not (folder / "build.ninja").exists():
        flags = "-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only"
        options = ["-Dfuzzers=true", "-Dtests=false", "-Doptimization=1", f"-Dc_args={flags}"]
        options += ["-Db_sanitize=address,undefined", "-Db_lundef=false", "-Db_pch=true"]
        options += meson_options
        environment = os.environ | {"CC": "clang"}
        subprocess.run(["meson", "setup", *options, folder, ROOT], env=environment, check=True)
    programs = [f"tests/fuzz/fuzz_{target}" for target in TARGETS]
    subprocess.run(["ninja", "-C", folder, *programs], check=True)


def seeds(target: str) -> list[bytes]:
    if target in TEXT_SEEDS:
        return [os.fsencode(text) for text in TEXT_SEEDS[target]]
    recordings = sorted(ROOT.glob("tests/recordings/*/slow.cct.xz"))
    recordings += sorted(ROOT.glob("tests/fuzz/found/*.cct.xz"))  # these once failed
    traces = [lzma.decompress(path.read_bytes()) for path in recordings]
    if target == "names":
        return sorted({name for trace in traces for name in re.findall(rb"_Z\w{4,2000}", trace)})
    return [trace for trace in traces if len(trace) <= LARGEST_TRACE]


def run(folder: Path, target: str, corpus: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    """Adds the seeds to the corpus. An input that fails is left beside that folder."""
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)
    return subprocess.run(
        [
            folder / f"tests/fuzz/fuzz_{target}",
            f"-max_len={LARGEST_TRACE if target == 'trace' else 5000}",
            f"-artifact_prefix={corpus}-",
            *("-timeout=60", "-close_fd_mask=2", "-print_final_stats=1", *flags),
            corpus,
        ],
        env=os.environ | {"G_SLICE": "always-malloc", "UBSAN_OPTIONS": "print_stacktrace=1"},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
