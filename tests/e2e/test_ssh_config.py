"""ssh_config and destinations: the answers of ssh, or an error for what cannot be honoured."""
import random
import resource
import shutil
import socket
import struct
from base64 import b64encode
from pathlib import Path

import pytest

from harness import make_key, public_key

CORPUS = sorted((Path(__file__).parents[1] / "fuzz/corpus/ssh_config").iterdir())
DESTINATIONS = ["web1", "web2", "bob@web2", "db1", "ssh://ann@other:2200", "::1", "a@b@Host"]
# Defaults that follow from how an ssh was built, or from what Hawser does not do.
BUILD_DEFAULTS = {"forwardx11trusted", "updatehostkeys", "identityfile", "globalknownhostsfile"}
# We print a list of algorithms as it was written, and ssh after applying its +, - or ^.
BUILD_DEFAULTS |= {"ciphers", "macs", "kexalgorithms", "hostkeyalgorithms",
                   "pubkeyacceptedalgorithms"}
# ssh prints these only when they are set, so a line that is missing on either side is a fault.
OPTIONAL = {"proxyjump", "proxycommand", "hostkeyalias", "remotecommand", "identityagent",
            "sendenv", "setenv", "localforward", "remoteforward", "dynamicforward",
            "certificatefile", "preferredauthentications", "bindaddress"}


@pytest.fixture
def routes(lab):
    program = lab.program("routes")
    return lambda *arguments, **options: program(*arguments, code=0, **options).json()


def settings(result):
    found = {}
    for line in result.out.splitlines():
        keyword, _, value = line.partition(" ")
        # ssh also lists a forward to a socket as a dynamic one, which it is not.
        if not line.startswith("dynamicforward /"):
            found.setdefault(keyword.lower(), []).append(value)
    return found


def assert_agrees(lab, *arguments, text=""):
    theirs, ours = lab.tool("ssh")("-G", *arguments), lab.program("hawser-ssh")("-G", *arguments)
    assert ours.code == theirs.code, f"{ours}\n{theirs}\n{text}"
    theirs, ours = settings(theirs), settings(ours)
    compared = (theirs.keys() & ours.keys() | OPTIONAL) - BUILD_DEFAULTS
    if theirs and "~/.ssh/id_rsa" not in theirs["identityfile"]:
        compared.add("identityfile")
    assert not theirs or len(compared) > 60
    assert {key: ours.get(key) for key in compared} == {
        key: theirs.get(key) for key in compared}, f"{arguments}\n{text}"
    return ours


@pytest.mark.parametrize("config", CORPUS, ids=lambda path: path.name)
def test_corpus_agrees_with_ssh(lab, config):
    for destination in DESTINATIONS:
        assert assert_agrees(lab, "-F", config, destination)


