"""A Faust table whose partitions take whole batches, and commit state, output and offsets in one transaction."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, Generic

import faust
from aiokafka import TopicPartition

from fraud.store import Store
from tables.job import Batch, JobT
from tables.shard import Shard

MB = 1 << 20
_BASELINE_MB = 160  # the interpreter, the libraries and the connections


@dataclass(frozen=True)
class Memory:
    """How the memory setting is shared out. What is not named here is left to batches in flight and to malloc."""

    total_mb: int

    @property
    def spare_bytes(self) -> int:
        return (self.total_mb - _BASELINE_MB) * MB


class Table(faust.Table[bytes, bytes], Generic[JobT]):
    """Faust assigns its changelog's partitions and their standbys. An agent on `batches` does the work."""

    def __init__(
        self,
        app: faust.App,
        name: str,
        *,
        new_job: Callable[[int, Store, dict[str, Any]], JobT],
        kafka_options: dict[str, Any],
        trim: Callable[[TopicPartition, int], None],
        memory: Memory,
        memory_share: float,
    ) -> None:
        super().__init__(app, name=name, key_type=bytes, value_type=bytes)
        self.new_job, self.kafka_options, self.trim = new_job, kafka_options, trim
        self.memory, self._memory_share = memory, memory_share
        self.batches = app.channel()
        self.shards: dict[int, Shard[JobT]] = {}
        self.failures = 0
        self._assigned = 1
        app.tables.add(self)

    async def on_start(self) -> None:
        """Replace Faust's, which opens a store of its own and declares the changelog with one replica."""

    async def deliver(self, batch: Batch[JobT]) -> None:
        await self.batches.put(batch)  # type: ignore[arg-type]

    async def assign(self, actives: set[int], standbys: set[int]) -> None:
        """Start and stop shards. One whose role is unchanged goes on undisturbed."""
        roles = dict.fromkeys(standbys, False) | dict.fromkeys(actives, True)
        leaving = [partition for partition, shard in self.shards.items() if roles.get(partition) != shard.active]
        await asyncio.gather(*[self.shards.pop(partition).stop() for partition in leaving])
        self._assigned = max(1, len(roles))
        for partition in roles.keys() - self.shards.keys():
            self.shards[partition] = Shard(self, partition, roles[partition])

    def owner_url(self, partition: int) -> str | None:
        topic = self.changelog_topic_name
        workers = self.app.assignor.table_metadata(topic)
        return next((url for url, owned in workers.items() if partition in owned.get(topic, ())), None)

    def budget_bytes(self) -> int:
        """Return the size of one shard's cache. A standby changes the same values as an owner, so it gets as much."""
        return int(self.memory.spare_bytes * self._memory_share / self._assigned)

    def fetch_bytes(self) -> int:
        """Return the size of one fetch: large, since each has a fixed cost, but every shard has one in flight."""
        return min(8 * MB, self.memory.spare_bytes // 24 // self._assigned)


async def live(batches: faust.StreamT[Batch[JobT]]) -> AsyncIterator[Batch[JobT]]:
    """Leave out the batches of partitions that were lost while they waited in the agent's queue."""
    async for batch in batches:
        if not batch.done.cancelled():
            yield batch
