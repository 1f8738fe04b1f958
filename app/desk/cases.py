"""Reads cases: the queue, one case's file, and the labels that resolutions amount to."""

from datetime import UTC, datetime, time

from app.desk.database import Connection, fetch_all, fetch_one, fetch_value
from app.desk.models import SEVERITIES, Case, CaseFile, QueueFilter, QueuePage

ALERTS_PER_PAGE = 100
MAX_COUNTED = 1000  # Counting further would make the queue slower as it grows.

_CASES = """
    SELECT c.*, (SELECT true FROM cardwatch.blocked_cards b WHERE b.card_id = c.card_id) IS NOT NULL AS is_blocked
    FROM cardwatch.cases c
"""


class NoSuchCase(Exception):
    pass


async def read_queue(connection: Connection, wanted: QueueFilter) -> QueuePage:
    """Merge the newest entries of each severity and status that the filter admits."""
    bounds = ""
    if wanted.day:
        bounds += " AND opened_at >= %(day)s AND opened_at < %(day)s + interval '24 hours'"
    if wanted.before:
        bounds += (
            " AND (opened_at, case_id) < ((SELECT opened_at FROM cardwatch.cases WHERE id = %(before)s), %(before)s)"
        )
    rows = await fetch_all(
        connection,
        f"""
        {_CASES} WHERE id = ANY (ARRAY(
            SELECT case_id FROM unnest(%(severities)s::text[]) s, unnest(%(open)s::boolean[]) o, LATERAL (
                SELECT opened_at, case_id FROM cardwatch.queue
                WHERE rule = %(rule)s AND severity = s AND is_open = o {bounds}
                ORDER BY opened_at DESC, case_id DESC LIMIT %(limit)s
            ) newest ORDER BY opened_at DESC, case_id DESC LIMIT %(limit)s
        )) ORDER BY opened_at DESC, id DESC
        """,
        {
            "rule": wanted.rule or "",
            "severities": [wanted.severity] if wanted.severity else list(SEVERITIES),
            "open": [True] if wanted.unresolved else [True, False],
            "day": wanted.day and datetime.combine(wanted.day, time.min, UTC),
            "before": wanted.before,
            "limit": wanted.limit + 1,
        },
    )
    cases = [Case.model_validate(row) for row in rows[: wanted.limit]]
    return QueuePage(cases=cases, next_before=cases[-1].id if len(rows) > wanted.limit else None)


async def count_open(connection: Connection) -> dict[str, int]:
    """Count the open cases of each severity, up to MAX_COUNTED."""
    rows = await fetch_all(
        connection,
        """
        SELECT s, (SELECT count(*) FROM (
            SELECT FROM cardwatch.queue WHERE rule = '' AND severity = s AND is_open ORDER BY opened_at DESC LIMIT %s
        ) newest) FROM unnest(%s::text[]) s
        """,
        [MAX_COUNTED, list(reversed(SEVERITIES))],
    )
    return {row["s"]: row["count"] for row in rows}


async def list_rules(connection: Connection) -> list[str]:
    """Name every rule that has a case, hopping through the index from one name to the next."""
    rows = await fetch_all(
        connection,
        """
        WITH RECURSIVE names (name) AS (
            SELECT '' COLLATE "C"
            UNION ALL
            SELECT (SELECT min(rule) FROM cardwatch.queue WHERE rule > name) FROM names WHERE name IS NOT NULL
        ) SELECT name FROM names WHERE name <> ''
        """,
    )
    return [row["name"] for row in rows]


async def read_case(connection: Connection, case_id: int) -> Case:
    row = await fetch_one(connection, f"{_CASES} WHERE id = %s", [case_id])
    if row is None:
        raise NoSuchCase(f"there is no case {case_id}")
    return Case.model_validate(row)


async def read_card_id(connection: Connection, case_id: int) -> str:
    """Return the id unmasked: for the worker and the databases, never for an answer or a log."""
    card_id: str | None = await fetch_value(connection, "SELECT card_id FROM cardwatch.cases WHERE id = %s", [case_id])
    if card_id is None:
        raise NoSuchCase(f"there is no case {case_id}")
    return card_id


async def read_cases_of_card(connection: Connection, card_id: str, limit: int) -> list[Case]:
    rows = await fetch_all(connection, f"{_CASES} WHERE card_id = %s ORDER BY id DESC LIMIT %s", [card_id, limit])
    return [Case.model_validate(row) for row in rows]


async def read_file(connection: Connection, case_id: int, page: int = 1) -> CaseFile:
    # The case is read first, so its alert_count never covers an alert that the list lacks.
    case = await read_case(connection, case_id)
    card_id = await read_card_id(connection, case_id)
    block = await fetch_one(
        connection,
        "SELECT *, automatic_score IS NOT NULL AS automatic FROM cardwatch.blocked_cards WHERE card_id = %s",
        [card_id],
    )
    alerts = await fetch_all(
        connection,
        "SELECT * FROM cardwatch.alerts WHERE case_id = %s ORDER BY txn_at DESC, txn_id DESC LIMIT %s OFFSET %s",
        [case_id, ALERTS_PER_PAGE, (page - 1) * ALERTS_PER_PAGE],
    )
    audit = await fetch_all(connection, "SELECT * FROM cardwatch.audit WHERE case_id = %s ORDER BY id DESC", [case_id])
    others = [other for other in await read_cases_of_card(connection, card_id, 11) if other.id != case_id]
    return CaseFile.model_validate(
        {"case": case, "block": block, "alerts": alerts, "audit": audit, "other_cases": others[:10]}
    )


async def export_labels(connection: Connection) -> bytearray:
    """Return CSV that labels each standing alert of a resolved case.

    An id that a spreadsheet would run as a formula gets a leading apostrophe; so does one that starts with an
    apostrophe, so that removing one always gives the id back.
    """
    labels = bytearray()
    async with connection.cursor().copy(
        r"""
        COPY (
            SELECT CASE WHEN txn_id ~ '^[-=+@''\s]' AND txn_id !~ '^-[0-9]+$' THEN '''' ELSE '' END || txn_id AS txn_id,
                   (status = 'fraud')::integer AS is_fraud
            FROM cardwatch.alerts JOIN cardwatch.cases ON id = case_id
            WHERE status <> 'open' AND withdrawn_at IS NULL ORDER BY case_id, txn_at
        ) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE (txn_id))
        """
    ) as rows:
        async for row in rows:
            labels += row
    return labels
