"""Installs from a clone, by make and by Debian packages, and uses only what was installed."""
import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness import IS_ROOT, ROOT
from harness.programs import Program

# One worker takes them all, so the clone is built once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("install")]


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          stdin=subprocess.DEVNULL, timeout=1200, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def make(clone, *words):
    # The make that runs the tests hands its own variables down.
    run("make", "-C", clone, *words, env={name: os.environ[name] for name in ("PATH", "HOME")})


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Of a repository that holds the checkout as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("install")
    git = ["git", f"--git-dir={folder}/origin", f"--work-tree={ROOT}"]
    run("git", "init", "-q", "--bare", folder / "origin")
    run(*git, "add", "--all")
    run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c",
        "commit.gpgsign=false", "commit", "-qm", "Test")
    run("git", "clone", "-q", f"file://{folder}/origin", folder / "clone")
    return folder / "clone"


@pytest.fixture(scope="module")
def prefix(clone):
    make(clone, "install", f"PREFIX={clone.parent}/a prefix")
    return clone.parent / "a prefix"


def pkg_config(prefix, *flags):
    return shlex.split(run("pkg-config", *flags, "hawser",
                           env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}))


def check_programs(lab, prefix):
    """With the background pool, which they must find without PATH."""
    server = lab.openssh()
    env = {"PATH": "/nonexistent", "HAWSER_NO_POOL": None}
    hawser, ssh = (Program(lab, prefix / "bin" / name) for name in ("hawser", "hawser-ssh"))
    assert ssh(server.alias, "echo one", env=env, code=0).out == "one\n"
    assert hawser("exec", server.alias, "echo two", env=env, code=0).out == "two\n"
    assert server.logins == 1
    hawser("stop", env=env, code=0)


def check_examples(lab, prefix, flags):
    examples = sorted(prefix.glob("share/doc/libhawser-dev/examples/*.c"))
    assert [path.name for path in examples] == sorted(p.name for p in ROOT.glob("examples/*.c"))
    for example in examples:
        libuv = ["-luv"] * ("<uv.h>" in example.read_text())
        run("cc", "-Wall", "-Wextra", "-Werror", example, "-o", lab.work / example.stem, *flags,
            *libuv)
    assert "42" in Program(lab, lab.work / "run")(lab.openssh().alias, "expr 6 + 36", code=0).out


def test_programs_and_examples(lab, prefix, clone):
    hidden = clone.rename(clone.with_name("hidden"))
    try:
        check_programs(lab, prefix)
        check_examples(lab, prefix, pkg_config(prefix, "--cflags", "--libs"))
    finally:
        hidden.rename(clone)


def test_static_library(lab, prefix):
    flags = [flag.replace("-lhawser", "-l:libhawser.a")
             for flag in pkg_config(prefix, "--cflags", "--libs", "--static")]
    check_examples(lab, prefix, flags)
    assert "libhawser" not in run("readelf", "-d", lab.work / "run")


@pytest.mark.parametrize("library, flag", [("libhawser.so", "--dynamic"), ("libhawser.a", "-g")])
def test_libraries_export_the_headers_functions_and_no_more(prefix, library, flag):
    listed = run("nm", flag, "--defined-only", prefix / "lib" / library)
    exported = set(re.findall(r"(?m)^\w+ [^A] (\w+)", listed))
    headers = run("cc", "-E", f"-I{prefix}/include", prefix / "include/hawser/hawser.h")
    declared = set(re.findall(r'visibility\("default"\)[^;]*?\b(hawser_\w+)\s*\(', headers))
    assert "hawser_client_new" in exported
    assert exported == declared


def test_soname(prefix):
    assert "soname: [libhawser.so.0]" in run("readelf", "-d", prefix / "lib/libhawser.so")


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "cc -xc -std=c11", "c++ -xc++ -std=c++11"])
def test_each_header_compiles_alone(lab, prefix, compiler):
    headers = list(prefix.glob("include/hawser/*.h"))
    assert len(headers) == len(list(ROOT.glob("include/hawser/*.h")))
    for header in headers:
        (lab.work / "alone").write_text(f"#include <hawser/{header.name}>\n" * 2 + "int alone;\n")
        run(*compiler.split(), "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only",
            f"-I{prefix}/include", lab.work / "alone")


@pytest.mark.parametrize("target", ["Hawser::hawser", "Hawser::static"])
def test_cmake_package_from_cpp(lab, prefix, target):
    (lab.work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(User CXX)\n"
        "find_package(Hawser 0.1 REQUIRED)\n"
        f"add_executable(user user.cpp)\ntarget_link_libraries(user {target})\n")
    (lab.work / "user.cpp").write_text(
        "#include <hawser/hawser.h>\n#include <cstdio>\nint main() { puts(hawser_version()); }\n")
    run("cmake", "-S", lab.work, "-B", lab.work / "b", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", lab.work / "b")
    assert run(lab.work / "b/user").split() == pkg_config(prefix, "--modversion")


def test_destdir_and_uninstall(lab, clone):
    where = [f"DESTDIR={lab.work}", "PREFIX=/opt/tools"]
    make(clone, "install", *where)
    installed = lab.work / "opt/tools"
    assert files_in(installed) >= {
        "bin/hawser", "bin/hawser-ssh", "lib/libhawser.so.0", "share/zsh/site-functions/_hawser",
        "share/bash-completion/completions/hawser", "share/doc/hawser/LICENSE",
        *(f"share/man/man{page.stem[-1]}/{page.stem}" for page in ROOT.glob("man/*.scd"))}
    assert "prefix=/opt/tools\n" in (installed / "lib/pkgconfig/hawser.pc").read_text()

    (installed / "bin/another").touch()
    make(clone, "uninstall", *where)
    assert files_in(lab.work) == {"opt/tools/bin/another"}
    assert not [path for path in installed.rglob("*") if "hawser" in path.name.lower()]


def test_debian_packages(lab, clone):
    make(clone, "deb")
    packages = {path.name.split("_")[0]: path for path in clone.glob("build/deb/*.deb")}
    assert set(packages) == {"hawser", "libhawser0", "libhawser-dev"}
    assert "libssh" in run("dpkg-deb", "--field", packages["hawser"], "Depends")

    # A root of its own that knows the machine's packages, so dpkg checks the dependencies.
    root = lab.work / "root"
    (root / "var/lib/dpkg/info").mkdir(parents=True)
    (root / "var/lib/dpkg/info/format").write_text("1\n")
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    dpkg = ["dpkg", f"--root={root}", f"--log={root}/log", "--force-script-chrootless",
            "--force-bad-path", "--no-triggers", *["--force-not-root"] * (not IS_ROOT)]
    run(*dpkg, "--install", *packages.values())
    check_programs(lab, root / "usr")
    check_examples(lab, root / "usr", [*pkg_config(root / "usr", "--define-prefix", "--cflags",
                                                   "--libs"), f"-Wl,-rpath,{root}/usr/lib"])
    run(*dpkg, "--purge", *packages)
    assert not files_in(root / "usr")
