"""A SOCKS5 proxy that wants a login and a host's name, and leads to one loopback port alone."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


def relay(one, other):
    while True:
        for ready in select.select([one, other], [], [])[0]:
            data = ready.recv(65536)
            if not data:
                return
            (other if ready is one else one).sendall(data)


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class SocksProxy:
    def __init__(self, port, login):
        self.port = port
        self.asked_for = []
        self._login = login
        self._server = None

    def start(self, only_port):
        def serve(client, *_):
            with suppress(OSError, IndexError):
                if self._negotiate(client) == only_port:
                    with socket.create_connection(("127.0.0.1", only_port)) as pool:
                        client.sendall(b"\5\0\0\1" + bytes(6))
                        relay(client, pool)

        self._server = Server(("127.0.0.1", self.port), serve)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def _negotiate(self, client):
        """Returns the port that the client wants, if all else is right."""
        def read(size):
            return client.recv(size, socket.MSG_WAITALL)

        def counted():
            return read(read(1)[0])

        if read(1) != b"\5" or 2 not in counted():
            return None
        client.sendall(b"\5\2")
        admitted = read(1) == b"\1" and (counted(), counted()) == self._login
        client.sendall(b"\1\0" if admitted else b"\1\1")
        if not admitted or read(4) != b"\5\1\0\3":
            return None
        self.asked_for.append((counted(), int.from_bytes(read(2), "big")))
        return self.asked_for[-1][1]
