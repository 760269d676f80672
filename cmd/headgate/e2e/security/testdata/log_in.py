"""Usage: log_in.py TOPIC

For each attempt in the JSON list on standard input, writes the attempt's name
and prints "ok" or the errors. kafka-python 2.0.2 uses SaslHandshake version 0.
"""

import json
import logging
import socket
import sys
from typing import Any

from kafka import KafkaProducer
from kafka.conn import BrokerConnection

PATIENCE_SECONDS = 60


class Errors(logging.Handler):
    """kafka-python logs why a connection failed, and raises nothing."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def produce(topic: str, attempt: dict[str, str]) -> None:
    config: dict[str, Any] = {
        "security_protocol": attempt["Protocol"],
        "ssl_cafile": attempt["CAFile"],
        "ssl_certfile": attempt["CertFile"] or None,
        "ssl_keyfile": attempt["KeyFile"] or None,
        "sasl_mechanism": attempt["Mechanism"] or None,
        "sasl_plain_username": attempt["User"],
        "sasl_plain_password": attempt["Password"],
    }
    # One connection first, because a producer would retry until its timeout.
    host, port = attempt["Address"].rsplit(":", 1)
    connection = BrokerConnection(host, int(port), socket.AF_INET, api_version=None, **config)
    if not connection.connect_blocking(PATIENCE_SECONDS):
        raise ConnectionError("could not connect")
    connection.check_version(timeout=PATIENCE_SECONDS, strict=True)
    connection.close()

    producer = KafkaProducer(
        bootstrap_servers=attempt["Address"], api_version_auto_timeout_ms=PATIENCE_SECONDS * 1000, **config
    )
    producer.send(topic, attempt["Name"].encode()).get(PATIENCE_SECONDS)
    producer.close()


def main() -> None:
    errors = Errors()
    logging.getLogger("kafka").addHandler(errors)
    for attempt in json.load(sys.stdin):
        errors.messages.clear()
        try:
            produce(sys.argv[1], attempt)
            print("ok")
        except Exception as error:
            print(repr(error), errors.messages)


main()
