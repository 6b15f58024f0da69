"""Host keys: known_hosts in all its forms, pins and revocations."""
import pytest

from harness import make_key, public_key
from harness.logins import Askpass, failure


@pytest.fixture
def stranger(lab):
    return lab.openssh(trusted=False)


@pytest.fixture
def other_key(lab):
    return public_key(make_key(lab.work / "other"))


def name_of(server):
    return f"[{server.address}]:{server.port}"


def fingerprint(lab, server, index=0):
    return lab.tool("ssh-keygen")("-lf", server.host_key_files[index], code=0).out.split()[1]


def test_lines_mean_what_they_do_to_ssh(lab, hawser, stranger, other_key):
    name, key, port = name_of(stranger), stranger.host_keys[0], stranger.port
    for text, code in [
        (f"# a comment\n\n  a,{name},b\t{key} remark", None),
        (f"[127.0.0.?]:* {key}\n", None),
        (f"{name} {other_key}\n{name} {key}\n", None),
        (f"127.0.0.1 {key}\n", None),
        (f"junk\n{name} ssh-new AAAA!\n@odd {name} {other_key}\n{name} {key}\n", None),
        (f"@revoked * {other_key}\n{name} {key}\n", None),
        (f"[*]:*,!{name} {key}\n", "host_key_unknown"),
        (f"[127.0.0.1]:{port + 1} {key}\n127.0.0.1 {other_key}\n", "host_key_unknown"),
        (f"#{name} {key}\n", "host_key_unknown"),
        (f"{name} {other_key}\n127.0.0.1 {key}\n", "host_key_changed"),
        (f"{name} {key}\n@revoked * {key}\n", "host_key_revoked"),
        (f"@revoked {name} {key}\n{name} {key}\n", "host_key_revoked"),
        (f"@cert-authority * {key}\n", "unsupported"),
    ]:
        lab.known_hosts.write_text(text)
        result, = hawser("exec", "--json", stranger.alias, "true").json("result")
        assert (result["error"] or {}).get("code") == code, text
        theirs = lab.tool("ssh")("-o", "BatchMode=yes", "-o", "KexAlgorithms=curve25519-sha256",
                                 stranger.alias, "true")
        assert theirs.code == (255 if code else 0), text


def test_files_as_people_save_them(lab, hawser, stranger):
    lab.known_hosts.write_text(f"\ufeff{name_of(stranger)} {stranger.host_keys[0]}\r\n")
    hawser("exec", stranger.alias, "true", code=0)


def test_hashed_names_several_files_and_an_alias(lab, hawser, stranger):
    (lab.work / "second").write_text(f"alias {stranger.host_keys[0]}\n")
    lab.tool("ssh-keygen")("-H", "-f", "second", code=0)
    for files in "UserKnownHostsFile=missing second", "GlobalKnownHostsFile=second":
        assert failure(hawser, "-o", files, stranger.alias)["code"] == "host_key_unknown"
        hawser("exec", "-o", files, "-o", "HostKeyAlias=Alias", stranger.alias, "true", code=0)


@pytest.mark.parametrize("mode", ["yes", "ask", "accept-new", "no", "off"])
def test_each_mode(lab, hawser, stranger, other_key, mode):
    arguments = "-o", f"StrictHostKeyChecking={mode}", "-o", "HashKnownHosts=no", stranger.alias
    if mode in ("yes", "ask"):
        error = failure(hawser, *arguments)
        assert error["code"] == "host_key_unknown"
        assert fingerprint(lab, stranger) in error["message"]
        assert lab.known_hosts.read_text() == "" and "publickey" not in stranger.log
    else:
        assert "added" in hawser("exec", *arguments, "true", code=0).err
        assert lab.known_hosts.read_text() == f"{name_of(stranger)} {stranger.host_keys[0]}\n"
    askpass = Askpass(lab, "yes")
    lab.known_hosts.write_text(f"\n{name_of(stranger)} {other_key}\n")
    error = failure(hawser, *arguments)
    assert error["code"] == "host_key_changed" and "known_hosts:2" in error["message"]
    assert askpass.asked == []


def test_a_key_of_a_new_type_is_a_change(lab, hawser, stranger):
    old = public_key(make_key(lab.work / "old", "ecdsa"))
    lab.known_hosts.write_text(f"{name_of(stranger)} {old}\n")
    error = failure(hawser, "-o", "StrictHostKeyChecking=accept-new", stranger.alias)
    assert error["code"] == "host_key_changed"


