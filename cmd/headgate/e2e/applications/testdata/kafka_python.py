"""Drives kafka-python. The package's doc.go gives the arguments."""

import signal
import sys
import threading

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaConnectionError


def produce(address: str, topic: str) -> None:
    producer = KafkaProducer(bootstrap_servers=address)
    sends = [producer.send(topic, key=key, value=value) for key, value in map(bytes.split, sys.stdin.buffer)]
    for send in sends:
        send.get()
    producer.close()


def consume(address: str, topic: str, group: str) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    consumer = KafkaConsumer(topic, bootstrap_servers=address, group_id=group, auto_offset_reset="earliest")
    while not stop.is_set():
        try:
            polled = consumer.poll(timeout_ms=1000)
        except KafkaConnectionError:  # version 3 may raise it while no broker is up
            continue
        for records in polled.values():
            for record in records:
                print(record.value.decode(), flush=True)
    consumer.close()


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
