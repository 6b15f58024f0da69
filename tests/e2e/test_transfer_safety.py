"""How a target is replaced, and what survives when that goes wrong."""
import os
import resource
import stat
import subprocess

import pytest
from harness.common import IS_ROOT, wait_for
from harness.sftp_servers import faulty_sftp
from harness.trees import Link, make_tree, read_tree

MIB = 1 << 20
LARGE = os.urandom(5 * MIB + 77)
both_ways = pytest.mark.parametrize("way", ["up", "down"])
as_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")


class Ends:
    """The two folders of a copy, and the names that the command line has for what is in them."""

    def __init__(self, lab, server, way):
        near, far = (lab.work, str), (server.home, server.path)
        (self.source, self.of), (self.target, self.to) = (near, far) if way == "up" else (far, near)


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def records(lab):
    return list((lab.home / ".local/state/hawser/resume").glob("*"))


@both_ways
def test_modes_and_times(lab, hawser, sshd, way):
    ends = Ends(lab, sshd, way)
    tree = {"new": b"1", "kept": b"2", "locked": LARGE, "shut": {"inner": b"3"}}
    source = make_tree(ends.source / "tree", tree)
    modes = {"new": 0o751, "kept": 0o644, "locked": 0o444, "shut": 0o555}
    for name, mode in modes.items():
        (source / name).chmod(mode)
        os.utime(source / name, (1e9, 1e9))
    for name in "plain", "same":
        (make_tree(ends.target / name, {"kept": b"old"}) / "kept").chmod(0o2660)

    hawser("cp", "-rT", ends.of("tree"), ends.to("plain"), code=0)
    hawser("cp", "-rTp", ends.of("tree"), ends.to("same"), code=0)
    plain, same = ends.target / "plain", ends.target / "same"
    assert read_tree(plain) == read_tree(same) == tree
    assert {name: mode_of(plain / name) for name in modes} == {**modes, "kept": 0o2660}
    assert {name: mode_of(same / name) for name in modes} == modes
    assert {(same / name).stat().st_mtime for name in modes} == {1e9}
    assert 1e9 not in {(plain / name).stat().st_mtime for name in modes}
    assert not records(lab)


@as_root
@both_ways
def test_a_replaced_file_keeps_its_owner(lab, hawser, sshd, way):
    ends = Ends(lab, sshd, way)
    make_tree(ends.source, {"f": b"new"})
    old = make_tree(ends.target, {"f": b"old"}) / "f"
    os.chown(old, 123, 456)
    old.chmod(0o4750)
    hawser("cp", ends.of("f"), ends.to("f"), code=0)
    assert (old.read_bytes(), old.stat().st_uid, old.stat().st_gid, mode_of(old)) == (
        b"new", 123, 456, 0o4750)


@both_ways
def test_links_and_read_only_targets(lab, hawser, sshd, way):
    ends = Ends(lab, sshd, way)
    make_tree(ends.source, {"f": b"new", "via": Link("f"),
                            "tree": {"inner": b"new", "link": Link("nowhere")}})
    make_tree(ends.target, {"real": b"old", "one": Link("real"), "two": Link("one"),
                            "dangling": Link("made"), "loop": Link("loop"), "locked": b"old",
                            "outside": b"old",
                            "tree": {"inner": Link("../outside"), "link": b"old"}})
    (ends.target / "locked").chmod(0o444)
    hawser("cp", ends.of("via"), ends.to("two"), code=0)
    hawser("cp", ends.of("f"), ends.to("dangling"), code=0)
    hawser("cp", "-rT", ends.of("tree"), ends.to("tree"), code=0)
    assert "40 links" in hawser("cp", ends.of("f"), ends.to("loop"), code=1).err
    assert "read-only" in hawser("cp", ends.of("f"), ends.to("locked"), code=1).err
    assert read_tree(ends.target) == {
        "real": b"new", "one": Link("real"), "two": Link("one"), "dangling": Link("made"),
        "made": b"new", "loop": Link("loop"), "locked": b"old", "outside": b"old",
        "tree": {"inner": b"new", "link": Link("nowhere")}}


