"""Keys, certificates, the agent, passwords and challenges."""
import contextlib
import os
import re
import socket
import struct
import threading

import pytest

from harness import make_key, public_key
from harness.logins import Askpass, challenger, failure, say_ok
from harness.scripted import Script


def new_key(lab, name, *flags, passphrase=""):
    lab.tool("ssh-keygen")("-q", "-C", name, "-N", passphrase, "-a", 1, "-f", name,
                           *(flags or ["-t", "ed25519"]), code=0)
    return lab.work / name


def keyless(lab, server, **settings):
    return lab.alias(server, **{"IdentityFile": None, **settings})


def offers(sshd):
    return len(re.findall(r"(?m)^(Failed|Accepted|Postponed|Partial) publickey", sshd.log))


@pytest.mark.parametrize("flags", ["-t ed25519", "-t ecdsa -b 521", "-t rsa -b 2048",
                                   "-t ecdsa -m PEM", "-t rsa -b 2048 -m PKCS8"])
@pytest.mark.parametrize("passphrase", ["", "open sesame"])
def test_key_files(lab, hawser, sshd, flags, passphrase):
    key = new_key(lab, "key", *flags.split(), passphrase=passphrase)
    sshd.authorize(public_key(key))
    os.remove(f"{key}.pub")
    askpass = Askpass(lab, "wrong", passphrase)
    assert hawser("exec", "-i", key, keyless(lab, sshd), "echo hi", code=0).out == "hi\n"
    assert len(askpass.asked) == (2 if passphrase else 0)
    assert sorted(os.listdir(lab.work)) == ["key"]


def test_a_named_key_is_signed_with_at_once(lab, hawser):
    sshd = lab.openssh("LogLevel DEBUG1")
    assert hawser("exec", sshd.alias, "true", code=0).err == ""
    assert re.findall(r"userauth-request .* method (\w+)", sshd.log) == ["publickey"]
    assert offers(sshd) == 1


def test_a_key_as_people_save_it(lab, hawser, server):
    text = lab.key.read_bytes()
    lab.key.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip())
    hawser("exec", server.alias, "true", code=0)


def test_a_key_from_a_pipe_serves_every_host(lab, sshd):
    keyless(lab, sshd, name="web*")
    lab.tool("bash")("-c", f"hawser exec -i <(cat {lab.key}) -H web1,web2,web3 true", code=0)


def test_a_key_and_a_pin_from_the_environment_need_no_files(lab, hawser, sshd):
    env = {"HAWSER_IDENTITY": lab.key.read_text().replace("\n", "\r\n").rstrip(),
           "HAWSER_HOST_KEY": sshd.host_keys[0], "HOME": None, "TEST_HOME": "/nonexistent"}
    hawser("exec", "--no-pool", "-p", sshd.port, f"{sshd.user}@127.0.0.1", "true", env=env, code=0)


@pytest.mark.parametrize("spoil, said", [
    (lambda key: key.chmod(0o644), "chmod 600"),
    (lambda key: key.unlink(), "No such file"),
    (lambda key: key.write_text("PuTTY-User-Key-File-3: ssh-ed25519\n"), "holds no key"),
    (lambda key: key.write_text(key.read_text()[:200]), "cut short"),
])
def test_an_unusable_key_is_explained(lab, hawser, sshd, spoil, said):
    spoil(lab.key)
    error = failure(hawser, sshd.alias)
    assert error["code"] == "auth" and said in error["message"] and "test_key" in error["message"]


def test_a_locked_key_is_opened_only_if_the_server_wants_it(lab, hawser, sshd):
    unwanted, wanted = (new_key(lab, name, passphrase="secret") for name in ("unwanted", "wanted"))
    sshd.authorize(public_key(wanted))
    arguments = "-i", unwanted, "-i", wanted, keyless(lab, sshd)
    assert "wanted needs its passphrase" in failure(hawser, *arguments)["message"]
    askpass = Askpass(lab, "secret")
    assert "nobody to ask" in failure(hawser, "-o", "BatchMode=yes", *arguments)["message"]
    hawser("exec", *arguments, "true", code=0)
    assert len(askpass.asked) == 1 and "/wanted'" in askpass.asked[0]


