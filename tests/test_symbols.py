"""Builds small programs in the ways that users get them, and checks the sites of their calls.

The programs call tests/symbols/cudart.c, which records real stacks and runs no GPU work.
"""

import json
import os
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

SOURCES = ROOT / "tests/symbols"
TOOLS = BUILD / "tests/symbols"
RUNTIME = [f"-L{TOOLS}", "-lcudart"]
ENVIRONMENT = {**os.environ, "LD_LIBRARY_PATH": f".:{TOOLS}"}
TRACE = Path("trace.cct")
PROGRAM = "int cudaFree(void);\nint main(void)\n{\n\treturn cudaFree(); // note\n}\n"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(
        command, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True
    ).stdout


def build_with_nvcc(source, level, program):
    """Compiling is slow, and the same for every build under test."""
    cache = ["ccache"] if shutil.which("ccache") and shutil.which("nvcc") else []
    run(*cache, "nvcc", level, "-g", "-c", SOURCES / source, "-o", "app.o")
    run("nvcc", "-cudart", "none", "app.o", "-o", program, *RUNTIME)


def record(*arguments):
    TRACE.unlink(missing_ok=True)
    return run("./app", *arguments)


def show(*debug_dirs):
    return json.loads(run(TOOLS / "origins", "show", TRACE, *debug_dirs))


def seal(*debug_dirs, **options):
    command = [TOOLS / "origins", "seal", TRACE, *debug_dirs]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def sites(*debug_dirs):
    return [origin["site"] for origin in show(*debug_dirs)["origins"]]


def marked_lines(name):
    lines = (SOURCES / name).read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if "// SITE" in line]


def lines_by_addr2line(binary):
    """The outermost source line at each site's offset, from an independent tool."""
    places = (run("addr2line", "-ie", binary, hex(site["offset"])).decode() for site in sites())
    return [int(re.findall(r":(\d+)", place)[-1]) for place in places]


def build_small(*flags, text=PROGRAM):
    Path("app.c").write_bytes(text if isinstance(text, bytes) else text.encode())
    run("gcc", "-g", "app.c", "-o", "app", *flags, *RUNTIME)


def split_debug(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "app", path)
    run("strip", "app")


def build_id():
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").decode())[1]


def edit(path, text):
    Path(path).write_text(text)
    os.utime(path, (time.time() + 5,) * 2)


@pytest.mark.parametrize(
    "compiler",
    [
        "g++ -O0 -g",
        "g++ -O2 -g",
        "g++ -O2 -g1",
        "g++ -O2 -gdwarf-4 -no-pie",
        "g++ -O2 -g -gz -ffunction-sections -Wl,--gc-sections",
        "g++ -O2 -g -gsplit-dwarf",
        "g++ -O2 -g -flto",
        "clang++ -O0 -g",
        "clang++ -O2 -g",
        "clang++ -O2 -gline-tables-only",
    ],
)
def test_site_is_the_innermost_line_of_the_user(compiler):
    run(*compiler.split(), SOURCES / "inlined.cpp", "-o", "app", *RUNTIME)
    record()
    origins = show()["origins"]
    assert [origin["site"]["line"] for origin in origins] == marked_lines("inlined.cpp")
    assert all("// SITE" in origin["site"]["source"] for origin in origins)
    assert [origin["library"] for origin in origins] == [None, "Thrust", None, "Thrust"]
    if compiler.split()[2] not in ("-g1", "-gline-tables-only"):
        assert origins[0]["site"]["function"] == "solver::Mesh::settle"
        assert origins[1]["library_call"] == "thrust::reduce"
        assert origins[3]["library_call"] == "thrust::device_vector::~device_vector"


def test_without_debug_information_the_site_is_a_function():
    run("g++", "-O2", SOURCES / "inlined.cpp", "-o", "app", *RUNTIME)
    record()
    origins = show()["origins"]
    assert all(re.fullmatch(r"main\+0x\w+ \(app\)", o["site"]["text"]) for o in origins)
    assert len({origin["key"] for origin in origins}) == 4
    assert origins[1]["library_call"] == "thrust::reduce"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_launch_stubs_are_not_sites(level):
    build_with_nvcc("launch.cu", level, "full")
    shutil.copy("full", "app")
    record()
    assert [site["line"] for site in sites()] == marked_lines("launch.cu")

    run("strip", "app")
    assert all(re.fullmatch(r"app\+0x\w+", site["text"]) for site in sites())
    assert lines_by_addr2line("full")[1:] == marked_lines("launch.cu")[1:]


