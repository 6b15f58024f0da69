"""hawser ls, mkdir, mv and rm."""
import base64
import os
import re
import signal
import stat

import pytest

from harness import wait_for
from harness.servers import SFTP_SERVER
from harness.sftp_servers import KINDS, faulty_sftp, sftp_server
from harness.trees import ODD_NAMES, Link, make_tree, read_tree


def lines(result):
    return result.out.splitlines()


@pytest.mark.parametrize("kind", KINDS)
def test_all_four_on_each_server(lab, hawser, kind):
    server = sftp_server(lab, kind)
    at, home = server.path, server.home
    hawser("mkdir", "-p", at("top/a/b"), at("~/top/c"), at("top/a"), code=0)
    assert "it exists" in hawser("mkdir", at("top"), code=1).err
    many = {f"f{number:03}": b"" for number in range(350)}
    make_tree(home / "top", {"c": many, "one.txt": "1", "two.txt": "22"})
    assert lines(hawser("ls", at("top/c"), code=0)) == list(many)
    [entry] = hawser("ls", "--json", at("top/two.txt"), code=0).json()
    assert (entry["kind"], entry["size"], entry["path"]) == ("file", 2, "top/two.txt")

    hawser("mv", at("top/*.txt"), at("top/a/b"), code=0)
    hawser("mv", at("top/a/b/two.txt"), at("top/a/b/one.txt"), code=0)
    hawser("mv", at("top/a/b/one.txt"), at("top/a/b/"))
    assert read_tree(home / "top/a") == {"b": {"one.txt": b"22"}}
    assert "-r" in hawser("rm", at("top/a/b"), code=1).err
    make_tree(home, {"keep": {"file": "kept"}, "top": {"out": Link(str(home / "keep"))}})
    if kind == "rclone":  # it hides links
        (home / "top/out").unlink()
    hawser("rm", "-r", at("top"), code=0)
    assert not (home / "top").exists() and read_tree(home / "keep") == {"file": b"kept"}


@pytest.mark.parametrize("kind", ["internal-sftp", "asyncssh", "proftpd"])
def test_a_named_link_is_never_taken_for_what_it_leads_to(lab, hawser, kind):
    server = sftp_server(lab, kind)
    make_tree(server.home / "t", {"d": {"f": "kept"}, "a": "a", "to-d": Link("d"),
                                  "to-f": Link("d/f"), "also": Link("d/f")})
    assert hawser("ls", "-ld", server.path("t/to-d"), code=0).out.startswith("l")
    links = {"out": "../../../x", "root": "/etc", "in": "x/y", "up": ".."}
    make_tree(server.home / "t/links", {name: Link(text) for name, text in links.items()})
    for path in "t/links", server.home / "t/links":
        listed = hawser("ls", "--json", server.path(path), code=0).json("result")
        assert {each["name"]: each["link_target"] for each in listed} == links
    hawser("rm", "-r", server.path("t/to-d"), code=0)
    for source, target in ("t/to-f", "t/new"), ("t/a", "t/also"):
        hawser("mv", server.path(source), server.path(target), code=int(kind == "proftpd"))
    assert read_tree(server.home / "t/d") == {"f": b"kept"}
    assert not (server.home / "t/to-d").is_symlink()


def test_ls_forms(hawser, sshd):
    at = sshd.path
    make_tree(sshd.home, {"d": {"b": "12345", ".hid": "", "sub": {"x": ""}, "up": Link("..")},
                          "e": {}, "to-d": Link("d"), "broken": Link("nowhere")})
    (sshd.home / "d/b").chmod(0o4750)
    os.utime(sshd.home / "d/b", (0, 86400 * 365))
    assert lines(hawser("ls", at(), code=0)) == ["broken", "d", "e", "to-d"]
    assert lines(hawser("ls", "-a", at("to-d"), code=0)) == [".hid", "b", "sub", "up"]
    assert lines(hawser("ls", "-r", at("~/d/"), code=0)) == ["d/b", "d/sub", "d/up", "d/sub/x"]
    assert lines(hawser("ls", at("d/sub"), at("e"), at("broken"), code=0)) == ["d/sub/x", "broken"]
    assert lines(hawser("ls", "-d", at("*/"), code=0)) == ["d/", "e/", "to-d/"]
    long = lines(hawser("ls", "-l", at("d"), env={"TZ": "UTC"}, code=0))
    assert re.fullmatch(rf"-rwsr-x--- {sshd.user} +\S+ +5 1971-01-01 00:00 b", long[0])
    assert long[2].startswith("l") and long[2].endswith("up -> ..")
    assert lines(hawser("ls", "-l", sshd.user, "-a", at("d/sub"), code=0)) == ["x"]

    result = hawser("ls", "--json", at("gone"), at("broken"), code=1)
    missing, link = result.json("result")
    assert (missing["outcome"], missing["error"]["code"]) == ("failed", "not_found")
    assert (link["kind"], link["link_target"], link["error"]) == ("link", "nowhere", None)
    assert result.json()[-1] == {"type": "summary", "succeeded": 1, "failed": 1}


