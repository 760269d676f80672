"""Drives confluent-kafka, and so librdkafka. The package's doc.go gives the arguments and the output."""

import os
import sys
import threading

from confluent_kafka import Consumer, KafkaError, Message, Producer


def report(line: str) -> None:
    os.write(1, line.replace("\n", " ").encode() + b"\n")


def report_delivery(error: KafkaError | None, message: Message) -> None:
    number = message.value().decode()
    report(f"failed {number} {error}" if error else f"acknowledged {number} {message.partition()} {message.offset()}")


def serve_deliveries(producer: Producer) -> None:
    while True:
        producer.poll(1)


def consume(settings: dict[str, str], topic: str) -> None:
    consumer = Consumer(settings | {"group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    while True:
        message = consumer.poll(1)
        if message is not None:
            report(f"error {message.error()}" if message.error() else f"received {message.value().decode()}")


def main(addresses: str, topic: str) -> None:
    settings = {"bootstrap.servers": addresses}
    if "CA_FILE" in os.environ:
        settings |= {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": os.environ["CA_FILE"],
            "sasl.mechanism": "PLAIN",
            "sasl.username": os.environ["SASL_USER"],
            "sasl.password": os.environ["SASL_PASSWORD"],
        }
    report("started")
    producer = Producer(settings)
    threading.Thread(target=consume, args=(settings, topic), daemon=True).start()
    threading.Thread(target=serve_deliveries, args=(producer,), daemon=True).start()
    for number in map(str.strip, sys.stdin):
        producer.produce(topic, number, number, on_delivery=report_delivery)


main(*sys.argv[1:])
