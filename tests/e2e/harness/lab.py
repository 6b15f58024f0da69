"""One test's private world. Closing it ends all that the test started."""
import contextlib
import os
import signal
import tempfile
from pathlib import Path

from .common import BUILD, PATH, find_tool, kill, kill_all, make_key, processes_with, wait_for
from .network import Relay, TcpServer, reserve_port
from .programs import Program
from .servers import Dropbear, OpenSSH, TinySSH, remove_tree


class Lab:
    """Clients run in the empty folder `work`, with `home` as their ~. Each server that is started
    gets a Host block in `config` (~/.ssh/config) and a line in `known_hosts`, and accepts `key`.
    Change `env` to change the environment of every later client."""

    def __init__(self, pooled=False):
        self.pooled = pooled
        self.folder = Path(tempfile.mkdtemp(prefix="hawser-"))
        self.folder.chmod(0o755)
        self.home, self.work, self.runtime, self._reports = (
            self.folder / name for name in ("home", "work", "run", "reports"))
        for folder in self.home, self.home / ".ssh", self.runtime, self._reports:
            folder.mkdir(0o700)
        self.work.mkdir()
        self.config = self.home / ".ssh/config"
        self.known_hosts = self.home / ".ssh/known_hosts"
        self.config.touch(0o600)
        self.known_hosts.touch(0o600)
        self.key = make_key(self.home / ".ssh/test_key")
        self.env = self._environment()
        self._aliases = 0
        self._servers = contextlib.ExitStack()
        self._clients = contextlib.ExitStack()

    def _environment(self):
        preload = BUILD / "tests/preload-home.so"
        assert preload.exists(), f"{preload} is missing: run the tests through make"
        common = f"log_path={self._reports}/report:suppressions={Path(__file__).parent}/"
        env = {
            "PATH": f"{BUILD}:{PATH}", "LANG": "C.UTF-8", "HOME": str(self.home),
            "TEST_HOME": str(self.home), "LD_PRELOAD": str(preload),
            "HAWSER_RUNTIME_DIR": str(self.runtime),
            "ASAN_OPTIONS": f"log_path={self._reports}/report:handle_abort=1",
            "UBSAN_OPTIONS": f"log_path={self._reports}/report:print_stacktrace=1",
            "LSAN_OPTIONS": f"{common}leaks.supp:print_suppressions=0",
            "TSAN_OPTIONS": f"{common}races.supp:atexit_sleep_ms=0",
        }
        return env if self.pooled else {**env, "HAWSER_NO_POOL": "1"}

    # Clients

    def program(self, name):
        """One of ours: hawser, hawser-ssh, or the name of a test program or an example."""
        for folder in BUILD, BUILD / "tests/programs", BUILD / "examples":
            if (folder / name).is_file():
                return Program(self, folder / name)
        raise AssertionError(f"{name} is not built in {BUILD}")

    def tool(self, name, *arguments):
        """Any other program, such as ssh, git or sh. Ours are first on its PATH."""
        return Program(self, find_tool(str(name)), *arguments)

    def hampered(self, name, calls, delay):
        """One of ours, whose system calls of that pattern are held up: delay_enter=100ms."""
        return self.tool("strace", "-f", "-o", self.folder / "trace", "-e",
                         f"inject={calls}:{delay}", "-E", "ASAN_OPTIONS=detect_leaks=0", name)

    def own(self, client):
        self._clients.callback(client.close)
        return client

    def agent(self, *keys):
        """Starts an ssh-agent that holds `keys`, and returns the path for SSH_AUTH_SOCK."""
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "agent"
        self.tool("ssh-agent").start("-D", "-a", path).expect("SSH_AUTH_SOCK")
        if keys:
            self.tool("ssh-add")(*keys, env={"SSH_AUTH_SOCK": path}, code=0)
        return path

    # The client's configuration

    def configure(self, text):
        """Puts `text` first in ~/.ssh/config, where it wins."""
        self.config.write_text(f"{text}\nHost *\n{self.config.read_text()}")

    def alias(self, server, name=None, **settings):
        """Adds a name or pattern for `server`, and returns it. Settings, such as
        ProxyJump=other.alias, replace the usual ones; None leaves one out."""
        name = name or self._new_alias()
        settings = {"HostName": server.address, "Port": server.port, "User": server.user,
                    "IdentityFile": self.key, **settings}
        with self.config.open("a") as file:
            print(f"Host {name}", *(f"    {keyword} {value}" for keyword, value in settings.items()
                                    if value is not None), sep="\n", file=file)
        return name

    def trust(self, server, port=None):
        with self.known_hosts.open("a") as file:
            for key in server.host_keys:
                print(f"[{server.address}]:{port or server.port} {key}", file=file)

    def _new_alias(self):
        self._aliases += 1
        return f"host{self._aliases}"

    # Servers. Each takes alias=, address= and trusted=; the real ones also shell=, password= and
    # unprivileged=.

    def launch(self, kind, *arguments, alias=None, trusted=True, **options):
        server = kind(self, alias or self._new_alias(), *arguments, **options)
        self._servers.callback(server.close)
        server.start()
        self.alias(server, server.alias)
        if trusted:
            self.trust(server)
        return server

    def openssh(self, *config_lines, **options):
        return self.launch(OpenSSH, config_lines, **options)

    def dropbear(self, *flags, **options):
        return self.launch(Dropbear, flags, **options)

    def tinysshd(self, **options):
        return self.launch(TinySSH, **options)

    def scripted(self, script=None, **options):
        from .scripted import ScriptedServer  # importing asyncssh is slow
        return self.launch(ScriptedServer, script, **options)

    def relay(self, server, alias=None):
        """A Relay in front of an SSH server. Its `alias` reaches the server through it."""
        relay = Relay(server.port, server.address)
        self._servers.callback(relay.stop)
        relay.alias = self.alias(server, alias, HostName=relay.address, Port=relay.port)
        self.trust(server, relay.port)
        return relay

    def serve(self, handler, address="127.0.0.1", port=0):
        server = TcpServer(handler, address, port)
        self._servers.callback(server.stop)
        return server

    def free_port(self):
        """A port that refuses connections until the test has something listen on it."""
        return self._servers.enter_context(reserve_port()).getsockname()[1]

    # The end

    def processes(self):
        """The ids of the running clients and all that they started, the pool too."""
        # It names this lab's folder, and is among the few variables that the pool inherits.
        return processes_with(f"ASAN_OPTIONS={self.env['ASAN_OPTIONS']}")

    def pools(self):
        """The ids of the running processes of this build's `hawser`."""
        def is_hawser(pid):
            with contextlib.suppress(OSError):
                return os.path.samefile(f"/proc/{pid}/exe", BUILD / "hawser")
        return list(filter(is_hawser, self.processes()))

    def _stop_pool(self):
        """Gently, so that a sanitizer gets to look for leaks."""
        if pools := self.pools():
            kill(pools, signal.SIGCONT)
            self.program("hawser")("stop", "--force", env={"HAWSER_NO_POOL": None})
            kill(self.pools(), signal.SIGTERM)  # those that a test gave another runtime folder
            wait_for(lambda: not self.pools(), "the pool to end", 10)

    def _check_reports(self):
        reports = [path.read_text(errors="replace") for path in self._reports.iterdir()]
        assert not reports, "\n".join(reports)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        with contextlib.ExitStack() as last_first:
            last_first.callback(remove_tree, self.folder)
            last_first.callback(self._check_reports)
            last_first.callback(self._servers.close)
            last_first.callback(kill_all, self.processes)
            last_first.callback(self._stop_pool)
            last_first.callback(self._clients.close)