def generate(dice, lab, depth=0):
    def some(*words):
        return dice.sample(words, dice.randint(1, 3))

    def criterion():
        return dice.choice(["", "", "!"]) + dice.choice([
            "host " + ",".join(some("web*", "*.lan", "10.*", "!db1", "WEB2", "::1")),
            "originalhost " + ",".join(some("web?", "db1", "!web2", "other")),
            "user " + ",".join(some("ann", "b*", "!cy", "root")), "localuser *", "canonical",
            'exec "test %p = 22"', 'exec "test %h = %n"']) if dice.random() < 0.9 else "final"

    def include():
        path = lab.home / ".ssh" / f"part{dice.getrandbits(48)}"
        path.write_text(generate(dice, lab, depth + 1))
        path.chmod(0o600)
        return dice.choice([str(path), path.name, f"{path.name}* missing"])

    values = {
        "HostName": ["%h.lan", "Web2", "10.0.0.7", "0:0::1", "db1"], "Port": ["22", "2222", "80"],
        "User": ["ann", "bob", '"cy"'], "IdentityFile": ["~/a", "b", '"c d"'],
        "ProxyJump": ["gate", "ann@gate:23", "one,two"], "ProxyCommand": ["nc %h %p", "none"],
        "StrictHostKeyChecking": ["yes", "No", "accept-new", "ask"], "HostKeyAlias": ["Key"],
        "UserKnownHostsFile": ["~/k_%h", "/a /b", "none"], "SendEnv": ["A B*", "-B*", "C"],
        "ForwardAgent": ["yes", "no"], "ConnectTimeout": ["5", "2m", "none"],
        "RekeyLimit": ["1M", "default 10m", "2G none"], "SetEnv": ["A=1", "B=2 C=3"],
        "IdentitiesOnly": ["true", "false"], "LocalForward": ["1 a:2", "b:3 c:4"],
        "AddressFamily": ["inet", "any"], "RequestTTY": ["yes", "no", "auto"],
    }
    lines = []
    for _ in range(dice.randint(2, 8 if depth else 30)):
        roll = dice.random()
        if roll < 0.15:
            keyword, value = "Host", " ".join(some("*", "web*", "!web2", "db?", "*.lan", "10.*"))
        elif roll < 0.28:
            keyword, value = "Match", " ".join(criterion() for _ in range(dice.randint(1, 2)))
        elif roll < 0.33 and depth < 2:
            keyword, value = "Include", include()
        else:
            keyword = dice.choice(list(values))
            value = dice.choice(values[keyword])
        keyword = dice.choice([str, str.lower, str.upper])(keyword)
        lines.append(dice.choice(["", "  ", "\t"]) + keyword + dice.choice([" ", "=", " = ", "\t"])
                     + value + dice.choice(["", "", " ", "\r", "\n# note"]))
    return "\n".join(lines)


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.slow)])
def test_generated_configs_agree_with_ssh(lab, seeds):
    for seed in seeds:
        dice = random.Random(seed)
        lab.config.write_text(text := generate(dice, lab))
        flags = dice.choice([[], [], ["-l", "cy"], ["-p", "7"], ["-o", "HostName db1"], ["-Jx"]])
        for destination in dice.sample(DESTINATIONS, 2):
            assert assert_agrees(lab, *flags, destination, text=text)


@pytest.mark.parametrize("arguments", [
    "-l ann bob@web", "bob@web -l ann", "-oUser=cy -l ann web", "-p 1 -p 2 ssh://web:3",
    "-oForwardAgent=yes -a web", "-4 -6 -C -tt -n web", "-T -N -e none web", "-s web sftp",
    "-oProxyJump=none web", "-q -x -- web -l ann", "-F none 127.1", "-b 127.0.0.2 web",
    "-L 1:a:2 -L b:3:[::1]:4 -L /s:/t -R 5:c:6 -R 7 -D 8 -D lo:9 web",
    "-oPort=0 web", "-oBatchMode=maybe web", "-oNonsense=1 web", "-oHost=x web", "-F missing web",
    "-oUser web", "-J a -J b web", "-L nonsense web", "-oConnectionAttempts=0 web",
])
def test_flags_agree_with_ssh(lab, arguments):
    assert_agrees(lab, *arguments.split())


STOCK = {
    "debian": "Host *\n SendEnv LANG LC_*\n HashKnownHosts yes\n GSSAPIAuthentication yes\n",
    "fedora": "Match final all\n GSSAPIKexAlgorithms gss-curve25519-sha256-\n"
              " Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr\n"
              " MACs hmac-sha2-256-etm@openssh.com,umac-128-etm@openssh.com,hmac-sha1\n"
              " KexAlgorithms mlkem768x25519-sha256,curve25519-sha256,ecdh-sha2-nistp256\n"
              " PubkeyAcceptedAlgorithms ssh-ed25519,sk-ssh-ed25519@openssh.com,rsa-sha2-256\n"
              " HostbasedAcceptedAlgorithms ssh-ed25519\n CASignatureAlgorithms ssh-ed25519\n"
              " RequiredRSASize 2048\n GSSAPIAuthentication yes\n ForwardX11Trusted yes\n"
              "Host unix/* vsock/*\n ProxyCommand /usr/lib/systemd/systemd-ssh-proxy %h %p\n"
              " ProxyUseFdpass yes\n",
    "macos": "Host *\n SendEnv LANG LC_*\n UseKeychain yes\n AddKeysToAgent yes\n"
             " SecurityKeyProvider /usr/lib/ssh-keychain.dylib\n",
}


