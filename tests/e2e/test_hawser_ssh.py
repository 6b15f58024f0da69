"""hawser-ssh: beside ssh, and under the programs that call it."""
import random
import re
import signal
import socket

import pytest

from harness import is_running, wait_for

DATA = random.Random(1).randbytes(3_000_000)


@pytest.fixture
def fake_ssh(lab):
    """Puts an ssh first on PATH that prints its arguments and its input."""
    folder = lab.folder / "bin"
    folder.mkdir()
    (folder / "ssh").write_text('#!/bin/sh\necho "ssh $*"; cat; exit 42\n')
    (folder / "ssh").chmod(0o755)
    lab.env["PATH"] = f"{folder}:{lab.env['PATH']}"
    return folder / "ssh"


@pytest.mark.parametrize("words", [
    ["HOST", "echo", "a  b", "'c  d'", ">&2;", "cat;", "exit", "7"], ["HOST", "exit 255"],
    ["HOST", "kill -KILL $$"], ["-n", "HOST", "cat"], ["HOST", "-T", "--", "echo", "-n", "x"],
    ["-tt", "-q", "-n", "HOST", "test -t 1"], ["-t", "-q", "HOST", "test -t 1"], ["HOST", " "],
    ["-x", "-a", "-2", "-oForwardX11 no", "-o ConnectTimeout=30", "-oProtocol=2", "HOST", "cat"],
    ["-C", "-oControlMaster=auto", "-oControlPersist=no", "-oControlPath=none", "HOST", "cat"],
    ["-oRemoteCommand=echo %n", "HOST"], ["-q", "HOST", ""],
], ids=" ".join)
def test_it_does_what_ssh_does(lab, hawser_ssh, sshd, words):
    words = [sshd.alias if word == "HOST" else word for word in words]
    ours, theirs = (each(*words, input="exit 9\n") for each in (hawser_ssh, lab.tool("ssh")))
    assert (ours.code, ours.out, ours.err) == (theirs.code, theirs.out, theirs.err)


def test_its_own_failures_are_255(lab, hawser_ssh, sshd):
    for words, text in [
            ([], "usage"), (["-j", "web"], "unknown option -j"), (["web", "-p"], "an argument"),
            (["-p", lab.free_port(), sshd.alias], "refused"), (["-s", sshd.alias], "subsystem"),
            (["-s", sshd.alias, "nonsense"], "has no"), (["-f", sshd.alias], "needs a command"),
            (["-oRemoteCommand=a", sshd.alias, "b"], "RemoteCommand=none"),
            (["-O", "forward", sshd.alias], "hawser tunnel")]:
        assert text in hawser_ssh(*words, code=255).err
    assert hawser_ssh("-q", "-p", lab.free_port(), sshd.alias, code=255).err == ""
    hawser_ssh("-E", "log", "-p", lab.free_port(), sshd.alias, code=255)
    assert "refused" in (lab.work / "log").read_text()
    assert hawser_ssh("-E", "log", sshd.alias, "echo theirs >&2", code=0).err == "theirs\n"
    assert "OpenSSH" in hawser_ssh("-V", code=0).err


def test_a_signal_stops_the_command(lab, hawser_ssh):
    server = lab.openssh(unprivileged=True)
    call = hawser_ssh.start(server.alias, "echo $$; exec sleep 100")
    pid = int(call.expect(r"\d+\n")[0])
    call.signal(signal.SIGTERM)
    assert call.wait().code == 255
    wait_for(lambda: not is_running(pid), "the command to end")


def test_it_serves_as_a_proxy_command(lab, sshd):
    proxy = f"-oProxyCommand=hawser-ssh -W %h:%p {lab.openssh().alias}"
    assert lab.tool("ssh")(proxy, sshd.alias, "cat", input=DATA, code=0).stdout == DATA


