"""Real clients through a tunnel, and programs on the API."""
import os
import pwd
import subprocess
from pathlib import Path

import pytest

from harness import IS_ROOT
from harness.tunnels import (PAYLOAD, Tunnel, connect, echo, echoes, flood, read_all, read_exactly,
                             refuses, serves_echo)


def web_page(sock):
    with sock.makefile("rb") as request:
        while request.readline().strip():
            pass
    sock.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + PAYLOAD)


def test_curl_over_each_version_of_socks(lab, sshd):
    site, port = lab.serve(web_page), Tunnel(lab, sshd.alias, "-D", 0).port()
    for scheme, host in [("socks4", "127.0.0.1"), ("socks4a", "localhost"),
                         ("socks5", "127.0.0.1"), ("socks5h", "localhost")]:
        result = lab.tool("curl")("-sS", "-x", f"{scheme}://127.0.0.1:{port}",
                                  f"http://{host}:{site.port}/", code=0)
        assert result.stdout == PAYLOAD


def start_postgres(lab):
    """Returns its port and the folder of its programs."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    data, port = lab.folder / "postgres", lab.free_port()
    data.mkdir(0o700)
    how = {"cwd": data, "env": {"LD_PRELOAD": None}}
    if IS_ROOT:  # which it refuses to run as
        nobody = pwd.getpwnam("nobody")
        os.chown(data, nobody.pw_uid, nobody.pw_gid)
        how.update(user=nobody.pw_uid, group=nobody.pw_gid)
    lab.tool(programs / "initdb")("--no-sync", "-A", "trust", "-U", "ann", data, code=0, **how)
    lab.tool(programs / "postgres").start(
        "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-c", "shared_buffers=1MB",
        "-c", "dynamic_shared_memory_type=mmap", **how).expect("ready to accept", "err")
    return port, programs


def test_psql_before_and_after_an_outage(lab, sshd):
    database_port, programs = start_postgres(lab)
    tunnel = Tunnel(lab, sshd.alias, "-L", f"0:localhost:{database_port}")
    psql = lab.tool(programs / "psql", "-XAtq", "-h", "localhost", "-p", tunnel.port(), "-U", "ann",
                    "postgres")
    rows = "".join(f"{number}\n" for number in range(200_000))
    psql("-c", "create table t (n int)", "-c", r"\copy t from pstdin", input=rows, code=0)
    sshd.restart()
    assert psql("-c", "select n from t order by n", code=0).out == rows


def test_the_example(lab, sshd):
    result = lab.program("tunnel")(sshd.alias, f"localhost:{lab.serve(web_page).port}",
                                   "curl -sS http://localhost:$PORT/", code=0)
    assert result.stdout == PAYLOAD


def start(lab, sshd, scenario, spec):
    program = lab.program("tunnel_api").start(sshd.alias, scenario, spec, stdin=subprocess.PIPE,
                                              bufsize=0)
    return program, int(program.expect(r"\w+ (\d+) \w+\nstarted")[1])


def test_at_the_cap_the_longest_stalled_flow_gives_way(lab, sshd):
    def service(sock):
        (flood if sock.recv(1) == b"f" else echo)(sock)
    program, port = start(lab, sshd, "capped", f"0:localhost:{lab.serve(service).port}")
    with connect(port) as idle, connect(port) as stalled:
        idle.sendall(b"e")
        for _ in range(20):
            assert echoes(idle, PAYLOAD[:100_000])
        stalled.sendall(b"f")
        while "flow limit" not in program.out:  # each of these waits, and none fails
            with connect(port) as newcomer:
                newcomer.sendall(b"e")
                assert echoes(newcomer)
        with pytest.raises(ConnectionResetError):
            read_all(stalled)
        assert echoes(idle) and program.out.count("flow ") == 1


def test_draining_lets_flows_finish(lab, sshd):
    program, port = start(lab, sshd, "given", f"0:localhost:{lab.serve(echo).port}")
    with connect(port) as sock:
        assert echoes(sock)
        program.process.stdin.write(b"d")
        program.expect("closed")
        assert refuses(port) and echoes(sock) and "done" not in program.out
    assert program.wait().out.endswith("done ok\nadd invalid\n") and sshd.logins == 1


def test_a_given_connection_is_not_redialled(lab, sshd):
    program, port = start(lab, sshd, "given", f"0:localhost:{lab.serve(echo).port}")
    assert serves_echo(port)
    sshd.drop_connections()
    assert "done connection_lost" in program.wait().out and sshd.logins == 1


def test_freeing_the_client_resets_flows_and_completes_once(lab, sshd):
    program, port = start(lab, sshd, "lenient", f"0:localhost:{lab.serve(flood).port}")
    with connect(port) as sock:
        read_exactly(sock, 1000)
        program.process.stdin.close()
        with pytest.raises(ConnectionResetError):
            read_all(sock)
    assert program.wait().out.count("done") == 1 and "done cancelled" in program.out


def test_a_rule_that_is_not_required_closes_alone(lab, sshd):
    spec = f"{lab.serve(echo).port}:localhost:1"
    program, _ = start(lab, sshd, "lenient", spec)
    assert "bind\nstarted" in program.out and "done" not in program.out
    assert "bind: cannot listen" in lab.program("tunnel_api")(sshd.alias, "given", spec, code=1).err


def test_a_flow_with_no_listener(lab, sshd):
    api = lab.program("tunnel_api")
    result = api(sshd.alias, "flow", f"localhost:{lab.serve(echo).port}", code=0)
    assert result.out == "done ok\nreceived 5000000\n"
    assert "done refused" in api(sshd.alias, "flow", f"localhost:{lab.free_port()}", code=0).out
