"""Whether a card had paid a merchant on an earlier day, as it has with a subscription."""

from bisect import bisect_left
from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

from fraud.history import NONE, History, Subject
from fraud.rows import AT, MERCHANT
from fraud.rules import texts
from fraud.rules.columns import DAY_US, RowText
from fraud.rules.nodes import FALSE, TRUE, Node, truth

SHORT_SPAN: Final = 256  # up to this many rows, scanning is quicker than indexing


class KnownMerchant(Node):
    """True if the card has a payment that was not declined at the row's merchant, on an earlier UTC date."""

    def __init__(self, declined: Node, memory_us: i64) -> None:
        self.merchant = RowText(MERCHANT)
        self.declined = declined
        self.memory_us = memory_us
        self.indexed: History | None = None
        self.visits: dict[bytes, list[int]] = {}
        self.last: Subject | None = None
        self.unseen: dict[int, int] = {}  # from a visit that `last` does not see, to the next one worth trying

    def value(self, subject: Subject, start: i64) -> float:
        place = self.merchant.place(subject, start)
        if place == NONE:
            return FALSE
        history = subject.history
        at_us = read_i64_le(history.rows, start + AT)
        low = history.first_from(at_us - self.memory_us)
        high = history.first_from(at_us - at_us % DAY_US)
        if high - low > SHORT_SPAN:
            return truth(self._visited(subject, texts.cut(history.rows, place), low, high))
        for index in range(low, high):
            earlier = history.starts[index]
            other = self.merchant.place(subject, earlier)
            if other == NONE or not texts.alike(history.rows, place, other):
                continue
            if self.declined.value(subject, earlier) != TRUE and subject.sees(earlier):
                return TRUE
        return FALSE

    def _visited(self, subject: Subject, merchant: bytes, low: i64, high: i64) -> bool:
        if self.indexed is not subject.history:
            self._index(subject)
        if not subject.continues(self.last):
            self.unseen = {}
        self.last = subject
        visits = self.visits.get(merchant, [])
        first = position = bisect_left(visits, low)
        while position < len(visits) and visits[position] < high:
            if subject.sees(subject.history.starts[visits[position]]):
                break
            position = self.unseen.get(visits[position], position + 1)
        if position > first:
            self.unseen[visits[first]] = position
        return position < len(visits) and visits[position] < high

    def _index(self, subject: Subject) -> None:
        self.indexed = history = subject.history
        self.visits = {}
        for index in range(len(history.starts)):
            start = history.starts[index]
            merchant = self.merchant.key(subject, start)
            if merchant is not None and self.declined.value(subject, start) != TRUE:
                self.visits.setdefault(merchant, []).append(index)