def test_forwards_are_up_when_f_returns(lab, hawser_ssh, sshd):
    target = lab.serve(lambda peer: peer.sendall(b"hello"))
    port = lab.free_port()
    words = "-fN", "-oExitOnForwardFailure=yes", "-L", f"{port}:127.0.0.1:{target.port}", sshd.alias
    assert hawser_ssh.start(*words).wait().code == 0
    with socket.create_connection(("127.0.0.1", port)) as flow:
        assert flow.recv(5) == b"hello"
    assert "in use" in hawser_ssh(*words, code=255).err
    result = hawser_ssh(*words[2:], "echo ran", code=0)
    assert result.out == "ran\n" and result.err.count("in use") == 1
    assert "Allocated port" in hawser_ssh("-R", "0:localhost:1", sshd.alias, "true", code=0).err


@pytest.mark.pool
def test_control_requests_act_on_the_pool(lab, hawser_ssh, sshd):
    hawser_ssh("-O", "check", sshd.alias, code=255)
    assert hawser_ssh.start("-fMN", "-S", "unused", sshd.alias).wait().code == 0
    hawser_ssh("-S", "unused", sshd.alias, "true", code=0)
    assert sshd.logins == 1
    answer = hawser_ssh("-Ocheck", sshd.alias, code=0).err
    pid = re.search(r"Master running \(pid=(\d+)\)", answer)[1]
    assert is_running(int(pid))
    hawser_ssh("-S", "none", sshd.alias, "true", code=0)
    assert sshd.logins == 2

    running = hawser_ssh.start(sshd.alias, "echo go; until [ -e done ]; do sleep 0.02; done")
    running.expect("go")
    hawser_ssh("-O", "stop", sshd.alias, code=0)
    hawser_ssh("-O", "check", sshd.alias, code=255)
    (sshd.home / "done").touch()
    assert running.wait().code == 0

    running = hawser_ssh.start(sshd.alias, "echo go; while echo; do sleep 0.1; done")
    running.expect("go")
    hawser_ssh("-O", "exit", sshd.alias, code=0)
    assert running.wait().code == 255 and sshd.logins == 3


@pytest.mark.parametrize("words", ["-X", "-K", "-w0", "-Qcipher", "-oKnownHostsCommand=/bin/true",
                                   "-oPermitLocalCommand=yes -oLocalCommand=true"])
def test_what_it_lacks_goes_to_ssh_untouched(hawser_ssh, sshd, fake_ssh, words):
    result = hawser_ssh(*words.split(), sshd.alias, "true", input="input", env={"DISPLAY": ":9"})
    assert (result.code, result.out) == (42, f"ssh {words} {sshd.alias} true\ninput")
    assert sshd.logins == 0


def test_a_host_known_only_by_its_certificate_goes_to_ssh(lab, hawser_ssh):
    key = lab.work / "host"
    keygen = lab.tool("ssh-keygen")
    keygen("-q", "-t", "ecdsa", "-N", "", "-f", key, code=0)
    keygen("-h", "-s", lab.key, "-I", "host", "-n", "127.0.0.1", f"{key}.pub", code=0)
    server = lab.openssh(f"HostKey {key}", f"HostCertificate {key}-cert.pub", trusted=False)
    lab.known_hosts.write_text(f"@cert-authority * {lab.key.with_suffix('.pub').read_text()}")
    result = hawser_ssh("-v", server.alias, "cat", input="input", code=0)
    assert result.out == "input" and "handing the call to" in result.err


def test_it_says_why_ssh_cannot_take_a_call(lab, hawser_ssh, sshd, fake_ssh):
    def failure(**env):
        result = hawser_ssh("-w0", sshd.alias, env=env, code=255)
        assert "cannot honour Tunnel" in result.err
        return result.err

    assert "would ignore HAWSER_HOST_KEY" in failure(HAWSER_HOST_KEY=sshd.host_keys[0])
    fake_ssh.write_text('#!/bin/sh\nhawser-ssh "$@"\n')
    assert "leads back to hawser-ssh" in failure()
    fake_ssh.unlink()
    fake_ssh.symlink_to(hawser_ssh.path)
    assert "none on PATH" in failure(PATH=fake_ssh.parent)


