"""The background pool: who shares a login, who does not, and `status` and `stop`."""
import os
import random
import resource
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import IS_ROOT, is_running, make_key, public_key, wait_for
from harness.pool import Borrower, await_connection, await_start, connections, gated, pool_of

pytestmark = pytest.mark.pool


def test_every_program_shares_one_login(lab, hawser, hawser_ssh, sshd):
    (lab.work / "file").write_text("carried\n")
    assert hawser("exec", sshd.alias, "echo one", code=0).out == "one\n"
    hawser("mkdir", sshd.path("folder"), code=0)
    hawser("cp", "file", sshd.path("folder"), code=0)
    assert "file" in hawser("ls", sshd.path("folder"), code=0).out
    assert hawser_ssh(sshd.alias, "cat folder/file", code=0).out == "carried\n"
    terminal = hawser.pty("shell", sshd.alias, "tty")
    terminal.expect("/dev/pts")
    assert terminal.wait().code == 0
    assert Borrower(lab, sshd.alias)("echo api") == ("exited", 0, "api")
    assert sshd.logins == 1


def test_thirty_at_once_start_one_pool_and_one_login(lab, hawser, sshd):
    runs = [hawser.start("exec", sshd.alias, f"echo {number}") for number in range(30)]
    assert [(run.wait().code, run.out, run.err) for run in runs] == [
        (0, f"{number}\n", "") for number in range(30)]
    wait_for(lambda: len(lab.pools()) == 1, "the pools that lost to end")
    assert sshd.logins == 1


def test_no_pool_and_tunnels_keep_their_own_connection(lab, hawser, sshd):
    hawser("exec", "--no-pool", sshd.alias, "true", code=0)
    hawser("exec", sshd.alias, "true", env={"HAWSER_NO_POOL": "1"}, code=0)
    assert not lab.pools() and not list(lab.runtime.iterdir())
    hawser("exec", sshd.alias, "true", code=0)
    tunnel = hawser.start("tunnel", "-D", lab.free_port(), sshd.alias)
    wait_for(lambda: sshd.logins == 4, "the tunnel's own login")
    hawser("stop", "--force", code=0)
    assert sshd.logins == 4 and tunnel.code is None


def test_bulk_passes_whole_both_ways(hawser, sshd):
    data = random.Random(1).randbytes(20_000_003)
    run = hawser("exec", sshd.alias, "tee copy; cat copy >&2", input=data, code=0)
    assert run.stdout == data and run.stderr == data


def test_stalled_streams_hold_up_nothing_and_stay_bounded(hawser, sshd):
    with open("/dev/zero") as zeros:
        stalled = hawser.start("exec", "--timeout", "600", sshd.alias, "echo $$ >a.up; exec yes",
                               stdin=zeros, stdout=subprocess.PIPE)
    wait_for(lambda: [each for each in connections(hawser) if each["bytes_in"] > 2_000_000
                      and not each["bytes_in_per_s"] + each["bytes_out_per_s"]], "the stall")
    assert hawser("exec", sshd.alias, "echo moving", code=0).out == "moving\n"
    [connection] = connections(hawser)
    assert connection["bytes_in"] < 80_000_000 and connection["bytes_out"] < 8_000_000
    remote = await_start(sshd, "a")
    stalled.signal(signal.SIGINT)
    assert stalled.wait().code == 130
    wait_for(lambda: not is_running(remote), "the command to end")


@pytest.mark.parametrize("options", [[], ["--timeout", "600"]], ids=["signal", "will"])
def test_death_of_the_caller_stops_its_command(lab, hawser, options):
    sshd = lab.openssh(unprivileged=not options)
    run = hawser.start("exec", *options, sshd.alias, f"trap '' TERM; echo up; {gated('a')}")
    run.expect("up")
    remote = await_start(sshd, "a")
    run.signal(signal.SIGKILL)
    wait_for(lambda: not is_running(remote), "the command to end")
    await_connection(hawser, leases=0)
    hawser("exec", sshd.alias, "true", code=0)
    assert sshd.logins == 1


