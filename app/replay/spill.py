"""Changes sorted into buckets that are each small enough to work on, kept on disk once they outgrow memory."""

from tempfile import TemporaryFile
from typing import IO, Final

from librt.strings import BytesWriter, read_i64_le
from mypy_extensions import i64

from app.replay.report import BadFile
from fraud import rows
from fraud.packets import card_at, change_end, row_start, write_change
from fraud.rows import Change

BUCKETS: Final = 509  # a prime, so that ids of any stride spread; 20,000 rows each for ten million
MAX_HELD_BYTES: Final = 128 * 1024 * 1024


class Spill:
    def __init__(self, max_held_bytes: int = MAX_HELD_BYTES) -> None:
        self._max_held_bytes: i64 = max_held_bytes
        self._held = [BytesWriter() for _ in range(BUCKETS)]
        self._held_bytes: i64 = 0
        self._file: IO[bytes] | None = None
        self._extents: list[list[tuple[int, int]]] = [[] for _ in range(BUCKETS)]

    def add(self, bucket: i64, change: Change, offset: i64) -> None:
        write_change(self._held[bucket], change, offset)
        self._held_bytes += len(change.row)
        if self._held_bytes > self._max_held_bytes:
            try:
                self._write_out()
            except OSError as error:
                raise BadFile("the temporary file", f"{error.strerror}: set TMPDIR to a place with room") from None

    def take(self, bucket: int) -> tuple[list[Change], list[int]]:
        """Empty a bucket. Return its changes in the order they were added, and the offset given with each."""
        changes: list[Change] = []
        offsets: list[int] = []
        if self._file is not None:
            for start, size in self._extents[bucket]:
                self._file.seek(start)
                _unpack(self._file.read(size), changes, offsets)
        _unpack(self._held[bucket].getvalue(), changes, offsets)
        self._held[bucket], self._extents[bucket] = BytesWriter(), []
        return changes, offsets

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _write_out(self) -> None:
        if self._file is None:
            self._file = TemporaryFile(prefix="cardwatch-")  # noqa: SIM115
        for out, extents in zip(self._held, self._extents, strict=True):
            extents.append((self._file.seek(0, 2), len(out)))
            self._file.write(out.getvalue())
            out.truncate(0)
        self._file.flush()
        self._held_bytes = 0


def _unpack(packed: bytes, changes: list[Change], offsets: list[int]) -> None:
    start: i64 = 0
    while start < len(packed):
        changes.append(Change(card_at(packed, start), rows.cut(packed, row_start(packed, start))))
        offsets.append(read_i64_le(packed, start))
        start = change_end(packed, start)
