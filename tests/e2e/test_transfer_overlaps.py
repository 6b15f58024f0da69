"""Copies whose files meet something else at the target: another source, a link, a bad disk."""
import os

import pytest
from harness.servers import SFTP_SERVER
from harness.sftp_servers import faulty_sftp, sftp_server
from harness.trees import Link, make_tree, read_tree


@pytest.mark.parametrize("sources, below", [(["base/d/.", "over/d/."], ""),
                                            (["base/d", "over/d"], "d"),
                                            (["base/d/.", "over/d/f", "over/d/sub"], "")])
def test_where_folders_merge_the_later_source_wins(lab, hawser, sshd, sources, below):
    def version(text):
        return {"f": text, "sub": {"deep": {f"f{n}": text for n in range(20)}}}

    make_tree(lab.work, {"base": {"d": {**version(b"base"), "only": b"base"}},
                         "over": {"d": version(b"over")}})
    hawser("cp", "-r", *sources, sshd.path(), code=0)
    assert read_tree(sshd.home / below) == {**version(b"over"), "only": b"base"}


def test_update_does_not_skip_what_a_failed_write_damaged(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="write", status=4)])
    os.utime(make_tree(lab.work, {"f": b"new"}) / "f", (1e9, 1e9))
    make_tree(server.home, {"f": b"old"})
    hawser("cp", "--inplace", "--update", "f", server.path(), code=1)
    server.set_faults()
    hawser("cp", "--inplace", "--update", "f", server.path(), code=0)
    assert read_tree(server.home) == {"f": b"new"}


@pytest.mark.parametrize("kind", ["internal-sftp", "asyncssh", "proftpd"])
@pytest.mark.parametrize("old, new", [(Link("../one"), b"new"), (Link("../one"), Link("../two")),
                                      (b"old", Link("../two")), (Link("../far"), {"f": b"new"}),
                                      (Link("../none"), b"new")],
                         ids=["file", "link", "link-over-file", "folder", "dangling"])
def test_what_a_link_in_a_tree_leads_to_is_left_alone(lab, hawser, kind, old, new):
    server = sftp_server(lab, kind)
    outside = {"one": b"one", "two": b"two", "far": {"f": b"far"}}
    make_tree(server.home, {**outside, "tree": {"x": old}})
    make_tree(lab.work, {"tree": {"x": new}})
    run = hawser("cp", "-rT", "tree", server.path("tree"))
    assert read_tree(server.home) == {**outside, "tree": {"x": old if run.code else new}}
    assert run.code == 0 or kind == "proftpd" or isinstance(new, dict)


def test_in_place_a_name_listed_as_link_and_file_does_not_lead_out(lab, hawser):
    origin = faulty_sftp(lab, listings={"d": [("x", "link"), ("x", "file")]})
    target = faulty_sftp(lab)
    make_tree(origin.home, {"d": {"x": Link("../victim")}, "victim": b"bad"})
    make_tree(target.home, {"victim": b"old"})
    hawser("cp", "-rT", "--inplace", origin.path("d"), target.path("copy"))
    assert (target.home / "victim").read_bytes() == b"old"


def test_a_server_whose_disk_fills(lab, hawser):
    server = lab.openssh(f"Subsystem sftp /bin/sh {lab.folder}/limited")
    (lab.folder / "limited").write_text(f"trap '' XFSZ; ulimit -f 2048; exec {SFTP_SERVER}")
    make_tree(lab.work, {"big": os.urandom(6 << 20), "other": b"new"})
    make_tree(server.home, {"big": b"old"})
    assert "may be full" in hawser("cp", "big", "other", server.path(), code=1).err
    assert read_tree(server.home) == {"big": b"old", "other": b"new"}


def test_sync_must_succeed_before_the_rename(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="fsync", nth=1, status=4)])
    make_tree(lab.work, {"f": b"new"})
    make_tree(server.home, {"f": b"old"})
    assert "cannot flush" in hawser("cp", "--sync", "f", server.path(), code=1).err
    assert read_tree(server.home) == {"f": b"old"}
    hawser("cp", "--sync", "f", server.path(), code=0)
    assert read_tree(server.home) == {"f": b"new"} and len(server.requests("fsync")) == 2


NESTED = {"f": b"1", "a": {"f": b"2", "b": {"f": b"3", "c": {"f": b"4"}}}, "z": {"f": b"5"}}


def upload_past(lab, hawser, code, reorder=False, **rule):
    """The answer to the MKDIR of `a` is late, so those of `b` and `c` are sent ahead of it."""
    rule["run"] = f"sleep 0.1; {rule.get('run', '')}"
    server = faulty_sftp(lab, reorder=reorder, rules=[dict(on="mkdir", path="*/a", **rule)])
    make_tree(lab.work / "tree", NESTED)
    lines = hawser("cp", "--json", "-r", "tree", server.path(), code=code).json()
    return server, sorted((line["source"], line["outcome"]) for line in lines if "source" in line)


@pytest.mark.parametrize("reorder", [False, True])
@pytest.mark.parametrize("rule", [{}, {"nth": 1, "status": 4}])
def test_folders_made_ahead_are_each_reported_once(lab, hawser, rule, reorder):
    server, outcomes = upload_past(lab, hawser, 0, reorder, **rule)
    assert read_tree(server.home / "tree") == NESTED
    assert outcomes == sorted((f"tree{folder}{name}", "copied") for name in ("", "/f")
                              for folder in ("", "/a", "/a/b", "/a/b/c", "/z"))


@pytest.mark.parametrize("lost", ["tree", "a", "b"])
def test_folders_whose_answers_were_lost_are_reported_and_get_their_mode(lab, hawser, lost):
    server = faulty_sftp(lab, rules=[dict(on="mkdir", path=f"*{lost}", nth=1, after="exit")])
    make_tree(lab.work / "tree", NESTED)
    folders = ["tree", "tree/a", "tree/a/b", "tree/a/b/c", "tree/z"]
    for folder in folders:
        (lab.work / folder).chmod(0o555)
    lines = hawser("cp", "--json", "-r", "tree", server.path(), code=0).json("folder")
    assert read_tree(server.home / "tree") == NESTED
    assert sorted(line["source"] for line in lines) == folders
    assert not any((server.home / folder).stat().st_mode & 0o200 for folder in folders)


def test_a_refused_folder_is_the_only_failure(lab, hawser):
    server, outcomes = upload_past(lab, hawser, 1, status=3)
    assert read_tree(server.home / "tree") == {"f": b"1", "z": {"f": b"5"}}
    assert [each for each in outcomes if "/a" in each[0]] == [("tree/a", "failed")]


def test_a_folder_that_another_program_has_just_made_is_merged_into(lab, hawser):
    server, _ = upload_past(lab, hawser, 0, nth=1, run="mkdir tree/a; printf x | tee tree/a/f "
                            ">tree/a/theirs")
    assert read_tree(server.home / "tree/a") == {**NESTED["a"], "theirs": b"x"}


def test_no_folder_is_made_ahead_where_a_link_could_take_its_name(lab, hawser):
    """As on a server that does not tell A from a."""
    server = faulty_sftp(lab, rules=[dict(on="mkdir", path="*/a", nth=1,
                                          run="sleep 0.1; ln -s ../outside tree/a")])
    make_tree(server.home, {"outside": {}})
    make_tree(lab.work / "tree", {**NESTED, "A": Link("../outside")})
    assert "a link is in the way" in hawser("cp", "-r", "tree", server.path(), code=1).err
    assert read_tree(server.home / "outside") == {}