def test_death_of_a_waiting_caller_starts_nothing(lab, hawser):
    server = lab.openssh("MaxSessions 1")
    first = hawser.start("exec", server.alias, gated("a"))
    await_start(server, "a")
    waiting = hawser.start("exec", server.alias, "touch ran")
    assert "MaxSessions" in await_connection(hawser, waiters=1, ceiling=1)["waiting_because"]
    late = hawser("exec", "--json", "--wait", "0.3", server.alias, "touch ran", code=255).json()[0]
    assert (late["outcome"], late["error"]["code"]) == ("not_started", "timeout")
    waiting.signal(signal.SIGKILL)
    wait_for(lambda: pool_of(hawser)["channels"] == 1, "the waiter to go")
    (server.home / "a").touch()
    assert first.wait().code == 0
    hawser("exec", server.alias, "test ! -e ran", code=0)


def test_max_sessions_limits_its_own_caller_only(lab, hawser, sshd):
    (lab.work / "batch").write_text("".join(f"{gated(name)}\n" for name in "abcde"))
    batch = hawser.start("exec", "--max-sessions", "2", "--batch", "batch", sshd.alias)
    connection = await_connection(hawser, leases=2, waiters=3)
    assert "--max-sessions" in connection["waiting_because"]
    assert "3 waiting: its caller's own --max-sessions" in hawser("status", code=0).out
    hawser("exec", "--max-sessions", "1", sshd.alias, "true", code=0)
    assert not (sshd.home / "c.up").exists()
    for name in "abcde":
        (sshd.home / name).touch()
    assert batch.wait().code == 0 and sshd.logins == 1


def test_max_sessions_holds_on_each_of_several_connections(lab, hawser, sshd):
    hawser("exec", sshd.alias, "true", code=0)
    (lab.work / "batch").write_text("".join(
        f"echo $SSH_CLIENT >{name}.from; {gated(name)}\n" for name in "abcd"))
    batch = hawser.start("exec", "--max-sessions", "2", "--connections", "2", "--batch", "batch",
                         sshd.alias)
    for name in "abcd":
        await_start(sshd, name)
    for name in "abcd":
        (sshd.home / name).touch()
    assert batch.wait().code == 0
    origins = Counter((sshd.home / f"{name}.from").read_text() for name in "abcd")
    assert list(origins.values()) == [2, 2]


@pytest.mark.parametrize("flags", [[], ["--no-pool"]])
def test_idle_connections_leave_descriptors_for_more_hosts(lab, hawser, sshd, flags):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))

    lab.alias(sshd, "many*")
    hosts = ",".join(f"many{number}" for number in range(45))
    hawser("mkdir", *flags, "-p", "--parallel", "2", "-H", hosts, ":made", preexec_fn=limit, code=0)


def test_max_sessions_may_raise_the_ceiling(lab, hawser):
    server = lab.openssh("MaxSessions 20")
    hawser("exec", server.alias, "true", code=0)
    (lab.work / "batch").write_text("until [ -e go ]; do sleep .1; done\n" * 13)
    batch = hawser.start("exec", "--max-sessions", "12", "--batch", "batch", server.alias)
    await_connection(hawser, leases=12, waiters=1)
    (server.home / "go").touch()
    assert batch.wait().code == 0


def test_another_key_or_route_is_another_login(lab, hawser, sshd):
    hawser("exec", sshd.alias, "true", code=0)
    (lab.work / "copy").write_bytes(lab.key.read_bytes())
    (lab.work / "copy").chmod(0o600)
    bare = lab.alias(sshd, IdentityFile=None)
    hawser("exec", "-i", lab.key, bare, "true", code=0)
    hawser("exec", "-i", "copy", bare, "true", code=0)
    assert sshd.logins == 2
    stranger = hawser("exec", "--json", "-i", make_key(lab.work / "other"), bare, "true", code=255)
    assert stranger.json()[0]["error"]["code"] == "auth"
    hawser("exec", "--json", "-p", lab.free_port(), sshd.alias, "true", code=255)


def test_stricter_caller_never_rides_a_looser_login(lab, hawser):
    server = lab.openssh(trusted=False)
    hawser("exec", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
           server.alias, "true", code=0)

    def refusal(**options):
        run = hawser("exec", "--json", server.alias, "touch ran", code=255, **options)
        return run.json()[0]["outcome"], run.json()[0]["error"]["code"]

    assert refusal() == ("not_started", "host_key_unknown")
    other = public_key(make_key(lab.work / "other"))
    assert refusal(env={"HAWSER_HOST_KEY": other})[0] == "not_started"
    lab.known_hosts.write_text(f"[127.0.0.1]:{server.port} {other}\n")
    assert refusal() == ("not_started", "host_key_changed")
    lab.known_hosts.write_text("")
    lab.trust(server)
    hawser("exec", server.alias, "test ! -e ran", code=0)
    assert server.logins == 1


