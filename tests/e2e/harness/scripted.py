"""SSH servers written in Python, for behaviour that no real server shows."""
import asyncio
import threading

import asyncssh

from .common import SLOWDOWN, TIMEOUT_S, join
from .servers import Server


class Script(asyncssh.SSHServer):
    """One connection's behaviour: subclass it and override asyncssh's hooks. As it stands it
    accepts the lab's key. `connection` is asyncssh's, and `server` the ScriptedServer."""

    def connection_made(self, connection):
        self.connection = connection
        self.server.connections.append(connection)

    def public_key_auth_supported(self):
        return True

    def validate_public_key(self, username, key):
        return key.public_data == self.server.client_key.public_data

    def auth_completed(self):
        self.server.logins += 1


class ScriptedServer(Server):
    """Runs on a thread of its own. `options` go to asyncssh.listen: process_factory,
    sftp_factory and so on. Streams carry bytes."""

    def __init__(self, lab, alias, script=None, address="127.0.0.1", **options):
        super().__init__(lab, alias, address)
        self.home = self.folder
        self.logins = 0
        self.connections = []
        self.client_key = asyncssh.read_public_key(f"{lab.key}.pub")
        self._script = script or Script
        self._options = {"encoding": None, "line_editor": False, "gss_host": None,
                         "server_host_keys": [asyncssh.generate_private_key("ssh-ed25519")],
                         **options}
        self.host_keys = [key.export_public_key().decode().strip()
                          for key in self._options["server_host_keys"]]
        self._listener = None
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def call(self, coroutine):
        """Runs it on the server's thread, and returns its result."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(TIMEOUT_S * SLOWDOWN)

    def _new_script(self):
        script = self._script()
        script.server = self
        return script

    async def _listen(self):
        self._listener = await asyncssh.listen(self.address, self.port, reuse_address=True,
                                               server_factory=self._new_script, **self._options)

    async def _shut(self):
        if self._listener:
            self._listener.close()
        for connection in self.connections:
            connection.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def start(self):
        self.call(self._listen())

    def stop(self):
        self.call(self._shut())

    def close(self):
        super().close()
        self.loop.call_soon_threadsafe(self.loop.stop)
        join(self._thread)
        self.loop.close()
