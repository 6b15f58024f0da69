"""Batches and many hosts."""
import asyncio
import hashlib
import random
import re
import subprocess

import asyncssh
import pytest

from harness import wait_for
from harness.scripted import Script


def batch(hawser, host, lines, *options, code=0, **rest):
    text = "".join(f"{line}\n" for line in lines)
    return hawser("exec", "--json", *options, "--batch", "-", host, input=text, code=code, **rest)


def in_order(run):
    return sorted(run.json("result"), key=lambda result: result["index"])


def outcomes(run):
    return [result["outcome"] for result in in_order(run)]


@pytest.fixture
def web(lab):
    """web1, web02 and so on all reach this server, and learn their name from $NAME."""
    server = lab.openssh("AcceptEnv NAME", "MaxStartups 100")
    lab.alias(server, "web*")
    for number in range(1, 10):
        lab.configure(f"Host web{number}\nSetEnv NAME=web{number}")
    lab.alias(server, "dead*", Port=lab.free_port())
    return server


@pytest.mark.parametrize("limit", [10, 2, 1])
def test_200_commands_share_one_login(lab, hawser, limit):
    server = lab.openssh(f"MaxSessions {limit}")
    run = batch(hawser, server.alias, [f"echo {n} | tee -a ran" for n in range(200)])
    assert [result["stdout"] for result in in_order(run)] == [f"{n}\n" for n in range(200)]
    ran = list(map(int, (server.home / "ran").read_text().split()))
    assert (ran if limit == 1 else sorted(ran)) == list(range(200))
    assert server.logins == 1
    assert run.json()[-1]["type"] == "summary" and run.json()[-1]["succeeded"] == 200


def test_a_refusal_does_not_lower_the_limit_for_good(lab, hawser):
    state = {"refusals": 2, "running": 0, "most": 0}

    class Moody(Script):
        def session_requested(self):
            if state["running"] and state["refusals"]:
                state["refusals"] -= 1
                return False
            state["running"] += 1
            state["most"] = max(state["most"], state["running"])
            return asyncssh.SSHServerProcess(wait_for_the_others, None, 3, False)

    async def wait_for_the_others(process):
        while state["most"] < 3:
            await asyncio.sleep(0.02)
        process.exit(0)

    run = batch(hawser, lab.scripted(Moody).alias, "abc")
    assert outcomes(run) == ["exited"] * 3 and state["refusals"] == 0


def test_refusals_that_cross_a_close_cost_no_second_login(lab, hawser):
    """As sshd with one slot: it refuses an open that came while the slot was in use, and also one
    that it reads together with the CLOSE."""
    class OneSlot(Script):
        opens = 0

        def session_requested(self):
            self.opens += 1
            if self.opens == 2:
                return self.refuse_after_the_close()
            if self.opens == 3:
                return False
            self.channel = self.connection.create_server_channel(encoding=None)
            return self.channel, asyncssh.SSHServerProcess(lambda own: own.exit(0), None, 3, False)

        async def refuse_after_the_close(self):
            await self.channel.wait_closed()
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "open failed")

    server = lab.scripted(OneSlot)
    (lab.work / "two").write_text("a\nb\n")
    hawser("exec", "--max-sessions", 2, "--batch", "two", server.alias, code=0)
    assert server.logins == 1


@pytest.mark.parametrize("kind", ["dropbear", "tinysshd"])
def test_other_servers_run_each_command_once(lab, hawser, kind):
    server = getattr(lab, kind)()
    batch(hawser, server.alias, [f"echo {n} >>ran" for n in range(12)])
    assert sorted(map(int, (server.home / "ran").read_text().split())) == list(range(12))


def test_server_that_hangs_up_after_one_command(lab, hawser):
    ran = []

    class Router(Script):
        used = False

        def session_requested(self):
            used, self.used = self.used, True
            return not used and asyncssh.SSHServerProcess(self.run, None, 3, False)

        def run(self, process):
            ran.append(process.command)
            process.exit(0)
            self.connection.close()

    batch(hawser, lab.scripted(Router).alias, "abcdef")
    assert ran == list("abcdef")


