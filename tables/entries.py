"""A hash table of values by key, for keys that are read a batch at a time.

With a million cards, a `dict` lookup waits for main memory four times in a row, and that wait was the largest cost
of scoring. Here `prefetch` reads what a whole group of lookups will need in loops with no branch on the data, so
that the processor overlaps the waits.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

_CACHE_LINE: Final = 64
_PREFETCH_BYTES: Final = 16_384  # of one value


@mypyc_attr(acyclic=True)
class Entry:
    def __init__(self, key: bytes, value: bytes, hashed: i64) -> None:
        self.key = key
        self.value = value
        self.hashed = hashed
        self.dirty = False
        self.next: Entry | None = None  # in the same slot


def touch(entries: list[Entry]) -> i64:
    """Read the entries, so that the processor has them. The result only keeps the compiler from dropping the reads."""
    touched: i64 = 0
    for entry in entries:
        touched += i64(len(entry.key)) + i64(len(entry.value))
    for entry in entries:
        value = entry.value
        for place in range(0, min(i64(len(value)), _PREFETCH_BYTES), _CACHE_LINE):
            touched += value[place]
    return touched


def _hash(key: bytes) -> i64:
    """Python's own, which is keyed afresh in each process, so that nobody can choose card ids that collide."""
    return hash(key)


class Entries:
    """`in_order` has every entry, oldest first."""

    def __init__(self, entries: list[Entry]) -> None:
        self.in_order = entries
        self._vacant = Entry(b"", b"", -1)  # no hash is -1
        self._slots: list[Entry] = []
        self._mask: i64 = 0
        self._rebuild()

    def find(self, key: bytes) -> Entry | None:
        hashed = _hash(key)
        entry: Entry | None = self._slots[hashed & self._mask]
        while entry is not None and not (entry.hashed == hashed and entry.key == key):
            entry = entry.next
        return entry

    def add(self, key: bytes, value: bytes) -> Entry:
        entry = Entry(key, value, _hash(key))
        self.in_order.append(entry)
        self._link(entry)
        if len(self.in_order) > self._mask >> 1:
            self._rebuild()
        return entry

    def prefetch(self, keys: list[bytes]) -> None:
        places = vec[i64]([_hash(key) & self._mask for key in keys])
        touch([self._slots[place] for place in places])

    def _rebuild(self) -> None:
        size = max(1024, 1 << (3 * len(self.in_order)).bit_length())
        self._slots, self._mask = [self._vacant] * size, size - 1
        for entry in self.in_order:
            self._link(entry)

    def _link(self, entry: Entry) -> None:
        slot = entry.hashed & self._mask
        entry.next = None if self._slots[slot] is self._vacant else self._slots[slot]
        self._slots[slot] = entry
