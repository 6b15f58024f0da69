"""One command: outcomes, streams, quoting and options."""
import base64
import os
import random
import select
import subprocess

import pytest

from harness import wait_for

SHELLS = ["dash", "bash", "zsh", "fish", "tcsh"]
AWKWARD = ["", "it's", 'say "hi"', "ends in \\", "\\\\n", "!", "!!", "$HOME", "`id`", "*", "~",
           "=ls", "%self", "{a,b}", "a b\tc", "#", "-n", "é€😀", b"\xff\xfe\x80", "\x01\x7f\r", "^"]
PLAIN = [word for word in AWKWARD if isinstance(word, bytes) or "\\" not in word]
NEWLINES = ["two\nlines", "\n", "ends\n\n", "\\\n"]


def result_of(hawser, *arguments, **options):
    [result] = hawser("exec", "--json", *arguments, **options).json()
    return result


@pytest.fixture(params=["openssh", "dropbear", "tinysshd"])
def any_server(request, lab):
    return getattr(lab, request.param)()


def test_streams_and_status_pass_unchanged(hawser, any_server):
    data = random.Random(1).randbytes(3_000_000)
    run = hawser("exec", any_server.alias, "cat; echo oops >&2; exit 7", input=data, code=7)
    assert run.stdout == data
    assert run.err == "oops\n"


def test_json_has_every_field(hawser, sshd):
    result = result_of(hawser, sshd.alias, "cat; echo e >&2", input="é\n")
    assert result.pop("queued_ms") > 0 and result.pop("run_ms") > 0
    assert result == {
        "type": "result", "index": 0, "host": sshd.alias, "command": "cat; echo e >&2",
        "outcome": "exited", "exit_code": 0, "signal": None, "stdout": "é\n", "stderr": "e\n",
        "stdout_dropped": 0, "stderr_dropped": 0, "stop_confirmed": None, "streams_open": False,
        "error": None}
    binary = result_of(hawser, sshd.alias, "cat", input=b"\xff\x00")
    assert base64.b64decode(binary["stdout_base64"]) == b"\xff\x00" and "stdout" not in binary


def test_four_endings_differ(lab, hawser, any_server):
    def ending(host, command, code):
        result = result_of(hawser, host, command, code=code)
        return result["outcome"], result["exit_code"], result["signal"], result["stdout"]

    assert ending(any_server.alias, "echo a; exit 255", 255) == ("exited", 255, None, "a\n")
    assert ending(any_server.alias, "echo a; kill -9 $$", 137) == ("signalled", None, "KILL", "a\n")
    closed = lab.alias(any_server, Port=lab.free_port())
    assert ending(closed, "true", 255) == ("not_started", None, None, "")


def test_no_status_is_never_success(lab, hawser):
    def close_early(process):
        process.stdout.write(b"kept")
        process.close()

    result = result_of(hawser, lab.scripted(process_factory=close_early).alias, "x", code=255)
    assert (result["outcome"], result["stdout"]) == ("unknown", "kept")
    assert result["error"]["code"] == "no_status"


def test_status_beyond_a_byte_is_not_success(lab, hawser):
    def exit_256(process):
        process.channel._send_request(b"exit-status", (256).to_bytes(4, "big"))
        process.close()

    server = lab.scripted(process_factory=exit_256)
    assert result_of(hawser, server.alias, "x", code=255)["exit_code"] == 256


def test_lost_connection_is_unknown_and_not_replayed(lab, hawser, sshd):
    relay = lab.relay(sshd)
    run = hawser.start("exec", relay.alias, "echo x >>ran; echo up; sleep 60")
    run.expect("up")
    relay.cut()
    assert run.wait().code == 255
    assert "may have run" in run.err
    assert (sshd.home / "ran").read_text() == "x\n"


def test_status_with_output_cut_short_is_not_success(lab, hawser, sshd):
    relay = lab.relay(sshd)
    run = hawser.start("exec", relay.alias,
                       "(while kill -0 $$; do sleep .05; done 2>&-; sleep .1; echo up; sleep 60) &")
    run.expect("up")
    relay.cut()
    assert run.wait().code == 255
    assert "output may be missing" in run.err


