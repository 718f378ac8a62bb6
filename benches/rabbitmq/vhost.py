"""A vhost with a work queue and a DLQ that the broker has filled."""

import base64
import contextlib
import json
import os
import time
import urllib.request
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import pika

from rabbitmq.bare import Bare

WORK, DLQ = "orders", "orders.dlq"


class Vhost:
    def __init__(self) -> None:
        self.name = f"bench-{uuid.uuid4().hex[:8]}"
        self.url = f"{os.environ['DLQCTL_TEST_RABBITMQ']}/{self.name}"
        self.management = os.environ["DLQCTL_TEST_RABBITMQ_MANAGEMENT"]
        self.env = {"DLQCTL_BROKER": self.url, "DLQCTL_MANAGEMENT_URL": self.management}
        self.api("PUT", f"vhosts/{self.name}", {})
        self.connection = pika.BlockingConnection(pika.URLParameters(f"{self.url}?heartbeat=0"))
        self.channel = self.connection.channel()

    def api(self, method: str, path: str, body: Any = None) -> Any:
        login = urlsplit(self.url)
        token = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
        headers = {"Authorization": f"Basic {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.management}/api/{path}"
        with urllib.request.urlopen(
            urllib.request.Request(url, data, headers, method=method)
        ) as got:
            return json.loads(got.read() or "null")

    def declare(self, queue: str, kind: str) -> None:
        arguments = {"x-queue-type": kind}
        if queue != DLQ:
            arguments["x-dead-letter-exchange"] = "dlx"
        self.channel.queue_declare(queue, durable=True, arguments=arguments)

    def fill(self, kind: str, count: int, size: int) -> None:
        """One in four has the header `part: 0`."""
        self.channel.exchange_declare("events", "topic", durable=True)
        self.channel.exchange_declare("dlx", "fanout", durable=True)
        self.declare(DLQ, kind)
        self.channel.queue_bind(DLQ, "dlx")
        self.declare(WORK, "classic")
        self.channel.queue_bind(WORK, "events", "order.#")
        kinds = [
            pika.BasicProperties(delivery_mode=2, headers={"part": str(part)}) for part in range(4)
        ]
        # Dead-lettering has no flow control, so the DLQ is given time to keep up.
        step = max(4, min(2000, (64 << 20) // size))
        for done in range(0, count, step):
            numbers = range(done, min(count, done + step))
            application = Bare(self.url)
            application.publish("events", "order.created", size, kinds, numbers)
            application.reject(WORK, len(numbers))
            application.close()
            self.await_depth(DLQ, numbers.stop)
        self.channel.queue_delete(WORK)
        self.declare(WORK, kind)

    def depth(self, queue: str) -> int:
        return self.channel.queue_declare(queue, passive=True).method.message_count or 0

    def await_depth(self, queue: str, count: int) -> None:
        deadline = time.monotonic() + 120
        while (depth := self.depth(queue)) != count:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{queue} holds {depth}, not {count}")
            time.sleep(0.01)


@contextlib.contextmanager
def filled(kind: str, count: int, size: int = 1024) -> Iterator[Vhost]:
    vhost = Vhost()
    try:
        vhost.fill(kind, count, size)
        yield vhost
    finally:
        vhost.connection.close()
        vhost.api("DELETE", f"vhosts/{vhost.name}")