@pytest.mark.parametrize("answer, code", [("secret", 0), (None, 1)])
def test_one_passphrase_prompt_serves_many_hosts(lab, hawser, answer, code):
    sshd = lab.openssh("MaxStartups 100")
    key = new_key(lab, "key", passphrase="secret")
    sshd.authorize(public_key(key))
    lab.alias(sshd, "web*", IdentityFile=key)
    for number in range(1, 7):
        lab.configure(f"Host web{number}\n ConnectTimeout {30 + number}\n RekeyLimit {number}G")
    askpass = Askpass(lab, answer)
    hawser("exec", "-H", "web[1-6]", "true", code=code)
    assert len(askpass.asked) == 1


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa -b 2048"])
@pytest.mark.parametrize("place", ["beside", "named", "agent", "key in agent", "locked"])
def test_user_certificates(lab, hawser, kind, place):
    authority = new_key(lab, "authority")
    key = new_key(lab, "key", "-t", *kind.split(), passphrase="pw123" if place == "locked" else "")
    sshd = lab.openssh(f"TrustedUserCAKeys {authority}.pub")
    lab.tool("ssh-keygen")("-s", authority, "-I", "me", "-n", sshd.user, f"{key}.pub", code=0)
    Askpass(lab, "pw123")
    settings = {"IdentityFile": key}
    if place in ("named", "key in agent"):
        settings["CertificateFile"] = (lab.work / "key-cert.pub").rename(lab.work / "other")
    if "agent" in place:
        lab.env["SSH_AUTH_SOCK"] = str(lab.agent(key))
        settings["IdentityFile"] = None
    hawser("exec", lab.alias(sshd, **settings), "true", code=0)
    assert re.search(r"Accepted publickey .*-CERT .* ID me", sshd.log)


def test_the_agent_and_identities_only(lab, hawser):
    sshd = lab.openssh("MaxAuthTries 3")
    others = [new_key(lab, f"other{number}") for number in range(4)]
    wanted = new_key(lab, "wanted", "-t", "rsa", "-b", 2048)
    sshd.authorize(public_key(wanted))
    host = keyless(lab, sshd, IdentityAgent=lab.agent(*others, wanted))
    wanted.unlink()
    error = failure(hawser, host)
    assert error["code"] == "auth" and "IdentitiesOnly" in error["message"]
    for name in "wanted", "wanted.pub":
        hawser("exec", "-o", "IdentitiesOnly=yes", "-i", name, host, "true", code=0)
    hawser("exec", keyless(lab, sshd, IdentityAgent=lab.agent(others[0], lab.key)), "true", code=0)


def test_the_reason_for_hanging_up_is_kept_although_more_keys_are_left(lab, hawser):
    """As sshd at MaxAuthTries, but its last words and its close always arrive together."""
    class Strict(Script):
        def validate_public_key(self, username, key):
            sock = self.connection.get_extra_info("socket")
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            self.connection.disconnect(2, "Too many authentication failures")

    agent = lab.agent(*(new_key(lab, name) for name in "abc"))
    said = failure(hawser, keyless(lab, lab.scripted(Strict), IdentityAgent=agent))["message"]
    assert "too many failed tries" in said and "nothing to try" not in said


def test_keys_are_tried_in_the_order_of_ssh(lab, hawser, sshd):
    keys = {name: new_key(lab, name) for name in ("file", "agent", "both")}
    for name, key in keys.items():
        sshd.authorize(f'command="echo {name}" {public_key(key)}')
    host = keyless(lab, sshd, IdentityAgent=lab.agent(keys["agent"], keys["both"]))
    for flags in "-i file -i both", "-i file", "-o IdentitiesOnly=yes -i file":
        arguments = *flags.split(), host, "true"
        assert hawser("exec", *arguments, code=0).out == lab.tool("ssh")(*arguments, code=0).out


def faulty_agent(lab, real, on_sign):
    """Lists the keys of a real agent, and then calls on_sign(socket)."""
    listener = lab.own(socket.socket(socket.AF_UNIX))
    listener.bind(str(lab.folder / "faulty"))
    listener.listen()

    def serve(client):
        with client, socket.socket(socket.AF_UNIX) as agent:
            agent.connect(str(real))
            while request := client.recv(65536):
                if request[4] != 11:
                    return on_sign(client)
                agent.sendall(request)
                client.sendall(agent.recv(65536))

    def accept():
        with contextlib.suppress(OSError):  # the lab has closed it
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
    threading.Thread(target=accept, daemon=True).start()
    return lab.folder / "faulty"


