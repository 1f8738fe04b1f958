"""Decoding, the blacklist and the rules of classic.yaml, shared by the Python peers."""

import os
import threading
from base64 import b64decode
from bisect import bisect_left, bisect_right
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from operator import itemgetter
from typing import Any

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

BROKER, APP_ID = os.environ["CARDWATCH_BROKER"], os.environ["CARDWATCH_APP_ID"]
TRANSACTIONS, ALERTS = os.environ["CARDWATCH_TRANSACTIONS_TOPIC"], os.environ["CARDWATCH_ALERTS_TOPIC"]
BLACKLIST, DATA_DIR = os.environ["CARDWATCH_BLACKLIST_TOPIC"], os.environ["DATA_DIR"]
PARTITIONS = int(os.environ["CARDWATCH_PARTITIONS"])
COMMIT_SECONDS = 5.0

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
MINUTE_US, HOUR_US = 60_000_000, 3_600_000_000
LATENESS_US = 5 * MINUTE_US  # how far a row may trail the newest of its input partition and keep its whole history

Row = list[Any]  # at_us, id, cents, counted, merchant, country, and in a history also listed, alerted
Verdict = tuple[bytes, bytes | None]  # an alert's key and value; None is a tombstone
_at_us = itemgetter(0)


class Transaction(msgspec.Struct, gc=False):
    id: int
    card_id: str
    txn_at: datetime
    merchant_id: str | None = None
    merchant_country: str | None = None
    amount: str | None = None
    status: str | None = None


class Change(msgspec.Struct, gc=False):
    """Undeclared fields, the schema and the source among them, are skipped without being built."""

    after: Transaction | None = None
    payload: "Change | None" = None


_decode_change = msgspec.json.Decoder(Change).decode


def decode(value: bytes) -> tuple[str, Row]:
    """Return the card and the row of an insert."""
    change = _decode_change(value)
    txn = (change.payload or change).after
    if txn.amount is None:
        cents = 0
    elif change.payload:
        cents = int.from_bytes(b64decode(txn.amount), signed=True)
    else:
        cents = int(txn.amount.replace(".", ""))  # a column of scale 2 always prints two decimals
    at_us = (txn.txn_at - EPOCH) // MICROSECOND
    return txn.card_id, [at_us, txn.id, cents, txn.status != "declined", txn.merchant_id, txn.merchant_country]


def follow_blacklist() -> set[str]:
    """Return the listed cards, once the topic has been read to its end; a thread keeps the set current."""
    listed: set[str] = set()
    reader = Consumer(
        {
            "bootstrap.servers": BROKER,
            "group.id": APP_ID,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "enable.metrics.push": False,
        }
    )
    reader.assign([TopicPartition(BLACKLIST, 0, OFFSET_BEGINNING)])
    loaded = threading.Event()

    def follow() -> None:
        while True:
            message = reader.poll()
            if message.error():
                if message.error().name() == "_PARTITION_EOF":
                    loaded.set()
                continue
            change = msgspec.json.decode(message.value() or b"{}")
            update = listed.add if change.get("payload", change).get("after") else listed.discard
            update(msgspec.json.decode(message.key())["card_id"])

    threading.Thread(target=follow, daemon=True).start()
    loaded.wait()
    return listed


class Scorer:
    def __init__(self, listed: set[str]) -> None:
        self.listed = listed
        # Per state partition, the newest time from each input partition. History is kept for the slowest.
        self.reached_us: dict[int, list[int]] = defaultdict(lambda: [0] * PARTITIONS)

    def insert(self, card: str, history: list[Row], row: Row, origin: int, partition: int) -> list[Verdict]:
        """Put a row in its card's history, and score it and the later rows whose windows it joins."""
        at_us, reached_us = row[0], self.reached_us[partition]
        reached_us[origin] = at_us
        del history[: bisect_left(history, min(reached_us) - LATENESS_US - HOUR_US, key=_at_us)]
        place = bisect_left(history, at_us, key=_at_us)
        # A row seen before is not added again, but is scored again: a crash may have kept its state and lost its alert.
        if all(other[1] != row[1] for other in history[place:]):
            history.insert(place, [*row, card in self.listed, False])
        touched = history[place : bisect_right(history, at_us + HOUR_US, key=_at_us)]
        return [verdict for other in touched if (verdict := _judge(card, history, other))]


def _judge(card: str, history: list[Row], row: Row) -> Verdict | None:
    at_us, txn_id, amount_cents, _, merchant_id, _, listed, alerted = row
    count_1m = count_5m = count_1h = cents_1m = cents_5m = cents_1h = 0
    merchants, countries = set(), set()
    for other_us, _, cents, counted, merchant, country, _, _ in history:
        age_us = at_us - other_us
        if not 0 <= age_us <= HOUR_US:
            continue
        if country and age_us <= 10 * MINUTE_US:
            countries.add(country)
        if counted:
            spent = cents if cents > 0 else 0
            count_1h, cents_1h = count_1h + 1, cents_1h + spent
            if age_us <= 5 * MINUTE_US:
                count_5m, cents_5m = count_5m + 1, cents_5m + spent
                if merchant:
                    merchants.add(merchant)
                if age_us <= MINUTE_US:
                    count_1m, cents_1m = count_1m + 1, cents_1m + spent

    score = (
        40 * (count_1m > 5)
        + 30 * (cents_1m > 200_000)
        + 20 * (len(merchants) > 4)
        + 50 * (len(countries) > 1)
        + 100 * listed
    )
    row[-1] = score >= 70
    if score < 70:
        return (b'{"txn_id":%d}' % txn_id, None) if alerted else None
    return b'{"txn_id":%d}' % txn_id, msgspec.json.encode(
        {
            "txn_id": txn_id,
            "card_id": card,
            "merchant_id": merchant_id,
            "amount": _money(amount_cents),
            "txn_at": EPOCH + at_us * MICROSECOND,
            "fraud_score": min(score, 100),
            "is_blacklisted": listed,
            "txn_count_1min": count_1m,
            "total_amount_1min": _money(cents_1m),
            "txn_count_5min": count_5m,
            "total_amount_5min": _money(cents_5m),
            "txn_count_1h": count_1h,
            "total_amount_1h": _money(cents_1h),
            "distinct_merchants_5min": len(merchants),
            "country_count_10min": len(countries),
            "countries_seen": sorted(countries),
        }
    )


def _money(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)
