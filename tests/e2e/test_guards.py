"""Servers that misbehave at the level of SSH are cut off, and the error names the guard."""
import asyncio
import time

import pytest

from harness import wait_for
from harness.hostile import close_ears, flooder, login_flooder, send
from harness.logins import Askpass, challenger, failure, say_ok
from harness.scripted import Script

ENDLESS = 10_000_000

FLOODS = {
    "keepalive": "global-requests",
    "channel request": "channel-requests",
    "exit status": "channel-requests",
    "session open": "channel-opens",
    "agent open": "channel-opens",
    "forwarded open": "channel-opens",
    "empty data": "empty-data",
    "empty errors": "empty-data",
    "rekey": "rekeys",
    # libssh shows these only in its counter.
    "ignore": "idle-packets",
    "debug": "idle-packets",
    "unknown": "idle-packets",
    "window adjust": "idle-packets",
    "end of file": "idle-packets",
    "global request": "idle-packets",
    "channel keepalive": "idle-packets",
    "forward request": "",
}


def result_of(hawser, *arguments, **options):
    return hawser("exec", "--json", *arguments, **options).json("result")[0]


def assert_tripped(error, guard):
    assert error and error["code"] == "guard" and f"--guard {guard}" in error["message"], error


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_is_cut_off(lab, hawser, kind):
    server = lab.scripted(process_factory=flooder(kind, ENDLESS))
    result = result_of(hawser, server.alias, "flood")
    if kind == "exit status":
        assert result["outcome"] != "exited" or result["streams_open"]
    else:
        assert result["outcome"] == "unknown"
    assert_tripped(result["error"], FLOODS[kind])
    assert result["error"]["hop"] == server.alias and server.logins == 1


@pytest.mark.parametrize("listening", [True, False])
def test_a_flood_of_streams_to_a_forwarded_agent_is_cut_off(lab, hawser, listening):
    agent = lab.agent(lab.key) if listening else lab.work / "gone"
    server = lab.scripted(process_factory=flooder("agent open", 1500))
    result = result_of(hawser, "-o", f"ForwardAgent={agent}", server.alias, "flood")
    assert_tripped(result["error"], "channel-opens")


@pytest.mark.parametrize("kind, count", [("keepalive", 40), ("channel request", 40),
                                         ("session open", 40), ("empty data", 40), ("rekey", 12),
                                         ("ignore", 400)])
def test_a_limit_can_be_lowered(lab, hawser, kind, count):
    server = lab.scripted(process_factory=flooder(kind, count))
    assert result_of(hawser, "--no-pool", server.alias, "burst")["exit_code"] == 0
    result = result_of(hawser, "--guard", f"{FLOODS[kind]}=2", server.alias, "flood")
    assert_tripped(result["error"], FLOODS[kind])


@pytest.mark.parametrize("kind, count", [("keepalive", 3000), ("channel request", 3000),
                                         ("session open", 3000), ("empty data", 3000),
                                         ("rekey", 30), ("ignore", 3000)])
def test_zero_turns_a_guard_off(lab, hawser, kind, count):
    server = lab.scripted(process_factory=flooder(kind, count))
    off = [word for guard in {FLOODS[kind], "idle-packets"} for word in ("--guard", f"{guard}=0")]
    assert result_of(hawser, *off, server.alias, "burst")["exit_code"] == 0


def test_2000_packets_a_second_are_cut_off_within_two_seconds(lab, hawser):
    """On a crowded machine the server falls behind, so only time at that rate counts."""
    async def run(process):
        connection, began = process.channel.get_connection(), time.monotonic()
        while connection._transport and not (len(sent) > 40 and sent[-1] - sent[-41] < 2.1):
            await asyncio.sleep(began + len(sent) / 20 - time.monotonic())
            await send(connection, "ignore", 100)
            sent.append(time.monotonic())
        await asyncio.sleep(0.5)
        process.exit(0)
    sent = []
    result = result_of(hawser, lab.scripted(process_factory=run).alias, "flood")
    assert_tripped(result["error"], "idle-packets")


