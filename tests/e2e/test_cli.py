"""What all commands share: help, options, messages and the standard descriptors."""
import json
import os
import re
import subprocess

import pytest


def test_each_commands_help_fits_a_screen_and_has_examples(hawser):
    commands = re.findall(r"(?m)^  (\w+)  +[A-Z]", hawser("--help", code=0).out)
    assert {"exec", "tunnel", "help"} <= set(commands)
    for command in commands:
        text = hawser(command, "--help", code=0).out
        assert text == hawser("help", command, code=0).out
        assert f"hawser {command}" in text.partition("Examples:")[2]
        assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 80, command


def test_version_names_the_libraries(hawser):
    assert re.fullmatch(r"hawser \d\S+\nlibssh \d.*, libuv \d.*, OpenSSL \d.*, jansson \d.*\n",
                        hawser("--version", code=0).out)


@pytest.mark.parametrize("arguments, message", [
    ([], "Usage:"),
    (["tunel"], "did you mean 'tunnel'?"),
    (["exce"], "did you mean 'exec'?"),
    (["web1", "uptime"], "hawser exec"),
    (["-v", "exec"], "the command comes first"),
    (["exec", "--jsno"], "did you mean --json?"),
    (["exec", "--sessions=3"], "did you mean --max-sessions?"),
    (["exec", "-P", "22"], "did you mean -p?"),
    (["exec", "--zzz"], "unknown option '--zzz'\nSee 'hawser exec --help'"),
    (["exec", "--json=1"], "--json takes no value"),
    (["exec", "-i"], "-i needs FILE"),
    (["exec", "--max-sessions", "0"], "from 1 to 100"),
    (["exec", "--max-sessions", "101"], "from 1 to 100"),
    (["exec", "--connections", "65"], "from 1 to 64"),
    (["exec", "--connections", "-1"], "from 1 to 64"),
    (["exec", "-p", "65536"], "from 1 to 65535"),
    (["exec", "--wait", "nan"], "seconds"),
    (["exec", "--wait", "0"], "seconds"),
    (["exec", "--max-output", "1x"], "bytes"),
    (["exec", "--guard", "rekey=1"], "did you mean rekeys?"),
    (["exec", "--guard", "rekeys"], "rekeys=N"),
    (["\033[2J"], r"'\x1b[2J'"),
])
def test_usage_errors(hawser, arguments, message):
    result = hawser(*arguments, code=2)
    assert message in result.err and not result.out


def test_common_options_reach_the_route(lab, sshd, hawser):
    result = hawser("exec", "-v", "-F", "/dev/null", "-i", lab.key, "-l", sshd.user,
                    "-p", sshd.port, "-o", f"UserKnownHostsFile={lab.known_hosts}", sshd.address,
                    "echo hi", code=0)
    assert result.out == "hi\n" and str(sshd.port) in result.err


def test_a_failure_of_the_whole_run_is_json_too(hawser):
    (report,) = hawser("tunnel", "--json", "-F", b"\xff", "-D", 0, "h", code=1).json()
    assert report["type"] == "error" and set(report["error"]) == {"code", "message", "hop"}


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False),
                                           ({"TERM": "dumb"}, False)])
def test_colour_needs_a_willing_terminal(hawser, env, coloured):
    assert ("\033[" in hawser.pty("tunel", env=env).wait().out) == coloured
    assert "\033" not in hawser("tunel", env={"TERM": "xterm"}).err


def test_a_closed_pipe_ends_the_run_quietly(sshd, hawser):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert hawser("--help", stdout=pipe, code=141).err == ""
        assert hawser("tunnel", "--json", "-D", 0, sshd.alias, stdout=pipe, code=141).err == ""


def test_a_full_disk_is_an_error(sshd, hawser):
    with open("/dev/full", "wb") as full:
        assert "No space left" in hawser("exec", "--json", sshd.alias, "true", stdout=full,
                                         code=1).err


def test_closed_standard_descriptors_are_harmless(lab, sshd):
    lab.tool("sh")("-c", f"hawser exec -v {sshd.alias} 'cat; echo hi; exit 7' <&- >&- 2>&-", code=7)


def test_a_non_blocking_output_loses_nothing(sshd, hawser):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    program = hawser.start("exec", "--json", sshd.alias, "seq 300000", stdout=writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as pipe:
        text = b"".join(iter(lambda: pipe.read(512), b""))
    assert json.loads(text)["stdout"].split() == [str(n) for n in range(1, 300_001)]
    assert program.wait().code == 0


def test_a_stalled_reader_cannot_keep_it_from_stopping(sshd, hawser):
    program = hawser.start("exec", "--json", sshd.alias, "seq 300000", stdout=subprocess.PIPE)
    program.process.stdout.raw.read(1)
    program.process.terminate()
    assert program.wait().code != 0
