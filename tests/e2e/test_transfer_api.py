"""The transfer API, its permits, and how it shares and adds channels."""
import os
import time

import pytest
from harness.sftp_servers import faulty_sftp
from harness.trees import make_tree, read_tree
from test_transfer_safety import LARGE, Ends, both_ways

TREE = {f"f{n}": os.urandom(3000 + n) for n in range(200)}


@pytest.fixture
def api(lab):
    return lambda *words: lab.program("transfer_api")(*words, code=0).out.split("\n")[:-1]


def test_the_blocking_form_on_a_connection(lab, api, sshd):
    make_tree(lab.work / "tree", TREE)
    assert api("blocking", sshd.alias) == ["up ok", "absent not_found"]
    assert read_tree(sshd.home / "up") == TREE


def test_cancelling_leaves_only_whole_files(lab, api, sshd):
    for root in lab.work, sshd.home:
        make_tree(root / "tree", TREE)
    lines = api("cancel", sshd.alias)
    assert len(lines) == 29 and {line.split()[1] for line in lines} <= {"ok", "cancelled"}
    for folder in sshd.home / "up", lab.work / "down", lab.work / "last":
        assert read_tree(folder).items() <= TREE.items()


def test_a_huge_job_does_not_starve_a_small_one(lab, api, sshd):
    make_tree(lab.work / "tree", TREE)
    assert api("fair", sshd.alias) == ["small ok", "huge cancelled"]


def test_crossed_copies_with_one_permit_and_one_slot(lab, api):
    a, b = lab.openssh("MaxSessions 1"), lab.openssh("MaxSessions 1")
    tree = {"large": LARGE, **dict(list(TREE.items())[:20])}
    for server in a, b:
        make_tree(server.home / "tree", tree)
    assert sorted(api("crossed", a.alias, b.alias)) == ["back ok", "there ok", "within ok"]
    for copy in b.home / "there", a.home / "back", a.home / "within":
        assert read_tree(copy) == tree


@both_ways
def test_a_command_gets_the_slot_between_ranges(lab, api, way):
    server = lab.openssh("MaxSessions 1")
    ends = Ends(lab, server, way)
    make_tree(ends.source, {"big": LARGE})
    assert api(f"share-{way}", server.alias) == ["command 0", "copy ok"]
    assert read_tree(ends.target) == {"copy": LARGE}


def far_away(lab, server):
    """An alias whose first replies are slow, as those of a distant host are."""
    relay = lab.relay(server)

    def delay(direction, offset, data):
        if direction == "down" and offset < 6000:
            time.sleep(0.06)
        return [data]

    relay.rewrite = delay
    return relay.alias


@both_ways
@pytest.mark.parametrize("flags, sessions, striped", [
    ([], 10, True), ([], 1, False), (["--channels", "one"], 10, False)])
def test_a_large_file_is_striped_where_it_can_be(lab, hawser, way, flags, sessions, striped):
    server = faulty_sftp(lab, f"MaxSessions {sessions}",
                         rules=[dict(on="read write", nth=2, run="sleep 0.4")])
    ends, alias = Ends(lab, server, way), far_away(lab, server)
    make_tree(ends.source, {"f": 4 * LARGE})
    paths = ["f", f"{alias}:f"] if way == "up" else [f"{alias}:f", "f"]
    hawser("cp", "-p", *flags, *paths, code=0)
    assert read_tree(ends.target) == {"f": 4 * LARGE}
    assert int((ends.target / "f").stat().st_mtime) == int((ends.source / "f").stat().st_mtime)
    used = {session for session, _, _ in server.requests("write" if way == "up" else "read")}
    assert (len(used) > 1) == striped and server.logins == 1


def test_an_object_store_refuses_a_second_writer(lab, hawser):
    server = faulty_sftp(lab, object_store=True, rules=[dict(on="write", nth=2, run="sleep 0.4")])
    make_tree(lab.work, {"f": 4 * LARGE})
    hawser("cp", "f", f"{far_away(lab, server)}:f", code=0)
    assert read_tree(server.home) == {"f": 4 * LARGE} and len(server.requests("open")) > 1


@pytest.mark.slow
@pytest.mark.parametrize("refused", [False, True])
def test_a_connection_is_added_where_each_is_slow(lab, hawser, sshd, refused):
    relay = lab.relay(sshd)
    relay.throttle(4_000_000)
    relay.after(100_000, "down", lambda: setattr(relay, "refusing", refused))
    make_tree(sshd.home, {"f": 9 * LARGE})
    run = hawser("cp", "--json", "--connections", "2", f"{relay.alias}:f", "f", code=0, timeout=60)
    assert read_tree(lab.work) == {"f": 9 * LARGE}
    assert run.json("progress")[-1]["connections"] == sshd.logins == (1 if refused else 2)


def test_a_wide_and_deep_tree(lab, hawser, sshd):
    """Each of these is past a point at which the walk pauses."""
    deep = {}
    for _ in range(60):
        deep = {"d": deep, "f": b"x"}
    tree = {"deep": deep, "folders": {f"d{n}": {} for n in range(700)},
            "files": {f"f{n}": b"" for n in range(9000)}}
    make_tree(sshd.home / "tree", tree)
    run = hawser("cp", "--json", "-r", "--dry-run", sshd.path("tree"), "copy", code=0)
    assert (len(run.json("result")), len(run.json("folder"))) == (9060, 764)
    assert not read_tree(lab.work)


def test_the_example(lab, sshd):
    make_tree(lab.work / "site", {"index": b"hello"})
    example = lab.program("deploy")
    assert "1 copied, 0 unchanged" in example(sshd.alias, "site", "www", code=0).out
    assert "0 copied, 1 unchanged" in example(sshd.alias, "site", "www", code=0).out
    assert read_tree(sshd.home) == {"www": {"index": b"hello"}}
