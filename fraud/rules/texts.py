"""Texts read where they lie in a history's bytes. A place is the offset of a text's length, or NONE for NULL."""

from librt.strings import read_u16_le
from mypy_extensions import i64

from fraud import rows
from fraud.history import NONE
from fraud.rows import EXTRAS, NO_TEXT


def length(stored: bytes, place: i64) -> i64:
    return i64(read_u16_le(stored, place))


def unless_null(stored: bytes, place: i64) -> i64:
    return NONE if length(stored, place) == NO_TEXT else place


def cut(stored: bytes, place: i64) -> bytes:
    return stored[place + 2 : place + 2 + length(stored, place)]


def equals(stored: bytes, place: i64, literal: bytes) -> bool:
    count: i64 = len(literal)
    return length(stored, place) == count and _match(stored, place + 2, literal, 0, count)


def alike(stored: bytes, place: i64, other: i64) -> bool:
    count = length(stored, place)
    return length(stored, other) == count and _match(stored, place + 2, stored, other + 2, count)


def _match(left: bytes, left_start: i64, right: bytes, right_start: i64, count: i64) -> bool:
    # Backwards, because identifiers tend to share their beginnings.
    while count > 0:
        count -= 1
        if left[left_start + count] != right[right_start + count]:
            return False
    return True


def extra(stored: bytes, start: i64, name: bytes) -> i64:
    """Return the place of a further column's value in the transaction at `start`."""
    end = start + rows.size(stored, start)
    place = rows.text_place(stored, start, EXTRAS)
    while place < end:
        value = rows.after_text(stored, place)
        if equals(stored, place, name):
            return unless_null(stored, value)
        place = rows.after_text(stored, value)
    return NONE
