"""Decides which card each change belongs to, and drops changes that are stale or come after their row closed.

Under PostgreSQL's default replica identity a delete or a change of card does not name the old card, so the router
keeps an index. It is written for every row and read for few: 256 consecutive integer ids share one key, to which
each version is appended. A text id is its own key.

    0   8         16      24     32       33           34
    id  position  commit  first  removed  card length  card
"""

from typing import Final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64

from fraud import rows
from fraud.rows import AT, COMMIT, FIRST, ID, JOINED, POSITION, REMOVED, SNAPSHOT, UPDATE, Change
from fraud.rules.ruleset import RuleSet
from fraud.store import Store

_POSITION: Final = 8
_COMMIT: Final = 16
_FIRST: Final = 24
_REMOVED: Final = 32
_CARD_LENGTH: Final = 33
_CARD: Final = 34
_NO_BUCKET: Final = 2**60


class Router:
    """Routes one ordered stream of changes. Call `flush` before the store is saved."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.newest_position: i64 = 0
        self._bucket: i64 = _NO_BUCKET
        self._key = b""
        self._appended = BytesWriter()

    def route(self, change: Change, rules: RuleSet) -> list[Change]:
        row = change.row
        kind = rows.kind(row)
        if kind > REMOVED:
            return [change]
        self._open_key(row)
        position = read_i64_le(row, POSITION)
        unseen = position > self.newest_position
        if unseen:
            self.newest_position = position
        existed = kind == REMOVED or rows.has(row, 0, UPDATE | SNAPSHOT)
        # An insert further on in the database's log than anything before it needs no lookup.
        known = b"" if unseen and rows.is_insert(row) else self._find(read_i64_le(row, ID))
        if len(known):
            return self._route_known(change, known, existed, rules)
        if existed and kind != REMOVED:
            at_us = read_i64_le(row, AT)
            if at_us < read_i64_le(row, COMMIT) - rules.retention_us:
                return []
            change = Change(change.card, rows.stamped(rows.stamped(row, FIRST, at_us), JOINED, at_us))
        self._remember(change, position, 0)
        return [change] if len(change.card) else []

    def flush(self) -> None:
        if len(self._appended):
            stored = self.store.get(self._key)
            self.store.put(self._key, stored + self._appended.getvalue(), len(stored))
            self._appended.truncate(0)

    def _route_known(self, change: Change, known: bytes, existed: bool, rules: RuleSet) -> list[Change]:
        row, old_card = change.row, known[_CARD:]
        known_position, first_us = read_i64_le(known, _POSITION), read_i64_le(known, _FIRST)
        was_removed = known[_REMOVED] != 0
        if not rows.supersedes(row, known_position, read_i64_le(known, _COMMIT), was_removed):
            return []
        position = read_i64_le(row, POSITION)
        closed = read_i64_le(row, COMMIT) > first_us + rules.open_for_us
        if not existed and (was_removed or rows.is_insert(row)):  # the id is used again
            self._remember(change, position, 0)
            return [change]
        if closed:
            return []
        removes = rows.kind(row) == REMOVED
        change = Change(old_card if removes else change.card, rows.stamped(row, FIRST, first_us))
        self._remember(change, position or known_position, read_i64_le(known, _COMMIT))
        if change.card != old_card and not was_removed:
            return [Change(old_card, rows.removal(row)), change]
        return [change] if change.card else []

    def _open_key(self, row: bytes) -> None:
        id_text = rows.text(row, 0, rows.ID_TEXT)
        bucket = read_i64_le(row, ID) >> 8 if id_text is None else i64(_NO_BUCKET)
        if bucket != self._bucket or id_text is not None:
            self.flush()
            self._bucket = bucket
            self._key = b"i" + row[ID + 1 : ID + 8] if id_text is None else b"t" + id_text

    def _find(self, id_: i64) -> bytes:
        """Return the newest entry for an id under the open key."""
        self.flush()
        entries = self.store.get(self._key)
        found: i64 = -1
        start: i64 = 0
        while start < len(entries):
            if read_i64_le(entries, start) == id_:
                found = start
            start = _entry_end(entries, start)
        return b"" if found < 0 else entries[found : _entry_end(entries, found)]

    def _remember(self, change: Change, position: i64, known_commit_us: i64) -> None:
        out, row = self._appended, change.row
        write_i64_le(out, read_i64_le(row, ID))
        write_i64_le(out, position)
        write_i64_le(out, max(read_i64_le(row, COMMIT), known_commit_us))
        write_i64_le(out, read_i64_le(row, FIRST))
        out.append(1 if rows.kind(row) == REMOVED else 0)
        out.append(len(change.card))
        out.write(change.card)


def prune_index(entries: bytes, horizon_us: i64) -> bytes:
    """Return the entries without those from before the horizon."""
    kept = BytesWriter()
    start: i64 = 0
    while start < len(entries):
        end = _entry_end(entries, start)
        if max(read_i64_le(entries, start + _COMMIT), read_i64_le(entries, start + _FIRST)) >= horizon_us:
            kept.write(entries[start:end])
        start = end
    return kept.getvalue()


def _entry_end(entries: bytes, start: i64) -> i64:
    return start + _CARD + entries[start + _CARD_LENGTH]
