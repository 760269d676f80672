"""Copies a topic in transactions with confluent-kafka. The package's doc.go gives the arguments."""

import sys
from collections.abc import Callable
from contextlib import closing

from confluent_kafka import Consumer, KafkaException, Producer


def retry(call: Callable[..., None], *arguments: object) -> None:
    """librdkafka leaves it to the application to repeat a call whose error is retriable."""
    while True:
        try:
            return call(*arguments)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise


def copy(address: str, source: str, name: str) -> None:
    # https://github.com/confluentinc/librdkafka/issues/5511: by default it forgets its brokers when all are down, and
    # send_offsets_to_transaction then hangs for good, with Kafka too.
    producer = Producer({"bootstrap.servers": address, "transactional.id": name, "metadata.recovery.strategy": "none"})
    retry(producer.init_transactions)
    producer.begin_transaction()
    producer.produce(name, "aborted")
    producer.flush()
    retry(producer.abort_transaction)

    settings = {"bootstrap.servers": address, "group.id": name, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([source])
        while True:
            messages = consumer.consume(100, 0.05)
            if not messages:
                continue
            producer.begin_transaction()
            for message in messages:
                if message.error():
                    raise KafkaException(message.error())
                producer.produce(name, message.value(), message.key())
            positions = consumer.position(consumer.assignment())
            retry(producer.send_offsets_to_transaction, positions, consumer.consumer_group_metadata())
            if any(message.value().startswith(b"hold") for message in messages):
                producer.flush()
                print("holding", flush=True)
                sys.stdin.readline()
            retry(producer.commit_transaction)


if __name__ == "__main__":
    copy(*sys.argv[1:])