def after_an_upload(lab, hawser, kind, count, *flags):
    """Returns the result, and the server's end of the connection."""
    async def run(process):
        while await process.stdin.read(1 << 20):
            pass
        await flooder(kind, count)(process)
    server = lab.scripted(process_factory=run)
    result = result_of(hawser, *flags, server.alias, "burst", input=bytes(20 << 20))
    return result, server.connections[-1]


def test_an_upload_buys_no_more_than_a_moment_of_flooding(lab, hawser):
    result, connection = after_an_upload(lab, hawser, "ignore", ENDLESS)
    assert_tripped(result["error"], "idle-packets")
    assert connection.flooded < 1_000_000


def test_an_upload_buys_only_a_few_key_exchanges(lab, hawser):
    assert after_an_upload(lab, hawser, "rekey", 8, "--guard", "rekeys=1")[0]["exit_code"] == 0
    result, _ = after_an_upload(lab, hawser, "rekey", 30, "--guard", "rekeys=1")
    assert_tripped(result["error"], "rekeys")


def test_useful_data_does_not_hide_a_flood(lab, hawser):
    async def run(process):
        while not process.is_closing():
            process.stdout.write(b"x")
            await send(process.channel.get_connection(), "ignore", 1)
            await asyncio.sleep(0)
    server = lab.scripted(process_factory=run)
    result = result_of(hawser, "--guard", "idle-packets=200", server.alias, "flood")
    assert_tripped(result["error"], "idle-packets")
    assert result["stdout"].startswith("xxx")


def test_a_trip_touches_no_other_host(lab, hawser, sshd):
    server = lab.scripted(process_factory=flooder("ignore", ENDLESS))
    results = hawser("exec", "--json", "-H", f"{server.alias},{sshd.alias}", "sleep 0.5; echo ok",
                     code=1).json("result")
    assert {it["host"]: it["stdout"] for it in results} == {server.alias: "", sshd.alias: "ok\n"}


@pytest.mark.pool
def test_a_trip_shows_in_status_and_the_next_call_works(lab, hawser):
    server = lab.scripted(process_factory=flooder("keepalive", ENDLESS))
    assert_tripped(result_of(hawser, server.alias, "flood")["error"], "global-requests")
    wait_for(lambda: "global-requests" in hawser("status").out)
    time.sleep(1)  # longer than an empty pool would otherwise stay
    assert "global-requests" in hawser("status").out
    hawser("exec", server.alias, "true", code=0)


def test_data_beyond_the_window_is_not_stored(lab, hawser):
    async def run(process):
        connection = process.channel.get_connection()
        close_ears(connection)
        await send(connection, "large data", 10_000, process.channel)
    server = lab.scripted(process_factory=run)
    client = hawser.start("exec", server.alias, "flood", stdout=-1)

    def stalled():
        before = getattr(server.connections and server.connections[0], "flooded", None)
        time.sleep(0.5)
        return before and before == server.connections[0].flooded and before
    assert wait_for(stalled) * 32000 < 100 << 20
    client.close()


@pytest.mark.slow
def test_a_server_that_never_reads_cannot_pile_up_replies(lab, hawser):
    async def run(process):
        connection = process.channel.get_connection()
        connection._transport.pause_reading()
        await send(connection, "session open", ENDLESS)
    server = lab.scripted(process_factory=run)
    result = result_of(hawser, "--guard", "channel-opens=0", "--guard", "idle-packets=0", "-o",
                       "ServerAliveInterval=1", "-o", "ServerAliveCountMax=1", server.alias, "x",
                       timeout=60)
    assert result["error"]["code"] in ("protocol", "connection_lost")