@pytest.mark.pool
@pytest.mark.parametrize("variable", ["GIT_SSH", "GIT_SSH_COMMAND"])
def test_git_clones_pushes_and_fetches_over_one_login(lab, variable):
    server = lab.openssh("AcceptEnv GIT_PROTOCOL")
    lab.env[variable] = "hawser-ssh"

    def git(*words, **env):
        return lab.tool("git")("-c", "user.name=a", "-c", "user.email=a@example.com", *words,
                               code=0, env=env)

    git("init", "--bare", "-b", "main", server.home / "repo")
    git("clone", f"{server.alias}:repo", "one")
    git("clone", f"ssh://{server.alias}:{server.port}{server.home}/repo", "two")
    (lab.work / "one/data").write_bytes(DATA)
    git("-C", "one", "add", "data")
    git("-C", "one", "commit", "-m", "Add data")
    git("-C", "one", "push", "origin", "HEAD:main")
    assert "< version 2" in git("-C", "two", "pull", "origin", "main", GIT_TRACE_PACKET="1").err
    assert (lab.work / "two/data").read_bytes() == DATA and server.logins == 1


@pytest.mark.pool
def test_rsync_scp_and_sftp_copy_both_ways_over_one_login(lab, hawser_ssh, server):
    (lab.work / "a b").write_bytes(DATA)
    host = server.alias
    for name, *words in [("rsync", "-a", "-e", "hawser-ssh"), ("scp", "-S", hawser_ssh.path),
                         ("scp", "-O", "-S", hawser_ssh.path)]:
        lab.tool(name)(*words, "a b", f"{host}:there", code=0)
        lab.tool(name)(*words, f"{host}:there", "back", code=0)
        assert (lab.work / "back").read_bytes() == DATA
        (server.home / "there").unlink()
        (lab.work / "back").unlink()
        assert lab.tool(name)(*words, f"{host}:there", "back").code not in (0, 255)
    lab.tool("sftp")("-S", hawser_ssh.path, "-b", "-", host, code=0,
                     input="put 'a b' there\nget there back\n")
    assert (lab.work / "back").read_bytes() == DATA and server.logins == 1


PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - copy: {src: data, dest: copied}
    - template: {src: greeting.j2, dest: greeting}
    - meta: reset_connection
    - shell: echo $BECAME >became
      become: true
    - fetch: {src: greeting, dest: fetched, flat: true}
"""
# Asks as sudo does, on the terminal if there is one, and needs no privilege.
SUDO = """#!/bin/bash
while [[ $1 == -* ]]; do
    case $1 in -p) prompt=$2; shift;; -u) shift;; esac
    shift
done
printf %s "$prompt" >&2
read -rs password
BECAME=$password exec "$@"
"""


@pytest.mark.slow
@pytest.mark.pool
@pytest.mark.parametrize("pipelining", ["False", "True"])
def test_ansible_runs_a_playbook(lab, sshd, pipelining):
    for name, text in ("site.yml", PLAYBOOK), ("greeting.j2", "{{ 6 * 7 }}\n"), ("sudo", SUDO):
        (lab.work / name).write_text(text)
    (lab.work / "sudo").chmod(0o755)
    (lab.work / "data").write_bytes(DATA)
    hawser_ssh = lab.program("hawser-ssh").path
    dead = lab.alias(sshd, Port=lab.free_port())
    result = lab.tool("ansible-playbook").start(
        "-i", f"{sshd.alias},{dead}", "-e", "ansible_python_interpreter=/usr/bin/python3",
        "-e", f"ansible_become_exe={lab.work}/sudo ansible_become_password=sesame",
        "-e", f"ansible_become_user=someone ansible_remote_tmp={sshd.home}/tmp",
        "-e", "ansible_shell_allow_world_readable_temp=true", "site.yml", env={
            "ANSIBLE_SSH_EXECUTABLE": hawser_ssh, "ANSIBLE_PIPELINING": pipelining,
            "ANSIBLE_SFTP_EXTRA_ARGS": f"-S {hawser_ssh}",
            "ANSIBLE_SSH_TRANSFER_METHOD": "piped" if pipelining == "True" else "sftp"}).wait(100)
    assert re.search(f"{sshd.alias} .*ok=4 .*unreachable=0 +failed=0", result.out), result
    assert re.search(f"{dead} .*unreachable=1", result.out), result
    assert (sshd.home / "copied").read_bytes() == DATA
    assert (sshd.home / "became").read_text() == "sesame\n"
    assert (lab.work / "fetched").read_text() == "42\n"
    assert sshd.logins == 2
