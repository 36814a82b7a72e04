"""Messages on a socket, as process.go has them."""

from __future__ import annotations

import socket
import struct

JOB, BATCH, END, NEED, DONE, ERROR, FORK = b"JBENDXF"
HEADER = struct.Struct("<BI")


class Channel:
    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(True)
        connected.set_inheritable(False)  # or a function's own children would hide that its worker has died
        self.socket = connected

    def send(self, tag: int, content: bytes = b"") -> None:
        self.socket.sendall(HEADER.pack(tag, len(content)))
        if len(content):
            self.socket.sendall(content)

    def receive(self) -> tuple[int, bytes]:
        tag, size = HEADER.unpack(self.read(HEADER.size))
        return tag, self.read(size)

    def read(self, size: int) -> bytes:
        content = b""
        while len(content) < size:  # more than once only if a signal interrupts it
            more = self.socket.recv(size - len(content), socket.MSG_WAITALL)
            if not more:
                raise EOFError("the executor has gone")
            content += more
        return content
