"""Connections to the desk's database, its one write lock, and the migrations of the schema `cardwatch`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import click
import psycopg
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

Connection = psycopg.AsyncConnection[DictRow]
Pool = AsyncConnectionPool[Connection]

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
WRITE_LOCK = int.from_bytes(b"cardwtch")
CONNECT_SECONDS = 3
# A server that vanishes without closing its sockets is noticed in half a minute, not in hours.
OPTIONS: dict[str, Any] = {
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
    "application_name": "cardwatch desk",
    "row_factory": dict_row,
    "autocommit": True,
}


async def connect(url: str) -> Connection:
    return await Connection.connect(url, **OPTIONS)


def create_pool(url: str) -> Pool:
    async def configure(connection: Connection) -> None:
        # Compiling a query takes longer than running any of ours; and a desk that freezes must give up its locks.
        await connection.execute("SET TIME ZONE 'UTC'; SET jit = off; SET idle_in_transaction_session_timeout = '60s'")

    async def check(connection: Connection) -> None:
        try:
            await connection.execute("")
        except psycopg.Error:
            await pool.check()  # After a restart they are all dead, and the pool pauses between each it tries.
            raise

    pool: Pool = AsyncConnectionPool(
        url,
        kwargs=OPTIONS,
        configure=configure,
        check=check,
        min_size=2,
        max_size=8,
        timeout=CONNECT_SECONDS,
        reconnect_timeout=CONNECT_SECONDS,  # Else its back-off grows to minutes, and outlasts the outage.
        open=False,
    )
    return pool


@asynccontextmanager
async def writing(pool: Pool) -> AsyncIterator[Connection]:
    """Open a transaction in which nobody else, in any desk, changes cases or blocks."""
    async with pool.connection() as connection, connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock(%s)", [WRITE_LOCK])
        yield connection


async def fetch_all(connection: Connection, query: str, parameters: Any = None) -> list[DictRow]:
    return await (await connection.execute(query, parameters)).fetchall()


async def fetch_one(connection: Connection, query: str, parameters: Any = None) -> DictRow | None:
    return await (await connection.execute(query, parameters)).fetchone()


async def fetch_value(connection: Connection, query: str, parameters: Any = None) -> Any:
    row = await fetch_one(connection, query, parameters)
    return next(iter(row.values())) if row else None


def describe(error: psycopg.Error) -> str:
    """Say what went wrong without the server's details, which quote rows and so card ids."""
    if isinstance(error, psycopg.DataError):
        return type(error).__name__
    return error.diag.message_primary or str(error).partition("\n")[0]


async def migrate(url: str) -> None:
    """Apply the migrations that the database lacks: all of them or none, and one desk at a time."""
    async with await connect(url) as connection, connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock(%s)", [WRITE_LOCK])
        # IF NOT EXISTS would demand the right to create, even with nothing to do.
        if not await fetch_value(connection, "SELECT to_regnamespace('cardwatch')"):
            await connection.execute("CREATE SCHEMA cardwatch")
        if not await fetch_value(connection, "SELECT to_regclass('cardwatch.migrations')"):
            await connection.execute(
                "CREATE TABLE cardwatch.migrations (version integer PRIMARY KEY, applied_at timestamptz DEFAULT now())"
            )
        applied = await fetch_value(connection, "SELECT coalesce(max(version), 0) FROM cardwatch.migrations")
        if applied > len(MIGRATIONS):
            raise click.ClickException(
                f"the database has schema version {applied} and this desk knows {len(MIGRATIONS)}: upgrade cardwatch"
            )
        for version, path in enumerate(MIGRATIONS[applied:], applied + 1):
            await connection.execute(path.read_text())
            await connection.execute("INSERT INTO cardwatch.migrations (version) VALUES (%s)", [version])
