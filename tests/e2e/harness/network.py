"""Plain TCP on loopback: a threaded server, and a relay that misbehaves on demand."""
import contextlib
import socket
import struct
import threading
import time

from .common import join


def reserve_port(address="127.0.0.1", port=0):
    """A bound socket that does not listen. While it is open the port refuses connections and is
    given to nobody else, yet a server that sets SO_REUSEADDR can listen on it."""
    holder = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((address, port))
    return holder


def _shut(sock, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        sock.shutdown(how)


class TcpServer:
    """Calls handler(socket) on a thread of its own for each connection, then closes it."""

    def __init__(self, handler, address="127.0.0.1", port=0):
        self.connections = 0
        self._handler = handler
        self._open = set()
        self._listener = reserve_port(address, port)
        self._listener.listen(4096)
        self.address, self.port = self._listener.getsockname()[:2]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self._listener.accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._open.add(sock)
                self.connections += 1
                threading.Thread(target=self._serve, args=[sock], daemon=True).start()

    def _serve(self, sock):
        with sock, contextlib.suppress(OSError):
            self._handler(sock)
        self._open.discard(sock)

    def stop(self):
        _shut(self._listener)
        join(self._acceptor)
        self._listener.close()
        for sock in list(self._open):
            _shut(sock)


class _Link:
    """One relayed connection."""

    def __init__(self, client, server):
        self.sockets = client, server
        self.flowing = threading.Event()
        self.is_cut = False

    def cut(self, reset):
        self.is_cut = True
        for sock in self.sockets:
            if reset:
                with contextlib.suppress(OSError):
                    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            _shut(sock, socket.SHUT_RD if reset else socket.SHUT_RDWR)
        self.flowing.set()


class Relay(TcpServer):
    """Passes connections on to a port. "up" is towards the server and "down" is from it.

    `moved` counts the bytes passed each way. `rewrite`, if set, is called as
    rewrite(direction, offset_in_connection, data) and returns the pieces to send instead."""

    def __init__(self, port, address="127.0.0.1"):
        self.target = address, port
        self.moved = {"up": 0, "down": 0}
        self.rewrite = None
        self.refusing = False  # new connections are closed at once
        self._links = set()
        self._lock = threading.RLock()
        self._stall_new = False
        self._rate = None
        self._trap = {}
        super().__init__(self._relay)

    def cut(self, reset=False):
        """Closes the present connections. Later ones work."""
        with self._lock:
            for link in self._links:
                link.cut(reset)

    def stall(self, new_too=True):
        """The present connections go silent, and stay open."""
        with self._lock:
            self._stall_new = new_too
            for link in self._links:
                link.flowing.clear()

    def resume(self):
        with self._lock:
            self._stall_new = False
            for link in self._links:
                link.flowing.set()

    def throttle(self, bytes_per_second):
        """For each connection and direction. None lifts it."""
        self._rate = bytes_per_second

    def after(self, count, direction, action):
        """Calls action(), such as self.cut, once exactly `count` more bytes have passed."""
        with self._lock:
            self._trap[direction] = self.moved[direction] + count, action

    def stop(self):
        super().stop()
        self.cut()

    def _relay(self, client):
        if self.refusing:
            return
        with socket.create_connection(self.target) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = _Link(client, server)
            with self._lock:
                self._links.add(link)
                if not self._stall_new:
                    link.flowing.set()
            up = threading.Thread(target=self._pump, args=[link, client, server, "up"], daemon=True)
            up.start()
            self._pump(link, server, client, "down")
            up.join()
            with self._lock:
                self._links.discard(link)

    def _pump(self, link, source, sink, direction):
        offset = 0
        try:
            while data := source.recv(max(1, self._rate // 50) if self._rate else 256 * 1024):
                for piece in self.rewrite(direction, offset, data) if self.rewrite else [data]:
                    self._send(link, sink, direction, piece)
                offset += len(data)
                if rate := self._rate:
                    time.sleep(len(data) / rate)
            link.flowing.wait()
            if not link.is_cut:
                sink.shutdown(socket.SHUT_WR)
        except OSError:
            link.flowing.wait()
            if not link.is_cut:
                link.cut(reset=False)

    def _send(self, link, sink, direction, data):
        while data:
            link.flowing.wait()
            if link.is_cut:
                raise ConnectionAbortedError
            with self._lock:
                count, action = len(data), None
                if direction in self._trap:
                    left = self._trap[direction][0] - self.moved[direction]
                    if left <= count:
                        count, action = left, self._trap.pop(direction)[1]
                self.moved[direction] += count
            sink.sendall(data[:count])
            data = data[count:]
            if action:
                action()
