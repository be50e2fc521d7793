"""A link to a server, which can be slow or be cut."""

import socket
import threading
import time
from contextlib import suppress


class Relay:
    """Passes connections from `address` on to a server, at these bytes a second each way."""

    def __init__(self, server_address, *, up=1e9, down=1e9):
        self.hangs_up = False  # On each new connection.
        self._host, self._port = server_address.split(":")
        self._rates = up, down
        self._sockets = []
        self._gate = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._gate.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._gate.shutdown(socket.SHUT_RDWR)
        self.cut()
        for each in (self._gate, *self._sockets):
            each.close()

    def cut(self):
        """Ends the open connections, as the server's death would."""
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._gate.accept()[0]
                if self.hangs_up:
                    near.close()
                    continue
                far = socket.create_connection((self._host, self._port))
                self._sockets += [near, far]
                for source, sink, rate in zip((near, far), (far, near), self._rates, strict=True):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_pump, args=(source, sink, rate), daemon=True).start()


def _pump(source, sink, rate):
    with suppress(OSError):
        while data := source.recv(8 << 10):
            sink.sendall(data)
            time.sleep(len(data) / rate)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
