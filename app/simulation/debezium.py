"""Rows as Debezium's PostgreSQL connector sends inserts, with `decimal.handling.mode=string` and no schemas."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import orjson

from app.settings import Settings
from app.simulation.rows import Cell, Listing, Profile, Row, Transaction, cells

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Record:
    topic: str
    key: bytes
    value: bytes


class Encoder:
    """Numbers transactions and log positions as the database would. A row is committed at its own time."""

    def __init__(self, settings: Settings, first_id: int) -> None:
        self.topics = {
            Transaction.table: settings.transactions_topic,
            Listing.table: settings.blacklist_topic,
            Profile.table: settings.profiles_topic,
        }
        self._ids = itertools.count(first_id)
        self._lsns = itertools.count(first_id)

    def encode(self, rows: Sequence[Row]) -> tuple[list[Record], list[int]]:
        """Return a record for each row, and the transactions' ids."""
        records, ids = [], []
        for row in rows:
            key: dict[str, Cell] = {"card_id": row.card_id}
            if isinstance(row, Transaction):
                ids.append(next(self._ids))
                key = {"id": ids[-1]}
            records.append(Record(self.topics[row.table], _dump(key), _dump(self._envelope(row, key))))
        return records, ids

    def _envelope(self, row: Row, key: dict[str, Cell]) -> dict[str, object]:
        at_us, lsn = (row.at - EPOCH) // timedelta(microseconds=1), next(self._lsns)
        times = {"ts_ms": at_us // 1000, "ts_us": at_us}
        source = {
            "connector": "postgresql",
            "name": "cdc",
            **times,
            "snapshot": "false",
            "db": "cardwatch",
            "sequence": f'["{lsn - 1}","{lsn}"]',
            "schema": "public",
            "table": row.table,
            "txId": lsn,
            "lsn": lsn,
        }
        return {"before": None, "after": key | cells(row), "source": source, "transaction": None, "op": "c", **times}


def _dump(value: Mapping[str, object]) -> bytes:
    return orjson.dumps(value, default=str, option=orjson.OPT_UTC_Z)