@pytest.mark.parametrize("command", ["cat data >&2 & cat data; wait", "cat data >&2; cat data"])
def test_output_after_the_status_reaches_a_slow_reader(hawser, server, command):
    data = random.Random(2).randbytes(10_000_000)
    (server.home / "data").write_bytes(data)
    run = hawser.start("exec", server.alias, command,
                       stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    # Either one: they share a window, which the first to come may fill alone.
    wait_for(lambda: select.select([run.process.stdout, run.process.stderr], [], [], 0)[0])
    with pytest.raises(subprocess.TimeoutExpired):
        run.process.wait(0.3)
    out, err = run.process.communicate()
    assert run.code == 0 and out == data and err == data


def test_child_that_keeps_the_output_open(hawser, sshd):
    waiting = hawser.start("exec", sshd.alias, "(sleep 2.5; echo late) & echo soon")
    late = hawser.start("exec", "--json", "--timeout", "0.7", sshd.alias, "sleep 60 & exit 4")
    result = result_of(hawser, sshd.alias, "(sleep .3; echo more; sleep 60) & exit 3", code=3)
    assert (result["outcome"], result["stdout"], result["streams_open"]) == (
        "exited", "more\n", True)
    assert (waiting.wait().code, waiting.out) == (0, "soon\nlate\n")
    assert late.wait().code == 4 and late.json()[0]["streams_open"]


@pytest.mark.parametrize("shell", SHELLS)
def test_arguments_and_variables_arrive_intact(lab, hawser, shell):
    server = lab.openssh(shell=shell)
    for words, options in (PLAIN, []), (AWKWARD + NEWLINES, ["--timeout", "60"]):
        run = hawser("exec", *options, server.alias, "printf", "<%s>", *words, code=0)
        assert run.stdout == b"".join(b"<%s>" % os.fsencode(word) for word in words)
    assert hawser("exec", server.alias, "echo", "a\\nb", code=0).out == "a\\nb\n"

    value = b" ".join(map(os.fsencode, AWKWARD + NEWLINES))
    folder = server.home / "-a 'b'\n$c!"
    folder.mkdir()
    run = hawser("exec", "--env", b"V=" + value, server.alias, "printenv", "V", code=0)
    assert run.stdout == value + b"\n"
    run = hawser("exec", "--cwd", folder.name, "--env", "V=a'\nb", server.alias,
                 "printenv V\n/bin/pwd; cat", input="input", code=0)
    assert run.out == f"a'\nb\n{folder}\ninput"


def test_one_word_is_sent_as_typed(lab, hawser):
    def echo(process):
        process.stdout.write(process.command.encode())
        process.exit(0)

    device = lab.scripted(process_factory=echo).alias
    assert hawser("exec", "--timeout", "60", device, "show ip | inc 'a'").out == "show ip | inc 'a'"
    assert hawser("exec", device, "--", "show", "version").out == "show version"


def test_forced_command_output_is_untouched(lab, hawser):
    server = lab.openssh('ForceCommand printf %s "$SSH_ORIGINAL_COMMAND@hawser"')
    run = hawser("exec", "--timeout", "60", "--login", server.alias, "true", code=0)
    assert "@hawser-group=$PPID" in run.out and run.out.endswith("@hawser")


def test_failed_cwd_runs_nothing(hawser, sshd):
    run = hawser("exec", "--cwd", "missing", sshd.alias, "true; touch ~/ran")
    assert run.code not in (0, 255) and "missing" in run.err
    assert not (sshd.home / "ran").exists()
    (sshd.home / "sub").mkdir()
    assert hawser("exec", "--cwd", "~/sub", sshd.alias, "pwd").out == f"{sshd.home}/sub\n"


def test_environment_stays_off_command_lines(hawser, server):
    run = hawser("exec", "--env", "TOKEN", "--env", "EMPTY=", "--timeout", "60", server.alias,
                 'echo "$TOKEN<${EMPTY-unset}>"; cat /proc/$$/cmdline /proc/$PPID/cmdline',
                 env={"TOKEN": "hunter2"}, code=0)
    assert run.out.startswith("hunter2<>\n") and run.out.count("hunter2") == 1


def test_environment_is_not_in_the_request(lab, hawser):
    server = lab.openssh('ForceCommand echo "$SSH_ORIGINAL_COMMAND"')
    run = hawser("exec", "--env", "TOKEN=hunter2", server.alias, "deploy", code=0)
    assert "deploy" in run.out and "hunter2" not in run.out


def test_environment_is_not_echoed_by_a_terminal(hawser, server):
    value = "\x03\r\x04" + "s" * 6000
    run = hawser("exec", "-tt", "--env", f"V={value}", server.alias,
                 'test -t 0 && printf %s "$V" | wc -c', code=0)
    assert run.out.split() == ["6003"]


def test_set_env_of_the_config_is_sent(lab, hawser):
    server = lab.openssh("AcceptEnv COLOUR")
    assert hawser("exec", "-o", "SetEnv COLOUR=red", server.alias, "echo $COLOUR").out == "red\n"


def test_login_reads_the_profile_first(hawser, sshd):
    (sshd.home / ".profile").write_text("export A=profile B=profile; cd /\n")
    run = hawser("exec", "--login", "--env", "B=ours", "--cwd", "~", sshd.alias, "echo $A $B; pwd")
    assert run.out.endswith(f"profile ours\n{sshd.home}\n")


def test_cap_keeps_both_ends_of_each_stream(hawser, sshd):
    result = result_of(hawser, "--max-output", "10", sshd.alias,
                       "printf €€; head -c 5000000 /dev/zero; printf €€; printf 0123456789 >&2")
    assert (result["stdout"], result["stdout_dropped"]) == ("€€", 5_000_006)
    assert (result["stderr"], result["stderr_dropped"]) == ("0123456789", 0)
    run = hawser("exec", "--max-output", "4", sshd.alias, "printf abcdefg", code=0)
    assert run.out == "abfg" and "3 bytes were dropped" in run.err


def test_json_has_a_cap_by_default(hawser, sshd):
    result = result_of(hawser, sshd.alias, "yes | head -c 17000000")
    assert (len(result["stdout"]), result["stdout_dropped"]) == (1 << 24, 17_000_000 - (1 << 24))


def test_charset(hawser, sshd):
    run = hawser("exec", "--charset", "SHIFT_JIS", sshd.alias,
                 "sh", "-c", 'printf %s "$0" | tee raw', "表ソ日本", code=0)
    assert run.out == "表ソ日本"
    assert (sshd.home / "raw").read_bytes() == "表ソ日本".encode("shift_jis")
    split = "printf '\\225'; sleep .1; printf '\\134'"
    assert result_of(hawser, "--charset", "CP932", sshd.alias, split)["stdout"] == "表"
    invalid = result_of(hawser, "--charset", "ASCII", sshd.alias, "printf 'a\\377'")
    assert base64.b64decode(invalid["stdout_base64"]) == b"a\xff"


def test_n_leaves_standard_input_alone(lab, hawser, sshd):
    (lab.work / "in").write_text("mine")
    with open(lab.work / "in") as source:
        assert hawser("exec", "-n", sshd.alias, "cat", stdin=source, code=0).out == ""
        assert source.read() == "mine"


def test_open_input_does_not_hold_the_end(hawser, sshd):
    run = hawser.start("exec", sshd.alias, "echo done", stdin=subprocess.PIPE)
    assert (run.wait().code, run.out) == (0, "done\n")


def test_failed_input_is_not_passed_off_as_its_end(lab, hawser, sshd):
    folder = os.open(lab.work, os.O_RDONLY)
    run = hawser("exec", "--timeout", "60", sshd.alias, "cat && touch whole", stdin=folder)
    os.close(folder)
    assert run.code == 255 and "cannot read standard input" in run.err
    assert not (sshd.home / "whole").exists()


def test_failed_output_fails_the_run(hawser, sshd):
    with open("/dev/full", "w") as full:
        run = hawser("exec", sshd.alias, "echo lost", stdout=full, code=255)
    assert "cannot write standard output" in run.err


def test_closed_pipe_ends_quietly(lab, sshd):
    run = lab.tool("bash")("-c", f"hawser exec {sshd.alias} yes | head -1; echo ${{PIPESTATUS[0]}}")
    assert (run.out, run.err) == ("y\n141\n", "")


def test_terminal_needs_one_here_unless_forced(hawser, sshd):
    assert "not a tty" in hawser("exec", "-t", sshd.alias, "tty", code=1).out
    assert hawser("exec", "-tt", sshd.alias, "tty", code=0).out.startswith("/dev/")


def test_terminal_is_raw_sized_and_restored(hawser, sshd):
    terminal = hawser.pty("exec", "-t", sshd.alias,
                          "trap 'stty size' WINCH; trap 'exit 9' INT; stty size; "
                          "while :; do sleep .05; done", rows=30, columns=100)
    terminal.expect("30 100")
    wait_for(lambda: terminal.modes() != terminal.initial_modes, "raw mode")
    terminal.resize(40, 120)
    terminal.expect("40 120")
    terminal.send("\x03")
    assert terminal.wait().code == 9
    assert terminal.modes() == terminal.initial_modes


@pytest.mark.parametrize("arguments, complaint", [
    ([], "name a host"), (["h"], "name a command"), (["h", " "], "command is empty"),
    (["h", "--timeout", "5", "x"], "come before the host"),
    (["--env", "1A=b", "h", "x"], "NAME=VALUE"), (["--env", "UNSET", "h", "x"], "NAME=VALUE"),
    (["--cwd", "", "h", "x"], "directory is empty"),
    (["--charset", "klingon", "h", "x"], "unknown character set"),
    (["--charset", "latin1", "h", "echo €"], "latin1 lacks"),
    (["--charset", "UTF-16", "h", "x"], "NUL"),
    (["h", "echo", "x" * 70_000, "y" * 70_000], "longer than"),
    (["--group", "h", "x"], "needs -H"), (["--batch", "f", "h", "x"], "too much"),
    (["--batch", "f", "-H", "h"], "one host"), (["--batch", "missing", "h"], "cannot read missing"),
    (["-H", "h[3-1]", "x"], "backwards"), (["-H", "h[1-999999999]", "x"], "more than 100000"),
    (["-H", ",", "x"], "empty"), (["-H", "h", ""], "command is empty"),
    (["-H", "h", "--failed-to", "no/such", "x"], "cannot write no/such"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_usage_errors(lab, hawser, arguments, complaint):
    lab.configure(f"Host h\nHostName 127.0.0.1\nPort {lab.free_port()}")
    assert complaint in hawser("exec", *arguments, code=2).err
