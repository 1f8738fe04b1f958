"""What the rules see of a card: its transactions in time order, as they stood for the one being scored."""

from typing import Final

from librt.strings import read_i64_le
from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

from fraud import rows
from fraud.rows import AT, COMMIT, FIRST, FOREVER, REMOVED, TRANSACTION, UNTIL

NONE: Final = -1


@mypyc_attr(acyclic=True)
class History:
    """A card's stored rows: listings and profiles first, then every version of its transactions by `txn_at`.

    `starts[i]` is where the ith transaction version begins in `rows`. Superseded versions are among them, because
    a transaction that closed before they were superseded still sees them.
    """

    def __init__(self, card: bytes, stored: bytes) -> None:
        self.card = card
        self.rows = stored
        starts = vec[i64](capacity=len(stored) // rows.TEXTS)
        notes_end: i64 = 0
        start: i64 = 0
        end: i64 = len(stored)
        while start < end:
            kind = rows.kind(stored, start)
            if kind == TRANSACTION:
                starts = append(starts, start)
            start += rows.size(stored, start)
            if kind > REMOVED:
                notes_end = start
        self.starts = starts
        self.notes_end = notes_end

    def at_us(self, index: i64) -> i64:
        return read_i64_le(self.rows, self.starts[index] + AT)

    def first_from(self, at_us: i64) -> i64:
        """Return the index of the first version dated `at_us` or later."""
        low: i64 = 0
        high: i64 = len(self.starts)
        while low < high:
            middle = (low + high) >> 1
            if self.at_us(middle) < at_us:
                low = middle + 1
            else:
                high = middle
        return low


@mypyc_attr(acyclic=True)
class Subject:
    """The transaction being scored. `listing` and `profile` are starts of rows in the history, or NONE.

    It remembers how far its closing time and its floor could move without changing any answer that `sees` gave.
    Another subject within those bounds sees the same rows, so it can carry on from this one's windows.
    """

    def __init__(self, history: History, index: i64, open_for_us: i64, retention_us: i64) -> None:
        self.history = history
        self.index = index
        self.start = start = history.starts[index]
        self.at_us = read_i64_le(history.rows, start + AT)
        self.first_us = read_i64_le(history.rows, start + FIRST)
        self.closes_us = self.first_us + open_for_us
        self.late = self.first_us - self.at_us > open_for_us
        # A late row sees what was sure to be left when it was committed, not what happens not to be swept yet.
        self.floor_us = self.first_us - retention_us if self.late else i64(-FOREVER)
        self.listing: i64 = NONE
        self.profile: i64 = NONE
        self.least_closes_us: i64 = -FOREVER
        self.most_closes_us: i64 = FOREVER
        self.least_floor_us: i64 = -FOREVER
        self.most_floor_us: i64 = FOREVER

    def sees(self, start: i64) -> bool:
        """Say whether the version at `start` is the one that stood when this transaction closed, or stands now."""
        stored = self.history.rows
        if not self._closes_after(read_i64_le(stored, start + COMMIT)):
            return False
        if self._closes_after(read_i64_le(stored, start + UNTIL)):
            return False
        dated = dated_us(stored, start)
        if dated < self.floor_us:
            self.least_floor_us = max(self.least_floor_us, dated + 1)
            return False
        self.most_floor_us = min(self.most_floor_us, dated)
        return True

    def _closes_after(self, commit_us: i64) -> bool:
        if commit_us <= self.closes_us:
            self.least_closes_us = max(self.least_closes_us, commit_us)
            return True
        self.most_closes_us = min(self.most_closes_us, commit_us - 1)
        return False

    def continues(self, other: "Subject | None") -> bool:
        """Say whether what was worked out for `other` holds for this subject too, and if so take on its bounds."""
        if other is None or other.history is not self.history or other.at_us > self.at_us:
            return False
        if not other.least_closes_us <= self.closes_us <= other.most_closes_us:
            return False
        if not other.least_floor_us <= self.floor_us <= other.most_floor_us:
            return False
        self.least_closes_us = max(self.least_closes_us, other.least_closes_us)
        self.most_closes_us = min(self.most_closes_us, other.most_closes_us)
        self.least_floor_us = max(self.least_floor_us, other.least_floor_us)
        self.most_floor_us = min(self.most_floor_us, other.most_floor_us)
        return True

    def window_end(self) -> i64:
        """Return the index after the last version that shares this one's timestamp."""
        history = self.history
        end = self.index + 1
        if end < len(history.starts) and history.at_us(end) == self.at_us:
            return history.first_from(self.at_us + 1)
        return end


def dated_us(stored: bytes, start: i64) -> i64:
    """Return the time from which a version's retention counts."""
    return max(read_i64_le(stored, start + AT), read_i64_le(stored, start + FIRST))