def test_real_thrust_calls_are_known_by_the_names_that_users_write():
    build_with_nvcc("thrust.cu", "-O2", "app")
    record()
    origins = show()["origins"]
    assert sorted({origin["site"]["line"] for origin in origins}) == marked_lines("thrust.cu")
    assert len({origin["key"] for origin in origins}) == len(marked_lines("thrust.cu"))
    for origin in origins:
        assert origin["site"]["source"].endswith(f"// SITE {origin['library_call']}")

    # Thrust's copies of single values must not pass for the user's, who would be told to pin them.
    hidden = [
        index
        for index, origin in enumerate(origins)
        if origin["call"] == "cudaMemcpyAsync" and re.search(r"reduce|\[\]", origin["library_call"])
    ]
    for how in ("--strip-debug", "--strip-all"):
        run("strip", how, "app")
        stripped = show()["origins"]
        assert [stripped[index]["library"] for index in hidden] == ["Thrust"] * 3


def test_static_runtime_is_not_a_site_even_when_stripped():
    run("gcc", "-shared", "-fPIC", SOURCES / "driver.c", "-o", "libcuda.so.1", *RUNTIME)
    run("nvcc", "-g", SOURCES / "static_runtime.c", "-o", "full")
    shutil.copy("full", "app")
    record()
    assert [site["line"] for site in sites()] == marked_lines("static_runtime.c")

    run("strip", "app")
    assert lines_by_addr2line("full") == marked_lines("static_runtime.c")
    assert "cudaDeviceSynchronize" in [frame["clue"] for frame in show()["origins"][0]["frames"]]


@pytest.mark.parametrize("linker_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
def test_debuglink(place, linker_flag):
    build_small(linker_flag)
    split_debug(place)
    run("objcopy", f"--add-gnu-debuglink={place}", "app")
    record()
    assert sites()[0]["text"] == "app.c:4 in main"

    run("gcc", "-g", "-O1", linker_flag, "app.c", "-o", place, *RUNTIME)
    assert sites()[0]["file"] is None


@pytest.mark.parametrize("layout", ["any name", ".build-id/{0}/{1}.debug"])
def test_debug_dir_serves_even_a_sealed_trace(layout):
    build_small()
    split_debug("symbols/" + layout.format(build_id()[:2], build_id()[2:]))
    record()
    assert sites("symbols")[0]["text"] == "app.c:4 in main"
    assert seal().returncode == 0
    assert sites()[0]["file"] is None
    Path("app").unlink()
    assert sites("symbols")[0]["text"] == "app.c:4 in main"
    assert seal("symbols").returncode == 0
    assert sites()[0]["text"] == "app.c:4 in main"


@pytest.mark.parametrize("linker_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_rebuilt_binary_gives_a_warning_and_no_line(linker_flag):
    build_small(linker_flag)
    record()
    build_small(linker_flag, text="\n\n" + PROGRAM)
    for _ in ("unsealed", "sealed"):
        assert re.fullmatch(r"app\+0x\w+", sites()[0]["text"])
        assert ["/app has changed since the run" in text for text in show()["warnings"]] == [True]
        assert seal().returncode == 0


def test_warning_goes_once_the_binary_is_back():
    build_small()
    record()
    Path("app").rename("away")
    assert seal().returncode == 0
    assert ["/app is missing" in text for text in show()["warnings"]] == [True]
    Path("away").rename("app")
    assert seal().returncode == 0
    assert show()["warnings"] == []
    assert sites()[0]["line"] == 4


def test_plugins_at_one_address_keep_their_own_names():
    for name in ("first", "other"):
        flags = ["-g", "-shared", "-fPIC", f"-DNAME={name}", "-o", f"{name}.so"]
        run("gcc", *flags, SOURCES / "plugin.c", *RUNTIME)
    run("gcc", SOURCES / "host.c", "-o", "app", "-ldl", "-Wl,--no-as-needed", *RUNTIME)
    assert len(set(record("./first.so", "./other.so", "./first.so").split())) == 1
    for _ in ("unsealed", "sealed"):
        assert [site["function"] for site in sites()] == ["first", "other", "first"]
        assert seal().returncode == 0


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        (PROGRAM.encode(), "note"),
        (PROGRAM.replace("\n", "\r\n").encode("utf-8-sig"), "note"),
        (PROGRAM.replace("note", "café").encode(), "café"),
        (PROGRAM.replace("note", "café").encode("latin-1"), "caf\ufffd"),
    ],
)
def test_quotes(text, quote):
    build_small(text=text)
    record()
    assert sites()[0]["source"] == f" return cudaFree(); // {quote}"


