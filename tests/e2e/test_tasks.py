"""Whole jobs as docs/recipes.md describes them, on the default settings."""
import os
import random
import signal

import pytest

from harness import is_running, wait_for
from harness.trees import make_tree, read_tree
from harness.tunnels import echo, refuses, serves_echo

pytestmark = pytest.mark.pool


def test_deploy_to_twenty_hosts_behind_a_jump_host(lab, hawser):
    gate = lab.openssh(alias="gate")
    webs = [lab.openssh(alias=f"web{number:02}") for number in range(1, 21)]
    fleet = "-J", "gate", "-H", "web[01-20]"
    site = {"index.html": b"new", "css": {"a.css": b"a"}, "restart": b"cat www/index.html >>served"}
    make_tree(lab.work / "site", {**site, ".git": {"HEAD": "x"}})
    deploy = "-rT", "--update", "--exclude", ".git/", "--failed-to", "retry", "site", ":www"

    webs[6].stop()
    assert "web07" in hawser("cp", *fleet, *deploy, code=1).err
    webs[6].start()
    assert "1 host: 1 succeeded" in hawser("cp", "-J", "gate", "--hosts", "retry", *deploy,
                                           code=0).err
    assert (lab.work / "retry").read_text() == ""

    restart = hawser("exec", *fleet, "--parallel", 5, "--max-failures", 1, "--group",
                     "sh www/restart && cat served", code=0)
    assert restart.out == "==> web[01-20] (20) <==\nnew\n"
    for web in webs:
        assert read_tree(web.home) == {"www": site, "served": b"new"} and web.logins == 1
    assert gate.logins <= 4


def test_pull_a_dump_over_a_link_that_drops(lab, hawser, sshd):
    dump = random.Random(8).randbytes(40_000_000)
    (sshd.home / "dump").write_bytes(dump)
    link = lab.relay(sshd)
    cuts = []

    def cut():
        cuts.append(link.cut())
        if len(cuts) < 3:
            link.after(9_000_000, "down", cut)

    link.after(9_000_000, "down", cut)
    result = hawser("cp", f"{link.alias}:dump", ".", code=0)
    assert len(cuts) == 3 and "reconnecting" in result.err
    assert read_tree(lab.work) == {"dump": dump}
    assert link.moved["down"] < 27_000_000 + len(dump)  # what starting again would have cost


def test_a_tunnel_in_the_background_outlives_a_restart(lab, hawser, sshd):
    database = lab.serve(echo)
    started = hawser.start("tunnel", "-f", "--json", "-L", f"0:127.0.0.1:{database.port}",
                           sshd.alias)
    assert started.wait().code == 0
    port, pid = started.json("rule")[0]["port"], started.json("ready")[0]["pid"]
    assert serves_echo(port)

    sshd.stop()
    wait_for(lambda: '"down"' in started.out, "the loss to be noticed")
    sshd.start()
    assert serves_echo(port)

    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not is_running(pid), "the tunnel to end")
    assert refuses(port)


def test_a_tunnel_that_fails_does_not_go_into_the_background(lab, hawser, sshd):
    taken = lab.serve(echo).port
    assert "in use" in hawser("tunnel", "-f", "-L", f"{taken}:localhost:1", sshd.alias, code=1).err
