"""One table partition in memory, in front of its disk. Every write also leaves a splice for the changelog.

A splice keeps the first bytes of a value and replaces the rest, so a payment costs the changelog one row, however
long its card's history is:

    key length (2)  bytes kept (4)  length (4)  key  new bytes
"""

from itertools import islice
from typing import Final

from librt.strings import BytesWriter, read_u16_le, read_u32_le, write_u16_le, write_u32_le
from mypy_extensions import i64, u16, u32

from fraud.store import Store
from tables.disk import Disk

PIECE_BYTES: Final = 384 * 1024  # two pieces and a key fit in a record of Kafka's default size
_KEY_OVERHEAD_BYTES: Final = 200  # two bytes objects, and their slots in a dict and a set


class Cache(Store):
    def __init__(self, disk: Disk) -> None:
        super().__init__()
        self.disk = disk
        self.size_bytes: i64 = 0
        self.splice_bytes: i64 = 0  # not yet taken
        self.puts: i64 = 0
        self._complete = False  # whether a key that is not in memory is known to be absent
        self._dirty: set[bytes] = set()
        self._splices = BytesWriter()
        self._records: list[bytes] = []

    def warm(self, budget_bytes: i64) -> None:
        """Load the disk into an empty cache, as far as it fits."""
        for key, value in self.disk.scan():
            if self.size_bytes > budget_bytes:
                return
            self.values[key] = value
            self.size_bytes += _KEY_OVERHEAD_BYTES + len(value)
        self._complete = True

    def get(self, key: bytes) -> bytes:
        value = self.values.get(key)
        if value is not None:
            return value
        if self._complete:
            return b""
        stored = self.values[key] = self.disk.get(key)
        self.size_bytes += _KEY_OVERHEAD_BYTES + len(stored)
        return stored

    def peek(self, key: bytes) -> bytes:
        value = self.values.get(key)
        return value if value is not None else b"" if self._complete else self.disk.get(key)

    def put(self, key: bytes, value: bytes, unchanged: i64) -> None:
        self._set(key, value)
        self.log(key, value, unchanged)
        self.puts += 1

    def all_keys(self) -> list[bytes]:
        return list(self._dirty.union(key for key, _ in self.disk.scan()))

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
            kept = i64(read_u32_le(record, place + 2))
            start = place + 10 + i64(read_u16_le(record, place))
            end = start + i64(read_u32_le(record, place + 6))
            key = record[place + 10 : start]
            base = self.get(key) if kept else b""
            # A base is missing only at the head of a trimmed changelog, where a sweep writes the whole value later.
            if len(base) >= kept:
                self._set(key, base[:kept] + record[start:end])
            place = end
            count += 1
        return count

    def is_dirty(self) -> bool:
        return bool(self._dirty)

    def flush(self, bookmark: bytes, budget_bytes: i64) -> None:
        """Write what changed to disk; then, if over budget, forget the values that have been here longest."""
        self.disk.write(sorted(self._dirty), self.values, bookmark)
        for key in [key for key in self._dirty if not self.values[key]]:
            del self.values[key]
            self.size_bytes -= _KEY_OVERHEAD_BYTES
        self._dirty = set()
        if self.size_bytes <= budget_bytes:
            return
        evicted = 0
        for value in self.values.values():
            if self.size_bytes <= budget_bytes // 2:
                break
            self.size_bytes -= _KEY_OVERHEAD_BYTES + len(value)
            evicted += 1
        self.values = dict(islice(self.values.items(), evicted, None))
        self._complete = False

    def _set(self, key: bytes, value: bytes) -> None:
        old = self.values.get(key)
        self.size_bytes += len(value) + (_KEY_OVERHEAD_BYTES if old is None else -len(old))
        self.values[key] = value
        self._dirty.add(key)

    def _end_record(self) -> None:
        if len(self._splices):
            self._records.append(self._splices.getvalue())
            self._splices = BytesWriter()
