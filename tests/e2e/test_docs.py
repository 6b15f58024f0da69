"""The manual's examples work, its links lead somewhere, and it names every option.

CONTRIBUTING.md says how examples are marked.
"""
import os
import re
import signal

import pytest

from harness import BUILD, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PIECE = re.compile(r"(?ms)^<!-- (setup|until|run):(.*?)-->|^```(\w*)\n(.*?)^```$")


def pages_with(pattern):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if re.search(pattern, page.read_text())],
        ids=lambda page: page.name)


@pytest.fixture
def every_host(lab):
    """Each name leads to one server, through the pool as by default."""
    server = lab.openssh("MaxStartups 200")
    lab.configure(f"Host *\nHostName {server.address}\nPort {server.port}\nUser {server.user}\n"
                  f"IdentityFile {lab.key}")
    lab.env.pop("HAWSER_NO_POOL", None)


@pages_with("```sh\n")
def test_shell_examples(lab, every_host, page):
    bash = lab.tool("bash", "-ec")
    until = None
    for mark, argument, language, block in PIECE.findall(page.read_text()):
        if mark == "setup":
            bash(argument, code=0)
        elif mark == "until":
            until = argument.strip()
        elif language == "sh" and until:
            running = bash.start(f"exec 2>&1\n{block}")
            running.expect(until)
            os.killpg(running.pid, signal.SIGINT)
            running.wait()
            until = None
        elif language == "sh":
            bash(block, code=0)


@pages_with(r"(?m)^int main\(")
def test_c_examples(lab, every_host, page):
    cache = (BUILD / "CMakeCache.txt").read_text()
    if not re.search(r"(?m)^HAWSER_SANITIZE:STRING=$", cache):
        pytest.skip("the library of this build needs a sanitizer's runtime")
    libraries = ";".join(re.findall(r"(?m)^(?:SSH|UV|CRYPTO|JANSSON)_LDFLAGS:INTERNAL=(.*)", cache))
    arguments = None
    for mark, argument, language, block in PIECE.findall(page.read_text()):
        if mark == "run":
            arguments = argument.split()
        elif language == "c" and "int main(" in block:
            (lab.work / "example.c").write_text(block)
            found_at = [f"-Wl,-rpath,{flag[2:]}" for flag in libraries.split(";")
                        if flag.startswith("-L")]
            lab.tool("cc")(*found_at, "-Wall", "-Werror", f"-I{ROOT}/include", "example.c",
                           BUILD / "libinternal.a", *libraries.split(";"), "-pthread", "-lm",
                           code=0)
            if arguments is not None:
                assert lab.tool(lab.work / "a.out")(*arguments, code=0).out
            arguments = None


def test_links_lead_to_files():
    assert not [f"{page.name}: {target}" for page in [*PAGES, ROOT / "CONTRIBUTING.md"]
                for target in re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", page.read_text())
                if not (page.parent / target).exists()]


def test_links_lead_to_headings():
    def anchors(page):
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                for heading in re.findall(r"(?m)^#+ (.*)", page.read_text())]

    assert not [f"{page.name}: {target}#{anchor}" for page in PAGES
                for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#([^)]+)", page.read_text())
                if anchor not in anchors(page.parent / (target or page.name))]


def test_the_calls_that_are_named_exist():
    headers = "".join(header.read_text() for header in ROOT.glob("include/hawser/*.h"))
    declared = set(re.findall(r"\bhawser_\w+", headers))
    assert not [f"{page.name}: {name}" for page in PAGES
                for name in re.findall(r"`(hawser_\w+)`", page.read_text()) if name not in declared]


def test_every_error_code_is_listed():
    codes = re.findall(r"HAWSER_E_(\w+)", (ROOT / "include/hawser/error.h").read_text())
    page = (ROOT / "docs/api.md").read_text()
    assert codes and not [code for code in codes if f"`{code.lower()}`" not in page]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme]


def test_manual_pages_name_every_option(hawser):
    def text_of(page):
        return re.sub(r"[*\\]", "", page.read_text())

    pages = [text_of(page) for page in ROOT.glob("man/hawser-*.scd")]
    common = text_of(ROOT / "man/hawser.1.scd")
    listed = hawser("--help", code=0).out.partition("Commands:\n")[2].partition("\n\n")[0]
    missing = []
    for command in re.findall(r"(?m)^  (\w+)", listed):
        manual = "\n".join([common, *(page for page in pages if f"hawser {command}" in page)])
        options = hawser(command, "--help", code=0).out.split("Examples:")[0]
        names = re.findall(r"(?:(?<! )  |(?<=  -\w), )(--?\w[\w-]*)", options)
        missing += [f"{command} {option}" for option in names
                    if not re.search(rf"(?<![\w-]){option}(?![\w-])", manual)]
    assert not missing
