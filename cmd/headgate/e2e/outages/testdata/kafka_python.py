"""Drives kafka-python. The package's doc.go gives the arguments and the output."""

import os
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaConnectionError, KafkaError

Result = TypeVar("Result")


def report(line: str) -> None:
    os.write(1, line.replace("\n", " ").encode() + b"\n")


class Context(ssl.SSLContext):
    """A dying broker resets the connections in its backlog. kafka-python 3.0.13 lets that error out of wrap_socket
    as an OSError, which ends its metadata refreshes for good, on any route. As a KafkaError, it is retried."""

    def wrap_socket(self, sock: socket.socket, server_hostname: str, do_handshake_on_connect: bool) -> ssl.SSLSocket:
        try:
            return super().wrap_socket(sock, server_hostname=server_hostname, do_handshake_on_connect=do_handshake_on_connect)
        except OSError as error:
            report(f"error reset before the TLS hello: {error!r}")
            raise KafkaConnectionError(error) from error


def insist(call: Callable[[], Result]) -> Result:
    while True:
        try:
            return call()
        except KafkaError as error:
            report(f"error {error!r}")
            time.sleep(1)


def consume(settings: dict[str, str | ssl.SSLContext], topic: str) -> None:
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
    settings: dict[str, str | ssl.SSLContext] = {"bootstrap_servers": addresses}
    if "CA_FILE" in os.environ:
        context = Context(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(os.environ["CA_FILE"])
        settings |= {
            "security_protocol": "SASL_SSL",
            "ssl_context": context,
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
