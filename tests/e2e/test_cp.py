"""hawser cp as a command: what its words mean, what it prints, and how it exits."""
import base64
import os
import random
import shutil
import signal

import pytest

from harness import wait_for
from harness.sftp_servers import faulty_sftp
from harness.trees import ODD_NAMES, Link, make_tree, read_tree

BEFORE = {"f": "F", "g": "G", "d": {"x": "X", "s": {"y": "Y"}},
          "to-f": Link("f"), "to-d": Link("d")}
TARGETS = {"old": "old", "dir": {"d": {"kept": "K"}}, "to-dir": Link("dir"), "to-old": Link("old")}


@pytest.mark.parametrize("way", ["up", "down"])
def test_paths_mean_what_they_mean_to_scp(lab, hawser, sshd, way):
    cases = ["f new", "f old", "f dir", "f dir/", "f .", "f to-dir", "f to-old", "to-f new",
             "f g dir", "f g old", "f no/new", "f gone dir", "d dir", "-r f new", "-r d new",
             "-r d dir", "-r d/ dir", "-r d/. dir", "-r d old", "-r to-d dir", "-r d f to-dir"]
    (sources, from_host), (targets, to_host) = ((lab.work, ""), (sshd.home, sshd.path()))[
        ::1 if way == "up" else -1]
    make_tree(sources / "s", BEFORE)
    lab.configure(f"ControlPath {lab.folder}/master")
    lab.tool("ssh").start("-MN", sshd.alias)
    wait_for((lab.folder / "master").exists)
    for case in cases:
        *words, target = case.split()
        words = [word if word == "-r" else f"{from_host}s/{word}" for word in words]
        seen = []
        for program in lab.tool("scp"), lambda *rest: hawser("cp", *rest):
            shutil.rmtree(targets / "t", ignore_errors=True)
            make_tree(targets / "t", TARGETS)
            succeeded = program(*words, f"{to_host}t/{target}").code == 0
            seen.append((succeeded, read_tree(targets / "t")))
        assert seen[1] == seen[0], case


def test_globs_and_tildes(lab, hawser, sshd):
    make_tree(sshd.home, {"a.log": "a", "b.log": "b", ".c.log": "c", "x[1]": "x", "x1": "1",
                          "d": {"e": "e"}})
    hawser("cp", sshd.path("~/*.log"), sshd.path(f"~{sshd.user}/d/e"), ".", code=0)
    hawser("cp", "--literal", sshd.path("x[1]"), ".", code=0)
    assert read_tree(lab.work) == {"a.log": b"a", "b.log": b"b", "e": b"e", "x[1]": b"x"}
    assert "*.none" in hawser("cp", sshd.path("*.none"), ".", code=1).err
    hawser("cp", sshd.path("*.log"), "e", code=1)
    assert (lab.work / "e").read_text() == "e"
    hawser("cp", "e", sshd.path("~"), code=0)
    hawser("cp", "e", sshd.path(f"~{sshd.user}/d/*"), code=0)
    assert (sshd.home / "e").exists() and (sshd.home / "d/*").exists()


def test_any_bytes_in_names(lab, hawser, sshd):
    tree = {name: os.fsencode(name) for name in ODD_NAMES}
    make_tree(lab.work / "d", tree)
    results = hawser("cp", "--json", "-r", "d", sshd.path(), code=0).json("result")
    assert sorted(base64.b64decode(each["source_base64"]) if "source_base64" in each else
                  each["source"].encode() for each in results) == sorted(
        b"d/" + name for name in tree.values())
    (lab.work / "named").mkdir()
    hawser("cp", "--literal", *(sshd.path(f"d/{name}") for name in tree), "named", code=0)
    assert read_tree(sshd.home / "d") == read_tree(lab.work / "named") == tree


