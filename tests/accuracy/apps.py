"""What is known about the test applications: their sources, faults and recordings."""

import json
import lzma
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
RECORDINGS = ROOT / "tests/recordings"
FORMS = ("slow", "fixed")
DEMO = "option_pricer"
# Real kernels, in programs written without sight of the model, and on which it was never tuned.
HELD_OUT = (
    "gemm_blocking_download",
    "image_tiles_from_pageable",
    "particle_threads_on_stream_zero",
    "pinned_staging_each_job",
    "red_black_solver_launches",
    "thrust_temporary_each_step",
)
# Real kernels, in programs on which the model was tuned.
REAL_KERNELS = (
    "cublas_dot_to_host",
    "cufft_plan_without_stream",
    "event_pipeline_host_wait",
    "sort_each_partition",
    "stencil_debug_sync",
    "thread_pool_frees_each_job",
)


@dataclass(frozen=True)
class Culprit:
    """A line to blame, for any one of its causes."""

    source: Path
    line: int
    causes: frozenset[str]

    def is_named_by(self, finding: Json) -> bool:
        site = finding.get("site") or {}
        here = Path(site.get("file") or "").name == self.source.name and site["line"] == self.line
        # Stacks hold no Python frames.
        return finding["cause"] in self.causes and (here or self.source.suffix == ".py")


def compiled_apps() -> list[str]:
    return re.findall(r"^  '([\w-]+)':", (ROOT / "testapps/meson.build").read_text(), re.M)


def all_apps() -> list[str]:
    return sorted(compiled_apps() + [path.stem for path in ROOT.glob("testapps/*.py")])


def source_of(name: str) -> Path:
    (source,) = ROOT.glob(f"testapps/{name.split('-')[0]}.*")
    return source


def culprits(name: str) -> list[Culprit]:
    source = source_of(name)
    marked = [
        Culprit(source, number, frozenset(mark[1].split("|")))
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if (mark := re.search(r"CULPRIT ([a-z|-]+)", line))
    ]
    cured_by_build = {"default-stream"} if name.endswith("-per-thread") else set()
    return [culprit for culprit in marked if not culprit.causes <= cured_by_build]


def recorded_apps() -> list[str]:
    return sorted(path.parent.name for path in RECORDINGS.glob("*/times.json"))


def read_times(folder: Path) -> Json:
    path = folder / "times.json"
    times: Json = json.loads(path.read_text()) if path.exists() else {}
    return times


def update_times(folder: Path, changes: Json) -> None:
    times = read_times(folder) | changes
    (folder / "times.json").write_text(json.dumps(times, indent=2, sort_keys=True) + "\n")


def unpack(name: str, form: str, folder: Path) -> Path:
    trace = folder / f"{name}.{form}.cct"
    trace.write_bytes(lzma.decompress((RECORDINGS / name / f"{form}.cct.xz").read_bytes()))
    return trace
