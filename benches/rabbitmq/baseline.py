"""What an operator would write with pika: baseline.py redrive|query URL DLQ COUNT."""

import itertools
import json
import sys

import pika


def main(action: str, url: str, dlq: str, count: str) -> None:
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.basic_qos(prefetch_count=min(1000, int(count)))
        channel.confirm_delivery()
        for method, properties, body in itertools.islice(channel.consume(dlq), int(count)):
            assert method and method.delivery_tag and properties and properties.headers and body
            death = properties.headers["x-death"][0]
            if action == "redrive":
                channel.basic_publish("", death["queue"], body, properties, mandatory=True)
                channel.basic_ack(method.delivery_tag)
            else:
                print(json.dumps([properties.message_id, death["queue"], death["reason"]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