def test_standard_input_and_output(lab, hawser, sshd):
    data = random.randbytes(3_000_001)
    hawser("cp", "-", sshd.path("big"), input=data, code=0)
    hawser("cp", "-", sshd.path("empty"), input=b"", code=0)
    make_tree(sshd.home, {"small": "tail"})
    names = map(sshd.path, ["big", "empty", "small"])
    assert hawser("cp", *names, "-", code=0).stdout == data + b"tail"
    assert hawser("cp", sshd.path("gone"), "-", code=1).stdout == b""
    hawser("cp", "-", sshd.path(), input=b"x", code=1)
    assert lab.tool("sh")("-c", f"hawser cp {sshd.alias}:big - | head -c 1", code=0).err == ""
    with open("/dev/full", "wb") as full:
        assert "space" in hawser("cp", sshd.path("small"), "-", stdout=full, code=1).err


def test_between_hosts_and_from_several(lab, hawser):
    one, two = lab.openssh(), lab.openssh()
    tree = {"a": b"a", "s": {"b": random.randbytes(700_000), "l": Link("b")}}
    make_tree(one.home, {"d": tree, "f": "f"})
    make_tree(lab.work, {"here": "h"})
    hawser("cp", "-r", one.path("d"), two.path("copy"), code=0)
    assert read_tree(two.home / "copy") == tree
    hawser("cp", "here", one.path("f"), two.path("copy/a"), two.path(), code=0)
    assert read_tree(two.home) == {"copy": tree, "here": b"h", "f": b"f", "a": b"a"}


def test_many_hosts(lab, hawser):
    one, two = lab.openssh(), lab.openssh()
    down = lab.alias(one, "down", Port=lab.free_port())
    both = f"{one.alias},{two.alias}"
    make_tree(lab.work, {"d": {"a": "a"}})
    said = hawser("cp", "-r", "-H", both, "d", ":", code=0).err
    assert "copied 2 files" in said and "2 hosts: 2 succeeded" in said
    hawser("cp", "-H", both, "--parallel", 1, "-", ":d/in", input=b"piped", code=0)
    expected = {"a": b"a", "in": b"piped"}
    result = hawser("cp", "--json", "-H", f"{both},{down}", "--failed-to", "failed", ":d/*",
                    "logs/today", code=1)
    assert read_tree(lab.work / "logs/today") == {one.alias: expected, two.alias: expected}
    assert (lab.work / "failed").read_text().split() == [down]
    assert [each["host"] for each in result.json("error")] == [down]
    summary = result.json()[-1]
    assert (summary["copied"], summary["hosts"], summary["hosts_failed"]) == (4, 3, 1)
    for _ in range(2):
        hawser("cp", "-rT", "-H", both, ":d", "nightly", code=0)
        assert read_tree(lab.work / "nightly") == {one.alias: expected, two.alias: expected}


def test_excludes_and_dry_run(lab, hawser, sshd):
    make_tree(lab.work, {"d": {"a.c": "a", "a.o": "", ".git": {"x": ""}, "s": {"b.o": "", "t": ""}},
                         "list": "\ufeff# junk\r\n\r\n.git/ \r\n s/t"})
    words = "-r", "--exclude", "*.o", "--exclude-from", "list", "d", sshd.path()
    planned = hawser("cp", "-n", *words, code=0)
    assert "d/a.c -> " in planned.out and "would copy 1 file, 1 B" in planned.err
    assert read_tree(sshd.home) == {}
    hawser("cp", *words, code=0)
    assert read_tree(sshd.home) == {"d": {"a.c": b"a", "s": {}}}


def test_json_and_a_partial_failure(lab, hawser, sshd):
    make_tree(lab.work, {"d": {"a": "12345", "l": Link("a")}})
    result = hawser("cp", "--json", "-r", "gone", "d", sshd.path(), code=1)
    assert {each["source"]: (each["outcome"], each["error"] and each["error"]["code"])
            for each in result.json("result")} == {
        "gone": ("failed", "not_found"), "d/a": ("copied", None), "d/l": ("copied", None)}
    summary = result.json()[-1]
    assert [summary[key] for key in ("type", "copied", "failed", "bytes")] == ["summary", 2, 1, 5]
    assert (result.err, result.json("error")) == ("", [])
    complaint, totals = hawser("cp", "-r", "gone", "d", sshd.path(), code=1).err.splitlines()
    assert "gone" in complaint and totals.endswith("1 failed")
    quiet = hawser("cp", "d/a", sshd.path(), code=0)
    assert (quiet.out, quiet.err) == ("", "")


