"""AMQP without a client library's cost, to fill queues and to find the broker's own limit."""

import socket
import sys
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from pika import frame, spec

METHOD, CONTENT_HEADER = 1, 2
FRAME_MAX = 131072


class Bare:
    """One connection with one channel. It counts deliveries and decodes none."""

    def __init__(self, url: str) -> None:
        where = urlsplit(url)
        self.socket = socket.create_connection((where.hostname, where.port or 5672))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb", buffering=1 << 20)
        self.socket.sendall(frame.ProtocolHeader().marshal())
        self.skip_to(METHOD)
        login = f"\0{where.username}\0{where.password}"
        self.call(0, spec.Connection.StartOk({}, "PLAIN", login))
        self.socket.sendall(frame.Method(0, spec.Connection.TuneOk(2047, FRAME_MAX, 0)).marshal())
        self.call(0, spec.Connection.Open(where.path[1:]))
        self.call(1, spec.Channel.Open())

    def skip_to(self, wanted: int) -> None:
        while True:
            prefix = self.input.read(7)
            self.input.read(int.from_bytes(prefix[3:], "big") + 1)
            if prefix[0] == wanted:
                return

    def call(self, channel: int, method: Any) -> None:
        self.socket.sendall(frame.Method(channel, method).marshal())
        self.skip_to(METHOD)

    def publish(self, exchange: str, key: str, size: int, kinds: list[Any], numbers: range) -> None:
        """Bodies are numbered, and take the properties in `kinds` by turns."""
        method = frame.Method(1, spec.Basic.Publish(exchange=exchange, routing_key=key)).marshal()
        heads = [method + frame.Header(1, size, properties).marshal() for properties in kinds]
        with self.socket.makefile("wb", buffering=1 << 20) as output:
            for number in numbers:
                output.write(heads[number % len(heads)])
                body = (b'{"number": %d, "filler": "' % number).ljust(size - 2, b"x") + b'"}'
                output.writelines(body_frames(body))

    def read(self, queue: str, count: int) -> None:
        self.call(1, spec.Basic.Qos(prefetch_count=count))
        self.call(1, spec.Basic.Consume(queue=queue))
        for _ in range(count):
            self.skip_to(CONTENT_HEADER)

    def reject(self, queue: str, count: int) -> None:
        self.read(queue, count)
        nack = spec.Basic.Nack(count, multiple=True, requeue=False)
        self.socket.sendall(frame.Method(1, nack).marshal())

    def close(self) -> None:
        self.call(1, spec.Channel.Close(200, "", 0, 0))
        self.call(0, spec.Connection.Close(200, "", 0, 0))
        self.socket.close()


def body_frames(body: bytes) -> Iterable[bytes]:
    for start in range(0, len(body), FRAME_MAX - 8):
        part = body[start : start + FRAME_MAX - 8]
        yield b"\x03\x00\x01" + len(part).to_bytes(4, "big") + part + b"\xce"


if __name__ == "__main__":
    reader = Bare(sys.argv[1])
    reader.read(sys.argv[2], int(sys.argv[3]))
    reader.close()