@pytest.mark.parametrize("on_sign, said", [
    (lambda client: None, "cannot be reached"),
    (lambda client: client.sendall(struct.pack(">IB", 1, 5)), "refused to sign"),
    (lambda client: client.recv(1), "did not answer in time"),
])
def test_a_failing_agent_is_explained_and_passed_over(lab, hawser, sshd, on_sign, said):
    held = new_key(lab, "held")
    sshd.authorize(public_key(held))
    settings = {"IdentityAgent": faulty_agent(lab, lab.agent(held), on_sign), "BatchMode": "yes",
                "ConnectTimeout": 2 if "time" in said else None}
    assert said in failure(hawser, keyless(lab, sshd, **settings))["message"]
    if "time" not in said:
        hawser("exec", lab.alias(sshd, **settings), "true", code=0)


def test_a_wait_for_the_agent_can_be_cancelled(lab, hawser, sshd):
    signing = threading.Event()
    agent = faulty_agent(lab, lab.agent(lab.key), lambda client: (signing.set(), client.recv(1)))
    client = hawser.start("exec", keyless(lab, sshd, IdentityAgent=agent), "true")
    assert signing.wait(30)
    client.signal(2)
    assert client.wait().code in (130, -2)


@pytest.mark.parametrize("kind", ["openssh", "dropbear"])
def test_a_password_file_gets_one_try(lab, hawser, kind):
    server = getattr(lab, kind)(password="pä ss ")
    host = keyless(lab, server)
    askpass = Askpass(lab, "pä ss ")
    (lab.work / "right").write_bytes("\ufeffpä ss \r\nmore\n".encode())
    (lab.work / "wrong").write_text("pä ss\n")
    assert failure(hawser, "--password-file", "wrong", host)["code"] == "auth"
    assert len(re.findall("Failed password|Bad password", server.log)) == 1
    hawser("exec", "--password-file", "right", host, "true", code=0)
    assert askpass.asked == []


def test_a_password_on_standard_input_leaves_the_rest(lab, hawser):
    host = keyless(lab, lab.openssh(password="pw"))
    assert hawser("exec", "--password-file", "-", host, "cat", input="pw\nrest").out == "rest"


@pytest.mark.parametrize("content", [None, b"", b"p\0w\0", b"x" * 5000])
def test_a_bad_password_file(lab, hawser, content):
    if content is not None:
        (lab.work / "file").write_bytes(content)
    result = hawser("exec", "--password-file", "file", "nowhere.invalid", "true")
    assert result.code and "--password-file file" in result.err


def test_typed_passwords_are_limited(lab, hawser):
    host = keyless(lab, lab.openssh(password="pw"))
    assert "nobody to ask for a password" in failure(hawser, host)["message"]
    askpass = Askpass(lab, "a", "b", "c", "pw")
    assert failure(hawser, "-o", "NumberOfPasswordPrompts=2", host)["code"] == "auth"
    hawser("exec", host, "true", code=0)
    assert len(askpass.asked) == 4 and all(f"@{host}'s password" in it for it in askpass.asked)


def test_an_account_that_needs_no_secret(lab, hawser):
    sshd = lab.openssh("PermitEmptyPasswords yes", password="x")
    (sshd.folder / "shadow").write_text(f"{sshd.user}::19000:0:99999:7:::\n")
    for key in None, new_key(lab, "stranger"):
        hawser("exec", lab.alias(sshd, IdentityFile=key), "true", code=0)


@pytest.mark.parametrize("methods", ["publickey,password", "password,publickey",
                                     "publickey,publickey"])
@pytest.mark.parametrize("in_agent", [False, True])
def test_several_factors(lab, hawser, methods, in_agent):
    sshd = lab.openssh(f"AuthenticationMethods {methods}", password="pw")
    second = new_key(lab, "second")
    sshd.authorize(public_key(second))
    Askpass(lab, "pw")
    if in_agent:
        arguments = [keyless(lab, sshd, IdentityAgent=lab.agent(lab.key, second))]
    else:
        arguments = ["-i", second, sshd.alias]
    hawser("exec", *arguments, "true", code=0)
    assert sshd.log.count("Partial ") == 1