@pytest.mark.parametrize("system", STOCK)
def test_what_systems_put_in_their_configs_works(lab, hawser, sshd, system):
    lab.configure(STOCK[system])
    assert hawser("exec", sshd.alias, "echo ok", code=0).out == "ok\n"


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r").encode(), lambda text: text.rstrip().encode(),
    lambda text: ("# caf\xe9\n" + text).encode("latin-1")])
def test_a_config_is_the_same_however_it_was_saved(lab, routes, save):
    text = "Host web\n  HostName 10.0.0.1\n  ProxyCommand nc %h %p\n"
    lab.config.write_bytes(save(text))
    assert routes("web")[0]["proxy"] == "nc 10.0.0.1 22"


@pytest.mark.parametrize("line", [
    "KnownHostsCommand /bin/true", "VerifyHostKeyDNS yes", "GSSAPIKeyExchange yes", "Tunnel yes",
    "PKCS11Provider /lib/token.so", "ProxyUseFdpass yes\nProxyCommand nc -F %h %p",
    "ProxyCommand -", "PreferredAuthentications gssapi-with-mic", "Match version OpenSSH_*",
    "PubkeyAuthentication host-bound"])
def test_what_cannot_be_honoured_is_an_error_and_no_connection(lab, hawser, routes, line):
    reached = []
    server = lab.serve(reached.append)
    lab.configure(f"Host behind\nProxyJump web\nHost web\nHostName 127.0.0.1\nPort {server.port}\n"
                  + ("" if "Match" not in line else "Match originalhost web version *\n#") + line)
    error = hawser("exec", "--json", "web", "true", code=255).json("result")[0]["error"]
    assert (error["code"], error["hop"]) == ("unsupported", "web")
    assert line.split()[0] in error["message"] and f"{lab.config} line 6" in error["message"]
    assert not reached
    behind, other = routes("behind", "other")
    assert behind.get("error") == (None if "Tunnel" in line else "unsupported")
    assert other["hostname"] == "other"


@pytest.mark.parametrize("text, words", [
    ("Host other\n Prot 22", "line 2: bad configuration option \"Prot\""),
    ("Host other\n Port 99999", "line 2: Port takes a port"), ('User "ann', "quote is not closed"),
    ("IdentityFile /my keys/id", "put quotes around"), ("Match colour red", "no criterion"),
    ("IdentityFile ${UNSET}/id", "UNSET is not set"), ("ProxyCommand nc %z", "%z is not a token"),
    ("ProxyCommand 100%", "is not a token"), ("RefuseConnection 'use db2'", "use db2"),
    ("Match localnetwork 10.0.0.1/8", "takes networks"), ("ProxyJump a,,b", "names no host"),
    ("Host web\0", "save it as UTF-8")])
def test_a_malformed_config_says_where_and_why(lab, routes, text, words):
    lab.config.write_text(text)
    [failure] = routes("web")
    assert failure["error"] == "config" and words in failure["message"]


def test_a_config_that_others_can_write_is_refused(lab, routes):
    lab.config.write_text("Port 23\n")
    lab.config.chmod(0o666)
    assert "bad owner or permissions" in routes("web")[0]["message"]
    assert routes("-F", lab.config, "web")[0]["port"] == 23


def test_input_past_a_limit_is_refused_quickly(lab, routes):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    def failure(text, *arguments):
        lab.config.write_text(text)
        return routes(*arguments or ["web"], preexec_fn=limit)[0]["error"]

    for level in range(12):
        part = lab.home / f".ssh/level{level}"
        part.write_text("Include" + f" level{level + 1}" * 10)
        part.chmod(0o600)
    assert failure("Include level0") == failure("Include config") == "limit"
    assert failure("Host *\nProxyJump gate") == failure("Host *\nProxyJump %h.x") == "limit"
    assert failure("ProxyJump " + ",".join(["gate"] * 33)) == "limit"
    assert failure("User " + "x" * 300_000) == failure("", "-F", "/dev/zero", "web") == "limit"
    assert failure("", "x" * 2000) == "limit"
    lab.config.write_text("Host " + "*a" * 5000 + "b\nPort 1")
    assert routes("a" * 1000, preexec_fn=limit)[0]["port"] == 22


