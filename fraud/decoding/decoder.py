"""Turns the records of one source topic into changes, or says why it cannot. Nothing but Unreadable is raised."""

from collections.abc import Sequence
from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

from fraud import rows
from fraud.decoding.envelopes import Event, Row, Unwrapper, event_of
from fraud.decoding.errors import REASONS, Unreadable
from fraud.decoding.layouts import Layout, layout_of
from fraud.decoding.options import BLACKLIST, PROFILES, TRANSACTIONS, Options
from fraud.decoding.schemas import Types
from fraud.decoding.templates import Templates
from fraud.decoding.times import END_US, LAST_YEAR
from fraud.rows import Change

__all__ = ["BLACKLIST", "PROFILES", "REASONS", "TRANSACTIONS", "Decoder", "Headers", "Options", "Unreadable"]

Headers = Sequence[tuple[str, bytes | None]]

FLAGS: Final = {"u": rows.UPDATE, "r": rows.SNAPSHOT, "": rows.UPSERT}
TRUNCATIONS: Final = {BLACKLIST: rows.LIST_TRUNCATED, PROFILES: rows.PROFILES_TRUNCATED}
OLD_KEY_HEADER: Final = "__debezium.oldkey"
OP_HEADER: Final = "__op"
PROMPT_US: Final = 3_600_000_000
MAX_LAYOUTS: Final = 64  # a topic has a few; a stream of odd records must not grow the cache
MAX_COLUMNS: Final = 4096  # more than any supported database allows in a table


class Decoder:
    def __init__(self, source: int, options: Options) -> None:
        self.source = source
        self.options = options
        self.templates = Templates()
        self._late_insert: tuple[bytes, Change] | None = None  # what `quick` last read and could not vouch for
        self._values = Unwrapper()
        self._keys = Unwrapper()
        self._layouts: dict[tuple[tuple[str, ...], Types], Layout] = {}

    def quick(self, value: bytes, begin: i64 = 0, end: i64 = -1) -> Change | None:
        """Read a record that is like one that `decode` has read. Return None when unsure; never raise."""
        change = self.templates.read(value, begin, end)
        if change is None:
            return None
        row = change.row
        # Only a header tells a late insert from an old row moving to another card under a key without the id.
        is_insert = rows.kind(row, 0) == rows.TRANSACTION and not rows.has(row, 0, rows.UPDATE | rows.SNAPSHOT)
        if is_insert and read_i64_le(row, rows.COMMIT) - read_i64_le(row, rows.AT) > PROMPT_US:
            self._late_insert = (value if end < 0 else value[begin:end]), change
            return None
        return change

    def decode(self, key: bytes | None, value: bytes | None, timestamp_ms: int, headers: Headers) -> list[Change]:
        """Read any record. One that changes nothing, such as a heartbeat or a tombstone, gives no changes."""
        if not value:
            return []
        late, self._late_insert = self._late_insert, None
        if late is not None and late[0] == value and _header(headers, OLD_KEY_HEADER) is None:
            return [late[1]]  # which spares a backfill from being read twice
        try:
            payload, types = self._values.unwrap(value)
            event = event_of(payload, types, (_header(headers, OP_HEADER) or b"").decode(errors="replace"))
            return [] if event is None else self._changes(event, key, value, timestamp_ms, headers)
        except Unreadable:
            raise
        except Exception as error:  # a fault of the decoder must cost one record, not stop its partition for good
            raise Unreadable("unexpected", f"reading the record raised {type(error).__name__}: report it") from error

    def _changes(
        self, event: Event, key: bytes | None, value: bytes, timestamp_ms: int, headers: Headers
    ) -> list[Change]:
        commit_ms = event.commit_ms or max(timestamp_ms, 0)
        if commit_ms * 1000 >= END_US:
            raise Unreadable("bad_time", f"the commit time is after {LAST_YEAR}: source.ts_ms must be in milliseconds")
        commit_us: i64 = commit_ms * 1000
        if event.op == "t":
            if self.source == TRANSACTIONS:
                return []
            kind = TRUNCATIONS[self.source]
            return [Change(b"", rows.encode(kind, 0, commit_us, rows.NO_AMOUNT, 0, commit_us, event.position, []))]
        if event.op == "d":
            return [self._removal(event, key, value, commit_us)]
        if event.after is None:
            raise Unreadable("unknown_shape", "the change has no row in `after`")
        layout, cells = self._cells(event.after, event.types)
        if event.op == "u":
            return self._update(event, layout, cells, value, commit_us)
        flags: i64 = FLAGS.get(event.op, 0)
        moved = self._is_moved(_header(headers, OLD_KEY_HEADER), layout.identity(cells))
        change = layout.change(cells, flags | rows.UPDATE if moved else flags, commit_us, event.position)
        if event.before is None:
            self.templates.learn(value, event, layout, flags)
        return [change]

    def _update(self, event: Event, layout: Layout, cells: list[object], value: bytes, commit_us: i64) -> list[Change]:
        removals: list[Change] = []
        flags: i64 = rows.UPDATE
        if event.before is not None:
            old, old_cells = self._cells(event.before, event.types)
            identity, card = old.identity(old_cells), old.card(old_cells)
            if identity is not None and identity != layout.identity(cells):
                flags = 0
            if identity is not None and (flags == 0 or (card and card != layout.card(cells))):
                removals.append(old.removal(old_cells, commit_us, event.position))
        try:
            change = layout.change(cells, flags, commit_us, event.position)
        except Unreadable as error:
            # A row that has lost its card or its time is in no window any more.
            if not removals and error.reason == "missing_column" and layout.identity(cells) is not None:
                removals.append(layout.removal(cells, commit_us, event.position))
            error.changes = removals
            raise
        if event.before is None:
            self.templates.learn(value, event, layout, flags)
        return [*removals, change]

    def _removal(self, event: Event, key: bytes | None, value: bytes, commit_us: i64) -> Change:
        layout, cells = self._cells(event.before or {}, event.types)
        if layout.identity(cells) is None:
            layout, cells = self._key_cells(key)
            return layout.removal(cells, commit_us, event.position)
        change = layout.removal(cells, commit_us, event.position)
        if event.after is None:
            self.templates.learn(value, event, layout, 0)
        return change

    def _is_moved(self, old_key: bytes | None, identity: object) -> bool:
        """Say whether an insert is the second half of an update that changed the key, but not the row's identity."""
        if old_key is None or self.source != TRANSACTIONS:
            return False
        layout, cells = self._key_cells(old_key)
        old_identity = layout.identity(cells)
        if old_identity is not None:
            return old_identity == identity
        # Under the default replica identity only a change of id splits an update, and the old key is then blank.
        return any(cell not in (None, "") for cell in cells)

    def _key_cells(self, key: bytes | None) -> tuple[Layout, list[object]]:
        try:
            payload, types = self._keys.unwrap(key or b"null")
        except Unreadable:
            return self._cells({}, ())  # a key need not be JSON; it then names nothing
        return self._cells(payload if isinstance(payload, dict) else {}, types)

    def _cells(self, row: Row, types: Types) -> tuple[Layout, list[object]]:
        if len(row) > MAX_COLUMNS:
            raise Unreadable("too_large", f"the row has more than {MAX_COLUMNS} columns")
        shape = (tuple(row), types)
        layout = self._layouts.get(shape)
        if layout is None:
            if len(self._layouts) >= MAX_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[shape] = layout_of(self.source, self.options, list(row), types)
        return layout, list(row.values())


def _header(headers: Headers, wanted: str) -> bytes | None:
    for name, value in headers:
        if name == wanted:
            return value
    return None