def test_patterns_match_what_bash_matches(lab, hawser, sshd):
    make_tree(sshd.home / "t", {"a1": "", "a2": "", ".a3": "", "é": "", "a b": "", "b[1]": "",
                                "d": {"x.c": "", "y.h": ""}, "e": {"x.c": "", "f": {"x.c": ""}},
                                "l": Link("d"), "dead": Link("none"), "lf": Link("a1")})
    patterns = ["t/*", "t/.a*", "t/?", "t/a[!1]", "t/*/x.c", "t/*/*/*", "t/{d,e}/*.[ch]",
                r"t/a\ b", r"t/b\[1\]", "t/b[1]", "t/[[:lower:]][0-9]", "t/*/", "t/d/../a?"]
    for pattern in patterns:
        expected = lab.tool("bash")("-c", f"printf '%s\\n' {pattern}", cwd=sshd.home, code=0)
        assert lines(hawser("ls", "-d", sshd.path(pattern), code=0)) == sorted(lines(expected))
    assert lines(hawser("ls", sshd.path(f"~{sshd.user}/t/d/*.c"), code=0)) == [
        f"{sshd.home}/t/d/x.c"]
    assert "t/*.none" in hawser("ls", sshd.path("t/*.none"), code=1).err
    assert "t/lost" in hawser("ls", sshd.path("t/{a1,lost}"), code=1).err
    assert "no such user" in hawser("ls", sshd.path("~nobody-here"), code=1).err
    assert "1024 alternatives" in hawser("ls", sshd.path("{a,b}" * 40), code=1).err


def test_any_bytes_in_names(hawser, sshd):
    hawser("mkdir", "-p", *(sshd.path(f"d/{name}") for name in ODD_NAMES), code=0)
    assert sorted(os.listdir(sshd.home / "d")) == sorted(ODD_NAMES)
    exact = sorted(map(os.fsencode, ODD_NAMES))
    assert hawser("ls", "-0", sshd.path("d"), code=0).stdout.split(b"\0")[:-1] == exact
    assert [base64.b64decode(each["name_base64"]) if "name_base64" in each else
            each["name"].encode()
            for each in hawser("ls", "--json", sshd.path("d"), code=0).json("result")] == exact
    shown = hawser("ls", "-l", sshd.path("d"), code=0)
    assert len(lines(shown)) == len(ODD_NAMES) and "grüße-日本語" in shown.out
    assert b"\x1b" not in shown.stdout
    hawser("mkdir", sshd.path("e"), code=0)
    hawser("mv", sshd.path("d/*"), sshd.path("e"), code=0)
    hawser("rm", "-r", "--literal", sshd.path("e/*"), code=0)
    assert set(os.listdir(sshd.home / "e")) == set(ODD_NAMES) - {"*"}


def test_mkdir_modes_and_failures(lab, hawser):
    server = lab.openssh(unprivileged=True)
    at = server.path
    make_tree(server.home, {"file": "", "shut": {}})
    (server.home / "shut").chmod(0o555)
    hawser("mkdir", "-p", "-m", "777", at("a//b/"), code=0)
    assert stat.S_IMODE((server.home / "a/b").stat().st_mode) == 0o777
    assert "-p" in hawser("mkdir", at("x/y"), code=1).err
    results = hawser("mkdir", "--json", "-p", at("file"), at("shut/x/y"), at("a"), at("new"),
                     code=1).json("result")
    assert {each["path"]: each["error"]["code"] if each["error"] else each["outcome"]
            for each in results} == {"file": "exists", "shut/x/y": "permission", "a": "skipped",
                                     "new": "created"}


