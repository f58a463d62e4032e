"""Which programs there are, and the line that the report on each must name."""

import re
from pathlib import Path

from accuracy.apps import RECORDINGS, ROOT

STORED = RECORDINGS / "triage"
LISTS = {
    ROOT / "testapps/triage/native.cu": r"^static void (\w+)\(\)$",
    ROOT / "testapps/triage/frameworks.py": r"^def (\w+)\(\)",
}
SOURCES: dict[str, Path] = {
    name: source
    for source, pattern in LISTS.items()
    for name in re.findall(pattern, source.read_text(), re.M)
}


def answer_of(name: str) -> str:
    """Such as "native.cu:12"."""
    lines = SOURCES[name].read_text().splitlines()
    (number,) = (i for i, line in enumerate(lines, 1) if line.endswith(f"ANSWER {name}"))
    return f"{SOURCES[name].name}:{number}"
