"""Loopback servers that stand where Freshet expects a PostgreSQL."""

from __future__ import annotations

import select
import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

SSL_REQUEST = struct.pack("!I", 80877103)


class Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


@contextmanager
def serving(handle: Callable[[socket.socket], None], port: int = 0) -> Iterator[int]:
    """Calls `handle` on a new thread for each connection, and yields the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(ConnectionError):
                handle(self.request)

    with Listener(("127.0.0.1", port), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


def framed(body: bytes) -> bytes:
    return struct.pack("!I", len(body) + 4) + body


def read_startup(client: socket.socket) -> bytes:
    """Declines TLS, and returns the body of the client's first other message."""
    while True:
        length = int.from_bytes(client.recv(4, socket.MSG_WAITALL), "big")
        if not length:
            raise ConnectionResetError
        body = client.recv(length - 4, socket.MSG_WAITALL)
        if body != SSL_REQUEST:
            return body
        client.sendall(b"N")


def pooler(upstream_port: int, refuses: bool) -> Callable[[socket.socket], None]:
    """Relays sessions as PgBouncer before 1.23 does: it refuses the parameter `replication`, or else drops it."""

    def handle(client: socket.socket) -> None:
        startup = read_startup(client)
        ordinary = startup.replace(b"replication\0database\0", b"")
        if refuses and ordinary != startup:
            client.sendall(b"E" + framed(b"SFATAL\0C08P01\0Munsupported startup parameter: replication\0\0"))
            return
        with socket.create_connection(("127.0.0.1", upstream_port)) as server:
            server.sendall(framed(ordinary))
            while True:
                for sender in select.select([client, server], [], [])[0]:
                    if not (data := sender.recv(1 << 16)):
                        return
                    (server if sender is client else client).sendall(data)

    return handle
