"""OpenSSH, Dropbear and tinysshd, each on a loopback port with throwaway keys."""
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .account import Account
from .common import (BUILD, IS_ROOT, PATH, descendants, find_tool, kill_all, kill_tree, make_key,
                     processes_with, public_key, wait_for)
from .network import TcpServer, reserve_port

SFTP_SERVER = "/usr/lib/openssh/sftp-server"


class Server:
    """What every SSH server of the tests has. `alias` names it in the lab's ssh_config, and
    server.path("x") is "ALIAS:x"."""

    user = "tester"
    host_keys = ()  # each 'TYPE BASE64'

    def __init__(self, lab, alias, address="127.0.0.1"):
        self.alias = alias
        self.address = address
        self.folder = self._make_folder(lab)
        self._reservation = reserve_port(address)
        self.port = self._reservation.getsockname()[1]

    def _make_folder(self, lab):
        return Path(tempfile.mkdtemp(prefix="server-", dir=lab.folder))

    def path(self, path=""):
        return f"{self.alias}:{path}"

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        self._reservation.close()
        remove_tree(self.folder)


def remove_tree(folder):
    """Also where a test has taken permissions away, or nested deeper than Python recurses."""
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
        subprocess.run(["rm", "-rf", folder], check=True)


class Daemon(Server):
    """A real server. Sessions start in `home`, which the test can read and write."""

    def __init__(self, lab, alias, address="127.0.0.1", **account):
        super().__init__(lab, alias, address)
        self.folder.chmod(0o755)
        self.account = Account(self.folder, **account)
        self.user, self.home = self.account.name, self.account.home
        self.log_path = self.folder / "log"
        self.log_path.touch()
        self.process = None
        self.authorize(public_key(lab.key))

    def authorize(self, line):
        """Adds a line to authorized_keys."""
        with self.account.authorized_keys.open("a") as file:
            print(line, file=file)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def logins(self):
        """How many logins have succeeded, over all restarts."""
        return len(re.findall(self.LOGIN, self.log))

    def _spawn(self, command, **streams):
        with self.log_path.open("ab") as log:
            return subprocess.Popen(command, env={"PATH": PATH, **self.account.env},
                                    start_new_session=True, stderr=log,
                                    **{"stdin": subprocess.DEVNULL, "stdout": log, **streams})

    def start(self):
        seen = self.log.count(self.READY)
        self.process = self._spawn(self._command())
        wait_for(lambda: self.log.count(self.READY) > seen or self.process.poll() is not None,
                 f"{self.alias} to listen")
        assert self.process.poll() is None, self.log

    def drop_connections(self):
        """Kills every connection's processes, and goes on listening."""
        kill_all(lambda: descendants(self.process.pid))

    def stop(self):
        """Like a power cut: connections die too. start() comes back on the same port."""
        if self.process:
            kill_tree(self.process)

    def close(self):
        self.stop()
        kill_all(lambda: processes_with(f"HOME={self.home}"))
        print(f"--- end of the log of {self.alias}", *self.log.splitlines()[-15:], sep="\n")
        super().close()


class OpenSSH(Daemon):
    """`options` are lines for sshd_config: they win over ours, and may end in Match blocks.
    Change them and restart() for another configuration."""

    READY = "Server listening on"
    LOGIN = r"(?m)^Accepted \S+ for "

    def __init__(self, lab, alias, options, host_key_kinds=("ed25519",), binary=None, **rest):
        super().__init__(lab, alias, **rest)
        self.options = list(options)
        self.binary = binary or os.environ.get("HAWSER_TEST_SSHD") or find_tool("sshd")
        self.host_key_files = [make_key(self.folder / kind, kind) for kind in host_key_kinds]
        self.host_keys = [public_key(file) for file in self.host_key_files]
        if IS_ROOT:  # where Debian's and upstream's builds drop their privileges
            for folder in "/run/sshd", "/var/empty":
                os.makedirs(folder, 0o755, exist_ok=True)

    @property
    def version(self):
        """Such as (9, 2)."""
        said = subprocess.run([self.binary, "-V"], capture_output=True, text=True).stderr
        return tuple(map(int, re.search(r"OpenSSH_(\d+)\.(\d+)", said).groups()))

    def _command(self):
        theirs, *blocks = re.split(r"(?im)^(?=\s*Match\s)", "\n".join(self.options), maxsplit=1)
        lines = [theirs, f"ListenAddress [{self.address}]:{self.port}", "PidFile none",
                 *(f"HostKey {file}" for file in self.host_key_files),
                 "StrictModes no", "LogLevel VERBOSE", "PrintMotd no",
                 "KbdInteractiveAuthentication no",
                 f"PasswordAuthentication {'no' if self.account.password is None else 'yes'}",
                 "PermitRootLogin yes"]
        if not re.search(r"(?im)^\s*Subsystem\s+sftp\s", theirs):
            lines.append("Subsystem sftp internal-sftp")
        config = self.folder / "sshd_config"
        config.write_text("\n".join(lines + blocks) + "\n")
        return [self.binary, "-D", "-f", config, "-E", self.log_path]


class Dropbear(Daemon):
    READY = "Not backgrounding"
    LOGIN = r"auth succeeded for "

    def __init__(self, lab, alias, flags, **rest):
        super().__init__(lab, alias, **rest)
        self.flags = list(flags)
        said = subprocess.run([find_tool("dropbearkey"), "-t", "ed25519", "-f",
                               self.folder / "key"], capture_output=True, text=True, check=True)
        self.host_keys = re.findall(r"ssh-ed25519 \S+", said.stdout)

    def _command(self):
        return [find_tool("dropbear"), "-F", "-E", "-m", "-r", self.folder / "key", "-P",
                self.folder / "pid", "-p", f"[{self.address}]:{self.port}", *self.flags]


class TinySSH(Daemon):
    """One channel for each connection. The test process is its inetd."""

    LOGIN = r"auth: \S+ .*accepted"

    def __init__(self, lab, alias, **rest):
        super().__init__(lab, alias, **rest)
        self._keys = self.folder / "keys"
        subprocess.run([find_tool("tinysshd-makekey"), "-q", self._keys], check=True)
        self.host_keys = subprocess.run([find_tool("tinysshd-printkey"), self._keys], text=True,
                                        capture_output=True, check=True).stdout.splitlines()
        self._inetd = None
        self._sessions = []

    def _make_folder(self, lab):
        # It refuses a home anywhere below a folder that others can write to, such as /tmp.
        for place in os.environ.get("XDG_RUNTIME_DIR"), "/run", BUILD, pwd.getpwuid(os.getuid())[5]:
            if place and os.access(place, os.W_OK):
                chain = [Path(place).resolve(), *Path(place).resolve().parents]
                if not any(folder.stat().st_mode & 0o022 for folder in chain):
                    return Path(tempfile.mkdtemp(prefix="hawser-test-", dir=place))
        raise AssertionError("no private folder for tinysshd: set XDG_RUNTIME_DIR")

    def _serve(self, sock):
        session = self._spawn([find_tool("tinysshd"), "-v", "-x", f"sftp={SFTP_SERVER}",
                               self._keys], stdin=sock, stdout=sock)
        self._sessions.append(session)
        session.wait()

    def start(self):
        self._inetd = TcpServer(self._serve, self.address, self.port)

    def drop_connections(self):
        while self._sessions:
            kill_tree(self._sessions.pop())

    def stop(self):
        if self._inetd:
            self._inetd.stop()
        self.drop_connections()