def test_first_and_last_line_is_quoted_without_its_byte_order_mark():
    line = "int cudaFree(void); int main(void) { return cudaFree(); }"
    build_small(text=line.encode("utf-8-sig"))
    record()
    assert sites()[0]["source"] == line


def test_relative_source_is_found_from_where_the_program_ran(monkeypatch):
    build_small(f"-fdebug-prefix-map={Path.cwd()}=.")
    record()
    Path("elsewhere").mkdir()
    TRACE.rename("elsewhere" / TRACE)
    monkeypatch.chdir("elsewhere")
    assert "cudaFree" in sites()[0]["source"]


def test_edited_source_is_not_quoted():
    build_small()
    record()
    edit("app.c", "\n" + PROGRAM)
    assert (sites()[0]["line"], sites()[0]["source"]) == (4, None)
    assert ["app.c was edited" in text for text in show()["warnings"]] == [True]


@pytest.mark.parametrize("victim", ["app", "app.c"])
@pytest.mark.parametrize("replace", [os.mkfifo, os.mkdir, lambda p: os.symlink("/dev/zero", p)])
def test_only_regular_files_are_read(victim, replace):
    build_small()
    record()
    Path(victim).unlink()
    replace(victim)
    assert sites()[0]["source"] is None


def test_seal_needs_no_files_and_is_not_spoiled_by_their_loss():
    build_small()
    record()
    recorded, before = TRACE.read_bytes(), show()
    assert seal().returncode == 0
    sealed = TRACE.read_bytes()
    assert sealed.startswith(recorded)

    for name in ("app.c", "app"):
        Path(name).unlink()
        assert seal().returncode == 0
        assert TRACE.read_bytes() == sealed
        assert show() == {**before, "sealed": True}


def test_sealed_trace_opens_nothing():
    def paths_touched():
        strace = ["strace", "-o", "log", "-e", "trace=%file", "-E", "ASAN_OPTIONS=detect_leaks=0"]
        run(*strace, TOOLS / "origins", "show", TRACE)
        return re.findall(rf'"{re.escape(str(Path.cwd()))}/(app[^"]*)"', Path("log").read_text())

    build_small()
    record()
    assert set(paths_touched()) == {"app", "app.c"}
    assert seal().returncode == 0
    assert paths_touched() == []


def test_running_process_is_refused_and_a_killed_one_is_sealed():
    run("gcc", "-g", "-shared", "-fPIC", "-DNAME=f", SOURCES / "plugin.c", "-o", "f.so", *RUNTIME)
    run("gcc", SOURCES / "host.c", "-o", "app", "-ldl", "-Wl,--no-as-needed", *RUNTIME)
    with subprocess.Popen(
        ["./app", "./f.so"], env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as app:
        app.stdout.readline()
        assert f"process {app.pid} is still writing it" in seal().stderr
        assert not show()["sealed"]
        app.kill()
    assert seal().returncode == 0
    assert show()["sealed"]


def test_failed_seal_leaves_the_trace_as_it_was():
    run("g++", "-g", SOURCES / "inlined.cpp", "-o", "app", *RUNTIME)
    record()
    recorded = TRACE.read_bytes()
    limit = len(recorded) + 100
    failed = seal(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert (failed.returncode, failed.stderr) == (2, "trace.cct: cannot seal it: File too large\n")
    assert TRACE.read_bytes() == recorded


def test_cut_trace_is_not_sealed():
    build_small()
    record()
    os.truncate(TRACE, TRACE.stat().st_size - 100)
    assert "cut short" in seal().stderr
    assert sites()[0]["line"] == 4
