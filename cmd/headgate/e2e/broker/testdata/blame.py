"""Sends one batch of 100 records, every tenth without a key, and prints those that fail as invalid."""

import sys

from confluent_kafka import KafkaError, Message, Producer


def main(address: str, topic: str) -> None:
    blamed: list[int] = []

    def delivered(error: KafkaError | None, message: Message) -> None:
        if error is not None and error.code() == KafkaError.INVALID_RECORD:
            blamed.append(int(message.value()))

    # These two settings only make sure that the records share a batch.
    producer = Producer({"bootstrap.servers": address, "linger.ms": 60_000, "batch.num.messages": 100})
    for number in range(100):
        key = None if number % 10 == 0 else "key"
        producer.produce(topic, key=key, value=str(number), partition=0, on_delivery=delivered)
    while len(producer) > 0:
        producer.poll(1)
    print(*blamed)


main(*sys.argv[1:])
