"""The verbs that read traces, on recordings from a real GPU."""

import contextlib
import json
import os
import pty
import resource
import shutil

import pytest
import standin
from recorded import cctrace, json_report, report, trace

FAULTY, CLEAN = "pageable_pipeline", "innocent_sync_on_busy_gpu"
MEASURED = ("--range", "measured")
READERS = [
    "report {}",
    "check {}",
    "summary {}",
    "why {} spin",
    "diff {} {}",
    "seal {}",
    "finish {}",
]


def warnings(findings):
    return [finding for finding in findings if finding["severity"] == "warning"]


def diff(before, after):
    return json.loads(cctrace("diff", "--format", "json", *MEASURED, before, after).stdout)


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"SQLite format 3\0" * 999, "not a"),
        ("newer", "newer"),
    ],
    ids=["missing", "empty", "foreign", "newer"],
)
def test_a_bad_trace_gets_one_line(tmp_path, command, content, cause):
    name = "bad\n\x1b[31m.cct"
    if content == "newer":
        content = bytearray(trace(FAULTY).read_bytes())
        content[8] = 99
    if content is not None:
        (tmp_path / name).write_bytes(content)
    done = cctrace(*(word.format(name) for word in command.split()), status=2, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert line.startswith("cctrace: bad") and cause in line and "\x1b" not in line
    assert not done.stdout


@pytest.mark.parametrize("command", ["--help", "report {}", "summary {}", "check {}", "diff {} {}"])
def test_a_failed_write_is_an_error(command):
    with open("/dev/full", "w") as full:
        done = cctrace(*command.format(*[trace(FAULTY)] * 2).split(), status=2, stdout=full)
    assert done.stderr == "cctrace: standard output: No space left on device\n"


def test_an_output_file_is_whole_or_untouched(tmp_path):
    target, link = tmp_path / "report.txt", tmp_path / "latest"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    failed = cctrace("report", "-o", link, trace(FAULTY), status=2, preexec_fn=limit_files)
    assert "File too large" in failed.stderr
    assert target.read_text() == "old" and len(list(tmp_path.iterdir())) == 2

    assert cctrace("report", "-o", link, trace(FAULTY)).stdout == ""
    assert target.read_text() == cctrace("report", "-o", "/dev/stdout", trace(FAULTY)).stdout
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("words", "name", "hint"),
    [
        ("report", "x.html", "add --format html"),
        ("report", "X.HTM", "add --format html"),
        ("report", "x.json", "add --format json"),
        ("report", "x.pftrace", "add --format perfetto"),
        ("report", "x.sarif", "add --format sarif"),
        ("check", "x.sarif.json", "add --format sarif"),
        ("summary", "x.json", "add --format json"),
        ("summary", "x.html", "summary has only --format text and json"),
        ("report", "x.txt", None),
        ("report", "html", None),
        ("report --format text", "x.html", None),
        ("summary --format text", "x.json", None),
    ],
)
def test_a_files_name_chooses_no_format_but_gets_a_hint(tmp_path, words, name, hint):
    said = cctrace(*words.split(), "-o", name, trace(CLEAN), cwd=tmp_path).stderr
    assert (tmp_path / name).read_text().startswith("cctrace: ")
    if hint:
        assert f"note: {name} will hold plain text; " in said and hint in said
    else:
        assert said == ""


def test_a_trace_is_never_overwritten(tmp_path):
    copy = shutil.copy(trace(FAULTY), tmp_path / "app.cct")
    assert "it is a trace" in cctrace("report", "-o", copy, copy, status=2).stderr
    cctrace("report", copy)
    assert copy.read_bytes() == trace(FAULTY).read_bytes()


def on_a_terminal(*words, **options):
    """All that the command prints there: one read may return only its first lines."""
    screen, terminal = pty.openpty()
    cctrace(*words, stdout=terminal, **options)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # A closed terminal ends with EIO.
        while part := os.read(screen, 4096):
            shown += part
    os.close(screen)
    return shown


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals(variables, coloured):
    shown = on_a_terminal("report", *MEASURED, trace(FAULTY), env={"TERM": "xterm"} | variables)
    assert b"pageable-copy" in shown
    assert (b"\x1b[" in shown) == coloured


