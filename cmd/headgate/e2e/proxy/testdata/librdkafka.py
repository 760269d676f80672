"""Drives librdkafka: `produce BOOTSTRAP CODEC` or `follow BOOTSTRAP TOPIC`."""

import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition


def produce(bootstrap: str, codec: str) -> None:
    """Writes compressible records to the topic that is named after the codec."""
    producer = Producer({"bootstrap.servers": bootstrap, "compression.type": codec})
    for _ in range(100):
        producer.produce(codec, b"a" * 1000)
    if producer.flush(60):
        sys.exit("some records were not delivered")


def follow(bootstrap: str, topic: str) -> None:
    """Prints each record's key, until killed."""
    consumer = Consumer({
        "bootstrap.servers": bootstrap,
        "group.id": "librdkafka",
        "enable.auto.commit": False,
        "fetch.min.bytes": 1 << 20,
        "fetch.wait.max.ms": 500,
    })
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(3)])
    while True:
        message = consumer.poll(1)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        print(message.key().decode(), flush=True)


{"produce": produce, "follow": follow}[sys.argv[1]](*sys.argv[2:])
