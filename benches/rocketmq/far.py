"""A cluster with a longer round trip, to its broker as well as its name server."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator

from delay import delayed


@contextlib.contextmanager
def far_cluster(url: str, round_trip_ms: float) -> Iterator[str]:
    """Yields the URL of a name server whose routes lead through a delaying relay."""
    name_server = int(url.rpartition(":")[2])
    # As scripts/broker/rocketmq.sh lays the ports out.
    broker = name_server + 5
    with delayed(broker, round_trip_ms) as relay:

        class Rerouter(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                with socket.create_connection(("127.0.0.1", name_server)) as upstream:
                    replies = upstream.makefile("rb")
                    while size := self.rfile.read(4):
                        upstream.sendall(size + self.rfile.read(int.from_bytes(size)))
                        reply = replies.read(int.from_bytes(replies.read(4)))
                        reply = reply.replace(b':%d"' % broker, b':%d"' % relay)
                        self.wfile.write(len(reply).to_bytes(4) + reply)

        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Rerouter) as server:
            server.daemon_threads = True
            with delayed(server.server_address[1], round_trip_ms) as front:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                yield f"rocketmq://127.0.0.1:{front}"
                server.shutdown()
