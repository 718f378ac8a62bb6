"""An operator's boto3 scripts: `baseline.py redrive DLQ TARGET` and `baseline.py query DLQ`."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import boto3  # type: ignore[import-untyped]

sqs = boto3.client("sqs")


def batches(url: str) -> Iterator[list[dict[str, Any]]]:
    """Long polls, since an empty short poll does not mean an empty queue."""
    while messages := sqs.receive_message(
        QueueUrl=url,
        MaxNumberOfMessages=10,
        WaitTimeSeconds=1,
        MessageAttributeNames=["All"],
        MessageSystemAttributeNames=["All"],
    ).get("Messages"):
        yield messages


def handles(messages: list[dict[str, Any]], **more: int) -> list[dict[str, Any]]:
    return [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"], **more} for m in messages]


def redrive(dlq: str, target: str) -> None:
    for messages in batches(dlq):
        copies = [
            {
                "Id": m["MessageId"],
                "MessageBody": m["Body"],
                "MessageAttributes": m.get("MessageAttributes", {}),
            }
            for m in messages
        ]
        reply = sqs.send_message_batch(QueueUrl=target, Entries=copies)
        confirmed = {entry["Id"] for entry in reply["Successful"]}
        sent = [m for m in messages if m["MessageId"] in confirmed]
        sqs.delete_message_batch(QueueUrl=dlq, Entries=handles(sent))


def query(dlq: str) -> None:
    for messages in list(batches(dlq)):
        for m in messages:
            print(json.dumps({"id": m["MessageId"], **m["Attributes"], "body": m["Body"][:80]}))
        entries = handles(messages, VisibilityTimeout=0)
        sqs.change_message_visibility_batch(QueueUrl=dlq, Entries=entries)


if __name__ == "__main__":
    if sys.argv[1] == "redrive":
        redrive(*sys.argv[2:])
    else:
        query(*sys.argv[2:])
