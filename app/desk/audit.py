"""The audit trail: who did what to a case, and when."""

from app.desk.database import Connection, fetch_value

SYSTEM = "cardwatch"


async def record(
    connection: Connection, case_id: int, actor: str, action: str, note: str = "", outcome: str = "done"
) -> int:
    entry_id: int = await fetch_value(
        connection,
        "INSERT INTO cardwatch.audit (case_id, actor, action, note, outcome) VALUES (%s, %s, %s, %s, %s) RETURNING id",
        [case_id, actor, action, note, outcome],
    )
    return entry_id


async def settle(connection: Connection, entry_id: int, outcome: str) -> None:
    await connection.execute("UPDATE cardwatch.audit SET outcome = %s WHERE id = %s", [outcome, entry_id])