@pytest.mark.parametrize("name", [
    "a;touch ran", "$(touch ran)", "`touch ran`", "a|b", "a&b", "a>ran", "a'b", 'a"b', "a\nb",
    "a\x1bb", "-oProxyCommand=x", "$HOME", "*", "a\\"])
def test_a_dangerous_name_is_refused_before_any_command_runs(lab, hawser, name):
    lab.configure("Match exec \"touch ran\"\nHost *\nProxyCommand sh -c 'touch ran; : %h %r'")
    for arguments in (["--", name], ["--", f"{name}@web"], ["-l", name, "web"]):
        result = hawser("exec", *arguments, "true", code=255)
        assert "invalid characters" in result.err and "\x1b" not in result.err
    assert "invalid characters" in hawser("exec", "-F", "none", "-J", name, "web", "true").err
    assert not list(lab.work.iterdir())


def test_odd_names_log_in_but_reach_a_shell_only_as_one_word(lab, routes):
    users = ["CORP\\ann", "machine$", "Ann Lee", "ann#corp%x:1"]
    assert [each["user"] for each in routes(*(f"{user}@web" for user in users))] == users
    lab.configure("ProxyCommand connect %r")
    assert "invalid characters" in routes("Ann Lee@web")[0]["message"]
    assert "invalid characters" in routes("-o", "HostName=$(x)", "web")[0]["message"]


def test_ipv6_and_a_user_with_an_at_sign_connect(lab, hawser):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server = lab.openssh(address="::1")
    login = "-F", "none", "-i", lab.key, "-o", "BatchMode=yes"
    hawser("exec", *login, "-p", server.port, "-l", server.user, "::1", "true", code=0)
    hawser("exec", *login, f"ssh://{server.user}@[::1]:{server.port}", "true", code=0)
    hawser("exec", *login, "-p", server.port, "a@b@::1", "true", code=255)
    assert "user a@b from" in str(server.log)


def test_jump_hosts_take_their_own_settings_and_not_the_options(lab, routes):
    lab.config.write_text("Host web\nProxyJump one,bob@two:23\nHost one\nProxyJump zero\nUser cy\n"
                          "Host two\nProxyCommand ignored\nPort 24\nIdentityFile key-%h\n")
    [web] = routes("-l", "ann", "-i", "/mine", "-p", "25", "web")
    two, one = web["jump"], web["jump"]["jump"]
    assert (web["user"], web["port"], web["keys"]) == ("ann", 25, ["/mine"])
    assert (two["user"], two["port"], two["proxy"]) == ("bob", 23, None)
    assert two["keys"] == [f"{lab.work}/key-two"]
    assert (one["user"], one["port"], one["jump"]["hostname"]) == ("cy", 22, "zero")


def test_newer_criteria_and_tokens(lab, routes):
    lab.config.write_text("Host web\nTag prod\nMatch tagged=prod localnetwork 127.0.0.0/8,::1\n"
                          "Port 1\nUser ${WHO}-%h\nMatch localnetwork 255.255.255.0/24\nPort 2\n"
                          "Match tagged \"\" sessiontype shell\nPort 3\nInclude %n.conf\n")
    (lab.home / ".ssh/db.conf").write_text("User from-file")
    (lab.home / ".ssh/db.conf").chmod(0o600)
    found = routes("web", "db", env={"WHO": "ann"})
    assert [(each["port"], each["user"]) for each in found] == [(1, "ann-web"), (3, "from-file")]


