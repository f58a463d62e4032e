"""Each way of installing the committed tree gives a product that does the main job, far from the
checkout and with the build gone or unused. The traced program runs on the stand-in driver."""

import os
import re
import shutil
import subprocess

import pytest
import standin
from conftest import ROOT

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")

INSTALLED = {
    "bin/cctrace",
    "lib/libcctrace.so",
    "share/bash-completion/completions/cctrace",
    "share/cctrace/report.schema.json",
    "share/man/man1/cctrace.1",
    "share/man/man5/cctrace.5",
    "share/man/man7/libcctrace.7",
}
# Runs its arguments where changes to the system are private, and end with it.
PRIVATE_SYSTEM = """
mount -t tmpfs none changes
for folder in /usr /etc /var; do
    mkdir -p changes/upper$folder changes/work$folder
    mount -t overlay none $folder \
        -o lowerdir=$folder,upperdir=changes/upper$folder,workdir=changes/work$folder
done
exec "$@"
"""


def run(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "CCTRACE_BUILD"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(prefix):
    return {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}


def check_main_job(library, folder, launcher=()):
    command = [*launcher, "env", f"LD_PRELOAD={library}", standin.PIPELINE]
    done = standin.run(command, folder)
    source = (ROOT / "tests/standin/pipeline.c").read_text()
    line = source[: source.index("// CULPRIT")].count("\n") + 1
    assert done.returncode == 0, done.stderr
    assert "[pageable-copy]" in done.stderr
    assert f"pipeline.c:{line}" in done.stderr
    return standin.only_trace(folder)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT.as_uri(), folder)
    return folder


@pytest.fixture(scope="module")
def bundle(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    run(clone / "scripts/bundle", folder / "as written", "--with-cupti")
    return (folder / "as written").rename(folder / "moved")


@pytest.fixture(scope="module")
def release(clone, bundle, tmp_path_factory):
    """The source tree of `meson dist`, unpacked and configured with the clone's toolkit."""
    run("meson", "dist", "--no-tests", "-C", clone / "build")
    (tarball,) = clone.glob("build/meson-dist/*.tar.xz")
    folder = tmp_path_factory.mktemp("release")
    run("tar", "-xf", tarball, "--strip-components=1", "-C", folder)
    toolkit = re.search(
        "^toolkit = (.*)", (clone / "build/meson-private/cmd_line.txt").read_text(), re.M
    )[1]
    run(
        "meson",
        "setup",
        "build",
        "-Dtests=false",
        f"-Dtoolkit={toolkit}",
        "--prefix=/opt/cctrace",
        cwd=folder,
    )
    return folder


@pytest.fixture(scope="module")
def package(release):
    return run(release / "scripts/deb").strip()


def test_a_moved_bundle_from_a_clone(bundle, tmp_path):
    trace = check_main_job(bundle / "lib/libcctrace.so", tmp_path)
    loaded = {module.path for module in trace["module"]}
    assert not any(re.search(r"/lib(unwind|lzma)\.so", path) for path in loaded)


def test_a_bundle_needs_only_glibc_from_the_machine(bundle):
    private = bundle / "lib/cctrace"
    ours = [path for path in private.glob("*.so*") if path.name != "libcupti.so.13"]
    assert {"libcctrace-unwind.so", "libdw.so.1"} <= {path.name for path in ours}
    for binary in [bundle / "bin/cctrace", bundle / "lib/libcctrace.so", *ours]:
        for soname, path in re.findall(r"(\S+) => (.*)", run("ldd", binary)):
            assert path.startswith(str(bundle)) or re.match(r"lib[cm]\.so", soname), binary
    assert (private / "libcupti.so.13").exists()
    assert os.confstr("CS_GNU_LIBC_VERSION") in (private / "REQUIREMENTS").read_text()


def test_what_a_bundle_loads_into_programs_has_sonames_of_its_own(bundle):
    unwinder = bundle / "lib/cctrace/libcctrace-unwind.so"
    assert run("patchelf", "--print-soname", unwinder) == "libcctrace-unwind.so\n"
    assert all(
        re.match(r"libcctrace-|libc\.so|ld-linux", name) for name in standin.needed(unwinder)
    )


def test_a_bundle_ignores_a_clusters_library_path(bundle, tmp_path):
    (tmp_path / "libglib-2.0.so.0").write_text("not the GLib that it was built with")
    assert "cctrace" in run(
        "env", f"LD_LIBRARY_PATH={tmp_path}", bundle / "bin/cctrace", "--version"
    )


@pytest.mark.parametrize("arguments", [[], ["one", "two"], ["folder", "--with-cuda"]])
def test_bundle_refuses_bad_arguments(arguments, tmp_path):
    done = standin.run([ROOT / "scripts/bundle", *arguments], tmp_path)
    assert done.returncode == 2
    assert "usage: scripts/bundle DIR" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_meson_install_from_the_tarball(release, tmp_path):
    run("meson", "install", "-C", release / "build", "--destdir", tmp_path)
    prefix = tmp_path / "opt/cctrace"
    assert files_in(prefix) >= INSTALLED
    assert {name for name in files_in(prefix) - INSTALLED if not name.startswith("share/")} == set()
    check_main_job(prefix / "lib/libcctrace.so", tmp_path)


def test_the_package_declares_what_it_loads(package):
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libunwind8", "libdw1", "libglib2.0", "libjansson4"))


def test_after_the_package_the_bare_library_name_works(package, tmp_path):
    (tmp_path / "changes").mkdir()
    private = ["unshare", "--mount", "sh", "-ec", PRIVATE_SYSTEM, "sh"]
    probe = subprocess.run([*private, "true"], cwd=tmp_path, capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"cannot install a package without changing the system: {probe.stderr}")
    shutil.copy(package, tmp_path / "cctrace.deb")
    install = ["sh", "-ec", 'dpkg --install cctrace.deb; exec "$@"', "sh"]
    check_main_job("libcctrace.so", tmp_path, [*private, *install])