def test_mv_loses_nothing(hawser, sshd):
    at = sshd.path
    tree = {"a": {"x": b"a"}, "b": {"x": b"b"}, "to": {}, "f": b"f", "g": b"g"}
    make_tree(sshd.home, tree)
    hawser("mv", "-n", at("f"), at("g"), code=0)
    assert "not a folder" in hawser("mv", at("?/x"), at("g"), code=1).err
    assert "not a folder" in hawser("mv", at("f"), at("missing/"), code=1).err
    assert "in the way" in hawser("mv", "-T", at("a"), at("b"), code=1).err
    assert "-T" in hawser("mv", "-T", at("[fg]"), at("new"), code=1).err
    hawser("mv", at("f"), at("g"), at("~nobody-here"), code=1)
    assert read_tree(sshd.home) == tree
    assert "same name" in hawser("mv", at("?/x"), at("to"), code=1).err
    assert read_tree(sshd.home) == {**tree, "a": {}, "to": {"x": b"a"}}


def test_mv_without_posix_rename(lab, hawser):
    server = faulty_sftp(lab, extensions=[])
    make_tree(server.home, {"a": "a", "b": "b"})
    assert "remove it first" in hawser("mv", server.path("a"), server.path("b"), code=1).err
    hawser("mv", server.path("a"), server.path("c"), code=0)
    assert read_tree(server.home) == {"b": b"b", "c": b"a"}


def test_rm_spares_what_it_should(lab, hawser):
    server = lab.openssh(unprivileged=True)
    at = server.path
    make_tree(server.home, {"t": {"a": {"shut": {"in": ""}, "f": ""}, "b": {"g": ""}},
                            "link": Link("t")})
    for folder, mode in ("t", 0o777), ("t/a", 0o777), ("t/b", 0o777), ("t/a/shut", 0o555):
        (server.home / folder).chmod(mode)
    before = read_tree(server.home)
    for path in "", "~", "~/", ".", "t/..", "t/a/./":
        assert "never removed" in hawser("rm", "-rf", at(path), code=1).err
    hawser("rm", "-r", at("link/"), code=1)
    hawser("rm", at("gone"), code=1)
    hawser("rm", "-f", at("gone"), at("*.gone"), code=0)
    assert read_tree(server.home) == before
    [complaint] = hawser("rm", "-r", at("link"), at("t"), code=1).err.splitlines()
    assert complaint.endswith("cannot remove t/a/shut/in: permission denied")
    assert read_tree(server.home) == {"t": {"a": {"shut": {"in": b""}}}}


def test_rm_never_takes_the_root(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="*", status=3)])
    assert "never removed" in hawser("rm", "-rf", server.path("//"), code=1).err
    assert [each for each in server.requests() if each[1] != "limits"] == []


def test_wide_and_deep_trees(hawser, sshd):
    deep = {}
    for _ in range(100):
        deep = {"d": deep, "f": ""}
    make_tree(sshd.home / "t", {**{f"w{i}": {"x": {"y": ""}} for i in range(700)}, "deep": deep})
    expected = {str(path.relative_to(sshd.home)) for path in (sshd.home / "t").rglob("*")}
    assert sorted(lines(hawser("ls", "-r", sshd.path("t"), code=0))) == sorted(expected)
    hawser("rm", "-r", sshd.path("t"), sshd.path("t/w1"))
    assert read_tree(sshd.home) == {}
    os.makedirs(sshd.home / ("d/" * 300))
    for command in "ls", "rm":
        assert "256 deep" in hawser(command, "-r", sshd.path("d"), code=1).err


def test_many_hosts(lab, hawser):
    one, two = lab.openssh(), lab.openssh()
    down = lab.alias(one, "down", Port=lab.free_port())
    both = f"{one.alias},{two.alias}"
    assert "2 hosts: 2 succeeded" in hawser("mkdir", "-H", both, "-p", ":a/b", code=0).err
    hawser("mv", "-H", both, ":a/b", ":a/c", code=0)
    expected = [f"{one.alias}: c", f"{two.alias}: c"]
    assert sorted(lines(hawser("ls", "-H", both, ":a", code=0))) == expected
    assert sorted(lines(hawser("ls", one.path("a"), two.path("a"), code=0))) == expected
    result = hawser("rm", "-r", "--json", "-H", f"{one.alias},{down},{two.alias}", "--parallel", 1,
                    "--max-failures", 1, "--failed-to", "failed", ":a", code=1)
    assert [(each["host"], each["error"]["code"]) for each in result.json("error")] == [
        (down, "connect")]
    assert result.json("result")[-1]["outcome"] == "not_started"
    assert (lab.work / "failed").read_text().split() == [down, two.alias]
    assert not (one.home / "a").exists() and (two.home / "a").exists()


