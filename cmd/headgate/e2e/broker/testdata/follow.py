"""Prints the values of a topic as they come: follow.py LIBRARY ADDRESS TOPIC."""

import sys

library, address, topic = sys.argv[1:]
if library == "confluent-kafka":
    from confluent_kafka import Consumer

    consumer = Consumer({"bootstrap.servers": address, "group.id": "followers", "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    while True:
        message = consumer.poll(1)
        if message is not None:
            print(message.error() or message.value().decode(), flush=True)
else:
    from kafka import KafkaConsumer

    for message in KafkaConsumer(topic, bootstrap_servers=address, auto_offset_reset="earliest"):
        print(message.value.decode(), flush=True)
