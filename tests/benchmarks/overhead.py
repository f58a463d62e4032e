#!/usr/bin/env python3
"""Measure what tracing adds to CUDA calls, beside CUPTI's floor and Nsight Systems.

Each configuration runs the workloads in a process of its own. The processes take turns, one
workload at a time, so that a drift in the machine's speed touches all alike. Prints Markdown.
"""

import argparse
import json
import os
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

CUDA_WORKLOADS = {
    "launch": "Empty launch",
    "launch-buffers": "Launch with two pointers",
    "launch-callers": "Empty launch, 8 callers in turn",
    "copy": "Pinned 256 B copy",
    "download-sync": "Pinned 256 B download, sync and read",
    "launch-sync": "Launch plus sync",
    "allocate-small": "Allocating and releasing 256 B",
    "allocate-large": "Allocating and releasing 4 MiB",
    "launch-threads": "Empty launch, 8 threads",
    "graph": "Replay of a 10-kernel graph",
    "graph-200": "Run of a 200-kernel graph",
    "poll": "Poll of a busy stream",
    "kernel-100us": "100 us kernel",
    "host-bound": "Host code, then a launch",
}
WORKLOADS = {
    **CUDA_WORKLOADS,
    "sites": "Call from one of 200 sites",
    "torch": "PyTorch training step",
}
BASELINE = "untraced"
PEERS = {
    "nsys": ["-s", "none", "--cpuctxsw=none"],
    "nsys-stacks": ["--cudabacktrace=all:0"],
}
REPLY_TIMEOUT_S = 45
EXIT_TIMEOUT_S = 10


@dataclass
class Configuration:
    """Its process runs in a scratch folder, where the tracer leaves a file named trace.*"""

    name: str
    environment: dict[str, str] = field(default_factory=dict)
    launcher: list[str] = field(default_factory=list)
    writes_trace: bool = True
    analyzer: Path | None = None  # if given, it records a window before anything is timed


@dataclass
class Results:
    cpu: str
    gpu: str = "no GPU"
    turns: list[dict[str, Any]] = field(default_factory=list)
    footprints: list[dict[str, Any]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Worker:
    """One traced process. It is driven over FIFOs, since nsys uses the standard streams."""

    def __init__(
        self, configuration: Configuration, command: list[str], scratch: Path, results: Results
    ) -> None:
        self.configuration = configuration
        self.results = results
        self.failed = False
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        fifos = [self.folder / "requests", self.folder / "replies"]
        for fifo in fifos:
            os.mkfifo(fifo)
        # Opening both ends never blocks, even if the process dies before it opens its own.
        self.requests, self.replies = (os.fdopen(os.open(f, os.O_RDWR), "r+b", 0) for f in fifos)
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                [*configuration.launcher, *command, *map(str, fifos)],
                cwd=self.folder,
                env=os.environ | configuration.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def fail(self, reason: str) -> None:
        self.failed = True
        log = " ".join((self.folder / "log").read_text(errors="replace")[-600:].split())
        self.results.failures.append(f"{self.configuration.name} {reason}. Its output: {log}")
        print(self.results.failures[-1], file=sys.stderr)

    def receive(self) -> dict[str, Any] | None:
        deadline = time.monotonic() + REPLY_TIMEOUT_S
        while not self.failed:
            if select.select([self.replies], [], [], 0.2)[0]:
                return dict(json.loads(self.replies.readline()))
            if self.process.poll() is not None:
                self.fail(f"ended early with status {self.process.returncode}")
            elif time.monotonic() > deadline:
                self.fail(f"gave no reply in {REPLY_TIMEOUT_S} s")
                self.end_by(deadline)
        return None

    def await_start(self) -> None:
        if greeting := self.receive():
            self.results.gpu = greeting["gpu"]
            libraries = Path(f"/proc/{greeting['pid']}/maps").read_text()
            if self.configuration.name != BASELINE and "libcupti" not in libraries:
                self.fail("did not load CUPTI, so it is not tracing")
            elif self.configuration.analyzer:
                self.record_window(self.configuration.analyzer, str(greeting["pid"]))

    def record_window(self, analyzer: Path, pid: str) -> None:
        subprocess.run([analyzer, "start", pid], check=True, capture_output=True)
        self.run("launch")
        self.run("graph")
        subprocess.run([analyzer, "stop", pid], check=True, capture_output=True)

    def run(self, workload: str) -> dict[str, Any] | None:
        self.requests.write(f"{workload}\n".encode())
        return self.receive()

    def end_by(self, deadline: float) -> None:
        try:
            self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def trace_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob("trace.*"))

    def check_exit(self) -> None:
        if self.failed or self.configuration.launcher:
            return
        if self.process.returncode:
            self.fail(f"ended with status {self.process.returncode}")
        elif self.configuration.writes_trace and not self.trace_bytes():
            self.fail("left no trace")


def stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.requests.close()
    deadline = time.monotonic() + EXIT_TIMEOUT_S
    for worker in workers:
        # Nsight Systems would go on to convert its recording, which is not what is timed.
        worker.end_by(0 if worker.configuration.launcher else deadline)
        worker.replies.close()


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.results = Results(cpu=describe_cpu())

    def save(self) -> None:
        if self.options.json:
            self.options.json.write_text(json.dumps(asdict(self.results), indent=1))

    @contextmanager
    def started(
        self, configurations: list[Configuration], command: list[str]
    ) -> Iterator[list[Worker]]:
        with tempfile.TemporaryDirectory(dir=self.options.scratch.resolve()) as scratch:
            workers = [Worker(c, command, Path(scratch), self.results) for c in configurations]
            try:
                for worker in workers:
                    worker.await_start()
                yield workers
            finally:
                stop(workers)
            for worker in workers:
                worker.check_exit()
        self.save()

    def time_rounds(self, command: list[str], workloads: list[str], rounds: range) -> None:
        with self.started(self.options.configurations, command) as workers:
            for number in rounds:
                first = number % len(workers)
                for workload in workloads:
                    for worker in workers[first:] + workers[:first]:
                        if timing := worker.run(workload):
                            name = worker.configuration.name
                            key = {"round": number, "workload": workload, "configuration": name}
                            self.results.turns.append(key | timing)
                self.save()
                print(f"round {number + 1}: {' '.join(workloads)}", file=sys.stderr)

    def measure_footprint(self, command: list[str]) -> None:
        """Launches alone, in fresh processes. nsys is left out: it records in other processes."""
        in_process = [c for c in self.options.configurations if not c.launcher]
        with self.started(in_process, command) as workers:
            runs = [
                [turn for _ in range(self.options.scale) if (turn := worker.run("launch-buffers"))]
                for worker in workers
            ]
            stop(workers)
            self.results.footprints += [
                {
                    "configuration": worker.configuration.name,
                    "launches": [turn["operations"] for turn in turns],
                    "peak_rss_kib": [turn["peak_rss_kib"] for turn in turns],
                    "trace_bytes": worker.trace_bytes(),
                }
                for worker, turns in zip(workers, runs, strict=True)
                if turns
            ]

    def run(self) -> None:
        options = self.options
        program = [str(options.program)]
        rounds = range(options.rounds)
        if workloads := [name for name in options.workloads if name in CUDA_WORKLOADS]:
            # A process keeps its luck in memory layout for life, so use several.
            for first in rounds[: options.processes]:
                self.time_rounds(program, workloads, rounds[first :: options.processes])
            if options.scale:
                self.measure_footprint(program)
        if "sites" in options.workloads:
            # Its first calls are what it measures, so a process has only one turn.
            for number in range(options.processes):
                self.time_rounds(program, ["sites"], range(number, number + 1))
        if "torch" in options.workloads:
            script = Path(__file__).resolve().with_name("torch_step.py")
            for first in rounds[: options.processes]:
                share = rounds[first :: options.processes]
                self.time_rounds([sys.executable, str(script)], ["torch"], share)


