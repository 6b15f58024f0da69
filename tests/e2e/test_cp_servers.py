"""Copies against the SFTP servers that people meet, and against odd and hostile ones."""
import os
import random
import stat
import tempfile
from pathlib import Path

import pytest

from harness import IS_ROOT
from harness.sftp_servers import KINDS, faulty_sftp, sftp_server
from harness.trees import Link, make_tree, read_tree

SIZES = 0, 1, 32767, 32768, 32769, 261120, 261121, 5_000_003
FILES = {f"size-{size}": random.Random(size).randbytes(size) for size in SIZES}


def there_and_back(lab, hawser, server, tree, remote="copy"):
    make_tree(lab.work / "tree", tree)
    hawser("cp", "-rT", "tree", server.path(remote), code=0)
    assert read_tree(server.home / "copy") == tree
    hawser("cp", "-rT", server.path(remote), "back", code=0)
    assert read_tree(lab.work / "back") == tree


@pytest.mark.parametrize("kind", [*KINDS, "dropbear"])
def test_each_server(lab, hawser, kind):
    server = sftp_server(lab, kind)
    tree = {**FILES, "empty": {}, "many": {f"ü {number}": b"%d" % number for number in range(120)}}
    if kind != "rclone":
        tree["link"] = Link("size-1")
    there_and_back(lab, hawser, server, tree)

    changed = lab.work / "tree/size-32769"
    changed.write_text("shorter")
    changed.chmod(0o640)
    os.utime(changed, (1_000_000_000, 1_000_000_000))
    hawser("cp", "-p", changed, server.path("copy"), code=0)
    facts = (server.home / "copy" / changed.name).stat()
    assert (facts.st_size, facts.st_mtime) == (7, 1_000_000_000)
    assert kind == "rclone" or stat.S_IMODE(facts.st_mode) == 0o640
    assert hawser("cp", "--json", "--update", changed, server.path("copy"),
                  code=0).json("result")[0]["outcome"] == "skipped"
    assert set(os.listdir(server.home / "copy")) == set(tree)


def test_short_and_reordered_reads(lab, hawser):
    there_and_back(lab, hawser, faulty_sftp(lab, short_reads=True, reorder=True), FILES)


@pytest.mark.parametrize("excess, code", [(1, "protocol"), (-10 ** 9, "guard")])
def test_reads_that_are_too_long_or_always_empty(lab, hawser, excess, code):
    server = faulty_sftp(lab, read_excess=excess)
    make_tree(server.home, {"a": bytes(2_000_000)})
    make_tree(lab.work, {"a": "old"})
    result = hawser("cp", "--json", server.path("a"), "a", code=1)
    assert {each["error"]["code"] for each in result.json() if each.get("error")} == {code}
    assert read_tree(lab.work) == {"a": b"old"}


@pytest.mark.parametrize("faults", [dict(size_factor=0), dict(size_factor=0.5),
                                    dict(size_factor=1000), dict(attrs=14)], ids=str)
def test_the_reported_size_is_only_a_hint(lab, hawser, faults):
    server = faulty_sftp(lab, **faults)
    make_tree(server.home / "d", FILES)
    hawser("cp", "-r", server.path("d"), ".", code=0)
    assert read_tree(lab.work / "d") == FILES
    assert hawser("cp", server.path("d/size-5000003"), "-", code=0).stdout == FILES["size-5000003"]


def test_files_of_the_kernel_whose_size_is_wrong(lab, hawser, sshd):
    hawser("cp", sshd.path("/proc/version"), "down", code=0)
    hawser("cp", "/proc/version", sshd.path("up"), code=0)
    with open("/proc/version") as version:
        assert (lab.work / "down").read_text() == (sshd.home / "up").read_text() == version.read()


def test_no_limits_extension_and_a_folder_in_one_reply(lab, hawser):
    server = faulty_sftp(lab, extensions=["posix-rename"], max_data=32768, entries_per_reply=9999)
    there_and_back(lab, hawser, server, {**FILES, **{f"{i:0220}": b"" for i in range(450)}})


def test_a_drop_box(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="stat lstat fstat opendir read realpath", status=3)])
    (server.home / "in").mkdir()
    make_tree(lab.work, FILES)
    hawser("cp", *FILES, server.path("in/"), code=0)
    hawser("cp", "size-1", server.path("in/named"), code=0)
    hawser("cp", "size-1", server.path(), code=0)
    assert read_tree(server.home) == {"in": {**FILES, "named": FILES["size-1"]},
                                      "size-1": FILES["size-1"]}
    assert "permission denied" in hawser("ls", server.path("in"), code=1).err


