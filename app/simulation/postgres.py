"""The target that is a PostgreSQL database with the tables of `deploy/tables.sql`."""

import itertools
import time
from collections.abc import Sequence

import psycopg

from app.simulation.rows import Listing, Profile, Row, Transaction, cells
from app.simulation.target import TargetError

NEXT_IDS = "SELECT nextval(pg_get_serial_sequence('transactions', 'id')) FROM generate_series(1, %s)"
COPY_TRANSACTIONS = f"COPY transactions (id, {', '.join(Transaction.columns)}) FROM STDIN"
NEEDS_TABLES = "the simulator needs the tables of deploy/tables.sql"


class PostgresTarget:
    """Takes ids from the table's own sequence, so they collide with neither typed rows nor another run's."""

    def __init__(self, url: str) -> None:
        try:
            self._connection = psycopg.connect(url, autocommit=True, connect_timeout=10)
        except psycopg.ProgrammingError:
            # Its message would quote the password.
            raise TargetError("the database URL is malformed: expected postgresql://user@host:port/name") from None
        except psycopg.Error as error:
            raise TargetError(f"cannot connect to PostgreSQL: {_cause(error)}") from None

    def write(self, rows: Sequence[Row]) -> list[int]:
        ids = []
        try:
            for is_listing, group in itertools.groupby(rows, lambda row: isinstance(row, Listing)):
                run = list(group)
                if is_listing:
                    # Committed in the same millisecond, a listing would mark the card's earlier payments too.
                    time.sleep(0.002)
                with self._connection.transaction():
                    self._insert(Listing, run)
                    self._insert(Profile, run)
                    ids += self._copy([row for row in run if isinstance(row, Transaction)])
        except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn) as error:
            raise TargetError(f"{_cause(error)}: {NEEDS_TABLES}") from None
        except psycopg.Error as error:
            raise TargetError(f"cannot write to PostgreSQL: {_cause(error)}") from None
        return ids

    def close(self) -> None:
        self._connection.close()

    def _insert(self, kind: type[Listing | Profile], rows: Sequence[Row]) -> None:
        if values := [cells(row) for row in rows if isinstance(row, kind)]:
            columns, slots = ", ".join(kind.columns), ", ".join(f"%({column})s" for column in kind.columns)
            statement = f"INSERT INTO {kind.table} ({columns}) VALUES ({slots}) ON CONFLICT DO NOTHING"
            self._connection.cursor().executemany(statement, values)

    def _copy(self, transactions: Sequence[Transaction]) -> list[int]:
        if not transactions:
            return []
        ids = [row[0] for row in self._connection.execute(NEXT_IDS, [len(transactions)])]
        if ids[0] is None:
            raise TargetError(f"transactions.id has no sequence: {NEEDS_TABLES}")
        with self._connection.cursor().copy(COPY_TRANSACTIONS) as copy:
            for txn_id, transaction in zip(ids, transactions, strict=True):
                copy.write_row([txn_id, *cells(transaction).values()])
        return ids


def _cause(error: psycopg.Error) -> str:
    """Return the first line only: the rest may quote a row."""
    return str(error).partition("\n")[0]
