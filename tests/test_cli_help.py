"""The help, the manual page and the completion tell of the same verbs and options."""

import re
import shlex
import subprocess

import pytest
from conftest import BUILD, ROOT
from recorded import CCTRACE, cctrace

MANUAL = (ROOT / "man/cctrace.1.scd").read_text()
VERBS = re.findall(r"^## (\w+)", MANUAL, re.M)


def rows(heading, *verb):
    found = re.search(rf"^{heading}:\n((?:  .*\n)+)", cctrace(*verb, "--help").stdout, re.M)
    return found[1].splitlines()


def terms(heading, *verb):
    return {re.match(r" +(?:-\w, )?(\S+)", row)[1] for row in rows(heading, *verb)}


def section(title):
    return re.search(rf"^#+ {title}\b.*?(?=^#)", MANUAL, re.M | re.S)[0]


def complete(*words, folder=None):
    script = 'source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _cctrace'
    command = ["bash", "-c", script + '; printf "%s\n" "${COMPREPLY[@]}"', "bash"]
    arguments = [ROOT / "analyzer/cli/completion.bash", CCTRACE, *words]
    return set(subprocess.check_output(command + arguments, text=True, cwd=folder).splitlines()) - {
        ""
    }


def test_the_verbs_agree():
    assert set(VERBS) == terms("verbs") == complete("") - {"--help", "--version"}


@pytest.mark.parametrize("verb", VERBS)
def test_a_verbs_options_agree(verb):
    listed = section(verb).partition("Options:")[2]
    documented = {*re.findall(r"\*(--[a-z-]+)\*", listed), "--help"}
    assert documented == terms("options", verb) == complete(verb, "--")


def test_the_manual_describes_every_option_format_and_cure():
    described = re.findall(
        r"\*(--[a-z-]+)\*", "".join(re.findall(r"^\*.*", section("OPTIONS"), re.M))
    )
    assert set(described) == set().union(*(terms("options", verb) for verb in VERBS))
    formats = re.findall(r"\*([a-z]+)\*", section("OPTIONS").split("\n\n")[1])
    assert set(formats) == terms("formats", "report") == complete("report", "--format", "")
    cures = re.findall(r"^\*([a-z-]+)\*\n\t", section("CURES"), re.M)
    assert set(cures) == terms("cures", "run") == complete("run", "--try", "")


@pytest.mark.parametrize("verb", VERBS)
def test_examples_use_their_verb_and_its_options(verb):
    for row in rows("examples", verb):
        words = shlex.split(row, comments=True)
        assert words[:2] == ["cctrace", verb]
        assert {word for word in words if re.match(r"--\w", word)} <= terms("options", verb)


def test_the_manual_is_clean():
    lint = subprocess.run(
        ["mandoc", "-Tlint", BUILD / "man/cctrace.1"], capture_output=True, text=True, check=False
    )
    assert (lint.returncode, lint.stdout) == (0, "")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["report", ""], {"a b.cct", "traces"}),
        (["report", "--format", "=", "s"], {"sarif"}),
        (["summary", "--format", ""], {"text", "json"}),
        (["seal", "--debug-dir", ""], {"traces"}),
        (["explain", "gpu"], {"gpu-full"}),
        (["run", "--try", "keep-pool,m"], {"keep-pool,more-queues"}),
        (["run", "--range", "step", "--no-p"], {"--no-preload"}),
        (["run", "./app", "--no-p"], set()),
        (["run", "--", "./app", "no"], {"notes.txt"}),
    ],
)
def test_completion(tmp_path, words, expected):
    (tmp_path / "traces").mkdir()
    (tmp_path / "a b.cct").touch()
    (tmp_path / "notes.txt").touch()
    assert complete(*words, folder=tmp_path) == expected


def test_version():
    version = re.search(r"version: '(.*?)'", (ROOT / "meson.build").read_text())[1]
    assert cctrace("--version").stdout == f"cctrace {version}\n"


def test_explain_describes_each_cause():
    causes = [line.split(None, 1) for line in cctrace("explain").stdout.splitlines()]
    assert {"pageable-copy", "launch-blocking"} <= {name for name, _ in causes}
    for name, summary in causes:
        text = cctrace("explain", f"[{name.upper()}]").stdout
        assert re.fullmatch(rf"{name}: {re.escape(summary)}\n\n(    .+\n){{2}}\nfix: .+\n", text)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("repor x", "repor is not a verb"),
        ("app.cct", "try `cctrace report app.cct`"),
        ("report", "report takes TRACE|DIR..."),
        ("diff a b c", "diff takes BEFORE AFTER"),
        ("doctor now", "doctor takes no arguments"),
        ("report --max-loss 1 x", "report does not take --max-loss"),
        ("report -x x", "report does not take -x"),
        ("report x --range", "--range needs a value"),
        ("report --range= x", "--range needs a value"),
        ("report --format pdf x", "--format pdf: no such format"),
        ("summary --format html x", "choose text or json"),
        ("report --from 15 x", "--from 15: give a time with its unit"),
        ("report --from 1,5s x", "give a time with its unit"),
        ("report --from -1s x", "give a time with its unit"),
        ("report --to nans x", "give a time with its unit"),
        ("report --to 1e30h x", "longer than any trace"),
        ("report --from 2s --to 2000ms x", "--to must be later than --from"),
        ("report --to 0 x", "--to must be later than the start"),
        ("report --debug-dir absent x", "--debug-dir absent: No such file"),
        ("report --suppress absent x", "absent: No such file"),
        ("report -o absent/out x", "absent/out: No such file"),
        ("check --max-loss 101 x", "from 0 to 100"),
        ("why --number 0 x y", "from 1"),
        ("run --try keep-pool,magic true", "no such cure"),
        ("run --capture some true", "choose all, manual or profiler"),
        ("run --delay 10 true", "--delay 10: give a time with its unit"),
        ("run --duration 0s true", "longer than 0"),
        ("run --delay 1s --capture manual true", "both say when to start"),
        ("run --duration 1s --capture profiler true", "both say when to stop"),
        ("run --duration 1s --try keep-pool true", "takes no window"),
        ("start server", "server is not a process id"),
        ("stop 2147483647", "there is no process 2147483647"),
        ("explain slowness", "slowness is not a cause"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, words, message):
    done = cctrace(*words.split(), status=2, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert line.startswith("cctrace: ") and message in line
    assert not done.stdout
