"""One table partition in memory, in front of its disk. Every write also leaves a splice for the changelog.

A splice keeps the first bytes of a value and replaces the rest, so a payment costs the changelog one row, however
long its card's history is:

    key length (2)  bytes kept (4)  length (4)  key  new bytes
"""

from collections.abc import Iterator
from typing import Final

from librt.strings import BytesWriter, read_u16_le, read_u32_le, write_u16_le, write_u32_le
from mypy_extensions import i64, u16, u32

from fraud.store import GROUP, Store
from tables.disk import Disk
from tables.entries import Entries, Entry, touch

PIECE_BYTES: Final = 384 * 1024  # two pieces and a key fit in a record of Kafka's default size
_KEY_OVERHEAD_BYTES: Final = 200  # two bytes objects, an entry and its slots


class Cache(Store):
    def __init__(self, disk: Disk) -> None:
        super().__init__()
        self.disk = disk
        self.size_bytes: i64 = 0
        self.splice_bytes: i64 = 0  # not yet taken
        self.puts: i64 = 0
        self._entries = Entries([])  # an empty value stands for a key that is known to be absent
        self._complete = False  # whether a key that is not in memory is absent too
        self._dirty: list[Entry] = []
        self._removed: i64 = 0  # keys since the entries were last rebuilt
        self._splices = BytesWriter()
        self._records: list[bytes] = []

    def warm(self, budget_bytes: i64) -> None:
        """Load the disk into an empty cache, as far as it fits."""
        for key, value in self.disk.scan():
            if self.size_bytes > budget_bytes:
                return
            self._add(key, value)
        self._complete = True

    def prefetch(self, keys: list[bytes]) -> None:
        self._entries.prefetch(keys)
        if not self._complete and (missing := [key for key in keys if self._entries.find(key) is None]):
            for key, value in zip(missing, self.disk.get_many(missing), strict=True):
                if self._entries.find(key) is None:  # it may be named twice
                    self._add(key, value or b"")

    def get(self, key: bytes) -> bytes:
        entry = self._entries.find(key)
        if entry is not None:
            return entry.value
        return b"" if self._complete else self._add(key, self.disk.get(key)).value

    def peek(self, key: bytes) -> bytes:
        entry = self._entries.find(key)
        return entry.value if entry is not None else b"" if self._complete else self.disk.get(key)

    def newest(self, key: bytes, on_disk: bytes) -> bytes:
        entry = self._entries.find(key)
        return on_disk if entry is None else entry.value

    def put(self, key: bytes, value: bytes, unchanged: i64) -> None:
        self._set(key, value)
        self.log(key, value, unchanged)
        self.puts += 1

    def all_keys(self) -> list[bytes]:
        return list({key for key, _ in self.disk.scan()} | {entry.key for entry in self._dirty})

    def log(self, key: bytes, value: bytes, unchanged: i64) -> None:
        while True:
            piece = value[unchanged : unchanged + PIECE_BYTES]
            out = self._splices
            write_u16_le(out, u16(len(key)))
            write_u32_le(out, u32(unchanged))
            write_u32_le(out, u32(len(piece)))
            out.write(key)
            out.write(piece)
            self.splice_bytes += 10 + len(key) + len(piece)
            if len(out) >= PIECE_BYTES:
                self._end_record()
            unchanged += PIECE_BYTES
            if unchanged >= len(value):
                return

    def take_splices(self) -> list[bytes]:
        """Return the splices made since the last call, as record values."""
        self._end_record()
        records, self._records, self.splice_bytes = self._records, [], 0
        return records

    def apply_splices(self, record: bytes) -> int:
        """Apply a changelog record, and return how many splices it held."""
        count: i64 = 0
        place: i64 = 0
        while place < len(record):
            if count % GROUP == 0:
                self.prefetch(_extended_keys(record, place))
            kept = i64(read_u32_le(record, place + 2))
            start, end = _key_end(record, place), _splice_end(record, place)
            key = record[place + 10 : start]
            base = self.get(key) if kept else b""
            # A base is missing only at the head of a trimmed changelog, where a sweep writes the whole value later.
            if len(base) >= kept:
                self._set(key, base[:kept] + record[start:end])
            place = end
            count += 1
        return count

    def flush(self, bookmark: bytes, budget_bytes: i64) -> None:
        """Write what changed to disk; then, if over budget, forget the values that have been here longest."""
        dirty, self._dirty = self._dirty, []
        dirty.sort(key=_sort_key)
        self.disk.write(_cleaned(dirty), bookmark, self.size_bytes > budget_bytes or not self._complete)
        if self.size_bytes > budget_bytes:
            self._evict(budget_bytes // 2)
        elif self._removed > len(self._entries.in_order) // 8:
            self._evict(budget_bytes)

    def _evict(self, down_to_bytes: i64) -> None:
        kept: list[Entry] = []
        for entry in self._entries.in_order:
            if entry.value and self.size_bytes <= down_to_bytes:
                kept.append(entry)
            else:
                self.size_bytes -= _KEY_OVERHEAD_BYTES + len(entry.value)
                self._complete = self._complete and not entry.value
        self._entries, self._removed = Entries(kept), 0

    def _add(self, key: bytes, value: bytes) -> Entry:
        self.size_bytes += _KEY_OVERHEAD_BYTES + len(value)
        return self._entries.add(key, value)

    def _set(self, key: bytes, value: bytes) -> None:
        entry = self._entries.find(key)
        if entry is None:
            entry = self._add(key, value)
        self.size_bytes += len(value) - len(entry.value)
        entry.value = value
        if len(value) == 0:
            self._removed += 1
        if not entry.dirty:
            entry.dirty = True
            self._dirty.append(entry)

    def _end_record(self) -> None:
        if len(self._splices):
            self._records.append(self._splices.getvalue())
            self._splices = BytesWriter()


def _key_end(record: bytes, place: i64) -> i64:
    return place + 10 + i64(read_u16_le(record, place))


def _splice_end(record: bytes, place: i64) -> i64:
    return _key_end(record, place) + i64(read_u32_le(record, place + 6))


def _extended_keys(record: bytes, place: i64) -> list[bytes]:
    """Return the keys whose old values the next group of splices needs."""
    keys: list[bytes] = []
    for _ in range(GROUP):
        if place < len(record):
            if read_u32_le(record, place + 2):
                keys.append(record[place + 10 : _key_end(record, place)])
            place = _splice_end(record, place)
    return keys


def _cleaned(dirty: list[Entry]) -> Iterator[tuple[bytes, bytes]]:
    for start in range(0, len(dirty), GROUP):
        group = dirty[start : start + GROUP]
        touch(group)
        for entry in group:
            entry.dirty = False
            yield entry.key, entry.value


def _sort_key(entry: Entry) -> str:
    """Return text that sorts as the key's bytes do. Python compares such text several times faster than bytes."""
    return entry.key.decode("latin-1")
