"""The completions, typed at real shells."""
import re

import pytest

from harness import ROOT

START = {
    "bash": (["--norc"], f"source {ROOT}/completions/hawser.bash"),
    "zsh": (["-f"], f"fpath=({ROOT}/completions $fpath); autoload compinit; compinit -uD"),
}


@pytest.fixture(params=START)
def complete(request, lab):
    """Returns the words that a line has after Tab."""
    flags, load = START[request.param]
    shell = lab.tool(request.param).pty(*flags, columns=200)
    shell.send(f"bindkey -e; {load}; echo ready$?\n")
    shell.expect("ready0")

    def press_tab(line):
        shell.send(f"{line}\t\x01printf '<%s>' \x05; echo $((6 * 7))end\n")
        said = shell.expect(r"((?:<[^<>%]*>)+)42end")[1].decode()
        return " ".join(re.findall("<(.*?)>", said))
    return press_tab


def test_commands_hosts_and_files(lab, complete):
    lab.configure("Host webserver web* !other\nhost=database\n")
    (lab.work / "my jobs.txt").touch()
    assert complete("hawser tun") == "hawser tunnel"
    assert complete("hawser exec webs") == "hawser exec webserver"
    assert complete("hawser exec -p 22 datab") == "hawser exec -p 22 database"
    assert complete("hawser shell -tt webs") == "hawser shell -tt webserver"
    assert complete("hawser exec -J webs") == "hawser exec -J webserver"
    assert complete("hawser exec --batch my") == "hawser exec --batch my jobs.txt"
    assert complete("hawser cp my") == "hawser cp my jobs.txt"
    assert complete("hawser cp x webs") == "hawser cp x webserver:"


def test_remote_paths(lab, sshd, complete):
    (sshd.home / "my logs").mkdir()
    (sshd.home / "my logs/today $(touch ran) *").touch()
    host = f"{sshd.user}@{sshd.alias}"
    assert complete(f"hawser rm {sshd.alias}:my") == f"hawser rm {sshd.alias}:my logs/"
    assert complete(rf"hawser rm {host}:my\ logs/") == (
        f"hawser rm {host}:my logs/today $(touch ran) *")
    assert not (lab.work / "ran").exists()


def test_a_name_in_the_config_is_not_run(lab, complete):
    lab.configure("Host x$(touch${IFS}ran) `touch${IFS}ran` webserver\n")
    assert complete("hawser exec webs") == "hawser exec webserver"
    assert not (lab.work / "ran").exists()


@pytest.mark.parametrize("command", ["exec", "cp"])
def test_every_long_option(hawser, complete, command):
    listed = hawser(command, "--help", code=0).out.partition("Options:")[2].split("Examples:")[0]
    options = set(re.findall(r"(?:  |  -\w, )(--[a-z-]+)", listed))
    assert "--json" in options
    for option in options:
        if sum(other.startswith(option[:-1]) for other in options) == 1:
            assert complete(f"hawser {command} {option[:-1]}").rstrip("=").endswith(f" {option}")
