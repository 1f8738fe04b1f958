"""Seeded card traffic in Debezium's format, and the alerts that the classic rules must raise on it."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

START = datetime(2026, 3, 1, tzinfo=UTC)
START_MS = int(START.timestamp() * 1000)
COUNTRIES = np.array(["US"] * 12 + ["GB", "DE", "FR", "CA", "BR", "IN", "JP", "MX"])
SCHEMAS = json.loads(Path(__file__).with_name("schemas.json").read_text())
HEADERS = [
    ("__debezium.context.connectorLogicalName", b"cdc"),
    ("__debezium.context.taskId", b"0"),
    ("__debezium.context.connectorName", b"postgresql"),
    ("__debezium.context.runId", b"01a2d6fd-8310-7071-a497-6640f22e6f65"),
]
Record = tuple[bytes, bytes, int]  # key, value, commit time in ms


@dataclass(frozen=True)
class Shape:
    rows_per_card: float
    hours: int


SHAPES = {"wide": Shape(2, 24), "dense": Shape(60, 6)}


def generate(shape: Shape, rows: int, seed: int) -> tuple[pa.Table, list[str]]:
    """Return transactions in time order, 2% of them in attacks, and the cards listed before they begin."""
    rng = np.random.default_rng(seed)
    cards, span_ms = max(1, int(rows / shape.rows_per_card)), shape.hours * 3_600_000
    activity = rng.lognormal(0, 0.8, cards)
    card = rng.choice(cards, rows, p=activity / activity.sum())
    at = rng.integers(0, span_ms, rows)
    cents = np.maximum(1, rng.lognormal(8.0, 1.1, rows)).astype(np.int64)
    country = rng.integers(0, len(COUNTRIES), cards)[card]

    attacks = rows // 400
    attack = slice(0, attacks * 8)
    card[attack] = np.repeat(rng.integers(0, cards, attacks), 8)
    at[attack] = np.repeat(rng.integers(0, span_ms, attacks), 8) + rng.integers(0, 90_000, attacks * 8)
    cents[attack] = rng.integers(100, 90_000, attacks * 8)
    country[attack] = np.where(rng.random(attacks * 8) < 0.3, rng.integers(0, len(COUNTRIES), attacks * 8), 0)

    order = np.argsort(at, kind="stable")
    step = np.arange(rows)
    table = pa.table(
        {
            "id": step + 1,
            "card_id": np.char.add("card-", (card[order] * 7919 % 1_000_003 + card[order] * 1_000_003).astype(str)),
            "merchant_id": np.char.add("m-", (rng.zipf(1.2, rows) % 50_000).astype(str)),
            "merchant_country": COUNTRIES[country[order]],
            "cents": cents[order],
            "status": np.where(rng.random(rows) < 0.04, "declined", "approved"),
            # Distinct whole milliseconds, because Flink's event time holds no more.
            "ms": START_MS + np.maximum.accumulate(at[order] - step) + step,
        }
    )
    listed = table["card_id"].take(rng.integers(0, rows, max(1, cards // 2000))).unique()
    return table, listed.to_pylist()


def expected_scores(txn: pa.Table, listed: list[str]) -> dict[int, int]:
    """Return the score of every transaction that must alert."""
    query = """
        SELECT id, least(100,
              40 * (count(*) FILTER (status <> 'declined') OVER one > 5)::int
            + 30 * (coalesce(sum(cents) FILTER (status <> 'declined') OVER one, 0) > 200000)::int
            + 20 * (count(DISTINCT merchant_id) FILTER (status <> 'declined') OVER five > 4)::int
            + 50 * (min(merchant_country) OVER ten <> max(merchant_country) OVER ten)::int
            + 100 * (card_id IN (SELECT unnest($listed)))::int) AS score
        FROM txn
        WINDOW one AS (PARTITION BY card_id ORDER BY ms RANGE 60000 PRECEDING),
               five AS (PARTITION BY card_id ORDER BY ms RANGE 300000 PRECEDING),
               ten AS (PARTITION BY card_id ORDER BY ms RANGE 600000 PRECEDING)
        QUALIFY score >= 70"""
    return dict(duckdb.execute(query, {"listed": listed}).fetchall())


def transaction_records(txn: pa.Table, schemas: bool) -> Iterator[Record]:
    """With schemas, amounts are base64 as in Debezium's default; without, they are decimal text."""
    wrap = _wrapper("transactions", schemas)
    for id_, row, ms in _rows(txn, schemas):
        yield b'{"id":%d}' % id_, (wrap % _envelope("transactions", row, ms + 3, id_)).encode(), ms + 3


