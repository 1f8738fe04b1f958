"""The committed records of one partition in a fetch response.

aiokafka's consumer builds a Python object for every record and checks CRCs in software, which together cost more
than scoring does. This walks the batch headers, and leaves the records themselves to aiokafka's parser.
"""

from collections.abc import Iterator
from typing import Any, Final

import google_crc32c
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
_TRANSACTIONAL: Final = 0x10
_CONTROL: Final = 0x20

_crc32c: Final = google_crc32c.value


class Records:
    """Iterates over lists of records, one for each batch, so that only one is decompressed at a time."""

    def __init__(self, fetched: bytes, offset: int, aborted: list[tuple[int, int]]) -> None:
        self.offset = offset
        self.next_offset = offset
        self.newest_timestamp_ms: i64 = 0
        self._batches: list[bytes] = []
        aborted = sorted(aborted, key=lambda transaction: -transaction[1])
        aborting: set[int] = set()  # producers whose open transaction is known to abort
        start: i64 = 0
        while start + _MAGIC < len(fetched):
            end = start + _LENGTH + 4 + i64(read_i32_be(fetched, start + _LENGTH))
            if end > len(fetched):  # the broker cut the last batch short
                break
            batch = fetched[start:end]
            start = end
            if batch[_MAGIC] != 2:
                raise Refusal("a topic holds records in a message format from before Kafka 0.11")
            if _crc32c(batch[_ATTRIBUTES:]) != read_u32_be(batch, _CRC):
                raise CorruptRecordException("a record batch fails its checksum")
            self.next_offset = read_i64_be(batch, 0) + i64(read_i32_be(batch, _LAST_OFFSET_DELTA)) + 1
            attributes, producer = i64(read_i16_be(batch, _ATTRIBUTES)), read_i64_be(batch, _PRODUCER_ID)
            while aborted and aborted[-1][1] < self.next_offset:
                aborting.add(aborted.pop()[0])
            if attributes & _CONTROL:
                if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in DefaultRecordBatch(batch)):
                    aborting.discard(producer)
            elif not (attributes & _TRANSACTIONAL and producer in aborting):
                self._batches.append(batch)
                self.newest_timestamp_ms = max(self.newest_timestamp_ms, read_i64_be(batch, _MAX_TIMESTAMP))

    def __iter__(self) -> Iterator[list[Record]]:
        for batch in self._batches:
            records = list(DefaultRecordBatch(batch))
            if read_i64_be(batch, 0) < self.offset:
                records = [record for record in records if record.offset >= self.offset]
            yield records