def test_what_cannot_be_replaced_safely_needs_inplace(lab, hawser):
    server = lab.openssh(unprivileged=True)
    make_tree(lab.work, {"f": b"new"})
    make_tree(server.home, {"shut": {"f": b"old and longer"}, "theirs": b"old and longer"})
    targets = ["shut/f", "theirs"] if IS_ROOT else ["shut/f"]
    (server.home / "shut").chmod(0o555)
    for target in targets:
        (server.home / target).chmod(0o666)
        before = read_tree(server.home)
        assert "--inplace" in hawser("cp", "f", server.path(target), code=1).err
        assert read_tree(server.home) == before
        hawser("cp", "--inplace", "f", server.path(target), code=0)
        assert (server.home / target).read_bytes() == b"new"


@both_ways
def test_pipes_and_devices_are_written_in_place(lab, hawser, sshd, way):
    ends = Ends(lab, sshd, way)
    make_tree(ends.source, {"f": LARGE})
    os.mkfifo(ends.target / "pipe")
    reader = lab.tool("cat").start(ends.target / "pipe")
    hawser("cp", ends.of("f"), ends.to("pipe"), code=0)
    assert reader.wait().stdout == LARGE and (ends.target / "pipe").is_fifo()


def test_a_pipe_as_the_source_and_cancelling_the_wait_for_it(lab, hawser, sshd):
    os.mkfifo(lab.work / "pipe")
    copy = hawser.start("cp", "pipe", sshd.path("f"))
    (lab.work / "pipe").write_bytes(LARGE)
    assert copy.wait().code == 0 and (sshd.home / "f").read_bytes() == LARGE
    assert "within" in hawser("cp", "--timeout", "0.2", "pipe", sshd.path("f"), code=1).err
    assert read_tree(sshd.home) == {"f": LARGE}


@pytest.mark.parametrize("flags", [[], ["--inplace"]])
def test_copying_a_file_onto_itself_loses_nothing(hawser, sshd, flags):
    tree = {"small": b"precious", "large": LARGE}
    make_tree(sshd.home, tree)
    for name in tree:
        for pair in [(sshd.home / name, sshd.path(name)), (sshd.path(name), sshd.home / name),
                     (sshd.path(name), sshd.path(name))]:
            assert hawser("cp", *flags, *pair).code == 0 or flags
            assert read_tree(sshd.home) == tree


def test_a_folder_is_not_copied_into_itself(hawser, sshd):
    make_tree(sshd.home, {"a": {"f": b"1"}})
    for target in "a/b", "a", f"{sshd.home}/a/../a/b":
        assert "into itself" in hawser("cp", "-r", sshd.path("a"), sshd.path(target), code=1).err
    assert read_tree(sshd.home) == {"a": {"f": b"1"}}


def test_one_source_does_not_overwrite_another(lab, hawser, sshd):
    make_tree(lab.work, {"a": {"f": LARGE}, "b": {"f": b"other"}})
    said = hawser("cp", "a/f", "a/f", "a/f", "b/f", sshd.path(), code=1).err
    assert said.count("same name") == 1 and read_tree(sshd.home) == {"f": LARGE}


def test_a_dry_run_notices_a_missing_folder(lab, hawser, sshd):
    make_tree(lab.work, {"f": b"x"})
    assert "no such folder" in hawser("cp", "-n", "f", sshd.path("no/f"), code=1).err


def test_a_read_only_folder_can_be_copied_again(lab, hawser):
    server = lab.openssh(unprivileged=True)
    for content in b"first", b"second":
        make_tree(lab.work / "tree", {"f": content}).chmod(0o555)
        hawser("cp", "-rp", "tree", server.path(), code=0)
    assert (server.home / "tree/f").read_bytes() == b"second"
    assert mode_of(server.home / "tree") == 0o555