def test_other_guards_get_another_connection(hawser, sshd):
    for options in [], ["--guard", "idle-packets=5000"], ["--guard", "sftp-rate=1"], []:
        hawser("exec", *options, sshd.alias, "true", code=0)
    assert sshd.logins == 2 == len({each["id"] for each in connections(hawser)})


def test_each_callers_environment_and_agent_count(lab, hawser):
    server = lab.openssh("AcceptEnv COLOUR")
    for colour in "red", "blue":
        assert hawser("exec", "-o", "SendEnv=COLOUR", server.alias, "echo $COLOUR",
                      env={"COLOUR": colour}, code=0).out == f"{colour}\n"
    assert server.logins == 1
    by_agent = lab.alias(server, IdentityFile=None)
    hawser("exec", by_agent, "true", env={"SSH_AUTH_SOCK": lab.agent(lab.key)}, code=0)
    hawser("exec", by_agent, "true", code=255)


def test_prompt_is_on_the_callers_terminal_and_is_asked_once(lab, hawser, sshd):
    hawser("exec", sshd.alias, "true", code=0)
    key = make_key(lab.work / "locked", passphrase="open sesame")
    sshd.authorize(public_key(key))
    host = lab.alias(sshd, IdentityFile=key)
    quitter = hawser.pty("exec", host, "touch ran")
    quitter.expect("(?i)passphrase")
    second = hawser.pty("exec", host, "echo second")
    assert "prompt" in await_connection(hawser, state="connecting", waiters=2)["waiting_because"]
    quitter.signal(signal.SIGKILL)
    second.expect("(?i)passphrase")
    second.send("open sesame\n")
    second.expect("second")
    hawser("exec", host, "test ! -e ran", code=0)
    assert sshd.logins == 2


def test_jump_host_and_proxy_command_outlive_their_first_caller(lab, hawser, sshd):
    target = lab.openssh()
    proxy = f"{hawser.path} tunnel --no-pool -W %h:%p {sshd.alias}"
    for host in lab.alias(target, ProxyJump=sshd.alias), lab.alias(target, ProxyCommand=proxy):
        for _ in range(2):
            assert hawser("exec", host, "echo there", code=0).out == "there\n"
    assert (sshd.logins, target.logins) == (2, 2)


def test_verbose_tells_a_login_from_a_reuse(hawser, sshd):
    first, second = (hawser("exec", "-v", sshd.alias, "true", code=0).err for _ in range(2))
    assert f"process {pool_of(hawser)['pid']}" in second
    assert "test_key" in first and "test_key" not in second


def test_pool_inherits_nothing(lab, hawser, sshd):
    with open(lab.work / "held", "w") as held:
        borrower = Borrower(lab, sshd.alias, pass_fds=[held.fileno()], umask=0,
                            env={"SECRET": "of the caller"})
    assert borrower("true") == ("exited", 1, "")
    borrower.finish()
    pool = pool_of(hawser)
    process = Path(f"/proc/{pool['pid']}")
    files = [os.readlink(each) for each in (process / "fd").iterdir()]
    assert not [name for name in files if name.startswith(f"{lab.folder}/")
                and name != str(lab.runtime)]
    assert os.readlink(process / "cwd") == "/" and os.getsid(pool["pid"]) == pool["pid"]
    assert b"SECRET" not in (process / "environ").read_bytes()
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    assert not int(status["SigBlk"], 16) and not int(status["SigIgn"], 16) & 1 << signal.SIGTERM - 1
    assert not Path(pool["socket"]).stat().st_mode & 0o077


@pytest.mark.skipif(not IS_ROOT, reason="namespaces need root")
def test_another_namespace_gets_another_pool(lab, hawser, sshd):
    hawser("exec", sshd.alias, "true", code=0)
    lab.tool("unshare")("--mount", hawser.path, "exec", sshd.alias, "true", code=0)
    assert len(lab.pools()) == 2 and sshd.logins == 2
    cut_off = lab.tool("unshare")("--net", hawser.path, "exec", "--json", sshd.alias, "true")
    assert cut_off.json()[0]["error"]["code"] == "connect"


