"""A table's columns in the order that a record or file has them, and the change that a row of them makes.

Every input goes through here: the general path, the fast path and table exports.
"""

from typing import Final

from mypy_extensions import i64

from fraud import rows
from fraud.decoding.columns import Column
from fraud.decoding.errors import Unreadable
from fraud.decoding.options import BLACKLIST, PROFILES, TRANSACTIONS, Options
from fraud.decoding.schemas import ColumnType, Types
from fraud.rows import MAX_CARD_BYTES, MAX_ROW_BYTES, NO_AMOUNT, UNAVAILABLE, Change

OWN_TIME: Final = -1  # as a commit time: the row's txn_at or blocked_at, which is all that an export has
MAX_ID_BYTES: Final = 255
MAX_REASON_BYTES: Final = 4096  # a longer one is cut, because a listing must never be lost over its reason
HOW_TO_MAP: Final = "if it has another name, map it in CARDWATCH_COLUMNS"
HOW_TO_DELETE: Final = "set REPLICA IDENTITY FULL on the table, and have the connector send whole envelopes"


class Layout:
    """`cells` are a row's values in the order of `names`."""

    def __init__(self, source: int, options: Options, names: list[str], types: Types) -> None:
        self.source = source
        self.options = options
        self.names = names
        self.types = {type_.name: type_ for type_ in types}
        self.card_id = self.column("card_id")
        self._cells: list[object] = [None] * len(names)

    def cells_of(self, row: dict[object, object]) -> list[object] | None:
        """Return a row's cells, in a list that the next call overwrites, or None if it has other columns."""
        names, cells = self.names, self._cells
        if len(row) != len(names):
            return None
        for index, (name, value) in enumerate(row.items()):
            if name is not names[index] and name != names[index]:
                return None
            cells[index] = value
        return cells

    def column(self, ours: str) -> Column:
        index = self.options.find(self.source, ours, self.names)
        name = self.options.spellings(self.source, ours)[0] if index < 0 else self.names[index]
        return Column(ours, index, self.types.get(name, ColumnType(name)), self.options.amount_scale)

    def card(self, cells: list[object]) -> bytes:
        """Return b"" where the row does not say."""
        value = self.card_id.identifier(cells)
        if value is None:
            return b""
        card = (value if isinstance(value, str) else str(value)).encode()
        if len(card) > MAX_CARD_BYTES:
            raise Unreadable("too_large", f"{self.card_id.name} is longer than {MAX_CARD_BYTES} bytes")
        return card

    def required_card(self, cells: list[object]) -> bytes:
        card = self.card(cells)
        if len(card) == 0:
            raise _missing(self.card_id)
        return card

    def identity(self, cells: list[object]) -> object:
        """Return what tells this row from the table's others, or None where the cells lack it."""
        return self.card(cells) or None

    def change(self, cells: list[object], flags: i64, commit_us: i64, position: i64) -> Change:
        raise NotImplementedError

    def removal(self, cells: list[object], commit_us: i64, position: i64) -> Change:
        card = self.card(cells)
        if len(card) == 0:
            raise Unreadable("missing_column", f"a delete does not give {self.card_id.name}: {HOW_TO_DELETE}")
        kind = rows.UNLISTED if self.source == BLACKLIST else rows.UNPROFILED
        return Change(card, rows.encode(kind, rows.UPDATE, commit_us, NO_AMOUNT, 0, commit_us, position, []))


