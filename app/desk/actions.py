"""What an analyst can do to a case. The console and the API share this table, and every action is audited."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql

from app.desk import audit
from app.desk.cases import read_card_id, read_case
from app.desk.database import Connection, Pool, connect, describe, fetch_value, writing
from app.desk.masking import mask_text
from app.desk.models import Flag, Remark, Resolution
from fraud.decoding.options import BLACKLIST, COLUMNS, PROFILES, TABLES, Options


class Conflict(Exception):
    """The case is not in a state that allows the action."""


class PaymentsUnavailable(Exception):
    """The payments database did not take the write."""


@dataclass(frozen=True)
class Payments:
    url: str
    columns: Options


@dataclass(frozen=True)
class Order:
    """Who acts on which case, and where."""

    pool: Pool
    payments: Payments
    case_id: int
    card_id: str
    actor: str
    note: str

    async def record(self, connection: Connection, action: str, outcome: str = "done") -> int:
        return await audit.record(connection, self.case_id, self.actor, action, self.note, outcome)


async def resolve(order: Order, form: Resolution) -> None:
    async with writing(order.pool) as connection:
        case = await read_case(connection, order.case_id)
        if case.status != "open":
            raise Conflict(f"{case.resolved_by} has already resolved this case as {case.status}")
        if form.resolution == "genuine" and form.alert_count not in (None, case.alert_count):
            raise Conflict("more alerts have joined this case: look at them, then resolve it again")
        await connection.execute(
            "UPDATE cardwatch.cases SET status = %s, resolved_at = now(), resolved_by = %s WHERE id = %s",
            [form.resolution, order.actor, order.case_id],
        )
        await order.record(connection, f"resolve as {form.resolution}")
        # The resolution settles an automatic block: fraud makes it the analyst's own, and genuine lifts it.
        automatic = "WHERE card_id = %(card)s AND automatic_score IS NOT NULL"
        values = {"card": order.card_id, "actor": order.actor}
        if form.resolution == "fraud":
            await connection.execute(
                f"UPDATE cardwatch.blocked_cards SET automatic_score = NULL, blocked_by = %(actor)s {automatic}", values
            )
        elif (await connection.execute(f"DELETE FROM cardwatch.blocked_cards {automatic}", values)).rowcount:
            await audit.record(connection, order.case_id, audit.SYSTEM, "unblock", "The case was resolved as genuine.")


async def reopen(order: Order, form: Remark) -> None:
    async with writing(order.pool) as connection:
        if open_id := await fetch_value(
            connection, "SELECT id FROM cardwatch.cases WHERE card_id = %s AND status = 'open'", [order.card_id]
        ):
            raise Conflict(f"case {open_id} is open for this card, and a card has one open case")
        await connection.execute(
            "UPDATE cardwatch.cases SET status = 'open', resolved_at = NULL, resolved_by = NULL WHERE id = %s",
            [order.case_id],
        )
        await order.record(connection, "reopen")


async def block(order: Order, form: Remark) -> None:
    async with writing(order.pool) as connection:
        placed = await connection.execute(
            "INSERT INTO cardwatch.blocked_cards AS b (card_id, case_id, blocked_by) VALUES (%s, %s, %s)"
            " ON CONFLICT (card_id) DO UPDATE SET blocked_by = excluded.blocked_by, automatic_score = NULL"
            " WHERE b.automatic_score IS NOT NULL",
            [order.card_id, order.case_id, order.actor],
        )
        if not placed.rowcount:
            raise Conflict("the card is already blocked")
        await order.record(connection, "block")


async def unblock(order: Order, form: Remark) -> None:
    async with writing(order.pool) as connection:
        lifted = await connection.execute("DELETE FROM cardwatch.blocked_cards WHERE card_id = %s", [order.card_id])
        if not lifted.rowcount:
            raise Conflict("the card is not blocked")
        await order.record(connection, "unblock")


async def blacklist(order: Order, form: Remark) -> None:
    await _write_to_payments(
        order,
        "blacklist",
        BLACKLIST,
        "INSERT INTO {table} ({card_id}, {reason}, {blocked_at}) VALUES (%s, %s, now()) ON CONFLICT DO NOTHING",
        [order.card_id, f"cardwatch case {order.case_id}"],  # Not the note: the reason is published in every alert.
    )


async def unblacklist(order: Order, form: Remark) -> None:
    await _write_to_payments(
        order, "remove from blacklist", BLACKLIST, "DELETE FROM {table} WHERE {card_id} = %s", [order.card_id]
    )


async def flag(order: Order, form: Flag) -> None:
    await _write_to_payments(
        order,
        f"{'flag' if form.flagged else 'unflag'} account, risk {form.risk_level}",
        PROFILES,
        "INSERT INTO {table} ({card_id}, {flagged}, {risk_level}) VALUES (%s, %s, %s)"
        " ON CONFLICT ({card_id}) DO UPDATE SET {flagged} = excluded.{flagged}, {risk_level} = excluded.{risk_level}",
        [order.card_id, form.flagged, form.risk_level],
    )


async def _write_to_payments(order: Order, action: str, source: int, statement: str, values: list[Any]) -> None:
    # Two databases, so the trail goes first: a crash leaves an entry marked unconfirmed, never a write without one.
    async with order.pool.connection() as connection:
        entry_id = await order.record(connection, action, "unconfirmed")
    outcome, problem = "failed", None
    try:
        async with await connect(order.payments.url) as payments, payments.transaction():
            await payments.execute("SET LOCAL statement_timeout = '5s'")
            await payments.execute(await _name_columns(payments, order.payments.columns, source, statement), values)
            outcome = "unconfirmed"  # If the connection breaks in the commit, either may be true.
        outcome = "done"
    except psycopg.Error as error:
        problem = mask_text(describe(error), order.card_id)
    async with order.pool.connection() as connection:
        await audit.settle(connection, entry_id, outcome)
    if problem:
        raise PaymentsUnavailable(f"the payments database did not take the change: {problem}")


async def _name_columns(payments: Connection, options: Options, source: int, statement: str) -> sql.Composed:
    """Fill in the table and its columns, found as the workers find them."""
    table = sql.Identifier(TABLES[source])
    described = await payments.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(table))
    names = [column.name for column in described.description or ()]
    places = {ours: options.find(source, ours, names) for ours in COLUMNS[source]}
    columns = {ours: sql.Identifier(ours if place < 0 else names[place]) for ours, place in places.items()}
    return sql.SQL(statement).format(table=table, **columns)


@dataclass(frozen=True)
class Action:
    run: Callable[[Order, Any], Awaitable[None]]
    form: type[Remark]
    summary: str

    async def perform(self, pool: Pool, payments: Payments, case_id: int, actor: str, form: Remark) -> None:
        async with pool.connection() as connection:
            card_id = await read_card_id(connection, case_id)
        await self.run(Order(pool, payments, case_id, card_id, actor, mask_text(form.note, card_id)), form)


ACTIONS = {
    "resolve": Action(resolve, Resolution, "Resolve the case as fraud or genuine"),
    "reopen": Action(reopen, Remark, "Reopen a resolved case"),
    "block": Action(block, Remark, "Put the card in blocked_cards until somebody unblocks it"),
    "unblock": Action(unblock, Remark, "Take the card out of blocked_cards"),
    "blacklist": Action(blacklist, Remark, "Put the card in the payments database's card_blacklist"),
    "unblacklist": Action(unblacklist, Remark, "Take the card out of card_blacklist"),
    "flag": Action(flag, Flag, "Set the account's flag and risk level in account_profile"),
}