@pytest.mark.skipif(not IS_ROOT, reason="only root can chroot")
def test_a_chroot(lab, hawser):
    # sshd wants every folder above it to be root's alone, which rules out /tmp.
    with tempfile.TemporaryDirectory(dir="/run") as jail:
        os.chmod(jail, 0o755)
        server = lab.openssh(f"ChrootDirectory {jail}", "ForceCommand internal-sftp",
                             unprivileged=True)
        home = make_tree(Path(jail, "upload"), {})
        os.chown(home, server.account.uid, server.account.gid)
        hawser("cp", "-r", make_tree(lab.work / "d", FILES), server.path("/upload"), code=0)
        hawser("cp", "-r", server.path("~/upload/*"), "back", code=0)
        assert read_tree(home / "d") == read_tree(lab.work / "back") == FILES
        assert "denied" in hawser("cp", "d/size-1", server.path("/"), code=1).err


def test_windows_paths(lab, hawser):
    server = faulty_sftp(lab, root="/C:/Users/x")
    there_and_back(lab, hawser, server, {"a": b"a", "s": {"b": b"b"}}, "/C:/Users/x/copy")
    hawser("mkdir", "-p", server.path("/C:/Users/x/p/q"), code=0)
    hawser("mv", server.path("/C:/Users/x/copy/?"), server.path("/C:/Users/x/p/q"), code=0)
    assert read_tree(server.home / "p/q") == {"a": b"a", "s": {"b": b"b"}}


def test_hostile_names_change_nothing_outside_the_target(lab, hawser):
    names = ["../escape", f"{lab.work}/escape", "s/../../escape", "", "nul\0", "..\0x"]
    server = faulty_sftp(lab, listings={"d": [(name, "file") for name in names] +
                                        [("..", "folder"), (".", "folder")]})
    make_tree(server.home, {"d": {"good": "g", "s": {}}, "escape": "bad"})
    assert "no file can have" in hawser("cp", "-r", server.path("d"), "copy", code=1).err
    assert read_tree(lab.work) == {"copy": {"good": b"g", "s": {}}}
    hawser("cp", server.path("d/*"), "copy", code=1)
    assert read_tree(lab.work) == {"copy": {"good": b"g", "s": {}}}


@pytest.mark.parametrize("to_host", [False, True])
@pytest.mark.parametrize("kinds", ["link folder", "folder link", "link file", "folder", "file"])
def test_one_name_as_both_link_and_something_else(lab, hawser, kinds, to_host):
    """The real entry is a link and is listed last; with a second run, it is in place first."""
    other = lab.openssh() if to_host else None
    root = other.home if to_host else lab.work
    make_tree(root, {"outside": {"old": "old"}, "victim": "old"})
    server = faulty_sftp(lab)
    is_file = "file" in kinds
    make_tree(server.home, {"d": {"x": Link("../victim" if is_file else "../outside")},
                            "outside": {"old": "bad", "new": "bad"}, "victim": "bad"})
    server.set_faults(listings={"d": [("x", kind) for kind in kinds.split()]})
    for _ in range(2):
        hawser("cp", "-rpT", server.path("d"), other.path("copy") if to_host else "copy")
        after = read_tree(root)
        assert after.pop("copy") is not None
        assert after == {"outside": {"old": b"old"}, "victim": b"old"}


def test_escape_codes_never_reach_the_terminal(lab, hawser):
    name = "grüße\x1b]0;owned\x07\x9b2J\u202e"
    server = faulty_sftp(lab, noise=b"\x1b]0;owned\x07\n", rules=[
        dict(on="open mkdir remove", path="*-refused", status=4, message=f"\r{name}")])
    make_tree(server.home, {"d": {name: "", f"{name}-refused": "", "link": Link(name)}})
    for words in (["cp", "-v", "-r", server.path("d"), "."], ["ls", "-l", server.path("d")],
                  ["cp", "-n", "-r", server.path("d"), "new"], ["cp", name, server.path()],
                  ["mkdir", server.path(f"{name}-refused")], ["mv", server.path(name), "host1:x"],
                  ["rm", "-v", "-r", server.path("d")]):
        screen = hawser.pty(*words).wait().out
        assert "grüße\\x1b]0;owned" in screen, words
        assert not any(code in screen for code in ("\x1b]", "\x07", "\x9b", "\u202e")), words
