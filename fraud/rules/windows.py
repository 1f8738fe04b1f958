"""Aggregates over a window of a card's transactions.

A window is worked out only when a rule asks. It then slides on from the last subject that asked, if the new one
sees the same rows, so that scoring a run of transactions visits each row twice, however many the window holds.
"""

from mypy_extensions import i64

from fraud.history import NONE, Subject
from fraud.rules.aggregates import ENTER, LEAVE, Aggregate, Members
from fraud.rules.nodes import FALSE, NULL, TRUE, Node, Text, truth


class Selection:
    """Which rows a feature is about: how far back, which of them, and what they share with the subject."""

    def __init__(self, window_us: i64, where: Node, same: list[Node]) -> None:
        self.window_us = window_us
        self.where = where
        self.same = same

    def admits(self, subject: Subject, start: i64) -> bool:
        return subject.sees(start) and self.where.value(subject, start) == TRUE

    def group(self, subject: Subject, start: i64) -> bytes | None:
        """Return what the row has in the `same` columns. With a NULL there it is like no other row, as in SQL."""
        group = b""
        for column in self.same:
            key = column.key(subject, start)
            if key is None:
                return None
            group = group + b"\xff" + key if group else key or b"\xfe"  # neither byte occurs in UTF-8
        return group


class Window(Node):
    """`aggregate` holds the admitted rows among the indexes from `low` up to `high`, apart from `withheld`."""

    def __init__(self, selection: Selection, aggregate: Aggregate, exclude_current: bool) -> None:
        self.selection = selection
        self.aggregate = aggregate
        self.exclude_current = exclude_current
        self.grouped = bool(selection.same)
        self.groups: dict[bytes, Aggregate] = {}  # if grouped, these hold the rows instead
        self.last: Subject | None = None
        self.low: i64 = 0
        self.high: i64 = 0
        self.withheld: i64 = NONE

    def value(self, subject: Subject, start: i64) -> float:
        aggregate = self.over(subject)
        return NULL if aggregate.is_null() else float(aggregate.result())

    def exact(self, subject: Subject, start: i64) -> int:
        return self.over(subject).result()

    def members(self, subject: Subject) -> Members:
        aggregate = self.over(subject)
        assert isinstance(aggregate, Members)
        return aggregate

    def over(self, subject: Subject) -> Aggregate:
        if self.last is not subject:
            self._slide(subject)
        if not self.grouped:
            return self.aggregate
        group = self.selection.group(subject, subject.start)
        return self.aggregate if group is None else self.groups.get(group, self.aggregate)

    def _slide(self, subject: Subject) -> None:
        history = subject.history
        from_us = subject.at_us - self.selection.window_us
        last = self.last
        if last is not None and last.at_us >= from_us and subject.continues(last):
            if self.withheld != NONE:
                self._move(subject, self.withheld, ENTER)
            while history.at_us(self.low) < from_us:
                self._move(subject, self.low, LEAVE)
                self.low += 1
        else:
            self.aggregate.clear()
            if self.grouped:
                self.groups.clear()
            alone = subject.index == 0 or history.at_us(subject.index - 1) < from_us
            self.low = self.high = subject.index if alone else history.first_from(from_us)
        self.last = subject
        if self.exclude_current:
            self.withheld = subject.index
            if subject.index < self.high:
                self._move(subject, subject.index, LEAVE)
        end = subject.window_end()
        for index in range(self.high, end):
            if index != self.withheld:
                self._move(subject, index, ENTER)
        self.high = end

    def _move(self, subject: Subject, index: i64, step: i64) -> None:
        start = subject.history.starts[index]
        if not self.selection.admits(subject, start):
            return
        if not self.grouped:
            self.aggregate.move(subject, start, step)
            return
        group = self.selection.group(subject, start)
        if group is not None:
            aggregate = self.groups.get(group)
            if aggregate is None:
                aggregate = self.groups[group] = self.aggregate.fresh()
            aggregate.move(subject, start, step)


class Crowded(Node):
    """A comparison that a count passes only if its window has `least` rows. Most have not, and one look tells."""

    def __init__(self, comparison: Node, window_us: i64, least: i64) -> None:
        self.comparison = comparison
        self.window_us = window_us
        self.least = least

    def value(self, subject: Subject, start: i64) -> float:
        oldest = subject.window_end() - self.least
        if oldest < 0 or subject.history.at_us(oldest) < subject.at_us - self.window_us:
            return FALSE
        return self.comparison.value(subject, start)


class InWindow(Node):
    """Whether a text is in a `set` feature."""

    def __init__(self, text: Text | bytes, window: Window) -> None:
        self.text = text
        self.window = window

    def value(self, subject: Subject, start: i64) -> float:
        text = self.text
        key = text if isinstance(text, bytes) else text.key(subject, start)
        return NULL if key is None else truth(key in self.window.members(subject).rows_by_key)