def test_added_lines_suit_ssh(lab, hawser, stranger, other_key):
    lab.known_hosts.write_text(f"unfinished {other_key}")
    accept = "-o", "StrictHostKeyChecking=accept-new"
    hawser("exec", *accept, "-o", "HashKnownHosts=yes", stranger.alias, "true", code=0)
    assert lab.known_hosts.read_text().startswith(f"unfinished {other_key}\n|1|")
    lab.tool("ssh-keygen")("-f", lab.known_hosts, "-F", name_of(stranger), code=0)
    hawser("exec", *accept, "-o", "UserKnownHostsFile=new/hosts", stranger.alias, "true", code=0)
    assert (lab.work / "new").stat().st_mode & 0o777 == 0o700
    result = hawser("exec", *accept, "-o", "UserKnownHostsFile=a/b/c", stranger.alias, "true")
    assert result.code == 0 and "cannot add the host key" in result.err


def test_the_person_is_asked_once_for_each_name(lab, hawser, stranger):
    for answer in "no", None, "SHA256:another":
        Askpass(lab, answer, "no")
        assert failure(hawser, stranger.alias)["code"] == "host_key_unknown"
    askpass = Askpass(lab, "y", fingerprint(lab, stranger))
    for option in "BatchMode=yes", "StrictHostKeyChecking=yes":
        assert failure(hawser, "-o", option, stranger.alias)["code"] == "host_key_unknown"
    hosts = [lab.alias(stranger, RekeyLimit=f"{number}G") for number in range(1, 5)]
    hawser("exec", "-H", ",".join(hosts), "true", code=0)
    assert len(askpass.asked) == 2 and fingerprint(lab, stranger) in askpass.asked[0]
    assert len(lab.known_hosts.read_text().splitlines()) == 1


@pytest.mark.parametrize("index", range(3))
def test_the_known_type_of_several_is_negotiated(lab, hawser, index):
    sshd = lab.openssh(trusted=False, host_key_kinds=["ed25519", "ecdsa", "rsa"])
    hawser("exec", sshd.alias, "true", env={"HAWSER_HOST_KEY": sshd.host_keys[index]}, code=0)
    lab.known_hosts.write_text(f"{name_of(sshd)} {sshd.host_keys[index]}\n")
    hawser("exec", sshd.alias, "true", code=0)


def test_a_pin_is_the_only_trust(lab, hawser, sshd, other_key):
    error = failure(hawser, "-o", "StrictHostKeyChecking=no", sshd.alias,
                    env={"HAWSER_HOST_KEY": other_key})
    assert error["code"] == "host_key_changed"
    pin = {"HAWSER_HOST_KEY": f"{other_key}\n{fingerprint(lab, sshd)}"}
    lab.known_hosts.write_text(f"{name_of(sshd)} {other_key}\n")
    hawser("exec", sshd.alias, "true", env=pin, code=0)
    lab.known_hosts.write_text(f"@revoked * {sshd.host_keys[0]}\n")
    assert failure(hawser, sshd.alias, env=pin)["code"] == "host_key_revoked"


@pytest.mark.parametrize("form", ["text", "key", "sha1", "sha256"])
def test_revoked_host_keys(lab, hawser, sshd, other_key, form):
    def revoke(*keys):
        lines = "".join(f"{'' if form == 'text' else form + ': '}{key}\r\n" for key in keys)
        (lab.work / ("list" if form == "text" else "spec")).write_text(f"# keys\n{lines}")
        if form != "text":
            lab.tool("ssh-keygen")("-k", "-f", "list", "spec", code=0)
    arguments = "-o", "RevokedHostKeys=list", sshd.alias
    assert "RevokedHostKeys" in failure(hawser, *arguments)["message"]
    revoke(other_key)
    hawser("exec", *arguments, "true", code=0)
    revoke(other_key, sshd.host_keys[0])
    assert failure(hawser, *arguments)["code"] == "host_key_revoked"
    (lab.work / "list").write_bytes((lab.work / "list").read_bytes()[:-70] + b"\nx")
    assert failure(hawser, *arguments)["code"] == "config"


def test_no_host_authentication_for_localhost(lab, hawser, stranger):
    hawser("exec", "-o", "NoHostAuthenticationForLocalhost=yes", stranger.alias, "true", code=0)
    assert lab.known_hosts.read_text() == ""


def test_required_rsa_size(lab, hawser):
    sshd = lab.openssh(host_key_kinds=["rsa"])
    assert "RequiredRSASize" in failure(hawser, "-o", "RequiredRSASize=4096", sshd.alias)["message"]


def test_libssh_opens_no_file_of_its_own(lab, sshd):
    lab.tool("strace")("-f", "-e", "trace=%file", "-o", "trace", "hawser", "exec", "--no-pool",
                       "-F", lab.config, "-o", "GlobalKnownHostsFile=none", sshd.alias, "true",
                       env={"ASAN_OPTIONS": "detect_leaks=0"}, code=0)
    trace = (lab.work / "trace").read_text()
    assert "test_key" in trace
    assert not [name for name in ("/etc/ssh", "/etc/libssh", "/.ssh/id_") if name in trace]