@both_ways
def test_update_judges_from_listings(lab, hawser, way):
    server = faulty_sftp(lab)
    ends = Ends(lab, server, way)
    tree = {"same": b"1", "resized": b"1", "touched": b"1", "link": Link("same"),
            "many": {f"f{n}": b"x" for n in range(30)}}
    source = make_tree(ends.source / "tree", tree)
    hawser("cp", "-rT", "--update", ends.of("tree"), ends.to("copy"), code=0)
    then = (source / "resized").stat().st_mtime
    (source / "resized").write_bytes(b"22")
    os.utime(source / "resized", (then, then))
    os.utime(source / "touched", (then + 5, then + 5))

    server.set_faults()
    run = hawser("cp", "--json", "-rT", "--update", ends.of("tree"), ends.to("copy"), code=0)
    assert sorted(each["source"] for each in run.json("result") if each["outcome"] == "copied") == [
        "tree/resized", "tree/touched"]
    assert run.json("summary")[0]["skipped"] == 32
    assert len(server.requests("open")) == 2 and len(server.requests("lstat")) <= 2
    assert read_tree(ends.target / "copy") == read_tree(source)


@pytest.mark.parametrize("content", [b"small", LARGE], ids=["small", "large"])
def test_a_source_that_changes_while_it_is_read(lab, hawser, content):
    grow = dict(on="read", run="touch -d @$$ log")
    server = faulty_sftp(lab, rules=[dict(on="read", nth=1, run="echo more >>log")])
    make_tree(server.home, {"log": content})
    hawser("cp", server.path("log"), "log", code=0)
    assert (lab.work / "log").read_bytes() == content + b"more\n"

    server.set_faults(rules=[grow])
    run = hawser("cp", "--json", "--channels", "one", server.path("log"), "log", code=1)
    assert run.json("result")[0]["error"]["code"] == "changed"
    assert len(server.requests("open")) == 2
    assert read_tree(lab.work) == {"log": content + b"more\n"} and not records(lab)
    hawser("cp", "--allow-changing", server.path("log"), "log", code=0)
    assert (lab.work / "log").read_bytes() == (server.home / "log").read_bytes()


def test_a_local_source_that_changes(lab, hawser):
    make_tree(lab.work, {"f": LARGE})
    touch = f"touch -d @$$ {lab.work}/f"
    server = faulty_sftp(lab, rules=[dict(on="write", run=touch)])
    make_tree(server.home, {"f": b"old"})
    assert "changed while" in hawser("cp", "f", server.path("f"), code=1).err
    assert read_tree(server.home) == {"f": b"old"}


@pytest.mark.parametrize("nth", [1, 2, 3])
@pytest.mark.parametrize("when", ["before", "after"])
def test_without_posix_rename_a_cut_at_any_step(lab, hawser, nth, when):
    """The first rename is refused, the second sets the old file aside, and the third succeeds."""
    rules = [{"on": "rename", "path": "*f*", "nth": nth, when: "exit"}]
    server = faulty_sftp(lab, extensions=[], rules=rules)
    make_tree(lab.work, {"f": b"new"})
    make_tree(server.home, {"f": b"old"})
    hawser("cp", "--retry-for", "0", "f", server.path("f"), code=1)
    left = read_tree(server.home)
    assert left.get("f") in (b"old", b"new") or b"old" in left.values()

    server.set_faults(extensions=[], rules=rules if "f" in left else [])
    hawser("cp", "f", server.path("f"), code=0)
    assert read_tree(server.home) == {"f": b"new"} and not records(lab)


def test_a_lost_rename_is_looked_at_and_not_repeated(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="posix_rename", nth=1, after="exit")])
    make_tree(lab.work, {"f": b"new"})
    make_tree(server.home, {"f": b"old"})
    hawser("cp", "f", server.path("f"), code=0)
    assert read_tree(server.home) == {"f": b"new"} and len(server.requests("posix_rename")) == 1


@pytest.mark.parametrize("status, extensions", [(8, []), (3, ["posix-rename"]), (4, [])])
def test_a_server_with_no_rename(lab, hawser, status, extensions):
    server = faulty_sftp(lab, extensions=extensions,
                         rules=[dict(on="rename posix_rename", status=status)])
    make_tree(lab.work, {"f": b"new", "g": LARGE})
    make_tree(server.home, {"f": b"old"})
    assert "--inplace" in hawser("cp", "f", "g", server.path(), code=1).err
    assert read_tree(server.home) == {"f": b"old", "g": LARGE}
    hawser("cp", "--inplace", "f", server.path(), code=0)
    assert read_tree(server.home) == {"f": b"new", "g": LARGE} and not records(lab)