@pytest.mark.parametrize(
    ("unit", "ns"), [("s", 1e9), (" ms", 1e6), ("us", 1e3), ("NS", 1), ("min", 60e9)]
)
def test_from_and_to(unit, ns):
    records = standin.Trace(trace(FAULTY))
    last = max(kernel.end_ns for kernel in records["kernel"]) - records.header.start_ns
    start, end = (f"{(last - before) / ns}{unit}" for before in (60e6, 10e6))
    assert json_report("--from", start, "--to", end, trace(FAULTY))["elapsed_ns"] == 50_000_000


def test_an_unknown_range_is_an_error():
    assert "absent" in cctrace("report", "--range", "absent", trace(FAULTY), status=2).stderr


def test_diff_puts_the_measured_gain_beside_the_prediction():
    before, after = report(FAULTY), report(FAULTY, "fixed")
    result = diff(trace(FAULTY), trace(FAULTY, "fixed"))
    gone = [change["before"] for change in result["changes"] if change["change"] == "gone"]
    assert [finding["id"] for finding in warnings(gone)] == [
        finding["id"] for finding in warnings(before["findings"])
    ]
    assert result["measured_ns"] == before["untraced_ns"] - after["untraced_ns"]
    assert result["predicted_ns"] == before["plan"][-1]["saving_ns"]
    assert result["predicted_ns"] == pytest.approx(result["measured_ns"], rel=0.15)


def test_diff_of_a_regression_and_of_no_change():
    worse = diff(trace(FAULTY, "fixed"), trace(FAULTY))
    assert worse["measured_ns"] < 0
    assert warnings(change["after"] for change in worse["changes"] if change["change"] == "new")
    same = diff(trace(FAULTY), trace(FAULTY))
    assert {change["change"] for change in same["changes"]} == {"remaining"}
    assert (same["measured_ns"], same["predicted_ns"]) == (0, None)


def test_check_fails_on_warnings():
    assert "check passed" in cctrace("check", *MEASURED, trace(CLEAN)).stderr
    failed = cctrace("check", *MEASURED, trace(FAULTY), status=1)
    assert "check failed" in failed.stderr and "[pageable-copy]" in failed.stdout


def test_check_allows_a_loss_up_to_the_limit():
    result = report(FAULTY)
    loss = 100 * result["plan"][-1]["saving_ns"] / result["untraced_ns"]
    cctrace("check", *MEASURED, "--max-loss", f"{loss + 0.1}%", trace(FAULTY))
    # A longer, clean trace beside it must not hide the loss.
    for others in ([], [trace(CLEAN)]):
        cctrace("check", *MEASURED, "--max-loss", loss - 0.1, trace(FAULTY), *others, status=1)


def test_check_does_not_pass_what_it_cannot_see(tmp_path):
    (tmp_path / "cut.cct").write_bytes(trace(CLEAN).read_bytes()[:8192])
    cctrace("check", tmp_path / "cut.cct", status=2)
    assert "cannot judge" in cctrace("check", trace(CLEAN), tmp_path / "absent", status=2).stderr


def test_suppressions_pass_the_check_and_unused_ones_are_listed(tmp_path):
    file = tmp_path / "intended.ini"
    file.write_bytes(
        b"[stale]\r\nfunction = gone\r\n\r\n[copy]\r\nCause = Pageable-Copy\r\nfile = page*\r\n"
    )
    done = cctrace("check", "--format", "json", *MEASURED, "--suppress", file, trace(FAULTY))
    result = json.loads(done.stdout)
    assert result["suppressed"] and not warnings(result["findings"]) and not result["plan"]
    assert [line for line in done.stderr.splitlines() if "unused" in line] == [
        f"cctrace: {file}:1: unused suppression [stale]"
    ]