def describe_cpu() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return f"{os.cpu_count()} cores of {next(models, os.uname().machine)}"


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    if rows:
        print(f"\n{title}\n")
        for row in [header, ["---"] * len(header), *rows]:
            print(f"| {' | '.join(row)} |")


def figures(
    turns: list[dict[str, Any]], workload: str, name: str, figure: str = "median_us"
) -> dict[int, float]:
    """By round."""
    own = (t for t in turns if (t["workload"], t["configuration"]) == (workload, name))
    return {turn["round"]: turn[figure] for turn in own}


def added_time(
    turns: list[dict[str, Any]], workload: str, name: str, figure: str = "median_us"
) -> float:
    bare = figures(turns, workload, BASELINE, figure)
    extra = [us - bare[n] for n, us in figures(turns, workload, name, figure).items() if n in bare]
    return statistics.median(extra) if extra else 0


def summary_rows(
    turns: list[dict[str, Any]], workloads: list[str], tracers: list[str]
) -> list[list[str]]:
    return [
        [WORKLOADS[workload], f"{statistics.median(bare.values()):.2f}"]
        + [
            f"{added_time(turns, workload, name):+.2f}" if figures(turns, workload, name) else "-"
            for name in tracers
        ]
        for workload in workloads
        if (bare := figures(turns, workload, BASELINE))
    ]


def workload_rows(turns: list[dict[str, Any]], workload: str, names: list[str]) -> list[list[str]]:
    by_round = partial(figures, turns, workload)
    added = partial(added_time, turns, workload)

    def ratio(part: float, whole: float, style: str) -> str:
        return style.format(part / whole) if whole > 0 else "-"

    rows: list[list[str]] = []
    for name in names:
        if not (medians := list(by_round(name).values())):
            continue
        row = [
            "" if rows else WORKLOADS[workload],
            name,
            f"{statistics.median(medians):.2f} ({min(medians):.2f} to {max(medians):.2f})",
            f"{statistics.median(by_round(name, 'mean_us').values()):.2f}",
        ]
        bare = by_round(BASELINE).values()
        if name == BASELINE or not bare:
            row += [""] * (3 + len(PEERS))
        else:
            row += [f"{added(name):+.2f}", f"{added(name, 'mean_us'):+.2f}"]
            row += [ratio(added(name), statistics.median(bare), "{:+.1%}")]
            row += [ratio(added(name), added(peer), "{:.2f}x") for peer in PEERS]
        rows.append(row)
    return rows


def total_rows(turns: list[dict[str, Any]], names: list[str]) -> list[list[str]]:
    totals: dict[str, list[float]] = {name: [] for name in names}
    for turn in turns:
        if turn["workload"] == "sites":
            totals[turn["configuration"]].append(turn["mean_us"] * turn["operations"] / 1000)
    return [
        [name, f"{statistics.median(ms):.1f}", f"{min(ms):.1f} to {max(ms):.1f}"]
        for name, ms in totals.items()
        if ms
    ]


def print_report(results: Results, options: argparse.Namespace) -> None:
    names = [configuration.name for configuration in options.configurations]
    print(f"{results.gpu}; {results.cpu}; {options.rounds} rounds.")
    tracers = [name for name in names if name != BASELINE]
    print_table(
        "Microseconds per operation untraced, and what each tracer adds.",
        ["Workload", BASELINE, *tracers],
        summary_rows(results.turns, options.workloads, tracers),
    )
    print_table(
        "Microseconds per operation, as medians over the rounds. *Typical* is a round's median"
        " batch;\n*overall* is its mean, with every stall and wait for the GPU. *Added* compares"
        " within a round.",
        ["Workload", "Tracer", "Typical (range)", "Overall", "Added", "Added overall", "Slowdown"]
        + [f"Added / {peer}'s" for peer in PEERS],
        [row for name in options.workloads for row in workload_rows(results.turns, name, names)],
    )
    print_table(
        "Milliseconds for 200 iterations over 200 call sites in a fresh process, first calls"
        " included.",
        ["Tracer", "Median", "Range"],
        total_rows(results.turns, names),
    )
    print_table(
        "Memory and disk, for launches with two pointers.",
        ["Tracer", "Launches", "Peak RSS, MiB", "Trace bytes per launch"],
        [
            [
                run["configuration"],
                f"{run['launches'][0]:,}, then {sum(run['launches']):,}",
                f"{run['peak_rss_kib'][0] / 1024:.1f}, then {run['peak_rss_kib'][-1] / 1024:.1f}",
                f"{run['trace_bytes'] / sum(run['launches']):.1f}",
            ]
            for run in results.footprints
        ],
    )
    for failure in results.failures:
        print(f"\nFAILED: {failure}")


