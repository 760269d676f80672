"""Drives confluent-kafka. The package's doc.go gives the arguments, and ownership_test.go those of own."""

import signal
import sys
import threading
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition


def produce(address: str, topic: str) -> None:
    producer = Producer({"bootstrap.servers": address})
    results: list[KafkaError | None] = []
    for line in sys.stdin:
        key, value = line.split()
        producer.produce(topic, value, key, on_delivery=lambda error, _: results.append(error))
    producer.flush()
    if any(results):
        sys.exit(f"not delivered: {results}")


def consume(address: str, topic: str, group: str, more_settings: dict[str, str] | None = None, **listeners) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    consumer = Consumer({"bootstrap.servers": address, "group.id": group, "auto.offset.reset": "earliest"} | (more_settings or {}))
    consumer.subscribe([topic], **listeners)
    while not stop.is_set():
        message = consumer.poll(0.1)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        print(message.value().decode(), flush=True)
    consumer.close()


def own(address: str, topic: str, group: str, path: str, name: str, mode: str) -> None:
    """Consumes, and notes in a ledger which partitions it owns."""

    def note(event: str, partitions: list[TopicPartition]) -> None:
        if event == "releases":
            time.sleep(0.6)
        with open(path, "ab", buffering=0) as ledger:
            for each in partitions:
                ledger.write(f"{name} {event} {each.topic}-{each.partition}\n".encode())

    settings = {"group.protocol": "classic" if mode == "classic" else "consumer"}
    if mode == "static":
        settings["group.instance.id"] = name
    consume(
        address,
        f"^{topic}.*" if mode == "pattern" else topic,
        group,
        settings,
        on_assign=lambda _, partitions: note("takes", partitions),
        on_revoke=lambda _, partitions: note("releases", partitions),
        on_lost=lambda _, partitions: note("loses", partitions),
    )


if __name__ == "__main__":
    {"produce": produce, "consume": consume, "own": own}[sys.argv[1]](*sys.argv[2:])
