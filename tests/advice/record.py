"""Runs the programs on a GPU, and keeps what that leaves."""

import json
import lzma
import shutil
import subprocess
import time
from pathlib import Path

from accuracy.apps import FORMS
from accuracy.record import Stage, describe_hardware, staged

from .programs import STORED, is_recorded, read_cases, source_of


def record_form(stage: Stage, command: list[str], form: str, folder: Path) -> None:
    done = stage.trace(command, form, folder)
    (folder / f"{form}.jsonl").write_text(done.stdout)
    failed = [name for name, case in read_cases(folder, form).items() if case.get("failed")]
    if done.returncode or failed:
        raise ValueError(f"exit {done.returncode}, failed cases {failed}: {done.stderr}")


def record(libraries: list[str], bundle: Path, built: Path, results: Path) -> bool:
    """Returns whether all went well."""
    hardware, all_well = json.dumps(describe_hardware()), True
    with staged(bundle) as stage:
        for library in libraries:
            folder = results / library
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "hardware.json").write_text(hardware + "\n")
            for form in FORMS:
                start = time.monotonic()
                try:
                    record_form(stage, stage.add(source_of(library), built / library), form, folder)
                except (OSError, ValueError, subprocess.TimeoutExpired) as error:
                    print(f"{library} {form}: FAILED: {error}")
                    all_well = False
                print(f"{library} {form}: {time.monotonic() - start:.1f} s", flush=True)
    return all_well


def store(libraries: list[str], results: Path) -> bool:
    """Returns whether there was anything to store."""
    recorded = [library for library in libraries if is_recorded(results / library)]
    for library in recorded:
        source, folder = results / library, STORED / library
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / "hardware.json", folder / "hardware.json")
        for form in FORMS:
            shutil.copyfile(source / f"{form}.jsonl", folder / f"{form}.jsonl")
            trace = (source / f"{form}.cct").read_bytes()
            (folder / f"{form}.cct.xz").write_bytes(lzma.compress(trace))
    return bool(recorded)
