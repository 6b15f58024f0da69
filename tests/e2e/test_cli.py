"""What all commands share: help, options, messages and the standard descriptors."""
import json
import os
import re
import subprocess

import pytest

from harness import wait_for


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
    assert hawser("version", code=0).out == hawser("--version").out


@pytest.mark.parametrize("arguments, message", [
    ([], "Usage:"),
    (["tunel"], "did you mean 'tunnel'?"),
    (["exce"], "did you mean 'exec'?"),
    (["web1", "uptime"], "hawser exec"),
    (["ssh", "web1"], "hawser shell"),
    (["stop", "web1", "--force"], "come before the host"),
    (["tunnel", "-f", "-W", "db:1", "web1"], "cannot go with -W"),
    (["shell", "-L", "5432", "web1"], "bad rule"),
    (["exec", "\u2013H", "a,b", "true"], "long dash"),
    (["exec", "--json", "--failed-to", "-", "-H", "a", "true"], "give --failed-to a file"),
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


def test_flags_that_ssh_users_type_by_habit(lab, sshd, hawser):
    agent = {"SSH_AUTH_SOCK": lab.agent(lab.key)}
    result = hawser("exec", "-4CAtT", sshd.alias, "ssh-add -l; tty", env=agent, code=1)
    assert "ED25519" in result.out and "not a tty" in result.out and not result.err
    assert hawser("ls", "-6", sshd.path(), code=1).err.startswith(f"hawser: {sshd.alias}: ")


def test_flags_that_users_of_cp_and_ls_type_by_habit(lab, sshd, hawser):
    (lab.work / "site").mkdir()
    (lab.work / "site/page").write_bytes(bytes(1536))
    os.utime(lab.work / "site/page", (1000, 1000))
    assert hawser("cp", "-a3", "--verbose", "site", sshd.path("kept"), code=0).err
    hawser("cp", "-R", "--quiet", "site", sshd.path("fresh"), code=0)
    assert (sshd.home / "kept/page").stat().st_mtime == 1000
    assert " 1.5 KiB " in hawser("ls", "-lah", sshd.path("fresh"), code=0).out
    assert hawser("ls", "-1", sshd.path(), code=0).out == "fresh\nkept\n"


def test_a_missing_key_file_is_mentioned(sshd, hawser, hawser_ssh):
    assert "key nokey: No such file" in hawser("exec", "-i", "nokey", sshd.alias, ":", code=0).err
    assert "key nokey: No such file" in hawser_ssh("-i", "nokey", sshd.alias, ":", code=0).err


@pytest.mark.pool
def test_verbose_shows_the_route_also_of_a_reused_login(lab, sshd, hawser):
    inner = lab.alias(sshd, ProxyJump=sshd.alias)
    hop = f"{sshd.user}@{sshd.address} port {sshd.port}"
    for _ in range(2):
        assert f"the route is {hop} via {hop}\n" in hawser("exec", "-v", inner, ":", code=0).err


@pytest.mark.parametrize("arguments, code", [(["exec", "web[1-3]", "true"], 255),
                                             (["cp", "-", "a,b:file"], 1), (["ls", "a,b:"], 1)])
def test_a_list_in_place_of_a_host_points_to_the_option(hawser, arguments, code):
    assert re.fullmatch(r"hawser: \S+: that is a list of hosts, which goes after -H\n",
                        hawser(*arguments, code=code).err)


def test_a_message_does_not_follow_the_echo_of_an_interrupt(sshd, hawser):
    terminal = hawser.pty("exec", sshd.alias, "echo ready; cat", env={"NO_COLOR": "1"})
    terminal.expect("ready")
    terminal.send("\3")
    assert "^C\r\nhawser: " in terminal.wait().out


@pytest.mark.pool
def test_status_and_stop_take_hosts_and_the_common_options(lab, sshd, hawser):
    def listed(*words):
        return [each["host"] for each in hawser("status", "--json", *words).json("connection")]

    for name in "web10", "web2", "web1":
        hawser("exec", lab.alias(sshd, name), "true", code=0)
    assert listed("--no-pool", "-F", lab.config) == ["web1", "web2", "web10"]
    assert listed("ann@web2") == ["web2"]
    hawser("stop", "web1", "web10", code=0)
    wait_for(lambda: listed() == ["web2"], "both to close")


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