class TransactionLayout(Layout):
    def __init__(self, options: Options, names: list[str], types: Types) -> None:
        super().__init__(TRANSACTIONS, options, names, types)
        self.id = self.column("id")
        self.txn_at = self.column("txn_at")
        self.amount = self.column("amount")
        self.status = self.column("status")
        self.country = self.column("merchant_country")
        self.merchant = self.column("merchant_id")
        extras = [self.column(name) for name in options.extra_columns()]
        self.extras = [column for column in extras if column.index >= 0]

    def identity(self, cells: list[object]) -> object:
        return self.id.identifier(cells)

    def change(self, cells: list[object], flags: i64, commit_us: i64, position: i64) -> Change:
        txn_id = self.id.identifier(cells)
        if txn_id is None:
            raise _missing(self.id)
        card = self.required_card(cells)
        at_us = self.txn_at.time_us(cells)
        if at_us == 0:
            raise _missing(self.txn_at, "NULL, or the 1970 that Connect puts for a NULL")
        slot, id_text = self._stored_id(txn_id)
        texts = [id_text, self.status.text(cells), self.country.text(cells), self.merchant.text(cells)]
        for column in self.extras:
            value = column.text(cells)
            if value is not None:
                texts.append(column.ours)
                texts.append(value)
        commit_us = at_us if commit_us == OWN_TIME else commit_us
        flags |= _flags_of(texts)
        amount = self.amount.amount(cells)
        return Change(card, rows.encode(rows.TRANSACTION, flags, at_us, amount, slot, commit_us, position, texts))

    def removal(self, cells: list[object], commit_us: i64, position: i64) -> Change:
        txn_id = self.id.identifier(cells)
        if txn_id is None:
            raise Unreadable("missing_column", f"a delete does not give {self.id.name}: {HOW_TO_DELETE}")
        slot, id_text = self._stored_id(txn_id)
        row = rows.encode(rows.REMOVED, rows.UPDATE, commit_us, NO_AMOUNT, slot, commit_us, position, [id_text])
        return Change(self.card(cells), row)

    def _stored_id(self, txn_id: int | str) -> tuple[i64, bytes | None]:
        if isinstance(txn_id, int) and (abs(txn_id) < 2**61 or -(2**63) <= txn_id < 2**63):
            return txn_id, None
        text = str(txn_id).encode()
        if len(text) > MAX_ID_BYTES:
            raise Unreadable("too_large", f"{self.id.name} is longer than {MAX_ID_BYTES} bytes")
        return rows.stable_hash(text), text


class ListingLayout(Layout):
    def __init__(self, options: Options, names: list[str], types: Types) -> None:
        super().__init__(BLACKLIST, options, names, types)
        self.reason = self.column("reason")
        self.blocked_at = self.column("blocked_at")

    def change(self, cells: list[object], flags: i64, commit_us: i64, position: i64) -> Change:
        card = self.required_card(cells)
        reason = self.reason.text(cells)
        if reason is not None and len(reason) > MAX_REASON_BYTES:
            reason = (reason[: MAX_REASON_BYTES - 3].decode(errors="ignore") + "...").encode()
        at_us = self.blocked_at.time_us(cells)
        commit_us = at_us if commit_us == OWN_TIME else commit_us
        flags |= _flags_of([reason])
        row = rows.encode(rows.LISTED, flags, at_us or commit_us, NO_AMOUNT, 0, commit_us, position, [reason])
        return Change(card, row)


class ProfileLayout(Layout):
    def __init__(self, options: Options, names: list[str], types: Types) -> None:
        super().__init__(PROFILES, options, names, types)
        self.home_country = self.column("home_country")
        self.average = self.column("avg_transaction")
        self.maximum = self.column("max_transaction")
        self.flagged = self.column("flagged")
        self.risk_level = self.column("risk_level")

    def change(self, cells: list[object], flags: i64, commit_us: i64, position: i64) -> Change:
        card = self.required_card(cells)
        texts = [self.home_country.text(cells), self.risk_level.text(cells)]
        flags |= _flags_of(texts) | (rows.FLAGGED if self.flagged.flag(cells) else 0)
        if commit_us == OWN_TIME:  # an exported profile has always been in force, as one from a snapshot has
            flags |= rows.SNAPSHOT
            commit_us = 0
        average, maximum = self.average.amount(cells), self.maximum.amount(cells)
        return Change(card, rows.encode(rows.PROFILE, flags, commit_us, average, maximum, commit_us, position, texts))


def layout_of(source: int, options: Options, names: list[str], types: Types) -> Layout:
    layouts = (TransactionLayout, ListingLayout, ProfileLayout)
    return layouts[source](options, names, types)


def _flags_of(texts: list[bytes | None]) -> i64:
    """Return INCOMPLETE if the database left a text out. Refuse texts that a row cannot hold."""
    flags: i64 = 0
    size: i64 = rows.TEXTS
    for text in texts:
        length: i64 = 0 if text is None else len(text)
        size += 2 + length
        if length == len(UNAVAILABLE) and text == UNAVAILABLE:
            flags = rows.INCOMPLETE
    if size > MAX_ROW_BYTES:
        raise Unreadable("too_large", f"the columns that are read hold more than {MAX_ROW_BYTES} bytes")
    return flags


def _missing(column: Column, state: str = "NULL or empty") -> Unreadable:
    if column.index < 0:
        return Unreadable("missing_column", f"the row has no column {column.name}: {HOW_TO_MAP}")
    return Unreadable("missing_column", f"{column.name} is {state}: correct the row")
