"""An ElasticMQ that keeps messages in memory. The tests' one spends most of its time on storage."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def in_memory() -> Iterator[int]:
    """Yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    overrides = [f"-Drest-sqs.bind-port={port}", f"-Dnode-address.port={port}"]
    launcher = [os.environ["DLQCTL_TEST_SQS_LAUNCHER"], "-Dmessages-storage.enabled=false"]
    with subprocess.Popen([*launcher, *overrides], stdout=subprocess.DEVNULL) as server:
        try:
            while not _listening(port):
                if server.poll() is not None:
                    raise RuntimeError("ElasticMQ did not start")
                time.sleep(0.1)
            yield port
        finally:
            server.kill()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
