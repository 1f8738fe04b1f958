"""Refused records on real Kafka: from a worker to the list, and back through a mended worker."""

import json

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from app.sandbox import Source
from tests.cluster import CLASSIC_RULES, Follower, Worker, wait_for
from tests.decoding.events import COMMIT_MS, as_bytes, envelope, payment


def test_letters_are_listed_and_retried_once_after_a_fix(kafka, unique_name, tmp_path, cardwatch):
    source = Source(unique_name, "", kafka.address)
    environ, topic = source.environ | {"CARDWATCH_RULES": str(CLASSIC_RULES)}, source.settings.transactions_topic
    admin = AdminClient({"bootstrap.servers": kafka.address})
    admin.create_topics([NewTopic(topic, 2, config={"retention.ms": "-1"})])[topic].result()
    producer = Producer({"bootstrap.servers": kafka.address, "message.max.bytes": 2_000_000})
    for id_ in range(6):  # 500.00 each, in base64 with no schema
        value = as_bytes(envelope(after=payment(id=id_, amount="AMNQ"), lsn=id_ + 1))
        producer.produce(topic, value, as_bytes({"id": id_}), id_ % 2, timestamp=COMMIT_MS, headers={"trace": "t"})
    producer.produce(topic, b"\x00avro", partition=0)
    producer.produce(topic, b"x" * 1_040_000, partition=1)
    assert producer.flush(30) == 0

    def listing():
        return cardwatch(environ, "dead-letters").output

    assert "A worker creates it" in listing()
    with Worker(environ, tmp_path):
        wait_for(lambda: all(line in listing() for line in ("unknown_scale: 6", "binary_format: 1", "not_json: 1")))
    assert "CARDWATCH_AMOUNT_SCALE" in listing()
    assert "1 cannot be retried" in listing()

    assert cardwatch(environ, "dead-letters", "--retry", "--reason", "unknown_scale").output == "Retried: 6\n"
    assert "unknown_scale" not in listing()
    assert cardwatch(environ, "dead-letters", "--retry").output == "Retried: 1\n"
    assert cardwatch(environ, "dead-letters", "--retry").output == "Retried: 0\n"

    with Follower(kafka.address, topic) as records:
        wait_for(lambda: len(records.read()) == 15)
    copies = [
        (m.partition(), m.value(), m.timestamp(), m.headers()) for m in records.messages if m.key() == b'{"id":1}'
    ]
    assert len(copies) == 2
    assert copies[0] == copies[1]

    mended = environ | {"CARDWATCH_AMOUNT_SCALE": "2"}
    with Worker(mended, tmp_path), Follower(kafka.address, source.settings.alerts_topic) as alerts:
        wait_for(lambda: len(alerts.alerts()) == 6 and "binary_format: 1" in listing())
    assert {json.loads(message.value())["total_amount_1min"] for message in alerts.messages} == {"3000.00"}
