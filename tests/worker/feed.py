"""Debezium's records written straight to Kafka, for tests that choose commit times, partitions or transactions."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from app.sandbox import Source
from tests.cluster import Follower, wait_for
from tests.worker.traffic import repeats

PARTITIONS = 2
EPOCH = 1_767_225_600  # 2026-01-01; times here are in seconds after it
HOUR, DAY = 3600, 86_400
CARDS = [f"card-{number}" for number in range(8)]  # some on each partition


class Feed:
    def __init__(self, broker, name):
        source = Source(name, "", broker)
        self.broker, self.name, self.settings = broker, name, source.settings
        self.transactions, self.changes = self.settings.transactions_topic, f"{name}.changes"
        self.changelog, self.verdicts_topic = f"{name}-cards-changelog", f"{name}.verdicts"
        self.environ = source.environ | {
            "CARDWATCH_PARTITIONS": str(PARTITIONS),
            "CARDWATCH_VERDICTS_TOPIC": self.verdicts_topic,
        }
        self.admin = AdminClient({"bootstrap.servers": broker, "log_level": 0})
        self.payments = {}  # the card and the time, by id
        self._position = 0
        self._observer = Consumer({"bootstrap.servers": broker, "log_level": 0, "group.id": name})  # it never joins

    @cached_property
    def producer(self):
        return self.new_producer()

    def new_producer(self, **config):
        config = {name.replace("_", "."): value for name, value in config.items()}
        return Producer({"bootstrap.servers": self.broker, "log_level": 0, "enable.idempotence": True, **config})

    def create(self, topic, config=None):
        self.admin.create_topics([NewTopic(topic, PARTITIONS, config=config or {})])[topic].result(60)
        wait_for(lambda: self.admin.list_topics(topic, 10).topics[topic].partitions, what=topic)
        return self

    def pay(self, card, at=None, partition=None, key=None):
        """Pay enough for an alert, in a country other than the last payment's. Return the id."""
        id_ = self._position + 1
        at = id_ if at is None else at
        self.payments[id_] = card, at
        row = {"id": id_, "card_id": card, "txn_at": _iso(at), "amount": "2500.00", "status": "approved"}
        row["merchant_country"] = ["US", "FR", "DE"][id_ % 3]
        self._send(self.transactions, id_ % PARTITIONS if partition is None else partition, key or id_, "c", row, at)
        return id_

    def pay_all(self, times=2):
        """Pay with each card, and wait until Kafka has it."""
        ids = [self.pay(card) for card in CARDS for _ in range(times)]
        self.flush()
        return ids

    def delete(self, id_):
        _, at = self.payments.pop(id_)
        self._send(self.transactions, id_ % PARTITIONS, id_, "d", {"id": id_}, at)
        self.producer.produce(self.transactions, None, json.dumps({"id": id_}), id_ % PARTITIONS)

    def block(self, card):
        row = {"card_id": card, "reason": "stolen", "blocked_at": _iso(0)}
        self._send(self.settings.blacklist_topic, 0, card, "c", row, self._position + 1)

    def flush(self):
        assert self.producer.flush(60) == 0

    def wait_until_exact(self):
        """Wait until each payment, and nothing else, has a verdict that counts its card's last hour. Return them."""
        times = {}
        for card, at in self.payments.values():
            times.setdefault(card, []).append(at)
        expected = {
            (card, id_): sum(at - HOUR <= other <= at for other in times[card])
            for id_, (card, at) in self.payments.items()
        }
        with Follower(self.broker, self.verdicts_topic) as verdicts:

            def counts():
                return {key: verdict["txn_count_1h"] for key, verdict in verdicts.alerts().items()}

            with suppress(AssertionError):
                wait_for(lambda: counts() == expected, 120)
            assert counts() == expected, sorted(counts().items() ^ expected.items())
            assert not repeats(verdicts.messages), repeats(verdicts.messages)
            return verdicts.alerts()

    def first_offsets(self, topic):
        return [self._observer.get_watermark_offsets(each, 60)[0] for each in _partitions(topic)]

    def end_offsets(self, topic):
        return [self._observer.get_watermark_offsets(each, 60)[1] for each in _partitions(topic)]

    def group_offsets(self, topic):
        return [each.offset for each in self._observer.committed(_partitions(topic), 60)]

    def delete_before(self, topic, offsets):
        """Do what retention does."""
        for done in self.admin.delete_records([TopicPartition(topic, *each) for each in enumerate(offsets)]).values():
            done.result(60)

    def _send(self, topic, partition, key, op, row, committed_at):
        self._position += 1
        source = {"connector": "postgresql", "ts_ms": (EPOCH + committed_at) * 1000, "lsn": self._position}
        images = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
        value = json.dumps(images | {"source": source, "op": op})
        self.producer.produce(topic, value, json.dumps({"id": key}), partition)


def _partitions(topic):
    return [TopicPartition(topic, partition) for partition in range(PARTITIONS)]


def _iso(at):
    return datetime.fromtimestamp(EPOCH + at, UTC).isoformat().replace("+00:00", "Z")
