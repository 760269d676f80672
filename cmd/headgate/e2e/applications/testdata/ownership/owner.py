"""Notes in a ledger which partitions a confluent-kafka consumer owns. ownership_test.go gives the arguments."""

import signal
import sys
import threading
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition


def main(address: str, topic: str, group: str, path: str, name: str, mode: str) -> None:
    def note(event: str, partitions: list[TopicPartition]) -> None:
        if event == "releases":
            time.sleep(0.6)
        with open(path, "ab", buffering=0) as ledger:
            for each in partitions:
                ledger.write(f"{name} {event} {each.topic}-{each.partition}\n".encode())

    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    protocol = "classic" if mode == "classic" else "consumer"
    settings = {"bootstrap.servers": address, "group.id": group, "group.protocol": protocol, "auto.offset.reset": "earliest"}
    if mode == "static":
        settings["group.instance.id"] = name
    consumer = Consumer(settings)
    consumer.subscribe(
        [f"^{topic}.*" if mode == "pattern" else topic],
        on_assign=lambda _, partitions: note("takes", partitions),
        on_revoke=lambda _, partitions: note("releases", partitions),
        on_lost=lambda _, partitions: note("loses", partitions),
    )
    while not stop.is_set():
        message = consumer.poll(0.1)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        print(message.value().decode(), flush=True)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
