"""A slow, steady link to a server."""

import socket
import threading
import time
from contextlib import ExitStack, suppress

import grpc
from fovea.v1 import service_pb2_grpc
from servers import Server


class Throttle(ExitStack):
    """Relays one connection at these bytes a second, and buffers little. `stub` goes through it."""

    def __init__(self, server, *, up=1e9, down=1e9, options=()):
        super().__init__()
        host, port = server.address.split(":")
        far = self.enter_context(socket.socket())
        far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 << 10)
        far.connect((host, int(port)))
        gate = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        address = f"127.0.0.1:{gate.getsockname()[1]}"
        channel = grpc.insecure_channel(address, [*Server.CHANNEL_OPTIONS, *options])
        ready = grpc.channel_ready_future(channel)
        near = self.enter_context(gate.accept()[0])
        self.flowing = threading.Event()  # Clear it to stop the caller's bytes.
        self.flowing.set()
        self.callback(self.flowing.set)
        self.enter_context(channel)
        for arguments in ((near, far, up, self.flowing.wait), (far, near, down, lambda: None)):
            threading.Thread(target=self._pump, args=arguments, daemon=True).start()
        ready.result()
        self.stub = service_pb2_grpc.FeatureServiceStub(channel)

    @staticmethod
    def _pump(source, sink, rate, wait):
        with suppress(OSError):
            while data := source.recv(16 << 10):
                wait()
                sink.sendall(data)
                time.sleep(len(data) / rate)
            sink.shutdown(socket.SHUT_WR)
