"""The records of the changes topic: many changes each, from one source partition to one scoring partition.

    0       1       2       3          7                     19           27         35
    format  source  at end  partition  partitions by source  next offset  newest_us  changes...

    a change:  source offset (8), card length (1), card, row

The header tells the clock how far the source partition has been read, so a packet with no change has its use too.
"""

from typing import Final

from librt.strings import BytesWriter, read_i32_le, read_i64_le, write_i32_le, write_i64_le
from mypy_extensions import i32, i64

from fraud import rows
from fraud.rows import Change

FORMAT: Final = 1
SOURCES: Final = 3
HEADER_BYTES: Final = 35
FULL_BYTES: Final = 512 * 1024  # with the changes of one more record, still well under Kafka's default of 1 MB


class UnknownFormat(Exception):
    """Something stored was written by a later release."""


class Progress:
    """How far one source partition has been read."""

    def __init__(
        self, source: int, partition: int, partitions: list[int], next_offset: int, newest_us: int, at_end: bool
    ) -> None:
        self.source = source
        self.partition = partition
        self.partitions = partitions  # of each source; 0 for a topic that does not exist yet
        self.next_offset = next_offset
        self.newest_us = newest_us
        self.at_end = at_end


def partition_of(card: bytes, partitions: i64) -> i64:
    # The high bits, because the low bits of FNV mix poorly.
    return ((rows.stable_hash(card) * 0x2545F491 & 0xFFFFFFFF) * partitions) >> 32


class Packer:
    """Collects changes by the partition of their card."""

    def __init__(self, partitions: int) -> None:
        self._bodies = [BytesWriter() for _ in range(partitions)]
        self.full = False
        self.held_bytes: i64 = 0

    def add(self, change: Change, offset: i64) -> None:
        if len(change.card):
            self._write(self._bodies[partition_of(change.card, len(self._bodies))], change, offset)
        else:
            for body in self._bodies:
                self._write(body, change, offset)

    def take(self, progress: Progress, even_empty: bool) -> dict[int, bytes]:
        """Return a packet for each partition that has changes, and start afresh."""
        out = BytesWriter()
        out.write(bytes([FORMAT, progress.source, progress.at_end]))
        for number in [progress.partition, *progress.partitions]:
            write_i32_le(out, i32(number))
        write_i64_le(out, progress.next_offset)
        write_i64_le(out, progress.newest_us)
        header = out.getvalue()
        packets: dict[int, bytes] = {}
        for partition, body in enumerate(self._bodies):
            if even_empty or len(body):
                packets[partition] = header + body.getvalue()
                self._bodies[partition] = BytesWriter()
        self.full, self.held_bytes = False, 0
        return packets

    def _write(self, body: BytesWriter, change: Change, offset: i64) -> None:
        write_change(body, change, offset)
        self.held_bytes += len(change.row)
        if len(body) >= FULL_BYTES:
            self.full = True


def read_progress(packet: bytes) -> Progress:
    if packet[0] != FORMAT:
        raise UnknownFormat(f"the changes topic holds format {packet[0]}, and this release reads {FORMAT}")
    partitions = [int(read_i32_le(packet, 7 + 4 * source)) for source in range(SOURCES)]
    next_offset, newest_us = read_i64_le(packet, 19), read_i64_le(packet, 27)
    return Progress(packet[1], int(read_i32_le(packet, 3)), partitions, next_offset, newest_us, packet[2] != 0)


def changes_from(packet: bytes, from_offset: i64) -> bytes:
    """Return the packet's changes, leaving out those from before a source offset."""
    place: i64 = HEADER_BYTES
    while place < len(packet) and read_i64_le(packet, place) < from_offset:
        place = change_end(packet, place)
    return packet[place:]


def write_change(out: BytesWriter, change: Change, offset: i64) -> None:
    write_i64_le(out, offset)
    out.append(len(change.card))
    out.write(change.card)
    out.write(change.row)


def card_at(changes: bytes, place: i64) -> bytes:
    return changes[place + 9 : row_start(changes, place)]


def row_start(changes: bytes, place: i64) -> i64:
    return place + 9 + changes[place + 8]


def commit_at(changes: bytes, place: i64) -> i64:
    return read_i64_le(changes, row_start(changes, place) + rows.COMMIT)


def change_end(changes: bytes, place: i64) -> i64:
    start = row_start(changes, place)
    return start + rows.size(changes, start)