def test_ways_to_name_a_host(lab, hawser):
    server = lab.openssh(address="::1")
    make_tree(server.home, {"a b": {"x": ""}})
    url = f"{server.user}@[::1]:{server.port}"
    for words in (["-P", server.port, f"{server.user}@[::1]:a b"], [f"scp://{url}/a%20b"],
                  [f"ssh://{url}:a b"], [f"sftp://{url}/{server.home}/a b"]):
        assert hawser("ls", "-i", lab.key, *words, code=0).out == "x\n"


@pytest.mark.parametrize("words, said", [
    (["ls"], "DEST:PATH"),
    (["rm", "dir/a:b"], "not a remote path"),
    (["rm", "host:a", "-r"], "before the first path"),
    (["mv", "one:a", "two:b"], "one host"),
    (["mv", "one:a"], "a target"),
    (["mkdir", "-m", "rwx", "host:a"], "octal"),
    (["ls", "-H", "a,b", "host:a"], ":PATH"),
    (["ls", "scp://host/%00"], "escape"),
])
def test_usage_errors(hawser, words, said):
    assert said in hawser(*words, code=2).err


def test_timeout_and_interrupt(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="opendir", before="hang")])
    [failure] = hawser("ls", "--json", "--timeout", 0.2, server.path(), code=1).json()
    assert failure["error"]["code"] == "timeout"
    server.set_faults(rules=[dict(on="mkdir", before="hang")])
    running = hawser.start("mkdir", server.path("a"))
    wait_for(lambda: server.requests("mkdir"))
    running.signal(signal.SIGINT)
    assert running.wait().code == 1 and "cancelled" in running.err


def test_a_closed_pipe_ends_ls_quietly(lab, sshd):
    make_tree(sshd.home, {f"{number:0200}": "" for number in range(1000)})
    result = lab.tool("sh")("-c", f"hawser ls -r {sshd.alias}: | head -1", code=0)
    assert (len(lines(result)), result.err) == (1, "")


def test_noise_from_the_login_shell_is_skipped(lab, hawser):
    server = lab.openssh(f"Subsystem sftp seq 5000; {SFTP_SERVER}")
    make_tree(server.home, {"a": ""})
    result = hawser("ls", server.path(), code=0)
    assert (result.out, result.err) == ("a\n", "")


@pytest.mark.parametrize("line, said", [
    ("ForceCommand echo This account is locked", 'it said "This account is locked"'),
    ("Subsystem sftp /no/such/sftp-server", "check the account's shell, and Subsystem"),
    ("ForceCommand yes", "64 KiB"),
])
def test_a_server_without_sftp(lab, hawser, line, said):
    server = lab.openssh(line)
    [complaint] = hawser("ls", server.path(), code=1).err.splitlines()
    assert said in complaint and server.alias in complaint


def test_listings_of_odd_servers(lab, hawser):
    server = faulty_sftp(lab, entries_per_reply=10_000, reorder=True)
    names = [f"{number:040}" for number in range(1600)]
    make_tree(server.home, {"d": dict.fromkeys(names, ""), "e": {"x": {"y": ""}}})
    assert lines(hawser("ls", server.path("d"), code=0)) == names
    server.set_faults(entries_per_reply=1, attrs=0)
    assert lines(hawser("ls", "-l", server.path("e"), code=0))[0].startswith("??????????")
    server.set_faults(attrs=1, rules=[dict(on="lstat", path="e/x", status=3)])
    assert "cannot examine e/x" in hawser("ls", "-r", server.path("e"), code=1).err
    server.set_faults(endless_listing="..")
    assert "sftp-replies" in hawser("ls", "--guard", "sftp-replies=9", server.path("e"), code=1).err


def test_a_hostile_listing_cannot_widen_rm(lab, hawser):
    invented = [("../safe", "folder"), ("../safe/file", "file"), ("", "folder"), ("x\0", "file"),
                ("..", "folder"), ("link", "folder")]
    server = faulty_sftp(lab, listings={"d": invented})
    make_tree(server.home, {"safe": {"file": "1"}, "d": {"link": Link("../safe"), "x": ""}})
    assert "4 names that no file can have" in hawser("rm", "-r", server.path("d"), code=1).err
    assert read_tree(server.home) == {"safe": {"file": b"1"}, "d": {}}
