"""A loopback TCP relay that adds a round-trip time."""

import asyncio
import contextlib
import multiprocessing
import socket
import time
from collections.abc import Iterator


async def _forward(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(maxsize=4096)

    async def write() -> None:
        while True:
            due, chunk = await chunks.get()
            if (wait := due - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            if not chunk:
                sink.close()
                return
            sink.write(chunk)

    writer = asyncio.create_task(write())
    with contextlib.suppress(ConnectionError):
        while chunk := await source.read(1 << 20):
            await chunks.put((time.monotonic() + delay, chunk))
    await chunks.put((time.monotonic() + delay, b""))
    await writer


def _serve(listener: socket.socket, port: int, delay: float) -> None:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
        await asyncio.gather(
            _forward(reader, far_writer, delay), _forward(far_reader, writer, delay)
        )

    async def serve() -> None:
        server = await asyncio.start_server(relay, sock=listener, limit=1 << 20, backlog=1024)
        await server.serve_forever()

    asyncio.run(serve())


@contextlib.contextmanager
def delayed(port: int, round_trip_ms: float, listen_on: int = 0) -> Iterator[int]:
    """Yields a port that leads to `port`, with half of the round trip added each way."""
    with socket.create_server(("127.0.0.1", listen_on), backlog=1024) as listener:
        relay = multiprocessing.Process(target=_serve, args=(listener, port, round_trip_ms / 2000))
        relay.start()
        try:
            yield listener.getsockname()[1]
        finally:
            relay.kill()
            relay.join()
