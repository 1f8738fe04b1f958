"""One table partition's state, kept equal to its changelog.

A transaction on the changelog is some records of splices (see `cache`), then one checkpoint record, which holds the
input offsets and whatever else the job saves. The record key names the kind and the format. The disk is only ever
written as of a checkpoint, and its bookmark names that checkpoint.
"""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import orjson
from aiokafka import TopicPartition

from fraud.packets import UnknownFormat
from tables.cache import Cache
from tables.disk import Disk, DiskError
from tables.errors import Refusal
from tables.reader import Fetched, Reader

SPLICES_KEY = b"splices/1"
CHECKPOINT_KEY = b"checkpoint/1"
DISK_FORMAT = 1
# These bound what a restart reads from the changelog. A backlog changes the same keys again and again, and has nobody
# waiting for a pause to end, so it gains from fewer and larger writes.
FLUSH_SECONDS = 5.0
BACKLOG_FLUSH_SECONDS = 30.0


@dataclass
class Checkpoint:
    offsets: dict[str, int] = field(default_factory=dict)  # the next input offset, by "topic/partition"
    job: dict[str, Any] = field(default_factory=dict)
    base_offset: int = 0  # the changelog from here on holds the whole table
    swept_us: int = 0  # the job's clock at the last sweep
    nonce: str = ""  # tells this changelog from another with the same name and offsets

    def encode(self) -> bytes:
        self.nonce = secrets.token_hex(8)
        return orjson.dumps(self)


class Replica:
    def __init__(self, changelog: TopicPartition, path: Path) -> None:
        self.changelog = changelog
        self.cache = Cache(Disk(path))
        self.checkpoint = Checkpoint()
        self.checkpoint_offset = -1
        self.next_offset = 0  # in the changelog
        self.first_offset = 0  # that the changelog held at the start
        self.remaining = 0  # offsets still to be read
        self.restored_splices = 0
        self._read_from = 0  # the offset at which this state was begun
        self._expected_nonce = ""
        self._flushed_offset, self._flushed_at = -1, monotonic()

    async def resume(self, reader: Reader) -> None:
        """Find where in the changelog to go on from. Raise DiskError if the disk is no use for that."""
        self.next_offset = self._read_from = self.first_offset = await reader.first_offset(self.changelog)
        if not (saved := self.cache.disk.bookmark()):
            return
        bookmark = orjson.loads(saved)
        if bookmark["format"] != DISK_FORMAT:
            raise DiskError(f"format {bookmark['format']} is not this release's")
        if bookmark["offset"] < self.first_offset:
            (head,) = await reader.fetch({self.changelog: self.first_offset}, 1, 0)
            if head.end_offset == self.first_offset:
                raise self._incomplete()  # and the disk is kept, as it is the only copy
            raise DiskError("it is older than the changelog")
        # The bookmark's own checkpoint is read again, which proves that the disk came from this changelog.
        self.next_offset = self._flushed_offset = bookmark["offset"]
        self._read_from, self._expected_nonce = bookmark["read_from"], bookmark["nonce"]

    def follow(self, fetched: Fetched, budget_bytes: int) -> None:
        for record in fetched.records:
            if record.key == CHECKPOINT_KEY:
                self.checkpoint, self.checkpoint_offset = Checkpoint(**orjson.loads(record.value)), record.offset
            elif record.key != SPLICES_KEY:
                raise UnknownFormat(f"{self.changelog.topic} was written by a later release of cardwatch")
            if self._expected_nonce not in ("", self.checkpoint.nonce):
                raise DiskError("it comes from another changelog")
            self._expected_nonce = ""
            if record.key == SPLICES_KEY:
                self.restored_splices += self.cache.apply_splices(record.value)
            elif self.cache.size_bytes > budget_bytes:
                self.flush(budget_bytes)
        if self._expected_nonce and fetched.at_end:
            raise DiskError("it comes from another changelog")
        self.next_offset = fetched.records.next_offset
        self.remaining = max(0, fetched.end_offset - self.next_offset)

    def check_whole(self) -> None:
        """At the end of the changelog, make sure that nothing was missing from its head."""
        if self._read_from > self.checkpoint.base_offset:
            raise self._incomplete()

    def flush_is_due(self, on_backlog: bool = False) -> bool:
        seconds = BACKLOG_FLUSH_SECONDS if on_backlog else FLUSH_SECONDS
        return self._flushed_offset != self.checkpoint_offset and monotonic() - self._flushed_at >= seconds

    def flush(self, budget_bytes: int) -> None:
        """Write to disk. The cache must be exactly as of the last checkpoint."""
        bookmark = {
            "format": DISK_FORMAT,
            "offset": self.checkpoint_offset,
            "nonce": self.checkpoint.nonce,
            "read_from": self._read_from,
        }
        self.cache.flush(orjson.dumps(bookmark), budget_bytes)
        self._flushed_offset, self._flushed_at = self.checkpoint_offset, monotonic()

    def _incomplete(self) -> Refusal:
        return Refusal(
            f"Records that the state needs were deleted from {self.changelog.topic}[{self.changelog.partition}], "
            "whose retention must be unlimited. Rebuild the state: start with a new CARDWATCH_APP_ID."
        )
