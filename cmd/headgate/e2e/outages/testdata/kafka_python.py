"""Drives kafka-python. The package's doc.go gives the arguments and the output."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

Result = TypeVar("Result")


def report(line: str) -> None:
    os.write(1, line.replace("\n", " ").encode() + b"\n")


def insist(call: Callable[[], Result]) -> Result:
    while True:
        try:
            return call()
        except KafkaError as error:
            report(f"error {error!r}")
            time.sleep(1)


def consume(settings: dict[str, str], topic: str) -> None:
    consumer = insist(lambda: KafkaConsumer(topic, group_id=topic, auto_offset_reset="earliest", **settings))
    while True:
        for records in insist(lambda: consumer.poll(timeout_ms=1000)).values():
            for record in records:
                report(f"received {record.value.decode()}")


def produce(producer: KafkaProducer, topic: str, number: str) -> None:
    def report_failure(error: Exception) -> None:
        report(f"failed {number} {error!r}")

    try:
        sent = producer.send(topic, key=number.encode(), value=number.encode())
        sent.add_callback(lambda told: report(f"acknowledged {number} {told.partition} {told.offset}"))
        sent.add_errback(report_failure)
    except KafkaError as error:
        report_failure(error)


def main(addresses: str, topic: str) -> None:
    settings = {"bootstrap_servers": addresses}
    if "CA_FILE" in os.environ:
        settings |= {
            "security_protocol": "SASL_SSL",
            "ssl_cafile": os.environ["CA_FILE"],
            "sasl_mechanism": "PLAIN",
            "sasl_plain_username": os.environ["SASL_USER"],
            "sasl_plain_password": os.environ["SASL_PASSWORD"],
        }
    report("started")
    threading.Thread(target=consume, args=(settings, topic), daemon=True).start()
    producer = insist(lambda: KafkaProducer(**settings))
    for number in map(str.strip, sys.stdin):
        produce(producer, topic, number)


main(*sys.argv[1:])
