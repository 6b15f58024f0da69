"""Scripted servers that flood their client, for the tests of its guards."""
import asyncio

from asyncssh import constants
from asyncssh.packet import Boolean, String, UInt32

from .scripted import Script

# For each kind of packet, its type and a function from the client's channel to its payload.
PACKETS = {
    "ignore": (constants.MSG_IGNORE, lambda channel: String("")),
    "debug": (constants.MSG_DEBUG, lambda channel: Boolean(False) + String("x") + String("")),
    "unknown": (200, lambda channel: b""),
    "banner": (constants.MSG_USERAUTH_BANNER, lambda channel: String("hello\n") + String("")),
    "keepalive": (constants.MSG_GLOBAL_REQUEST,
                  lambda channel: String("keepalive@openssh.com") + Boolean(True)),
    "global request": (constants.MSG_GLOBAL_REQUEST,
                       lambda channel: String("x@example.com") + Boolean(True)),
    "forward request": (constants.MSG_GLOBAL_REQUEST, lambda channel: String("tcpip-forward")
                        + Boolean(True) + String("localhost") + UInt32(0)),
    "session open": (constants.MSG_CHANNEL_OPEN,
                     lambda channel: String("session") + UInt32(7) * 3),
    "agent open": (constants.MSG_CHANNEL_OPEN,
                   lambda channel: String("auth-agent@openssh.com") + UInt32(7) * 3),
    "forwarded open": (constants.MSG_CHANNEL_OPEN, lambda channel: String("forwarded-tcpip")
                       + UInt32(7) * 3 + (String("localhost") + UInt32(1)) * 2),
    "channel request": (constants.MSG_CHANNEL_REQUEST,
                        lambda channel: channel + String("x@example.com") + Boolean(True)),
    "channel keepalive": (constants.MSG_CHANNEL_REQUEST, lambda channel: channel
                          + String("keepalive@openssh.com") + Boolean(True)),
    "exit status": (constants.MSG_CHANNEL_REQUEST,
                    lambda channel: channel + String("exit-status") + Boolean(False) + UInt32(0)),
    "empty data": (constants.MSG_CHANNEL_DATA, lambda channel: channel + String("")),
    "empty errors": (constants.MSG_CHANNEL_EXTENDED_DATA,
                     lambda channel: channel + UInt32(1) + String("")),
    "window adjust": (constants.MSG_CHANNEL_WINDOW_ADJUST, lambda channel: channel + UInt32(1)),
    "end of file": (constants.MSG_CHANNEL_EOF, lambda channel: channel),
    "large data": (constants.MSG_CHANNEL_DATA, lambda channel: channel + String(bytes(32000))),
}


def close_ears(connection):
    """The server drops all that the client says, so it cannot object to the replies."""
    connection.data_received = lambda *data: None


async def send(connection, kind, count, channel=None, burst=100):
    """Sends `count` packets as fast as the client takes them, whatever the protocol allows."""
    number, payload = PACKETS[kind]
    payload = payload(UInt32(channel._send_chan) if channel else b"")
    # asyncssh puts an IGNORE ahead of each packet, which would blur what is being counted.
    plain = connection.send_packet
    connection.send_packet = lambda *packet, **options: None
    try:
        for sent in range(count):
            while connection._transport and connection._transport.get_write_buffer_size():
                await asyncio.sleep(0.005)
            if not connection._transport:
                return
            plain(number, payload)
            connection.flooded = sent + 1
            if sent % burst == burst - 1:
                await asyncio.sleep(0)
    finally:
        del connection.send_packet


async def rekey(connection, count):
    for _ in range(count):
        if not connection._transport:
            return
        connection._send_kexinit()
        connection._kexinit_sent = True
        while connection._transport and not (connection._kex_complete
                                             and not connection._next_recv_encryption):
            await asyncio.sleep(0.001)


def flooder(kind, count):
    """A process_factory: any command but "true" floods. "flood" then runs on, so that its end
    cannot overtake the verdict, and the others succeed."""
    async def run(process):
        connection = process.channel.get_connection()
        if process.command != "true" and kind == "rekey":
            await rekey(connection, count)
        elif process.command != "true":
            close_ears(connection)
            await send(connection, kind, count, process.channel)
        if process.command != "flood":
            process.exit(0)
    return run


def login_flooder(kind, count):
    """A Script that floods before it accepts the key."""
    class Flooder(Script):
        async def validate_public_key(self, username, key):
            await send(self.connection, kind, count)
            return True
    return Flooder