def test_progress_on_a_terminal_and_an_interrupt(lab, hawser, sshd):
    make_tree(lab.work, {"big": bytes(20_000_000), "small": "s"})
    make_tree(sshd.home, {"big": "old"})
    terminal = hawser.pty("cp", "--limit-rate", "500K", "big", sshd.path())
    terminal.expect(r"\[[#-]+\] +\d+%  [\d.]+ \w+  [\d.]+ \w+/s  [^\r]* left  0/1 files")
    terminal.signal(signal.SIGINT)
    assert terminal.wait().code == 1 and (sshd.home / "big").read_text() == "old"
    assert "copied 1 file, 1 B in" in hawser.pty("cp", "small", sshd.path()).wait().out
    assert hawser.pty("cp", "-q", "small", sshd.path()).wait().out == ""


def test_timeout(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="read", before="hang")])
    make_tree(server.home, {"a": "a"})
    result = hawser("cp", "--json", "--timeout", 0.3, server.path("a"), ".", code=1)
    assert "timeout" in [each["error"]["code"] for each in result.json() if each.get("error")]
    assert read_tree(lab.work) == {}


@pytest.mark.parametrize("words, said", [
    (["a"], "a target"),
    (["a", "host"], "DEST:PATH"),
    (["a", "host:", "-r"], "before the first path"),
    (["-", "a", "host:"], "only source"),
    (["--json", "host:a", "-"], "standard output"),
    (["-T", "a", "b", "host:"], "one source"),
    (["-H", "x,y", "a", "host:"], ":PATH"),
    (["--hosts", "-", "-", ":a"], "standard input"),
    (["one:log", "two:var/log", "."], "overwrite"),
    (["--channels", "9", "a", "host:"], "siblings"),
])
def test_usage_errors(hawser, words, said):
    assert said in hawser("cp", *words, code=2).err


def test_progress_says_that_it_is_still_connecting(lab, hawser, sshd):
    relay = lab.relay(sshd)
    relay.stall()
    hawser.pty("cp", f"{relay.alias}:file", ".").expect("connecting")


def test_an_interrupt_on_many_hosts_is_told_once(lab, hawser, sshd):
    lab.alias(sshd, "web*")
    (sshd.home / "big").write_bytes(bytes(8_000_000))
    terminal = hawser.pty("cp", "--limit-rate", "1M", "-H", "web[1-3]", ":big", "fetched")
    terminal.expect(r"\] +[1-9]\d*%")
    terminal.send("\3")
    result = terminal.wait()
    assert result.code == 1 and result.out.count("cancelled") == 1 and "--resume" in result.out


def test_input_for_many_hosts_is_kept_where_tmpdir_says(hawser, sshd):
    assert "TMPDIR" in hawser("cp", "-H", sshd.alias, "-", ":file", input="x", code=1,
                              env={"TMPDIR": "missing"}).err


def test_patterns_on_two_hosts_that_match_one_name_are_a_failure(lab, hawser):
    one, other = lab.openssh(), lab.openssh()
    make_tree(one.home, {"app.log": "1", "one.log": "1"})
    make_tree(other.home, {"other.log": "2"})
    hawser("cp", one.path("*.log"), other.path("*.log"), ".", code=0)
    make_tree(other.home, {"app.log": "2"})
    said = hawser("cp", one.path("*.log"), other.path("*.log"), ".", code=1).err
    assert said.count("has replaced") == 1 and "app.log" in said
