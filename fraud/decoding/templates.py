"""The fast path: recognise a record as one read before with another row in it, and parse only the row.

    {"schema":...,"payload":{"before":null,"after":  {"id":7,...}  ,"source":{..."ts_ms":1772,..."lsn":2290...}}
    |<------------------- head ------------------>|  |<-- row ->|  |<----------------- tail ----------------->|

The head must be the same bytes, and so must the tail but for its digits. That puts the commit time and the position
at known distances from the end. If what lies between is one JSON object, the record is the template's in all else.
"""

import re
from typing import Final

import orjson
from librt.strings import read_i64_le
from librt.vecs import vec
from mypy_extensions import i64

from fraud.decoding.envelopes import MAX_RECORD_BYTES, MAX_SCHEMA_BYTES, Event, Unwrapper, event_of
from fraud.decoding.errors import Unreadable
from fraud.decoding.layouts import Layout
from fraud.decoding.times import END_US
from fraud.rows import Change

MAX_TEMPLATES: Final = 12  # four operations, each with numbers of a few lengths
MAX_TAIL_BYTES: Final = 2048
SHORT_HEAD_BYTES: Final = 256  # up to here, a copy costs less than a method call
# Learning costs as much as some tens of general reads, so after a first few it is tried on one record in this many.
LEARNING_COST: Final = 256

HEADS: Final = {
    "before": re.compile(rb'"before": ?(?=\{)'),
    "after": re.compile(rb'"after": ?(?=\{)'),
}
TAIL: Final = re.compile(rb'(?<=\}), ?("after": ?null, ?)?"(source|op)":')
COMMIT: Final = re.compile(rb'"source": ?\{[^{}]*?"ts_ms": ?([1-9][0-9]{0,12})[,}]')
POSITION: Final = re.compile(rb'"lsn": ?([1-9][0-9]{0,17})[,}]')
DIGITS: Final = re.compile(rb'(?<=[:" ])[0-9]+')  # not those of an escape or an exponent

LOADS: Final = orjson.loads  # looked up once
LOW_NIBBLES: Final = 0x0F0F0F0F0F0F0F0F
SIXES: Final = 0x0606060606060606  # adding 6 carries out of a nibble that is above 9
CARRIES: Final = 0x1010101010101010