@pytest.mark.parametrize("kind", ["banner", "ignore", "debug"])
def test_a_flood_during_the_login(lab, hawser, kind):
    server = lab.scripted(login_flooder(kind, 500), process_factory=say_ok)
    assert_tripped(failure(hawser, server.alias), "login-prompts")
    hawser("exec", "--guard", "login-prompts=0", server.alias, "true", code=0)


@pytest.mark.parametrize("rounds", [[[]] * 1000, [[("Code: ", False, "1")] * 200]])
def test_a_flood_of_challenges_never_reaches_the_person(lab, hawser, rounds):
    askpass = Askpass(lab, "1")
    assert_tripped(failure(hawser, lab.scripted(challenger(*rounds)).alias), "login-prompts")
    assert askpass.asked == []


def test_endless_further_factors(lab, hawser):
    class Insatiable(challenger([])):
        def connection_made(self, connection):
            super().connection_made(connection)
            connection.send_userauth_success = lambda: connection.send_userauth_failure(True)
    assert_tripped(failure(hawser, lab.scripted(Insatiable).alias), "login-prompts")


def test_endless_lines_in_place_of_a_banner(lab, hawser):
    def babble(sock):
        while True:
            sock.sendall(b"not yet\r\n" * 1000)
    assert failure(hawser, "-p", lab.serve(babble).port, "127.0.0.1")["code"] == "limit"


@pytest.mark.slow
def test_a_dripped_handshake_is_cut_off_unless_the_guard_is_off(lab, hawser):
    def dripper(first, drop):
        def drip(sock):
            sock.sendall(first)
            while True:
                sock.sendall(drop)
                time.sleep(0.5)
        return lab.serve(drip).port
    ports = [dripper(b"", b""), dripper(b"", b"a line that is not the banner\r\n"),
             dripper(b"SSH-2.0-", b"x"), dripper(b"SSH-2.0-x\r\n\0\0\x10\x04", b"\x04")]

    def start(port, *flags):
        return hawser.start("exec", "--json", "--no-pool", *flags, "-p", port, "127.0.0.1", "true")
    guarded = [start(port, "-o", "ConnectTimeout=600") for port in ports]
    unguarded = start(ports[1], "--guard", "handshake-rate=0")
    for client in guarded:
        assert_tripped(client.wait(60).json("result")[0]["error"], "handshake-rate")
    assert unguarded.wait(60).json("result")[0]["error"]["code"] == "timeout"


@pytest.mark.slow
def test_a_dripped_packet_and_a_rekey_without_end_are_cut_off(lab, hawser):
    async def drip(process):
        connection = process.channel.get_connection()
        close_ears(connection)
        pieces, transport = [], connection._transport
        connection._send = pieces.append
        process.stdout.write(bytes(10_000))
        for byte in b"".join(pieces):
            transport.write(bytes([byte]))
            await asyncio.sleep(0.5)

    async def dawdle(process):
        connection = process.channel.get_connection()
        close_ears(connection)
        connection._send_kexinit()
        while True:
            await send(connection, "ignore", 1)
            await asyncio.sleep(0.1)
    clients = [hawser.start("exec", "--json", lab.scripted(process_factory=run).alias, "x")
               for run in (drip, dawdle)]
    for client in clients:
        assert_tripped(client.wait(70).json("result")[0]["error"], "handshake-rate")


@pytest.mark.parametrize("setting", ["rekeys", "rekeys=", "rekeys=-1", "rekeys=1x", "nosuch=1",
                                     "rekeys=4294967296"])
def test_a_bad_guard_is_a_usage_error(hawser, setting):
    assert "guard" in hawser("exec", "--guard", setting, "host", "true", code=2).err


def test_a_session_before_the_login_is_not_a_login(lab, hawser):
    class Hasty(Script):
        async def validate_public_key(self, username, key):
            self.connection._auth_complete = True
            await send(self.connection, "session open", 1)
            await self.server.loop.create_future()
    assert failure(hawser, lab.scripted(Hasty).alias)["code"] in ("connection_lost", "protocol")
