"""Unsigned, unchecked SQS calls on many connections: fills queues, and finds the emulator's limit."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

Call = Callable[[str, dict[str, Any]], Awaitable[Any]]


def per_batch(size: int) -> int:
    """A batch takes ten messages, and 1 MiB in all."""
    return 10 if size < 100_000 else 3


async def _connected(port: int, work: Callable[[Call], Awaitable[Any]]) -> Any:
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 24)

    async def call(action: str, request: dict[str, Any]) -> Any:
        body = json.dumps(request).encode()
        head = (
            f"POST / HTTP/1.1\r\nhost: 127.0.0.1\r\nx-amz-target: AmazonSQS.{action}\r\n"
            f"content-type: application/x-amz-json-1.0\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        answer = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(answer.split(b"content-length:")[1].split()[0])
        reply = json.loads(await reader.readexactly(length) or b"{}")
        if not answer.startswith(b"http/1.1 200") or reply.get("Failed"):
            raise RuntimeError(f"{action}: {reply}")
        return reply

    try:
        return await work(call)
    finally:
        writer.close()


def together(port: int, connections: int, work: Callable[[Call], Awaitable[None]]) -> None:
    async def everyone() -> None:
        await asyncio.gather(*(_connected(port, work) for _ in range(connections)))

    asyncio.run(everyone())


def once(port: int, action: str, **request: Any) -> Any:
    return asyncio.run(_connected(port, lambda call: call(action, request)))


@dataclass(frozen=True)
class Queue:
    port: int
    name: str
    url: str

    def attribute(self, name: str) -> str:
        reply = once(self.port, "GetQueueAttributes", QueueUrl=self.url, AttributeNames=[name])
        return str(reply["Attributes"][name])

    def expect(self, visible: int) -> None:
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        counts = [int(self.attribute(name)) for name in names]
        if counts != [visible, 0]:
            raise RuntimeError(f"{self.name} has {counts} visible and hidden, not {visible} and 0")

    def fill(self, count: int, size: int, groups: int) -> None:
        step = per_batch(size)
        starts = iter(range(0, count, step))

        def entry(n: int) -> dict[str, Any]:
            fifo = (
                {"MessageGroupId": f"g{n % groups}", "MessageDeduplicationId": str(n)}
                if groups
                else {}
            )
            return {
                "Id": str(n),
                "MessageBody": f'{{"order":{n},"note":"'.ljust(size - 2, "x") + '"}',
                "MessageAttributes": {"tenant": {"DataType": "String", "StringValue": "acme"}},
                **fifo,
            }

        async def send(call: Call) -> None:
            for start in starts:
                entries = [entry(n) for n in range(start, min(start + step, count))]
                await call("SendMessageBatch", {"QueueUrl": self.url, "Entries": entries})

        together(self.port, 8, send)


@contextmanager
def dead_letters(
    port: int, count: int, size: int, groups: int = 0
) -> Iterator[tuple[Queue, Queue]]:
    """A work queue and its full DLQ. With `groups`, they are FIFO queues."""
    stem, suffix = f"bench-{uuid.uuid4().hex[:10]}", ".fifo" if groups else ""

    def create(name: str, **attributes: str) -> Queue:
        attributes |= {"FifoQueue": "true"} if groups else {}
        reply = once(port, "CreateQueue", QueueName=name, Attributes=attributes)
        return Queue(port, name, reply["QueueUrl"])

    dead = create(f"{stem}-dlq{suffix}")
    policy = {"deadLetterTargetArn": dead.attribute("QueueArn"), "maxReceiveCount": 5}
    work = create(stem + suffix, RedrivePolicy=json.dumps(policy))
    try:
        dead.fill(count, size, groups)
        yield work, dead
    finally:
        for queue in (work, dead):
            once(port, "DeleteQueue", QueueUrl=queue.url)


def move(port: int, source: Queue, target: Queue, size: int) -> None:
    """The three calls that any redrive must make, on 64 connections."""
    receive = {
        "QueueUrl": source.url,
        "MaxNumberOfMessages": per_batch(size),
        "MessageAttributeNames": ["All"],
        "MessageSystemAttributeNames": ["All"],
    }

    async def work(call: Call) -> None:
        while messages := (await call("ReceiveMessage", receive)).get("Messages"):
            copies = [
                {
                    "Id": str(n),
                    "MessageBody": m["Body"],
                    "MessageAttributes": m["MessageAttributes"],
                }
                for n, m in enumerate(messages)
            ]
            await call("SendMessageBatch", {"QueueUrl": target.url, "Entries": copies})
            handles = [
                {"Id": str(n), "ReceiptHandle": m["ReceiptHandle"]} for n, m in enumerate(messages)
            ]
            await call("DeleteMessageBatch", {"QueueUrl": source.url, "Entries": handles})

    together(port, 64, work)
