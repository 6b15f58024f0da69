"""SFTP servers: OpenSSH's two, those that others wrote, and one whose faults can be switched on.
Each serves the real files under its `home`, where relative paths begin."""
import ast
import grp
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .common import find_tool, make_key, public_key
from .servers import SFTP_SERVER, Daemon, OpenSSH

KINDS = ["internal-sftp", "sftp-server", "asyncssh", "proftpd", "rclone"]


def sftp_server(lab, kind, **options):
    """One of KINDS, or "dropbear"."""
    if kind == "internal-sftp":
        server = lab.openssh(**options)
    elif kind == "sftp-server":
        server = lab.openssh(f"Subsystem sftp {SFTP_SERVER}", **options)
    elif kind == "dropbear":
        server = lab.dropbear(**options)
    elif kind == "asyncssh":
        server = _asyncssh(lab, **options)
    else:
        server = lab.launch({"proftpd": ProFTPD, "rclone": Rclone}[kind], **options)
    server.kind = kind
    return server


def faulty_sftp(lab, *sshd_lines, unprivileged=False, **faults):
    """A FaultySftp with these faults, all of which are off by default:

    extensions=[..]      those offered, of posix-rename, fsync and limits; default all three
    limits=(m, r, w, h)  what `limits` says of messages, reads, writes and handles
    max_data=N           the session dies on a larger read or write
    short_reads=True     reads return some part of what was asked
    read_excess=N        reads return N bytes more; -10**9 makes them empty
    reorder=True         replies leave in batches, each reversed
    size_factor=X        the sizes of files are reported X times too large
    attrs=BITS           the attributes reported: 1 size, 2 owner, 4 mode, 8 times
    entries_per_reply=N  default 100
    listings={"dir": [(name, "file" | "folder" | "link"), ..]}   invented entries, listed first
    endless_listing=NAME a listing goes on with that name for ever
    object_store=True    one writer for a file, which starts empty; writes in order; no attributes
    max_open=N           open files on one connection; past that, permission denied
    root="/C:/Users/x"   what the home is called; no other absolute path exists
    noise=b".."          printed ahead of VERSION
    version=N
    rules=[{..}, ..]     the first rule that matches a request decides its fate:
        on="write close"     operations, or "*"; posix-rename is posix_rename
        path="*.txt"         its path, or that of its handle; default any
        nth=N                only the Nth match, counted over all sessions
        run="shell line"     runs first, in the home: to change a file at that very moment
        status=N, message=   refused with that status: 2 no such file, 3 denied, 4 failure,
                             8 unsupported. A close still closes
        reply=(type, body)   is answered so; raw=b".." replaces the whole message
        before="exit"|"hang"        the session ends or falls silent, and does not act
        after="exit"|"hang"|"drip"  it acts first; "drip" sends two bytes a second
    """
    server = lab.launch(FaultySftp, sshd_lines, unprivileged=unprivileged)
    server.set_faults(**faults)
    return server


class FaultySftp(OpenSSH):
    """OpenSSH with sftp_script.py for its subsystem."""

    kind = "scripted"

    def __init__(self, lab, alias, options, **rest):
        super().__init__(lab, alias, options, **rest)
        self._state = self.folder / "script"
        self._state.mkdir()
        self._state.chmod(0o777)
        script = shutil.copy(Path(__file__).with_name("sftp_script.py"), self.folder)
        self.options.insert(0, f"Subsystem sftp {sys.executable} -ISB {script} {self._state}")

    def set_faults(self, **faults):
        """Replaces them all for later sessions, and starts `requests` and each `nth` afresh."""
        for path in self._state.iterdir():
            path.unlink()
        (self._state / "faults").write_text(ascii(faults))

    def requests(self, operation=None):
        """(session, operation, path) of each request so far, or of those of one operation."""
        log = self._state / "requests"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [each for each in map(ast.literal_eval, lines) if operation in (None, each[1])]


def _asyncssh(lab, **options):
    import asyncssh  # importing it is slow

    class InHome(asyncssh.SFTPServer):
        def map_path(self, path):
            return os.path.join(os.fsencode(server.home), path)

        def symlink(self, target, path):  # its own maps the link's text too
            os.symlink(target, self.map_path(path))

    server = lab.scripted(sftp_factory=InHome, **options)
    return server


class ProFTPD(Daemon):
    READY = "STARTUP"
    LOGIN = r"Login successful\."

    def __init__(self, lab, alias, **rest):
        super().__init__(lab, alias, **rest)
        self._key = self.folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-m", "PEM", "-N", "", "-f", self._key],
                       check=True)
        self.host_keys = [public_key(self._key)]
        (self.folder / "keys").write_bytes(
            subprocess.check_output(["ssh-keygen", "-e", "-f", f"{lab.key}.pub"]))

    def _command(self):
        config = self.folder / "proftpd.conf"
        config.write_text(f"""
            LoadModule mod_sftp.c
            DefaultAddress {self.address}
            SocketBindTight on
            UseIPv6 off
            UseReverseDNS off
            Port {self.port}
            User {self.user}
            Group {grp.getgrgid(self.account.gid).gr_name}
            PidFile {self.folder}/pid
            ScoreboardFile {self.folder}/scoreboard
            ControlsEngine off
            DelayEngine off
            DelayTable none
            WtmpLog off
            TransferLog none
            AuthOrder mod_auth_unix.c
            RootLogin on
            UseFtpUsers off
            RequireValidShell off
            AllowOverwrite on
            Umask 022
            SFTPEngine on
            SFTPHostKey {self._key}
            SFTPAuthMethods publickey
            SFTPAuthorizedUserKeys file:{self.folder}/keys\n""")
        return [find_tool("proftpd"), "--nodaemon", "--config", config]


class Rclone(Daemon):
    """`rclone serve sftp`, whose root is the home. It has no links, modes or owners."""

    READY = "SFTP server listening on"
    LOGIN = r"SSH login from"

    def __init__(self, lab, alias, **rest):
        super().__init__(lab, alias, **rest)
        self._key = make_key(self.folder / "key")
        self.host_keys = [public_key(self._key)]

    def _command(self):
        return [find_tool("rclone"), "serve", "sftp", "-v", "--config", "", "--cache-dir",
                self.folder / "cache", "--dir-cache-time", "0s", "--addr",
                f"{self.address}:{self.port}", "--key", self._key, "--authorized-keys",
                self.account.authorized_keys, self.home]