class Template:
    """Offsets count from the start of the tail."""

    def __init__(self, head: bytes, tail: bytes, layout: Layout, flags: i64, event: Event) -> None:
        self.head = head
        self.layout = layout
        self.flags = flags
        self.removes = event.op == "d"
        self.tail_size: i64 = len(tail)
        commit, position = COMMIT.search(tail), POSITION.search(tail)
        self.commit_span: tuple[i64, i64] = (commit.start(1), commit.end(1)) if commit else (0, 0)
        self.position_span: tuple[i64, i64] = (0, 0)
        if position and event.position:
            self.position_span = (position.start(1), position.end(1))
        runs = [match.span() for match in DIGITS.finditer(tail)]
        # JSON allows no leading zero, so a number that had none must not gain one.
        self.leads = vec[i64]([start for start, end in runs if end - start > 1 and tail[start] != ord("0")])
        pattern, mask = bytearray(tail), bytearray(b"\xff" * len(tail))
        for start, end in runs:
            pattern[start:end], mask[start:end] = b"0" * (end - start), b"\xf0" * (end - start)
        self.pattern, self.mask = bytes(pattern), bytes(mask)

    def fits(self, value: bytes, begin: i64, end: i64) -> bool:
        start, row_start = end - self.tail_size, begin + i64(len(self.head))
        if start <= row_start:
            return False
        pattern, mask = self.pattern, self.mask
        offset = self.tail_size
        while offset > 0:  # from the end, where the operation is
            offset = max(offset - 8, 0)
            difference = read_i64_le(value, start + offset) ^ read_i64_le(pattern, offset)
            if difference & read_i64_le(mask, offset) | ((difference & LOW_NIBBLES) + SIXES) & CARRIES != 0:
                return False
        for lead in self.leads:
            if value[start + lead] == ord("0"):
                return False
        if row_start - begin > SHORT_HEAD_BYTES:
            return value.startswith(self.head, begin)
        return value[begin:row_start] == self.head

    def read(self, value: bytes, begin: i64, end: i64) -> Change | None:
        start = end - self.tail_size
        commit_us = _number(value, start, self.commit_span) * 1000
        position = _number(value, start, self.position_span)
        try:
            row = LOADS(value[begin + len(self.head) : start])
            cells = self.layout.cells_of(row) if isinstance(row, dict) else None
            if cells is None or not 0 < commit_us < END_US:
                return None
            if self.removes:
                return self.layout.removal(cells, commit_us, position)
            return self.layout.change(cells, self.flags, commit_us, position)
        except Exception:  # whatever it is, the general path will name it
            return None

    def is_sound(self, tail: bytes, event: Event) -> bool:
        """Change the row and both numbers, and see that the general path finds each change where it was made."""
        probe = bytearray(tail)
        for start, end in self.commit_span, self.position_span:
            if end > start:
                probe[end - 1] = ord("2") if probe[end - 1] == ord("1") else ord("1")
        try:
            payload, types = Unwrapper().unwrap(self.head + b'{"probe":0}' + bytes(probe))
            found = event_of(payload, types)
        except Unreadable:
            return False
        return (
            found is not None
            and (found.op, found.types) == (event.op, event.types)
            and (found.before, found.after) == (({"probe": 0}, None) if self.removes else (None, {"probe": 0}))
            and event.commit_ms != found.commit_ms == _number(bytes(probe), 0, self.commit_span)
            and found.position == _number(bytes(probe), 0, self.position_span)
            and (event.op == "r" or found.position != event.position)
        )


class Templates:
    """The templates of one topic, the most used first."""

    def __init__(self) -> None:
        self.known: list[Template] = []
        self.credit: i64 = MAX_TEMPLATES * LEARNING_COST

    def read(self, value: bytes, begin: i64 = 0, end: i64 = -1) -> Change | None:
        """Read `value`, or the record that lies in it from `begin` to `end`."""
        end = i64(len(value)) if end < 0 else end
        if end - begin > MAX_RECORD_BYTES:
            return None
        known = self.known
        for index in range(len(known)):
            template = known[index]
            if template.fits(value, begin, end):
                if index > 0:
                    known[index - 1], known[index] = template, known[index - 1]
                return template.read(value, begin, end)
        # A miss is followed by a general read, so this counts those, whether or not they can teach anything.
        self.credit = min(self.credit + 1, MAX_TEMPLATES * LEARNING_COST)
        return None

    def learn(self, value: bytes, event: Event, layout: Layout, flags: i64) -> None:
        """Take a record that the general path read, with one row in it, as a template if it makes a sound one."""
        if self.credit < LEARNING_COST or event.commit_ms == 0 or event.op == "":
            return
        for template in self.known:
            if template.fits(value, 0, len(value)):
                template.layout = layout  # without schemas, a new column shows only in the row
                return
        self.credit -= LEARNING_COST
        head = HEADS["before" if event.op == "d" else "after"].search(value, 0, MAX_SCHEMA_BYTES)
        tail = TAIL.search(value, max(head.end(), len(value) - MAX_TAIL_BYTES)) if head else None
        if head and tail:
            template = Template(value[: head.end()], value[tail.start() :], layout, flags, event)
            if template.is_sound(value[tail.start() :], event):
                self.known = [template, *self.known[: MAX_TEMPLATES - 1]]


def _number(value: bytes, start: i64, span: tuple[i64, i64]) -> i64:
    result: i64 = 0
    for index in range(start + span[0], start + span[1]):
        result = result * 10 + (value[index] & 0x0F)
    return result