def preloaded(name: str, library: Path, **variables: str) -> Configuration:
    settings = {"CCTRACE_OUTPUT": "trace.%p.cct", "CCTRACE_REPORT": "none"} | variables
    return Configuration(name, {"LD_PRELOAD": str(library.resolve())} | settings)


def known_configurations(options: argparse.Namespace) -> list[Configuration]:
    injection = {"CUDA_INJECTION64_PATH": str(options.activity_library.resolve())}
    ours = options.prefix / "lib/libcctrace.so"
    manual = preloaded("manual", ours, CCTRACE_CAPTURE="manual")
    variants = (variant.partition("=") for variant in options.variant)
    nsys = [os.path.abspath(shutil.which(options.nsys) or options.nsys), "profile", "-t", "cuda"]
    return [
        Configuration(BASELINE, writes_trace=False),
        Configuration("activity", injection, writes_trace=False),
        preloaded("cctrace", ours),
        preloaded("unsampled", ours, CCTRACE_SAMPLING="off"),
        preloaded("signal", ours, CCTRACE_SAMPLING="signal"),
        preloaded("nodes", ours, CCTRACE_GRAPHS="nodes"),
        replace(manual, name="before-window", writes_trace=False),
        replace(manual, name="after-window", analyzer=options.prefix / "bin/cctrace"),
        *(preloaded(name, Path(library)) for name, _, library in variants),
        *(Configuration(n, launcher=[*nsys, *flags, "-o", "trace"]) for n, flags in PEERS.items()),
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--prefix", type=Path, default="/usr/local", help="holds lib/libcctrace.so")
    add("--build", type=Path, default="build", help="holds the benchmark's two meson targets")
    add("--nsys", default="nsys", help="Nsight Systems' command")
    add("--variant", action="append", default=[], metavar="NAME=LIB", help="another libcctrace")
    add("--only", nargs="+", metavar="TRACER", help="configurations to run beside untraced")
    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), help="what to time")
    add("--rounds", type=int, default=7, help="turns for each workload and configuration")
    add("--processes", type=int, default=3, help="fresh processes that share the rounds")
    add("--scale", type=int, default=10, help="how much longer the long memory run is; 0 for none")
    add("--scratch", type=Path, default=".", help="where traces are written, and then removed")
    add("--json", type=Path, help="gets every measurement, after each round")
    options = parser.parse_args()
    if min(options.rounds, options.processes) < 1:
        parser.error("--rounds and --processes must be at least 1")
    options.program = options.build.resolve() / "testapps/overhead/overhead_workloads"
    options.activity_library = options.build / "tests/benchmarks/libactivity_only.so"

    known = {c.name: c for c in known_configurations(options)}
    if unknown := set(options.only or []) - set(known):
        parser.error(f"--only: {', '.join(sorted(unknown))} is not among {', '.join(known)}")
    chosen = {BASELINE, *(options.only or known)}
    options.configurations = [c for name, c in known.items() if name in chosen]
    for program in [
        options.program,
        *(c.launcher[0] for c in options.configurations if c.launcher),
    ]:
        if not shutil.which(program):
            parser.error(f"cannot run {program}; see --build, --nsys and --only")
    return options


def main() -> int:
    options = parse_options()
    benchmark = Benchmark(options)
    try:
        benchmark.run()
    finally:
        print_report(benchmark.results, options)
    return 1 if benchmark.results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
