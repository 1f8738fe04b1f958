"""A batch of packed changes, grouped by card.

A `dict` of lists would make four objects for most changes, scattered over memory. Here the rows stay where they are.
"""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from fraud import rows
from fraud.packets import card_at, change_end, row_start

_VACANT: Final = -1


class ByCard:
    """The changes of `cards[n]`, in the order they came, are the rows from `bounds[n]` up to `bounds[n + 1]`."""

    def __init__(self, changes: bytes) -> None:
        self.cards: list[bytes] = []
        self.without_card: list[bytes] = []
        self._changes = changes
        most: i64 = len(changes) // rows.TEXTS
        self._slots = vec[i64]([_VACANT] * (1 << int(most + 1).bit_length()))
        self._hashes = vec[i64]([0] * most)
        starts, numbers = vec[i64](capacity=most), vec[i64](capacity=most)
        place: i64 = 0
        while place < len(changes):
            card, start = card_at(changes, place), row_start(changes, place)
            if len(card):
                starts, numbers = append(starts, start), append(numbers, self._number(card))
            else:
                self.without_card.append(rows.cut(changes, start))
            place = change_end(changes, place)
        # A counting sort.
        bounds, ordered = vec[i64]([0] * (len(self.cards) + 2)), vec[i64]([0] * len(starts))
        for number in numbers:
            bounds[number + 2] += 1
        for number in range(2, len(bounds)):
            bounds[number] += bounds[number - 1]
        for index in range(len(starts)):
            ordered[bounds[numbers[index] + 1]] = starts[index]
            bounds[numbers[index] + 1] += 1
        self.bounds, self._starts = bounds, ordered

    def row(self, index: i64) -> bytes:
        return rows.cut(self._changes, self._starts[index])

    def touch(self, low: i64, high: i64) -> i64:
        """Read these cards' rows in one tight loop, in which the processor can overlap its waits for them."""
        changes, starts = self._changes, self._starts
        touched: i64 = 0
        for index in range(self.bounds[low], self.bounds[high]):
            touched += i64(changes[starts[index]]) + i64(changes[starts[index] + rows.TEXTS - 1])
        return touched

    def _number(self, card: bytes) -> i64:
        slots, hashed = self._slots, i64(hash(card))
        slot = hashed & (len(slots) - 1)
        while (number := slots[slot]) != _VACANT:
            if self._hashes[number] == hashed and self.cards[number] == card:
                return number
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = number = len(self.cards)
        self._hashes[number] = hashed
        self.cards.append(card)
        return number
