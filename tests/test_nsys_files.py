"""Files of Nsight Systems as operands: every verb, jobs, reports, and files that are wrong."""

import json
import os
import random
import re
import sqlite3

import pytest
import standin
from nsys_export import COLUMNS, Export
from recorded import cctrace, json_report, trace

APP = "pageable_pipeline"
CALLS, KERNELS, COPIES = (f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("RUNTIME", "KERNEL", "MEMCPY"))
SETTINGS = "CREATE TABLE META_DATA_CAPTURE AS SELECT '{}' AS name, '{}' AS value"
NAMED = "SELECT id FROM StringIds WHERE value LIKE"


def write(path, name=APP, form="slow", pids=(4121,), **recorded_with):
    export = Export(**recorded_with)
    for pid in pids:
        export.with_process(standin.Trace(trace(name, form)), pid)
    return export.write(path)


def change(path, script):
    database = sqlite3.connect(path)
    database.executescript(script)
    database.close()
    return path


def causes(path, severity="warning"):
    return [f["cause"] for f in json_report(path)["findings"] if f["severity"] == severity]


def refusal(*words, **options):
    (line,) = cctrace(*words, status=2, **options).stderr.splitlines()
    return line


@pytest.fixture
def export(tmp_path):
    return write(tmp_path / "run one.sqlite")


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch %p"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    yield
    assert list(scratch.iterdir()) == []


def test_every_verb_reads_it_and_none_changes_it(export, tmp_path):
    before = export.read_bytes()
    assert json_report(export)["traces"] == [str(export)]
    for form in "text", "html", "sarif", "perfetto":
        assert "upload" in cctrace("report", "--format", form, export).stdout
    assert "cudaMemcpyAsync" in cctrace("summary", export).stdout
    assert "upload" in cctrace("why", export, "upload").stdout
    assert "pageable-copy" in cctrace("check", export, status=1).stdout
    assert "needs no seal" in cctrace("seal", export).stderr
    assert (
        json_report("--range", "measured", export)["elapsed_ns"] < json_report(export)["elapsed_ns"]
    )
    assert export.read_bytes() == before


def test_it_is_known_by_its_content_and_found_in_a_folder(export, tmp_path):
    (tmp_path / "run one.nsys-rep").write_text("NVIDIA Tegra Profiler Report")
    assert json_report(tmp_path)["traces"] == [str(export)]
    export.rename(tmp_path / "file:run?mode=x")
    assert "pageable-copy" in cctrace("report", "file:run?mode=x", cwd=tmp_path).stdout


def test_diff_and_sarif_tell_landmarks_apart(export, tmp_path):
    fixed = write(tmp_path / "fixed.sqlite", form="fixed")
    assert re.search(r"^gone\n.*pageable-copy", cctrace("diff", export, fixed).stdout, re.M)
    (run,) = json.loads(cctrace("report", "--all", "--format", "sarif", export).stdout)["runs"]
    prints = [str(result["partialFingerprints"]) for result in run["results"]]
    assert len(set(prints)) == len(prints) > 2


def test_a_suppression_names_a_landmark(export, tmp_path):
    (tmp_path / "known.ini").write_text("[uploads]\nfunction = *upload before iterate\n")
    findings = json_report("--suppress", tmp_path / "known.ini", export)["findings"]
    sites = [f["site"]["description"] for f in findings if f["cause"] == "pageable-copy"]
    assert sites == ["the download after iterate"]


def test_several_processes_are_a_job_and_each_can_be_named(tmp_path):
    job = write(tmp_path / "job.sqlite", pids=(20, 7))
    report = json_report(job)
    assert report["traces"] == [f"{job}:7", f"{job}:20"]
    assert report["findings"][0]["processes"] == 2
    assert f"the file holds 2 traces; name one, such as {job}:7" in refusal("summary", job)
    assert json_report(f"{job}:20")["traces"] == [f"{job}:20"]
    assert "no process 8 made CUDA calls in it; one that did is 7" in refusal("report", f"{job}:8")


def fake_nsys(folder, script):
    (folder / "nsys").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nsys").chmod(0o755)
    return os.environ | {"PATH": f"{folder}:/usr/bin:/bin"}


