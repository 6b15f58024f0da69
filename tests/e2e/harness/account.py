"""The account that a test server logs people in to. It exists only for that server."""
import grp
import os
import pwd
import subprocess

from .common import IS_ROOT, find_tool

NOBODY = 65534


class Account:
    """Has the test's own user id; with `unprivileged`, never root's. The server sees it through
    nss_wrapper, so its home, shell and password are ours to choose."""

    def __init__(self, folder, shell="sh", password=None, unprivileged=False):
        self.uid, self.gid = os.getuid(), os.getgid()
        if unprivileged and IS_ROOT:
            self.uid = self.gid = NOBODY
        self.name = pwd.getpwuid(self.uid).pw_name
        self.password = password
        self.home = folder / "home"
        self.authorized_keys = self.home / ".ssh/authorized_keys"
        self.home.mkdir(0o755)
        self.authorized_keys.parent.mkdir(0o700)
        self.authorized_keys.touch(0o600)
        for path in self.home, self.authorized_keys.parent, self.authorized_keys:
            os.chown(path, self.uid, self.gid)

        # Dropbear wants a shell as /etc/shells spells it.
        shell = "/bin/sh" if shell == "sh" else find_tool(str(shell))
        tables = {
            "passwd": f"{self.name}:x:{self.uid}:{self.gid}::{self.home}:{shell}\n"
                      "sshd:x:65533:65533::/run/sshd:/bin/false\n",
            "group": f"{grp.getgrgid(self.gid).gr_name}:x:{self.gid}:\n",
            "shadow": f"{self.name}:{self._hash()}:19000:0:99999:7:::\n",
        }
        self.env = {"LD_PRELOAD": "libnss_wrapper.so"}
        for name, text in tables.items():
            (folder / name).write_text(text)
            self.env[f"NSS_WRAPPER_{name.upper()}"] = str(folder / name)

    def _hash(self):
        if self.password is None:
            return "*"
        return subprocess.run(["openssl", "passwd", "-6", "-stdin"], input=self.password,
                              text=True, capture_output=True, check=True).stdout.strip()
