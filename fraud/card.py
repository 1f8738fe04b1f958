"""Applies changes to one card's stored rows, and notes which transactions they can affect.

A version is never overwritten: the next one ends it (UNTIL). A verdict is thus a function of the versions held,
whatever order they came in. Most changes land at the end of the history, so only the rows from the first touched one
onwards are taken apart, and only they are written to the changelog.
"""

from typing import Final

from librt.strings import read_i64_le
from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

from fraud import notes, rows
from fraud.history import dated_us
from fraud.rows import (
    ALERTED,
    AT,
    COMMIT,
    DIGEST,
    FIRST,
    FOREVER,
    ID,
    JOINED,
    POSITION,
    REMOVED,
    TRANSACTION,
    UNTIL,
)

_SEARCHES_BEFORE_INDEX: Final = 8


@mypyc_attr(acyclic=True)
class Card:
    """The card's value is `stored[:unchanged]` followed by the rows in `tail`."""

    def __init__(self, stored: bytes) -> None:
        self.stored = stored
        self.unchanged: i64 = len(stored)
        self.tail: list[bytes] = []
        self._touched_us = vec[i64]()
        self.new_notes: list[bytes] | None = None
        self.removed: list[bytes] | None = None  # versions that left with a verdict published
        self.earliest_commit_us: i64 = FOREVER
        self._new_ids: set[int] | None = None  # of the new transactions whose ids are not above all stored ones
        self._searches: i64 = 0
        self._by_id: dict[int, list[bytes]] | None = None  # the standing versions, once searches have become many
        self._apart_from_us: i64 = FOREVER
        # These two spare an ordinary insert the search for its id and for its place.
        self._highest_id: i64 = -1
        self._latest_us: i64 = -FOREVER
        start: i64 = 0
        while start < self.unchanged:
            if rows.kind(stored, start) <= REMOVED:
                self._highest_id = max(self._highest_id, read_i64_le(stored, start + ID))
                self._latest_us = read_i64_le(stored, start + AT)
            start += rows.size(stored, start)
        self._highest_stored_id = self._highest_id

    def is_new(self, value: bytes, start: i64) -> bool:
        """Say whether the transaction at `start` in the card's value came with these changes."""
        id_ = read_i64_le(value, start + ID)
        return id_ > self._highest_stored_id or (self._new_ids is not None and id_ in self._new_ids)

    def touched_us(self) -> vec[i64]:
        """Return the `txn_at` of each version that came or went, in order."""
        touched_us = self._touched_us
        for index in range(1, len(touched_us)):
            if touched_us[index - 1] > touched_us[index]:
                return vec[i64](sorted(touched_us))
        return touched_us

    def value(self) -> bytes:
        kept = self.stored if self.unchanged == len(self.stored) else self.stored[: self.unchanged]
        return kept + (self.tail[0] if len(self.tail) == 1 else b"".join(self.tail))

    def add(self, row: bytes, open_for_us: i64, forgotten_us: i64) -> None:
        if rows.kind(row) > REMOVED:
            self._add_note(row)
            return
        known = self._find(row)
        if len(known):
            row = self._succeed(known, row, open_for_us)
        elif dated_us(row, 0) <= forgotten_us:  # delivered again after it was forgotten
            return
        elif read_i64_le(row, ID) <= self._highest_stored_id:
            self._new_ids = self._new_ids or set()
            self._new_ids.add(read_i64_le(row, ID))
        if len(row):
            self._insert(rows.completed(row, None))
            self.earliest_commit_us = min(self.earliest_commit_us, read_i64_le(row, COMMIT))

    def _succeed(self, known: bytes, row: bytes, open_for_us: i64) -> bytes:
        """End the known version and return the next one, or return nothing if the change is stale or too late."""
        was_removed = rows.kind(known) == REMOVED
        known_position, known_commit_us = read_i64_le(known, POSITION), read_i64_le(known, COMMIT)
        if not rows.supersedes(row, known_position, known_commit_us, was_removed):
            return b""
        commit_us = max(read_i64_le(row, COMMIT), known_commit_us)
        if read_i64_le(row, POSITION) == 0 and rows.same_content(row, known):
            return b""
        # After an archival delete or a TRUNCATE, both rightly ignored, an id may be given to a new transaction.
        is_another = rows.is_insert(row) and read_i64_le(row, AT) != read_i64_le(known, AT)
        closed = not was_removed and commit_us > read_i64_le(known, FIRST) + open_for_us
        if closed and not is_another:
            return b""
        row = rows.stamped(rows.stamped(row, COMMIT, commit_us), POSITION, read_i64_le(row, POSITION) or known_position)
        if closed:
            return row
        self._end(known, commit_us)
        if was_removed:
            return row
        self._touched_us = append(self._touched_us, read_i64_le(known, AT))
        if not is_another:
            joined_us = read_i64_le(known, JOINED)
            if rows.has(known, 0, rows.SNAPSHOT):  # which may have shown a move that is only now streamed
                joined_us = min(joined_us, read_i64_le(row, JOINED))
            row = rows.stamped(rows.stamped(row, FIRST, read_i64_le(known, FIRST)), JOINED, joined_us)
        if rows.kind(row) == TRANSACTION:
            return self._inherit_verdict(known, rows.completed(row, known))
        if read_i64_le(known, DIGEST) != 0:
            self.removed = self.removed or []
            self.removed.append(known)
        return row

    def _inherit_verdict(self, known: bytes, row: bytes) -> bytes:
        return rows.flagged(rows.stamped(row, DIGEST, read_i64_le(known, DIGEST)), ALERTED, rows.has(known, 0, ALERTED))

    def _find(self, row: bytes) -> bytes:
        """Return the newest version of this row's transaction, if there is one."""
        id_ = read_i64_le(row, ID)
        if id_ > self._highest_id:
            return b""
        self._searches += 1
        if self._searches == _SEARCHES_BEFORE_INDEX:
            self._by_id = {}
            for other in rows.split(self.stored, 0, self.unchanged) + self.tail:
                self._index(other)
        newest = b""
        if self._by_id is not None:
            for other in self._by_id.get(id_, ()):
                newest = _newer(newest, other, row)
            return newest
        start: i64 = 0
        while start < self.unchanged:
            if read_i64_le(self.stored, start + ID) == id_:
                newest = _newer(newest, rows.cut(self.stored, start), row)
            start += rows.size(self.stored, start)
        for other in self.tail:
            if read_i64_le(other, ID) == id_:
                newest = _newer(newest, other, row)
        return newest

    def _index(self, row: bytes) -> None:
        if self._by_id is not None and read_i64_le(row, UNTIL) == FOREVER:
            self._by_id.setdefault(read_i64_le(row, ID), []).append(row)

    def _end(self, known: bytes, until_us: i64) -> None:
        index = self._place_of(known) - 1
        while self.tail[index] != known:
            index -= 1
        self.tail[index] = rows.stamped(known, UNTIL, until_us)
        if self._by_id is not None:
            self._by_id[read_i64_le(known, ID)].remove(known)

    def _insert(self, row: bytes) -> None:
        at_us = read_i64_le(row, AT)
        self._highest_id = max(self._highest_id, read_i64_le(row, ID))
        self._index(row)
        if rows.kind(row) == TRANSACTION:
            self._touched_us = append(self._touched_us, at_us)
        if at_us > self._latest_us:
            self._latest_us = at_us
            self.tail.append(row)
        else:
            index = self._place_of(row)
            self.tail.insert(index, row)

    def _place_of(self, row: bytes) -> i64:
        """Take the rows apart as far back as this one, and return the index in the tail after those it follows."""
        self._take_apart_from(read_i64_le(row, AT))
        low: i64 = 0
        high: i64 = len(self.tail)
        while low < high:
            middle = (low + high) >> 1
            if _sorts_after(self.tail[middle], row):
                high = middle
            else:
                low = middle + 1
        return low

    def _add_note(self, note: bytes) -> None:
        self._move_to_tail(0)
        if preview := notes.take_preview(self.tail, note):
            self.new_notes = [*(self.new_notes or []), preview]
        if notes.insert(self.tail, note):
            self.new_notes = [*(self.new_notes or []), note]

    def _take_apart_from(self, at_us: i64) -> None:
        """Move the versions dated `at_us` or later to the tail."""
        if at_us >= self._apart_from_us:
            return
        self._apart_from_us = at_us
        start: i64 = 0
        while start < self.unchanged and (
            read_i64_le(self.stored, start + AT) < at_us or rows.kind(self.stored, start) > REMOVED
        ):
            start += rows.size(self.stored, start)
        self._move_to_tail(start)

    def _move_to_tail(self, start: i64) -> None:
        if start < self.unchanged:
            self.tail = rows.split(self.stored, start, self.unchanged) + self.tail
            self.unchanged = start


def _newer(newest: bytes, other: bytes, row: bytes) -> bytes:
    """Return `other` if it is a standing version of the row's transaction, and newer than `newest`."""
    if rows.kind(other) > REMOVED or read_i64_le(other, UNTIL) != FOREVER:
        return newest
    if rows.text(other, 0, rows.ID_TEXT) != rows.text(row, 0, rows.ID_TEXT):
        return newest
    return other if not newest or read_i64_le(other, COMMIT) >= read_i64_le(newest, COMMIT) else newest


def _sorts_after(other: bytes, row: bytes) -> bool:
    """Order by time, and ties by id, so that the previous transaction does not depend on the order of arrival."""
    if rows.kind(other) > REMOVED:
        return False
    if read_i64_le(other, AT) != read_i64_le(row, AT):
        return read_i64_le(other, AT) > read_i64_le(row, AT)
    return read_i64_le(other, ID) > read_i64_le(row, ID)
