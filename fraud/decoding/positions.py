"""A change's place in its database's log, as one integer that rises between streamed changes to one row."""

import re
from collections.abc import Callable, Mapping
from typing import Final

Source = Mapping[str, object]

BINLOG_NUMBER: Final = re.compile(r"\.([0-9]{1,9})\Z")
SQL_SERVER_LSN: Final = re.compile(r"([0-9a-fA-F]{8}):([0-9a-fA-F]{8}):([0-9a-fA-F]{4})")


def integer(value: object) -> int:
    """Read a count that JSON gives as a number or, in CloudEvents, as text. Return 0 for others."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) <= 20:
        return int(value)
    return value if isinstance(value, int) and value > 0 else 0


def _packed(*parts: tuple[int, int]) -> int:
    """Join (value, bits) pairs, or return 0 if a value does not fit."""
    result = 0
    for value, bits in parts:
        if value >> bits:
            return 0
        result = result << bits | value
    return result


def _mysql(source: Source) -> int:
    name = source["file"]
    number = BINLOG_NUMBER.search(name) if isinstance(name, str) else None
    if number is None:
        return 0
    return _packed((int(number[1]), 20), (integer(source.get("pos")), 32), (integer(source.get("row")), 11))


def _sql_server(source: Source) -> int:
    text = source["change_lsn"]
    lsn = SQL_SERVER_LSN.fullmatch(text) if isinstance(text, str) else None
    return 0 if lsn is None else _packed((int(lsn[1], 16), 23), (int(lsn[2], 16), 28), (int(lsn[3], 16), 12))


# By the field that only one kind of connector sends. Oracle's SCN is no use: two updates of a row can share one.
READERS: Final[dict[str, Callable[[Source], int]]] = {
    "lsn": lambda source: _packed((integer(source["lsn"]), 63)),
    "file": _mysql,
    "change_lsn": _sql_server,
    "changelsn": lambda source: _sql_server({"change_lsn": source["changelsn"]}),  # as CloudEvents spell it
}


def position_of(source: Source) -> int:
    """Return 0 where the position is unknown."""
    for field, read in READERS.items():
        if field in source:
            return read(source)
    return 0