def test_callers_that_are_redirected_differently_share_nothing(hawser, sshd):
    for settings in "one", "two", "one":
        env = {"PROXYCHAINS_CONF_FILE": settings}
        hawser("exec", sshd.alias, "true", env=env, code=0)
        environment = Path(f"/proc/{pool_of(hawser, env=env)['pid']}/environ").read_text()
        assert f"PROXYCHAINS_CONF_FILE={settings}" in environment.split("\0")
    assert sshd.logins == 2


def test_status_without_a_pool_starts_none(lab, hawser):
    assert hawser("status", code=0).out == "No pool is running.\n"
    assert not pool_of(hawser)["running"]
    assert hawser("stop", code=0).err == "" and not lab.pools()


def test_status_describes_a_connection(hawser, sshd):
    hawser("exec", sshd.alias, "head -c 100000 /dev/zero", code=0)
    idle = wait_for(lambda: [each for each in connections(hawser) if each["expires_in_ms"]])[0]
    assert idle["route"] == f"{sshd.user}@127.0.0.1:{sshd.port}" and idle["state"] == "ready"
    assert 150_000 < idle["expires_in_ms"] <= 180_001 and idle["round_trip_ms"] > 0
    assert idle["bytes_in"] >= 100_000 and (idle["sessions"], idle["waiters"]) == (1, 0)
    text = hawser("status", code=0).out
    assert idle["route"] in text and "expires in" in text and "leases 0 of 10" in text
    hawser.start("exec", sshd.alias, gated("a"))
    await_connection(hawser, leases=1, expires_in_ms=None)


def test_stop_of_one_host_lets_its_work_end(lab, hawser, sshd):
    other = lab.alias(sshd)
    hawser("exec", other, "true", code=0)
    run = hawser.start("exec", sshd.alias, gated("a"))
    await_start(sshd, "a")
    assert hawser("stop", "--json", f"{sshd.user}@{sshd.alias}", code=0).json()[0]["hosts"] == 1
    await_connection(hawser, host=sshd.alias, state="closing")
    (sshd.home / "a").touch()
    assert run.wait().code == 0
    wait_for(lambda: [each["host"] for each in connections(hawser)] == [other], "the close")
    assert "no connection" in hawser("stop", sshd.alias, code=0).err
    hawser("stop", other, code=0)
    wait_for(lambda: not lab.pools(), "the empty pool to end")
    assert not list(lab.runtime.iterdir())


def test_stopping_pool_finishes_its_work_and_makes_way(lab, hawser, sshd):
    run = hawser.start("exec", sshd.alias, gated("a"))
    await_start(sshd, "a")
    hawser("stop", code=0)
    old = pool_of(hawser)
    assert old["stopping"]
    hawser("exec", sshd.alias, "true", code=0)
    (sshd.home / "a").touch()
    assert run.wait().code == 0
    wait_for(lambda: not is_running(old["pid"]), "the old pool to end")
    assert pool_of(hawser)["connections"] == 1


@pytest.mark.parametrize("whole", [True, False], ids=["pool", "host"])
def test_forced_stop_fails_running_work_truthfully(hawser, sshd, whole):
    run = hawser.start("exec", "--json", sshd.alias, f"echo before; {gated('a')}")
    await_start(sshd, "a")
    hawser("stop", "--force", *[sshd.alias][whole:], code=0)
    assert run.wait().code == 255
    assert (run.json()[0]["outcome"], run.json()[0]["error"]["code"]) == (
        "unknown", "connection_lost")
    assert not whole or not pool_of(hawser)["running"]
    (sshd.home / "a").touch()


def test_long_streams_cross_shared_memory_whole(lab, sshd, hawser):
    data = os.urandom(30 << 20)
    run = hawser.start("exec", sshd.alias, "tee /dev/stderr", stdin=subprocess.PIPE)
    run.process.stdin.write(data)
    [pool] = set(lab.pools()) - {run.pid}
    wait_for(lambda: Path(f"/proc/{pool}/maps").read_text().count("memfd:hawser") == 2, "shelves")
    run.process.stdin.close()
    result = run.wait()
    assert (result.code, result.stdout == data, result.stderr == data) == (0, True, True)