@pytest.mark.parametrize("extensions", [[], ["posix-rename", "fsync", "limits"]])
def test_an_object_store(lab, hawser, extensions):
    origin = faulty_sftp(lab, reorder=True, short_reads=True)
    store = faulty_sftp(lab, object_store=True, extensions=extensions)
    tree = {"large": LARGE, "small": b"new"}
    make_tree(origin.home / "tree", tree)
    make_tree(store.home / "tree", {"small": b"old"})
    hawser("cp", "-rT", origin.path("tree"), store.path("tree"), code=0)
    assert read_tree(store.home) == {"tree": tree}

    store.set_faults(object_store=True, extensions=extensions, rules=[dict(on="close", status=4)])
    make_tree(lab.work, {"small": b"newer"})
    assert "small" in hawser("cp", "small", store.path("tree"), code=1).err
    assert read_tree(store.home) == {"tree": tree}


@both_ways
def test_one_open_file_at_a_time(lab, hawser, way):
    server = faulty_sftp(lab, max_open=1, extensions=["posix-rename"],
                         rules=[dict(on="open", path="*secret*", status=3)])
    ends = Ends(lab, server, way)
    tree = {f"d{d}": {f"f{n}": os.urandom(n * 999) for n in range(12)} for d in range(3)}
    make_tree(ends.source / "tree", {**tree, "secret": b"x"})
    run = hawser("cp", "--json", "-r", ends.of("tree"), ends.to("copy"), code=1)
    assert [(each["source"], each["error"]["code"]) for each in run.json("result")
            if each["error"]] == [("tree/secret", "permission")]
    assert read_tree(ends.target / "copy") == tree


def test_a_failed_write_with_a_good_close(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="write", path="*big*", nth=5, status=4)])
    make_tree(lab.work, {"big": LARGE, "other": b"new"})
    make_tree(server.home, {"big": b"old"})
    said = hawser("cp", "--channels", "one", "big", "other", server.path(), code=1).err
    assert "cannot write" in said
    assert read_tree(server.home) == {"big": b"old", "other": b"new"}
    hawser("cp", "--resume", "big", server.path(), code=0)
    assert read_tree(server.home) == {"big": LARGE, "other": b"new"}


def test_a_full_local_disk_and_few_descriptors(lab, hawser, sshd):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    small = {f"d{d}": {f"f{n}": b"x" * n for n in range(5)} for d in range(100)}
    make_tree(sshd.home / "tree", {"big": LARGE, **small})
    make_tree(lab.work / "tree", {"big": b"old"})
    run = hawser("cp", "--json", "-r", sshd.path("tree"), ".", code=1, preexec_fn=limit)
    assert [each["error"]["code"] for each in run.json("result") if each["error"]] == ["no_space"]
    assert read_tree(lab.work / "tree") == {"big": b"old", **small}
    hawser("cp", "-r", "tree", sshd.path("back"), code=0, preexec_fn=limit)
    assert read_tree(sshd.home / "back") == read_tree(lab.work / "tree")


def test_a_server_that_dies_of_one_file(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="read", path="*poison", before="exit")])
    good = {f"f{n}": b"x" for n in range(3)}
    make_tree(server.home / "tree", {"poison": b"x", **good})
    run = hawser("cp", "--json", "-r", server.path("tree"), ".", code=1)
    assert [each["source"] for each in run.json("result") if each["error"]] == ["tree/poison"]
    assert read_tree(lab.work / "tree") == good


def test_a_server_that_always_dies_is_given_up(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="opendir", before="exit")])
    assert "ended" in hawser("cp", "-r", server.path(), "copy", code=1).err


def test_a_temporary_is_no_more_open_than_the_file_it_replaces(lab, hawser, sshd):
    (make_tree(sshd.home, {"f": b"old"}) / "f").chmod(0o640)
    copy = hawser.start("cp", "-", sshd.path("f"), stdin=subprocess.PIPE)
    assert mode_of(wait_for(lambda: list(sshd.home.glob(".f.*")))[0]) == 0o600
    copy.process.stdin.close()
    assert copy.wait().code == 0 and mode_of(sshd.home / "f") == 0o640
