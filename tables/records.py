"""The committed records of one partition in a fetch response.

aiokafka's consumer builds a Python object for every record and checks CRCs in software, which together cost more
than scoring does. This walks the batch headers, and builds a record, with aiokafka's parser, only when asked.
"""

from collections.abc import Iterator
from typing import Any, Final

import google_crc32c
from aiokafka.codec import gzip_decode, lz4_decode, snappy_decode, zstd_decode
from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import DefaultRecordBatch
from librt.strings import read_i16_be, read_i32_be, read_i64_be, read_u32_be
from mypy_extensions import i64

from tables.errors import Refusal

# A Kafka record, as aiokafka parses it: offset, timestamp, key, value and headers.
Record = Any

# Offsets in a record batch.
_LENGTH: Final = 8
_MAGIC: Final = 16
_CRC: Final = 17
_ATTRIBUTES: Final = 21
_LAST_OFFSET_DELTA: Final = 23
_MAX_TIMESTAMP: Final = 35
_PRODUCER_ID: Final = 43
_COUNT: Final = 57
_RECORDS: Final = 61
# Its attributes.
_CODEC: Final = 0x07
_TRANSACTIONAL: Final = 0x10
_CONTROL: Final = 0x20

_DECOMPRESSORS: Final = {1: gzip_decode, 2: snappy_decode, 3: lz4_decode, 4: zstd_decode}
_crc32c: Final = google_crc32c.value


class Records:
    """The records in `fetched[start:stop]`, from `offset` on. Only one batch is decompressed at a time."""

    def __init__(self, fetched: bytes, start: i64, stop: i64, offset: int, aborted: list[tuple[int, int]]) -> None:
        self.offset = offset
        self.next_offset = offset
        self.newest_timestamp_ms: i64 = 0
        self.fetched = fetched
        self.view = memoryview(fetched)
        self.batches: list[tuple[int, int]] = []  # where each that counts starts and ends
        aborted = sorted(aborted, key=lambda transaction: -transaction[1])
        aborting: set[int] = set()  # producers whose open transaction is known to abort
        while start + _MAGIC < stop:
            end = start + _LENGTH + 4 + i64(read_i32_be(fetched, start + _LENGTH))
            if end > stop:  # the broker cut the last batch short
                break
            if fetched[start + _MAGIC] != 2:
                raise Refusal("a topic holds records in a message format from before Kafka 0.11")
            self.next_offset = read_i64_be(fetched, start) + i64(read_i32_be(fetched, start + _LAST_OFFSET_DELTA)) + 1
            attributes = i64(read_i16_be(fetched, start + _ATTRIBUTES))
            producer = read_i64_be(fetched, start + _PRODUCER_ID)
            while aborted and aborted[-1][1] < self.next_offset:
                aborting.add(aborted.pop()[0])
            if attributes & _CONTROL:
                self.check(start, end)
                markers = DefaultRecordBatch(self.view[start:end])
                if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in markers):
                    aborting.discard(producer)
            elif attributes & _TRANSACTIONAL and producer in aborting:
                self.check(start, end)
            else:
                self.batches.append((start, end))
                self.newest_timestamp_ms = max(self.newest_timestamp_ms, read_i64_be(fetched, start + _MAX_TIMESTAMP))
            start = end

    def check(self, start: i64, end: i64) -> None:
        """Verify a batch. Done just before it is read, this also brings it into the processor's cache."""
        if _crc32c(self.view[start + _ATTRIBUTES : end]) != read_u32_be(self.fetched, start + _CRC):
            raise CorruptRecordException("a record batch fails its checksum")

    def __iter__(self) -> Iterator[Record]:
        for start, end in self.batches:
            self.check(start, end)
            for record in DefaultRecordBatch(self.view[start:end]):
                if record.offset >= self.offset:
                    yield record


class Cursor:
    """Steps through records without building them: the current one's value is `buffer[begin:end]`."""

    def __init__(self, records: Records) -> None:
        self.buffer = b""
        self.begin: i64 = 0
        self.end: i64 = 0
        self.offset: i64 = 0
        self._records = records
        self._batch: i64 = -1
        self._base_offset: i64 = 0
        self._count: i64 = 0
        self._index: i64 = 0  # of the next record in its batch
        self._place: i64 = 0
        self._parsed: list[Record] | None = None

    def advance(self) -> bool:
        while True:
            while self._index == self._count:
                if self._batch + 1 == len(self._records.batches):
                    return False
                self._open_next_batch()
            self._index += 1
            length = self._varint()
            next_place = self._place + length
            self._place += 1  # the attributes
            self._varint()  # the timestamp
            self.offset = self._base_offset + self._varint()
            key_length = self._varint()
            self._place += max(key_length, 0)
            value_length = self._varint()
            self.begin, self.end = self._place, self._place + max(value_length, 0)
            self._place = next_place
            if self.offset >= self._records.offset:
                return True

    def record(self) -> Record:
        """Return the current record whole."""
        if self._parsed is None:
            start, end = self._records.batches[self._batch]
            self._parsed = list(DefaultRecordBatch(self._records.view[start:end]))
        return self._parsed[self._index - 1]

    def _open_next_batch(self) -> None:
        self._batch += 1
        fetched, (start, end) = self._records.fetched, self._records.batches[self._batch]
        self._base_offset, self._count = read_i64_be(fetched, start), i64(read_i32_be(fetched, start + _COUNT))
        self._index, self._parsed = 0, None
        self._records.check(start, end)
        codec = read_i16_be(fetched, start + _ATTRIBUTES) & _CODEC
        if codec:
            self.buffer, self._place = bytes(_DECOMPRESSORS[codec](fetched[start + _RECORDS : end])), 0
        else:
            self.buffer, self._place = fetched, start + _RECORDS

    def _varint(self) -> i64:
        zigzag: i64 = 0
        shift: i64 = 0
        while True:
            byte: i64 = self.buffer[self._place]
            self._place += 1
            zigzag |= (byte & 0x7F) << shift
            if byte < 0x80:
                return (zigzag >> 1) ^ -(zigzag & 1)
            shift += 7
