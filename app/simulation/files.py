"""Targets that are files: Debezium records as JSON Lines, or table exports as CSV."""

import csv
import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click
import orjson

from app.simulation.debezium import Encoder
from app.simulation.rows import Listing, Profile, Row, Transaction, cells


class JsonLinesTarget:
    """One `{"topic", "key", "value"}` record a line, the key and value as text. The path `-` is stdout."""

    def __init__(self, path: str, encoder: Encoder) -> None:
        self._files = ExitStack()
        self._file = self._files.enter_context(click.open_file(path, "wb"))
        self._encoder = encoder

    def write(self, rows: Sequence[Row]) -> list[int]:
        records, ids = self._encoder.encode(rows)
        for record in records:
            line = {"topic": record.topic, "key": record.key.decode(), "value": record.value.decode()}
            self._file.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        self._file.flush()
        return ids

    def close(self) -> None:
        self._files.close()


class CsvTarget:
    """Transactions go to `NAME.csv`; the other tables to `NAME.card_blacklist.csv` and `NAME.account_profile.csv`."""

    def __init__(self, path: Path, first_id: int) -> None:
        self._ids = itertools.count(first_id)
        self._writers: dict[str, csv.DictWriter[str]] = {}
        exports = [(Transaction.table, path, ["id", *Transaction.columns])]
        exports += [
            (kind.table, path.with_suffix(f".{kind.table}.csv"), [*kind.columns]) for kind in (Listing, Profile)
        ]
        with ExitStack() as files:
            for table, export, columns in exports:
                self._writers[table] = csv.DictWriter(files.enter_context(export.open("w", newline="")), columns)
                self._writers[table].writeheader()
            self._files = files.pop_all()

    def write(self, rows: Sequence[Row]) -> list[int]:
        ids = []
        for row in rows:
            line = cells(row)
            if isinstance(row, Transaction):
                ids.append(next(self._ids))
                line["id"] = ids[-1]
            self._writers[row.table].writerow(line)
        return ids

    def close(self) -> None:
        self._files.close()