@pytest.mark.parametrize("megabytes", [8, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("who", ["client", "server"])
def test_rekeys_amid_bulk_data_and_new_commands(lab, hawser, who, megabytes):
    server = lab.openssh("LogLevel DEBUG1", *["RekeyLimit 1M"] * (who == "server"))
    lab.configure("RekeyLimit 1M" * (who == "client"))
    run = lab.program("exec_api")("duplex", server.alias, megabytes * 1_000_000, code=0,
                                  timeout=300)
    assert int(run.out) > 1  # commands that ran meanwhile
    assert server.logins == 1 and server.log.count("NEWKEYS received") > megabytes / 3


def test_rejected_login_costs_one_attempt(lab, hawser, sshd):
    sshd.account.authorized_keys.write_text("")
    relay = lab.relay(sshd)
    run = batch(hawser, relay.alias, ["true"] * 1000, code=1)
    assert {(each["outcome"], each["error"]["code"]) for each in in_order(run)} == {
        ("not_started", "auth")}
    assert len(in_order(run)) == 1000 and relay.connections == 1
    told = hawser("exec", "--batch", "-", relay.alias, input="true\n" * 1000, code=1)
    assert len(told.err.splitlines()) == 2 and "1000 not started" in told.err


def test_batch_is_read_a_bounded_distance_ahead(lab, hawser, sshd):
    (lab.work / "batch").write_text("touch up; sleep 60\n" * 100_000)
    with open(lab.work / "batch", "rb", buffering=0) as source:
        hawser.start("exec", "--batch", "-", sshd.alias, stdin=source)
        wait_for((sshd.home / "up").exists, "the first command")
        assert source.tell() < 200_000


def test_batch_from_a_pipe_runs_lines_as_they_come(hawser, sshd):
    run = hawser.start("exec", "--batch", "-", sshd.alias, stdin=subprocess.PIPE, bufsize=0)
    for number in 1, 2:
        run.process.stdin.write(b"cat; echo hello\n")
        run.expect(f"{number}: hello\n")
    run.process.stdin.close()
    assert run.wait().code == 0


def test_batch_labels_lines_and_sums_up(lab, hawser, sshd):
    (lab.work / "batch").write_text("# first\necho a; printf b\n\necho c >&2; exit 3\n")
    run = hawser("exec", "--batch", "batch", sshd.alias, code=1)
    assert run.out == "2: a\n2: b\n"
    assert run.err.startswith("4: c\nhawser: line 4: exited with status 3\n")
    assert re.search(r"2 commands in .*: 1 succeeded, 1 failed", run.err)


def test_lines_are_never_mixed(hawser, sshd):
    lines = [f"yes {str(n) * 50_000} | head -20" for n in range(1, 7)]
    run = hawser("exec", "--batch", "-", sshd.alias, input="\n".join(lines), code=0)
    assert sorted(run.out.splitlines()) == [
        f"{n}: {str(n) * 50_000}" for n in range(1, 7) for _ in range(20)]


def test_bad_batch_file_runs_nothing(lab, hawser, sshd):
    (lab.work / "batch").write_bytes(b"touch ran\n\0\n")
    assert "batch, line 2" in hawser("exec", "--batch", "batch", sshd.alias, code=2).err
    assert sshd.logins == 0


@pytest.mark.parametrize("encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_files_as_people_save_them(lab, hawser, web, encoding, end):
    def save(name, *lines):
        (lab.work / name).write_bytes(end.join(lines).encode(encoding))

    save("hosts", "web1", "", "# old", "  web[2-3]\t# new ones", "web1 ")
    run = hawser("exec", "--hosts", "hosts", "echo $NAME", code=0)
    assert sorted(run.out.splitlines()) == ["web1: web1", "web2: web2", "web3: web3"]
    save("batch", "echo é", " ", "  # not this", "echo '#'")
    run = hawser("exec", "--batch", "batch", "web1", code=0)
    assert sorted(run.out.splitlines()) == ["1: é", "4: #"]


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_every_host_gets_all_input(lab, hawser, web, source):
    data = random.Random(3).randbytes(35_000_000 if source == "pipe" else 1_000_000)
    (lab.work / "data").write_bytes(data)
    with open(lab.work / "data") as file:
        run = hawser("exec", "--parallel", "2", "-H", "web[1-3]", "md5sum", code=0,
                     **{"input": data} if source == "pipe" else {"stdin": file})
    assert [line.split()[1] for line in run.out.splitlines()] == [hashlib.md5(data).hexdigest()] * 3


def test_input_that_cannot_be_kept_is_not_cut_short(lab, web):
    run = lab.tool("sh")("-c", "head -c 40000000 /dev/zero | hawser exec --timeout 60 --parallel 1 "
                         "-H web1,web2 'cat >/dev/null && touch whole'",
                         env={"TMPDIR": "/nonexistent", "HAWSER_NO_POOL": "1"}, code=1)
    assert "cannot keep a copy" in run.err and not (web.home / "whole").exists()


def test_open_input_and_a_dead_host_delay_no_other(lab, hawser, web):
    relay = lab.relay(web)
    relay.stall()
    run = hawser.start("exec", "-H", f"{relay.alias},web1", "echo up", stdin=subprocess.PIPE)
    run.expect("web1: up")
    relay.resume()
    assert run.wait().code == 0


def test_rolling_limits_and_the_failed_file(lab, hawser, web):
    (lab.work / "hosts").write_text("web1\ndead1\nweb2\nweb3\nweb4\n")
    run = hawser("exec", "--json", "--hosts", "hosts", "--parallel", "1", "--max-failures", "2",
                 "--failed-to", "hosts", "echo $NAME >>ran; test $NAME = web1", code=1)
    assert outcomes(run) == ["exited", "not_started", "exited", "not_started", "not_started"]
    assert (web.home / "ran").read_text() == "web1\nweb2\n"
    assert (lab.work / "hosts").read_text() == "dead1\nweb2\nweb3\nweb4\n"
    hawser("exec", "-H", "web1", "--failed-to", "hosts", "true", code=0)
    assert (lab.work / "hosts").read_text() == ""


def test_parallel_is_reached_and_not_passed(hawser, web):
    run = hawser("exec", "--parallel", "3", "-H", "web[01-09]",
                 "echo + >>log; until [ $(wc -l <log) -ge 3 ]; do sleep .02; done; echo - >>log",
                 code=0)
    marks = (web.home / "log").read_text().split()
    assert max(2 * marks[:n].count("+") - n for n in range(len(marks))) == 3
    assert "9 hosts" in run.err


def test_group_prints_identical_output_once(hawser, web):
    command = "test $NAME = web2 && echo odd || echo usual"
    run = hawser("exec", "--group", "-H", "web[1-3],dead1", command, code=1)
    assert run.out == "==> web1,web3 (2) <==\nusual\n==> web2 (1) <==\nodd\n"
    assert "dead1" in run.err
    run = hawser("exec", "--group", "--json", "-H", "web[1-3]", command, code=0)
    assert [group["hosts"] for group in run.json("group")] == [["web1", "web3"], ["web2"]]


def test_group_folds_names_and_gives_a_status_once(hawser, web):
    run = hawser("exec", "--group", "-H", "web[1-5]", "echo same; test $NAME = web5", code=1)
    assert run.out == ("==> web[1-4] (4) exited with status 1 <==\nsame\n"
                       "==> web5 (1) <==\nsame\n")
    assert "status" not in run.err


def test_bad_name_fails_that_host_alone(hawser, web):
    run = hawser("exec", "-H", "a;b\x1b,web1", "echo up", code=1)
    assert run.out == "web1: up\n" and "\x1b" not in run.err


def test_progress_only_on_a_terminal(hawser, web):
    terminal = hawser.pty("exec", "-H", "web1,web2", "until test -e go; do sleep .02; done; cat")
    terminal.expect("0 of 2 hosts done, 0 failed, 2 running")
    (web.home / "go").touch()
    assert terminal.wait().code == 0
    assert "\x1b" not in hawser("exec", "-H", "web1", "sleep .3", env={"TERM": "xterm"}).err


def test_closed_pipe_ends_an_endless_batch(lab, sshd):
    run = lab.tool("sh")("-c", f"yes echo y | hawser exec --batch - {sshd.alias} | head -1")
    assert run.out.endswith(": y\n") and run.err == ""
