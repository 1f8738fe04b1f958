"""Files the alert topic's records into cases. Filing a record again, alone or with its history, changes nothing."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aiokafka import ConsumerRecord
from psycopg.rows import DictRow
from pydantic import ValidationError

from app.desk import audit, webhooks
from app.desk.database import Connection, fetch_all, fetch_one, fetch_value
from app.desk.models import SEVERITIES, AlertKey, AlertVerdict, explain
from app.desk.settings import DeskSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    key: AlertKey
    verdict: AlertVerdict | None  # None withdraws the alert.
    offset: int
    timestamp_ms: int


async def file_records(connection: Connection, records: Sequence[ConsumerRecord], settings: DeskSettings) -> int:
    """File records inside the caller's `writing` transaction. Return how many were unreadable."""
    by_card: dict[str, list[Change]] = defaultdict(list)
    unreadable = 0
    for record in records:
        try:
            key = AlertKey.model_validate_json(record.key or b"")
            verdict = None if record.value is None else AlertVerdict.model_validate_json(record.value)
        except ValidationError as error:
            await _set_aside(connection, record, explain(error))
            unreadable += 1
        else:
            by_card[key.card_id].append(Change(key, verdict, record.offset, record.timestamp))
    for changes in by_card.values():
        await _file_card(connection, changes, settings)
    return unreadable


async def _file_card(connection: Connection, changes: list[Change], settings: DeskSettings) -> None:
    threshold = settings.auto_block_score
    touched: dict[int, bool] = {}  # Case id -> whether one of its alerts has just reached the threshold.
    for change in changes:
        known = await fetch_one(
            connection,
            "SELECT case_id, score, withdrawn_at, record_offset, record_timestamp_ms FROM cardwatch.alerts"
            " WHERE card_id = %s AND txn_id = %s",
            [change.key.card_id, change.key.txn_id],
        )
        if _is_stale(change, known):
            continue
        case_id = known["case_id"] if known else await _find_or_open_case(connection, change.key.card_id)
        await _store(connection, case_id, change)
        # Only a crossing blocks, so a new value for an old alert does not undo an analyst's unblocking.
        old_score = known["score"] if known and not known["withdrawn_at"] else 0
        crossed = bool(threshold and change.verdict and old_score < threshold <= change.verdict.fraud_score)
        touched[case_id] = touched.get(case_id, False) or crossed

    for case_id, crossed in touched.items():
        case = await _sum_up(connection, case_id)
        if case["status"] == "open":
            await _block_or_lift(connection, case, threshold if crossed else None)
            await _announce(connection, case, notify=bool(settings.webhook_url))


def _is_stale(change: Change, known: DictRow | None) -> bool:
    if known is None:
        return change.verdict is None
    # Offsets start again in a topic that was made anew, and producers' clocks differ, so neither decides alone.
    return bool(change.offset <= known["record_offset"] and change.timestamp_ms <= known["record_timestamp_ms"])


async def _find_or_open_case(connection: Connection, card_id: str) -> Any:
    return await fetch_value(
        connection, "SELECT id FROM cardwatch.cases WHERE card_id = %s AND status = 'open'", [card_id]
    ) or await fetch_value(connection, "INSERT INTO cardwatch.cases (card_id) VALUES (%s) RETURNING id", [card_id])


async def _store(connection: Connection, case_id: int, change: Change) -> None:
    place = [change.offset, change.timestamp_ms, change.key.card_id, change.key.txn_id]
    if (verdict := change.verdict) is None:
        await connection.execute(
            "UPDATE cardwatch.alerts SET withdrawn_at = coalesce(withdrawn_at, now()),"
            " record_offset = %s, record_timestamp_ms = %s WHERE card_id = %s AND txn_id = %s",
            place,
        )
        return
    rules = [rule.name for rule in verdict.rules]
    await connection.execute(
        """
        INSERT INTO cardwatch.alerts
            (case_id, txn_at, score, severity, rules, verdict, record_offset, record_timestamp_ms, card_id, txn_id)
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
        ON CONFLICT (card_id, txn_id) DO UPDATE SET
            txn_at = excluded.txn_at, score = excluded.score, severity = excluded.severity, rules = excluded.rules,
            verdict = excluded.verdict, withdrawn_at = NULL,
            record_offset = excluded.record_offset, record_timestamp_ms = excluded.record_timestamp_ms
        """,
        [case_id, verdict.txn_at, verdict.fraud_score, verdict.severity, rules, verdict.model_dump_json(), *place],
    )


async def _sum_up(connection: Connection, case_id: int) -> DictRow:
    """Describe the case by the alerts that stand, or by all of them if every one is withdrawn."""
    [case] = await fetch_all(
        connection,
        """
        WITH every AS (
            SELECT score, severity, rules, withdrawn_at IS NULL AS stands FROM cardwatch.alerts WHERE case_id = %(id)s
        ), counted AS (
            SELECT * FROM every WHERE stands OR NOT EXISTS (SELECT FROM every WHERE stands)
        )
        UPDATE cardwatch.cases SET
            (alert_count, withdrawn_count) = (SELECT count(*), count(*) FILTER (WHERE NOT stands) FROM every),
            score = (SELECT max(score) FROM counted),
            severity = (SELECT severity FROM counted ORDER BY array_position(%(order)s::text[], severity) DESC LIMIT 1),
            rules = ARRAY(SELECT DISTINCT unnest(rules) FROM counted ORDER BY 1)
        WHERE id = %(id)s
        RETURNING *, CASE WHEN alert_count > withdrawn_count THEN score END AS standing_score
        """,
        {"id": case_id, "order": list(SEVERITIES)},
    )
    return case


async def _block_or_lift(connection: Connection, case: DictRow, crossed_score: int | None) -> None:
    score = case["standing_score"] or 0
    if lifted_score := await fetch_value(
        connection,
        "DELETE FROM cardwatch.blocked_cards WHERE card_id = %s AND automatic_score > %s RETURNING automatic_score",
        [case["card_id"], score],
    ):
        await audit.record(
            connection, case["id"], audit.SYSTEM, "unblock", f"No alert stands at {lifted_score} or more."
        )
    if crossed_score and score >= crossed_score:
        placed = await connection.execute(
            "INSERT INTO cardwatch.blocked_cards (card_id, case_id, blocked_by, automatic_score)"
            " VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [case["card_id"], case["id"], audit.SYSTEM, crossed_score],
        )
        if placed.rowcount:
            note = f"Scored {score}; cards are blocked from {crossed_score}."
            await audit.record(connection, case["id"], audit.SYSTEM, "block", note)


async def _announce(connection: Connection, case: DictRow, notify: bool) -> None:
    peak = case["peak_severity"]
    if case["standing_score"] is None or (peak and SEVERITIES.index(case["severity"]) <= SEVERITIES.index(peak)):
        return
    await connection.execute("UPDATE cardwatch.cases SET peak_severity = severity WHERE id = %s", [case["id"]])
    if notify:
        await webhooks.enqueue(connection, "case.escalated" if peak else "case.opened", case["id"])


async def _set_aside(connection: Connection, record: ConsumerRecord, reason: str) -> None:
    log.warning("Set aside offset %d of partition %d as unreadable: %s", record.offset, record.partition, reason)
    await connection.execute(
        "INSERT INTO cardwatch.unreadable_records VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [record.topic, record.partition, record.offset, record.timestamp, record.key, record.value, reason],
    )
