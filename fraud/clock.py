"""The clock that forgetting follows: the commit time up to which every source partition has been read."""

from dataclasses import dataclass, field
from typing import Any, Self

from fraud.packets import SOURCES, Progress

_TRANSACTIONS = 0


@dataclass
class _Reading:
    next_offset: int = 0
    read_us: int = 0
    newest_elsewhere_us: int = 0  # the clock's `newest_us` when this partition last reported


@dataclass
class Clock:
    now_us: int = 0
    newest_us: int = 0  # the newest commit read from the transactions topic
    partitions: list[int] = field(default_factory=lambda: [0] * SOURCES)
    readings: dict[str, _Reading] = field(default_factory=dict)

    def report(self, progress: Progress) -> int:
        """Take a router's report. Return the source offset below which its changes have been seen before."""
        reading = self.readings.setdefault(f"{progress.source}/{progress.partition}", _Reading())
        seen = reading.next_offset
        if progress.next_offset < seen:
            return seen
        self.partitions = [max(pair) for pair in zip(self.partitions, progress.partitions, strict=True)]
        if progress.source == _TRANSACTIONS:
            self.newest_us = max(self.newest_us, progress.newest_us)
        # The fetch that found the end began after the partition's previous report was written. So the partition
        # holds nothing older than what was known then, whatever has been read elsewhere since.
        vouched_us = reading.newest_elsewhere_us if progress.at_end else 0
        reading.read_us = max(reading.read_us, progress.newest_us, vouched_us)
        reading.next_offset, reading.newest_elsewhere_us = progress.next_offset, self.newest_us
        return seen

    def advance(self) -> int:
        if self.readings and len(self.readings) >= sum(self.partitions):
            read_us = min(reading.read_us for reading in self.readings.values())
            self.now_us = max(self.now_us, min(read_us, self.newest_us))
        return self.now_us

    def save(self) -> dict[str, Any]:
        return vars(self) | {"readings": {name: vars(reading).copy() for name, reading in self.readings.items()}}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        readings = {name: _Reading(**reading) for name, reading in saved.get("readings", {}).items()}
        clock = cls(**saved)
        clock.readings = readings
        return clock
