"""Features of the previous transaction: the latest other one in a window. Of several at one time, the highest id."""

from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

from fraud import rows
from fraud.history import NONE, Subject
from fraud.rows import AT, ID, ID_TEXT
from fraud.rules.nodes import NULL, ONE, Node, Text, rounded
from fraud.rules.travel import distance_km
from fraud.rules.windows import Selection

SECONDS_PER_HOUR: Final = 3600.0


def _later(stored: bytes, start: i64, other: i64) -> bool:
    if other == NONE:
        return True
    at_us, other_us = read_i64_le(stored, start + AT), read_i64_le(stored, other + AT)
    if at_us != other_us:
        return at_us > other_us
    id_text, other_text = rows.text(stored, start, ID_TEXT), rows.text(stored, other, ID_TEXT)
    if id_text is None and other_text is None:
        return read_i64_le(stored, start + ID) > read_i64_le(stored, other + ID)
    return (id_text or b"") > (other_text or b"")


class Latest:
    """The starts of the two latest rows offered. Two, because one of them may be the subject."""

    def __init__(self) -> None:
        self.first: i64 = NONE
        self.second: i64 = NONE

    def offer(self, stored: bytes, start: i64) -> None:
        if _later(stored, start, self.first):
            self.second = self.first
            self.first = start
        elif _later(stored, start, self.second):
            self.second = start

    def besides(self, start: i64) -> i64:
        return self.second if self.first == start else self.first


class Finder:
    """Finds a subject's previous transaction, looking only at rows that the last subject had not reached."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.latest = Latest()
        self.groups: dict[bytes, Latest] = {}
        self.last: Subject | None = None
        self.high: i64 = 0

    def find(self, subject: Subject) -> i64:
        """Return the start of the previous transaction, or NONE."""
        if self.last is not subject:
            self._advance(subject)
        start = self._latest_like(subject, subject.start).besides(subject.start)
        if start == NONE or read_i64_le(subject.history.rows, start + AT) < subject.at_us - self.selection.window_us:
            return NONE
        return start

    def _advance(self, subject: Subject) -> None:
        history = subject.history
        if not subject.continues(self.last):
            self.latest = Latest()
            self.groups.clear()
            self.high = 0
        self.last = subject
        from_us = subject.at_us - self.selection.window_us
        end = subject.window_end()
        index = end - 1
        while index >= self.high and history.at_us(index) >= from_us:
            start = history.starts[index]
            if self.selection.admits(subject, start):
                self._latest_like(subject, start).offer(history.rows, start)
                if not self.selection.same and history.at_us(index) < subject.at_us:
                    from_us = history.at_us(index)  # nothing older can be the previous one, now or later
            index -= 1
        self.high = end

    def _latest_like(self, subject: Subject, start: i64) -> Latest:
        if not self.selection.same:
            return self.latest
        group = self.selection.group(subject, start)
        return Latest() if group is None else self.groups.setdefault(group, Latest())


class PreviousText(Text):
    def __init__(self, finder: Finder, of: Text) -> None:
        self.finder = finder
        self.of = of

    def place(self, subject: Subject, start: i64) -> i64:
        previous = self.finder.find(subject)
        return NONE if previous == NONE else self.of.place(subject, previous)


class Previous(Node):
    def __init__(self, finder: Finder, of: Node) -> None:
        self.finder = finder
        self.of = of

    def value(self, subject: Subject, start: i64) -> float:
        previous = self.finder.find(subject)
        return NULL if previous == NONE else self.of.value(subject, previous)

    def exact(self, subject: Subject, start: i64) -> int:
        return self.of.exact(subject, self.finder.find(subject))


class SecondsSince(Node):
    """From the row at `start` to the subject, as are the next two."""

    def value(self, subject: Subject, start: i64) -> float:
        return float(subject.at_us - read_i64_le(subject.history.rows, start + AT))


class Distance(Node):
    def value(self, subject: Subject, start: i64) -> float:
        return rounded(distance_km(subject, start) * ONE)


class Speed(SecondsSince):
    def value(self, subject: Subject, start: i64) -> float:
        seconds = max(super().value(subject, start) / ONE, 1.0)  # two places at one instant still have a speed
        return rounded(distance_km(subject, start) * SECONDS_PER_HOUR / seconds) * ONE