def test_a_missing_factor_is_named(lab, hawser):
    sshd = lab.openssh("AuthenticationMethods publickey,password", password="pw")
    message = failure(hawser, sshd.alias)["message"]
    assert "is not enough" in message and "(password)" in message


def test_a_method_that_only_ssh_has(lab, hawser):
    sshd = lab.openssh("PubkeyAuthentication no", "HostbasedAuthentication yes")
    error = failure(hawser, sshd.alias)
    assert error["code"] == "unsupported" and "hostbased" in error["message"]


def test_preferred_authentications(lab, hawser):
    sshd = lab.openssh(password="pw")
    Askpass(lab, "pw")
    hawser("exec", "-o", "PreferredAuthentications=password,publickey", sshd.alias, "true", code=0)
    assert "Accepted password" in sshd.log and not offers(sshd)


def test_challenges_in_several_rounds(lab, hawser):
    script = challenger([("Password: ", False, "pw"), ("Site: ", True, "north")], [],
                        [("Code: ", False, "123456")], name="Gate", instruction="Be quick")
    server = lab.scripted(script, process_factory=say_ok)
    askpass = Askpass(lab, "north", "123456")
    (lab.work / "file").write_text("pw")
    assert hawser("exec", "--password-file", "file", server.alias, "x", code=0).out == "ok\n"
    assert [it.splitlines()[-1] for it in askpass.asked] == [
        f"(tester@{server.alias}) Site: ", f"(tester@{server.alias}) Code: "]


def test_a_password_file_answers_a_challenge_once(lab, hawser):
    script = challenger([("Mot de passe : ", False, "pw")])
    server = lab.scripted(script, process_factory=say_ok)
    assert "Mot de passe" in failure(hawser, server.alias)["message"]
    for password, code in ("no", 255), ("pw", 0):
        (lab.work / "file").write_text(password)
        hawser("exec", "--password-file", "file", server.alias, "x", code=code)
    assert script.refusals == 1


def test_one_code_serves_50_jobs(lab, hawser):
    server = lab.scripted(challenger([("Code: ", False, "123456")]), process_factory=say_ok)
    askpass = Askpass(lab, "123456")
    results = hawser("exec", "--json", "--connections", 4, "--max-sessions", 2, "--batch", "-",
                     server.alias, input="x\n" * 50, code=0).json("result")
    assert [it["stdout"] for it in results] == ["ok\n"] * 50
    assert len(askpass.asked) == len(server.connections) == 1


def test_one_rejected_key_fails_50_jobs(lab, hawser, sshd):
    host = lab.alias(sshd, IdentityFile=make_key(lab.work / "stranger"))
    results = hawser("exec", "--json", "--connections", 4, "--batch", "-", host,
                     input="true\n" * 50, code=1).json("result")
    assert len(results) == 50 and offers(sshd) == sshd.log.count("Connection from") == 1
    for result in results:
        assert result["outcome"] == "not_started" and result["error"]["code"] == "auth"
        assert "stranger was refused" in result["error"]["message"]


def test_server_text_is_made_printable(lab, hawser):
    class Shouter(challenger([("\x1b[2JKennwört:\r", False, "pw")], instruction="a\x07\r\nb")):
        def begin_auth(self, username):
            self.connection.send_auth_banner("Grüße\x1b]0;title\x07\r\nsecond line\n")
            return True
    server = lab.scripted(Shouter, process_factory=say_ok)
    askpass = Askpass(lab, "pw")
    result = hawser("exec", server.alias, "x", code=0)
    shown = result.err + askpass.asked[0]
    assert "Grüße" in shown and "second line" in shown and "Kennwört" in shown
    assert not re.search("[\x00-\x09\x0b-\x1f]", shown)


def test_a_server_that_never_answers_the_login(lab, hawser):
    class Mute(Script):
        def validate_public_key(self, username, key):
            return self.server.loop.create_future()
    error = failure(hawser, "-o", "ConnectTimeout=1", lab.scripted(Mute).alias)
    assert error["code"] == "timeout"
