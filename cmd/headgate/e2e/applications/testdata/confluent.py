"""Drives confluent-kafka. The package's doc.go gives the arguments."""

import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer


def produce(address: str, topic: str) -> None:
    producer = Producer({"bootstrap.servers": address})
    results: list[KafkaError | None] = []
    for line in sys.stdin:
        key, value = line.split()
        producer.produce(topic, value, key, on_delivery=lambda error, _: results.append(error))
    producer.flush()
    if any(results):
        sys.exit(f"not delivered: {results}")


def consume(address: str, topic: str, group: str) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    consumer = Consumer({"bootstrap.servers": address, "group.id": group, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    while not stop.is_set():
        message = consumer.poll(0.1)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        print(message.value().decode(), flush=True)
    consumer.close()


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