def test_a_report_is_exported_by_the_nsys_on_the_path(export, tmp_path):
    report = tmp_path / "-it's.nsys-rep"
    report.write_text("NVIDIA Tegra Profiler Report 1\n")
    line = refusal("report", report, env=os.environ | {"PATH": str(tmp_path)})
    assert line.endswith(f"nsys export --type sqlite '{tmp_path}/-it'\\''s.nsys-rep'")
    script = f'[ "$1 $2 $3" = "export --type sqlite" -a -f "$8" ] && cp "{export}" "$(printf "$7")"'
    done = cctrace("report", report, env=fake_nsys(tmp_path, script))
    assert "[pageable-copy]" in done.stdout and report.name in done.stdout
    line = refusal("report", report, env=fake_nsys(tmp_path, "echo too new >&2; exit 1"))
    assert "could not export it" in line and line.endswith("too new")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        *(
            (f"DROP TABLE {table}", f"no table {table}")
            for table in ("StringIds", KERNELS, COPIES, "TARGET_INFO_CUDA_STREAM")
        ),
        (f"DROP TABLE {CALLS}", "it holds no CUDA calls"),
        (
            f"ALTER TABLE {CALLS} RENAME TO t; CREATE VIEW {CALLS} AS SELECT * FROM t",
            "no CUDA calls",
        ),
        (f"ALTER TABLE {KERNELS} RENAME gridX TO x", f"table {KERNELS} has no column gridX"),
        ("UPDATE META_DATA_EXPORT SET value = '4.0.0'", "its schema version is 4.0.0"),
        ("DROP TABLE META_DATA_EXPORT", "its schema version is not given"),
    ],
)
def test_a_file_that_lacks_something_says_what(export, script, message):
    line = refusal("report", change(export, script))
    assert line.startswith(f"cctrace: {export}: ") and message in line


def test_it_is_never_overwritten(export):
    before = export.read_bytes()
    assert "will not be overwritten" in refusal("report", "-o", export, export)
    assert export.read_bytes() == before


def test_it_is_not_compared_with_a_trace(export):
    for pair in (export, trace(APP)), (trace(APP), export):
        assert f"only {export} is a file of Nsight Systems" in refusal("diff", *pair)


def test_a_cut_file_is_called_damaged(export):
    whole = export.read_bytes()
    for size in 20, 4096, len(whole) // 2, len(whole) - 4096:
        export.write_bytes(whole[:size])
        assert "damaged or cut short" in refusal("report", export)


