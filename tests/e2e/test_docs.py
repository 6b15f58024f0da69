"""The manual's examples work, its links lead somewhere, and it names every option.

CONTRIBUTING.md says how examples are marked.
"""
import os
import re
import signal

import pytest

from harness import BUILD, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PIECE = re.compile(r"(?ms)^<!-- (setup|until):(.*?)-->|^```(\w*)\n(.*?)^```$")


def pages_with(pattern):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if re.search(pattern, page.read_text())],
        ids=lambda page: page.name)


@pages_with("```sh\n")
def test_shell_examples(lab, page):
    server = lab.openssh("MaxStartups 200")
    lab.configure(f"Host *\nHostName {server.address}\nPort {server.port}\nUser {server.user}\n"
                  f"IdentityFile {lab.key}")
    lab.env.pop("HAWSER_NO_POOL", None)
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
def test_c_examples_link(lab, page):
    cache = (BUILD / "CMakeCache.txt").read_text()
    if not re.search(r"(?m)^HAWSER_SANITIZE:STRING=$", cache):
        pytest.skip("the library of this build needs a sanitizer's runtime")
    libraries = ";".join(re.findall(r"(?m)^(?:SSH|UV|CRYPTO|JANSSON)_LDFLAGS:INTERNAL=(.*)", cache))
    for _, _, language, block in PIECE.findall(page.read_text()):
        if language == "c" and "int main(" in block:
            (lab.work / "example.c").write_text(block)
            lab.tool("cc")("-Wall", "-Werror", f"-I{ROOT}/include", "example.c",
                           BUILD / "libinternal.a", *libraries.split(";"), "-pthread", "-lm",
                           code=0)


def test_links_lead_to_files():
    assert not [f"{page.name}: {target}" for page in [*PAGES, ROOT / "CONTRIBUTING.md"]
                for target in re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", page.read_text())
                if not (page.parent / target).exists()]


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
