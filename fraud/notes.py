"""A card's notes: the versions of its blacklist row and of its profile, and which of them apply to a transaction.

They stand at the front of the card's value in commit order. Each lasts until the next of its family, or until its
table is truncated. Truncations are the notes of the card with the empty id.
"""

from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

from fraud import rows
from fraud.history import NONE, Subject
from fraud.rows import AT, COMMIT, FOREVER, JOINED, LISTED, POSITION, PROFILE, REMOVED, SNAPSHOT

EVERY_CARD: Final = b""
_PREVIEW_US: Final = 60_000_000  # between a snapshot's stamp and its reading of the tables
GRACE_US: Final = 30_000_000  # a listing also marks what happened this long before `blocked_at`


def insert(card_rows: list[bytes], note: bytes) -> bool:
    """Put a note in its place among all of a card's rows. Return False if it is there already."""
    position, commit_us = read_i64_le(note, POSITION), read_i64_le(note, COMMIT)
    family = [row for row in card_rows if rows.kind(row) > REMOVED and _family(row, 0) == _family(note, 0)]
    for other in family:
        if position != 0 and read_i64_le(other, POSITION) == position and rows.kind(other) == rows.kind(note):
            return False
    if family and family[-1] == note:
        return False
    # A streamed change that follows a snapshot wins, though it may have been committed while that was being read.
    if family and rows.has(family[-1], 0, SNAPSHOT) and all(position > read_i64_le(row, POSITION) for row in family):
        note = rows.stamped(note, COMMIT, max(commit_us, read_i64_le(family[-1], COMMIT)))
    previous: bytes | None = None
    index = 0
    while index < len(card_rows) and rows.kind(card_rows[index]) > REMOVED and _follows(note, 0, card_rows[index], 0):
        if rows.kind(card_rows[index]) == rows.kind(note):
            previous = card_rows[index]
        index += 1
    card_rows.insert(index, rows.completed(note, previous))
    return True


def take_preview(card_rows: list[bytes], note: bytes) -> bytes | None:
    """Remove and return the snapshot row that only showed this insert early, under the time the snapshot began."""
    if rows.has(note, 0, rows.UPDATE | SNAPSHOT | rows.UPSERT):
        return None
    for row in card_rows:
        early_us = read_i64_le(note, COMMIT) - read_i64_le(row, COMMIT)
        if 0 < early_us <= _PREVIEW_US and rows.has(row, 0, SNAPSHOT) and rows.same_content(row, note):
            card_rows.remove(row)
            return row
    return None


def attach(subject: Subject, truncations: bytes) -> None:
    """Find the listing that marks a transaction and the profile that was in force for it."""
    stored, end = subject.history.rows, subject.history.notes_end
    joined_us = read_i64_le(stored, subject.start + JOINED)
    first_profile = True
    start: i64 = 0
    while start < end:
        kind, commit_us = rows.kind(stored, start), read_i64_le(stored, start + COMMIT)
        if kind == LISTED:
            if commit_us <= joined_us:
                marks = joined_us <= ends_us(stored, start, end, truncations)
            else:
                marks = commit_us <= subject.closes_us and subject.at_us >= read_i64_le(stored, start + AT) - GRACE_US
            if marks:
                subject.listing = start
        elif kind == PROFILE:
            if commit_us <= subject.first_us or (first_profile and rows.has(stored, start, SNAPSHOT)):
                in_force = subject.first_us <= ends_us(stored, start, end, truncations)
                subject.profile = start if in_force else NONE
            first_profile = False
        start += rows.size(stored, start)


def can_affect(note: bytes, subject: Subject) -> bool:
    """Say whether a new note can change this transaction's verdict."""
    commit_us = read_i64_le(note, COMMIT)
    if commit_us > subject.closes_us:
        return False
    if rows.kind(note) == LISTED and subject.at_us >= read_i64_le(note, AT) - GRACE_US:
        return True
    if rows.kind(note) == PROFILE and rows.has(note, 0, SNAPSHOT):
        return True
    return commit_us <= max(subject.first_us, read_i64_le(subject.history.rows, subject.start + JOINED))


def standing(stored: bytes, end: i64, kind: i64, truncations: bytes) -> i64:
    """Return the start of the listing or profile that is in force now, or NONE."""
    start: i64 = 0
    while start < end:
        if rows.kind(stored, start) == kind and ends_us(stored, start, end, truncations) == FOREVER:
            return start
        start += rows.size(stored, start)
    return NONE


def ends_us(stored: bytes, start: i64, end: i64, truncations: bytes) -> i64:
    """Return when a note was replaced, removed or truncated away, or FOREVER."""
    return min(
        _next_us(stored, start, stored, start + rows.size(stored, start), end),
        _next_us(stored, start, truncations, 0, len(truncations)),
    )


def _next_us(stored: bytes, start: i64, others: bytes, other: i64, end: i64) -> i64:
    while other < end:
        if _family(others, other) == _family(stored, start) and _follows(others, other, stored, start):
            return read_i64_le(others, other + COMMIT)
        other += rows.size(others, other)
    return FOREVER


def _follows(later: bytes, later_start: i64, earlier: bytes, earlier_start: i64) -> bool:
    later_us, earlier_us = read_i64_le(later, later_start + COMMIT), read_i64_le(earlier, earlier_start + COMMIT)
    if later_us != earlier_us:
        return later_us > earlier_us
    position = read_i64_le(later, later_start + POSITION)
    return position == 0 or position >= read_i64_le(earlier, earlier_start + POSITION)


def _family(stored: bytes, start: i64) -> i64:
    kind = rows.kind(stored, start)
    return LISTED if kind in (LISTED, rows.UNLISTED, rows.LIST_TRUNCATED) else PROFILE