def _rows(txn: pa.Table, schemas: bool) -> Iterator[tuple[int, str, int]]:
    for batch in txn.to_batches(50_000):
        for id_, card, merchant, country, cents, status, ms in zip(*batch.to_pydict().values(), strict=True):
            if schemas:
                amount = base64.b64encode(cents.to_bytes(cents.bit_length() // 8 + 1, "big")).decode()
            else:
                amount = f"{cents // 100}.{cents % 100:02}"
            row = (
                f'{{"id":{id_},"card_id":"{card}","merchant_id":"{merchant}","merchant_country":"{country}",'
                f'"amount":"{amount}","status":"{status}","txn_at":"{_iso(ms)}"}}'
            )
            yield id_, row, ms


def with_revisions(txn: pa.Table, seed: int) -> tuple[list[Record], pa.Table]:
    """Follow every second insert with a change to a recent row, one in five a delete. Also return the final table."""
    rng, lag = np.random.default_rng(seed), 5000
    revised = np.arange(0, len(txn) - lag, 2)
    deleted = rng.random(len(revised)) < 0.2
    cents = txn["cents"].to_numpy().copy()
    cents[revised] += rng.integers(1, 500, len(revised))
    final = txn.set_column(txn.schema.get_field_index("cents"), "cents", pa.array(cents))
    revisions, records = zip(_rows(final.take(revised), False), deleted, strict=True), []
    for index, (id_, row, ms) in enumerate(_rows(txn, False)):
        records.append((b'{"id":%d}' % id_, _envelope("transactions", row, ms + 3, len(records)).encode(), ms + 3))
        if index >= lag and (index - lag) % 2 == 0:
            (id_, row, _), is_delete = next(revisions)
            if is_delete:
                row = json.dumps(dict.fromkeys(json.loads(row)) | {"id": id_}, separators=(",", ":"))
            value = _envelope("transactions", row, ms + 3, len(records), "d" if is_delete else "u")
            records.append((b'{"id":%d}' % id_, value.encode(), ms + 3))
    kept = np.ones(len(txn), bool)
    kept[revised[deleted]] = False
    return records, final.filter(kept)


def blacklist_records(listed: list[str], schemas: bool) -> Iterator[Record]:
    wrap, ms = _wrapper("card_blacklist", schemas), START_MS - 3_600_000
    for card in listed:
        row = f'{{"card_id":"{card}","reason":"stolen","blocked_at":"{_iso(ms)}"}}'
        yield f'{{"card_id":"{card}"}}'.encode(), (wrap % _envelope("card_blacklist", row, ms, 0)).encode(), ms


def _wrapper(table: str, schemas: bool) -> str:
    return '{"schema":' + json.dumps(SCHEMAS[table], separators=(",", ":")) + ',"payload":%s}' if schemas else "%s"


def _iso(ms: int) -> str:
    return (START + timedelta(milliseconds=ms - START_MS)).isoformat(timespec="microseconds")[:-6] + "Z"


def _envelope(table: str, row: str, ms: int, number: int, op: str = "c") -> str:
    before, after = (row, "null") if op == "d" else ("null", row)
    lsn = 22_228_232 + number * 232
    return (
        f'{{"before":{before},"after":{after},"source":{{"version":"3.7.1.Final","connector":"postgresql","name":"cdc",'
        f'"ts_ms":{ms},"snapshot":null,"db":"postgres","sequence":"[\\"{lsn - 48}\\",\\"{lsn}\\"]","ts_us":{ms}421,'
        f'"ts_ns":{ms}421000,"schema":"public","table":"{table}","txId":{728 + number},"lsn":{lsn},"xmin":null,'
        f'"origin":null,"origin_lsn":null}},"transaction":null,"op":"{op}","ts_ms":{ms + 9},"ts_us":{ms + 9}982,'
        f'"ts_ns":{ms + 9}982420}}'
    )