@pytest.mark.parametrize("seed", range(8))
def test_wild_values_are_reported_or_refused(tmp_path, seed):
    path = write(tmp_path / "wild.sqlite", "curand_reseed_each_batch", events=True, stacks=True)
    dice, database = random.Random(seed), sqlite3.connect(path)
    values = [None, 0, -1, 2**32 - 1, 2**63 - 1, -(2**63), "\x1b[2J", b"\xff", 1e300]
    for (table,) in database.execute("SELECT name FROM sqlite_master").fetchall():
        (count,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
        for _, column, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
            if table != "META_DATA_EXPORT":
                row = dice.choice(values), dice.randint(1, count)
                database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", row)
    database.commit()
    database.close()
    done = cctrace("report", "--all", "--stacks", path, status=None)
    assert done.returncode in (0, 2), done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_an_old_export_has_only_demangled_names(export):
    name = "void ns::blur<float, (bool)1>(float *, void (*)(int))"
    change(
        export,
        f"""ALTER TABLE {KERNELS} RENAME mangledName TO gone;
        ALTER TABLE META_DATA_EXPORT RENAME TO EXPORT_META_DATA;
        UPDATE StringIds SET value = '{name}' WHERE id IN (SELECT demangledName FROM {KERNELS})""",
    )
    assert "the launch of ns::blur<float, (bool)1>:" in cctrace("report", export).stdout


def calls_before_each_sync(name, *leads, result=0):
    """SQL that adds a call, so many nanoseconds before each device synchronization."""
    rows = (
        f"""INSERT INTO {CALLS} SELECT start - {lead}, start - {lead - 1}, globalTid, 0, -1,
        {result}, NULL FROM {CALLS} JOIN StringIds ON nameId = id
        WHERE value LIKE 'cudaDeviceSync%';"""
        for lead in leads
    )
    return f"INSERT INTO StringIds VALUES (-1, '{name}');" + "".join(rows)


@pytest.mark.parametrize(
    ("script", "is_warned_of"),
    [
        (calls_before_each_sync("cudaEventRecord", 2), True),
        (calls_before_each_sync("cudaEventRecord", 2, 4), False),
        (
            "UPDATE StringIds SET value = 'cudaMallocManaged' WHERE value LIKE 'cudaMalloc_v%'",
            False,
        ),
        (
            f"""INSERT INTO {COPIES} SELECT start, end, 0, 0, 0, 0, globalPid, 4096, 11, 7, 7
            FROM {KERNELS} LIMIT 1""",
            False,
        ),
        (f"DELETE FROM {CALLS} WHERE nameId IN ({NAMED} 'cudaMalloc%')", False),
        (SETTINGS.format("START_DELAY_MS", "0"), True),
        (SETTINGS.format("START_DELAY_MS", "5000"), False),
    ],
    ids=[
        "one event",
        "two events to time",
        "managed memory",
        "a __managed__ variable's page",
        "no allocation",
        "no delay",
        "a delay",
    ],
)
def test_a_wait_that_may_be_needed_is_not_warned_of(tmp_path, script, is_warned_of):
    path = change(write(tmp_path / "waits.sqlite", "stencil_debug_sync"), script)
    assert ("blocking-sync" in causes(path)) == is_warned_of


def test_pinned_memory_of_any_size_may_be_mapped(tmp_path):
    path = change(
        write(tmp_path / "mapped.sqlite", "innocent_mapped_flag"),
        f"""CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS AS
        SELECT globalTid AS globalPid, correlationId, correlationId << 24 AS address, 1e6 AS bytes
        FROM {CALLS} WHERE nameId IN ({NAMED} 'cudaHostAlloc%');
        CREATE TABLE IF NOT EXISTS {COPIES} ({COLUMNS[COPIES].replace(" ", ",")});
        INSERT INTO {COPIES} SELECT start, end, 0, 1, 7, 0, globalPid, 4, 1, 1, 2
        FROM {KERNELS} LIMIT 1""",
    )
    assert causes(path) == [] and "blocking-sync" in causes(path, "note")


@pytest.mark.parametrize(("result", "is_told"), [(201, True), (709, False)])
def test_the_profilers_own_failed_call_is_not_the_programs(tmp_path, result, is_told):
    path = write(tmp_path / "exit.sqlite", "stencil_debug_sync")
    change(path, calls_before_each_sync("cuCtxSynchronize", 2, result=result))
    assert any("refused" in caveat for caveat in json_report(path)["caveats"]) == is_told


@pytest.mark.parametrize(
    ("thread", "program"), [("a_solver_with_a", "bin/a_solver_with_a_long_name"), ("a", "env")]
)
def test_a_program_is_not_named_after_the_wrapper_that_became_it(export, thread, program):
    script = f"""
        UPDATE PROCESSES SET name = 'env';
        INSERT INTO StringIds VALUES (9999, '{thread}');
        CREATE TABLE ThreadNames AS SELECT (pid << 24) + pid AS globalTid, 9999 AS nameId
            FROM PROCESSES;
        DROP TABLE IF EXISTS META_DATA_CAPTURE;
        {SETTINGS.format("PROCESS_0:COMMAND", "env")};
        INSERT INTO META_DATA_CAPTURE
            VALUES ('PROCESS_0:ARGUMENT_0', 'bin/a_solver_with_a_long_name');
    """
    assert cctrace("report", change(export, script)).stdout.startswith(f"cctrace: {program} (pid")


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_no_first_launch_is_taken_to_load_what_was_loaded_at_the_start(tmp_path, loading):
    setting = SETTINGS.format("PROCESS_0:ENVIRONMENT_VARIABLE", f"CUDA_MODULE_LOADING={loading}")
    path = write(tmp_path / "run.sqlite", "first_launch_while_busy")
    change(path, f"DROP TABLE IF EXISTS META_DATA_CAPTURE; {setting}")
    assert ("lazy-loading" in causes(path)) == (loading == "LAZY")


def test_a_temporary_folder_that_cannot_be_made_is_named(export):
    line = refusal("report", export, env=os.environ | {"TMPDIR": "/no/such/folder"})
    assert "set TMPDIR" in line
