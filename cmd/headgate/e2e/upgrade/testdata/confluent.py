"""Drives confluent-kafka, and so librdkafka. The package's doc.go gives the arguments and the output."""

import os
import select
import sys
import threading

from confluent_kafka import Consumer, KafkaError, Message, Producer

MAX_LEAD = 200
received = 0


def report(line: str) -> None:
    os.write(1, line.replace("\n", " ").encode() + b"\n")


def report_delivery(error: KafkaError | None, message: Message) -> None:
    if error:
        report(f"failed {message.topic()} {message.value().decode()} {error}")


def report_trouble(error: KafkaError) -> None:
    """librdkafka tells of every closed connection, for information only."""
    if error.fatal() or "refused" in error.str():
        report(f"failed {error}")


def consume(settings: dict, topic: str) -> None:
    global received
    consumer = Consumer(settings | {"group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic], on_assign=lambda *_: report("assigned"), on_revoke=lambda *_: report("revoked"))
    while True:
        message = consumer.poll(1)
        if message is not None:
            report(f"failed {message.error()}" if message.error() else f"received {message.value().decode()}")
            received += 1


def main(address: str, *topics: str) -> None:
    settings = {
        "bootstrap.servers": address,
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": os.environ["CA_FILE"],
        "sasl.mechanism": "PLAIN",
        "sasl.username": os.environ["SASL_USER"],
        "sasl.password": os.environ["SASL_PASSWORD"],
        "error_cb": report_trouble,
    }
    threading.Thread(target=consume, args=(settings, topics[0])).start()
    producers = {topic: Producer(settings | more) for topic, more in zip(topics, ({}, {"acks": 0}))}
    count = 0
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        if count - received >= MAX_LEAD:
            continue
        for topic, producer in producers.items():
            producer.produce(topic, str(count), str(count), on_delivery=report_delivery)
            producer.poll(0)
        count += 1
    for producer in producers.values():
        producer.flush()
    report(f"sent {count}")
    threading.Event().wait()


main(*sys.argv[1:])