def test_agents_methods_and_environment(lab, routes):
    lab.config.write_text("Host a\nForwardAgent yes\nPasswordAuthentication no\n"
                          "Host b\nIdentityAgent $OTHER\nForwardAgent ~/third\nSetEnv LC_X=2 Y=5%\n"
                          "Host c\nIdentityAgent none\nForwardAgent yes\nHost *\nSendEnv LC_X\n")
    first, other = str(lab.work / "first"), str(lab.work / "other")
    a, b, c = routes("-F", lab.config, *"abc",
                     env={"SSH_AUTH_SOCK": first, "OTHER": other, "LC_X": "1"})
    assert [(each["agent"], each["forwarded"]) for each in (a, b, c)] == [
        (first, first), (other, f"{lab.home}/third"), (None, None)]
    assert a["methods"] == ["publickey", "keyboard-interactive"]
    assert (a["environment"], b["environment"]) == (["LC_X=1"], ["LC_X=2", "Y=5%"])


def test_the_fingerprint_follows_keys_and_not_their_paths(lab, routes):
    def fingerprint(*arguments, agent=None):
        return routes(*arguments, "web", env={"SSH_AUTH_SOCK": agent})[0]["fingerprint"]

    other, copy = make_key(lab.work / "other"), shutil.copy(lab.key, lab.work / "copy")
    lab.tool("ssh-keygen")("-p", "-a", "1", "-N", "a passphrase", "-f", copy, code=0)
    mine = fingerprint("-i", lab.key)
    assert mine == fingerprint("-i", copy) == fingerprint("-i", "missing", "-i", lab.key)
    assert len({mine, fingerprint("-i", other), fingerprint("-i", f"{lab.key}.pub"),
                fingerprint("-i", lab.key, "-i", other), fingerprint("-i", other, "-i", copy)}) == 5
    shutil.copy(other, copy)
    assert fingerprint("-i", copy) != mine

    one, same, another = lab.agent(lab.key), lab.agent(lab.key), lab.agent(other)
    assert fingerprint(agent=one) == fingerprint(agent=same)
    assert len({fingerprint(agent=each) for each in (one, another, None)}) == 3
    only = "-o", "IdentitiesOnly=yes", "-i"
    assert fingerprint(*only, lab.key, agent=another) == fingerprint(*only, lab.key)
    assert fingerprint(*only, f"{lab.key}.pub", agent=one) != fingerprint(
        *only, f"{lab.key}.pub", agent=another)
    lab.tool("ssh-keygen")("-s", other, "-I", "ann", f"{lab.key}.pub", code=0)
    assert fingerprint("-i", lab.key) != mine


def test_many_hosts_ask_the_agent_once(lab, routes):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(lab.work / "agent"))
        silent.listen()
        found = routes(*(f"web{n}" for n in range(500)), env={"SSH_AUTH_SOCK": lab.work / "agent"})
        assert len({each["fingerprint"] for each in found}) == 500
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_security_key_alone_is_unsupported(lab, routes):
    parts = b"sk-ssh-ed25519@openssh.com", bytes(32), b"ssh:"
    blob = b64encode(b"".join(struct.pack(">I", len(part)) + part for part in parts)).decode()
    (lab.work / "token.pub").write_text(f"sk-ssh-ed25519@openssh.com {blob}\n")
    assert routes("-i", "token", "web")[0]["error"] == "unsupported"
    assert "error" not in routes("-i", "token", "-i", lab.key, "web")[0]


def test_a_key_and_a_pin_from_the_environment_need_no_files(lab, hawser, sshd):
    key = Path(lab.key).read_text().strip().replace("\n", "\r\n")
    lab.known_hosts.unlink()

    def run(pin):
        return hawser("exec", "-F", "none", "-o", "StrictHostKeyChecking=no",
                      f"ssh://{sshd.user}@127.0.0.1:{sshd.port}", "echo ok",
                      env={"HAWSER_IDENTITY": key, "HAWSER_HOST_KEY": pin})

    assert run(sshd.host_keys[0]).out == "ok\n"
    assert run(public_key(lab.key)).code == run("nonsense").code == 255
    assert sshd.logins == 1


def test_no_host_key_checking_still_refuses_a_changed_key(lab, hawser):
    server = lab.openssh(trusted=False)
    lab.known_hosts.write_text(f"[127.0.0.1]:{server.port} {public_key(lab.key)}\n")
    result = hawser("exec", "--json", "-oStrictHostKeyChecking=no", server.alias, "true", code=255)
    assert result.json("result")[0]["error"]["code"] == "host_key_changed"
