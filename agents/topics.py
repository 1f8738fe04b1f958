"""The topics: their names, their creation, and how many partitions the sources have by now."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code
from aiokafka.protocol.metadata import MetadataRequest

from tables.errors import REBUILD, Refusal

log = logging.getLogger("cardwatch")

# Workers delete from these what they no longer need. Small segments let the broker free the space.
_INTERNAL = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "segment.bytes": str(64 << 20),
    "segment.ms": str(24 * 3_600_000),
}
_UPSERTS = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(24 * 3_600_000)}
# A letter keeps the timestamp of its record, so any retention time could delete it at once.
_LETTERS = {"cleanup.policy": "delete", "retention.ms": "-1"}


@dataclass(frozen=True)
class Topics:
    app_id: str
    partitions: int
    sources: tuple[str, str, str]  # by the decoder's number of each source
    alerts: str
    dead_letters: str
    verdicts: str | None

    @property
    def changes(self) -> str:
        return f"{self.app_id}.changes"

    @property
    def internal(self) -> list[str]:
        return [self.changes, f"{self.app_id}-cards-changelog", f"{self.app_id}-routes-changelog"]


class Directory:
    """What the broker says of our topics."""

    def __init__(self, topics: Topics, kafka_options: dict[str, Any]) -> None:
        self.topics, self.kafka_options = topics, kafka_options
        self.source_partitions = [0] * len(topics.sources)
        self._trims: set[asyncio.Task[None]] = set()

    async def connect(self) -> None:
        self._admin = AIOKafkaAdminClient(**self.kafka_options)
        try:
            await self._admin.start()
        except BaseException:
            await self._admin.close()
            raise

    async def close(self) -> None:
        await self._admin.close()

    async def create_missing(self) -> None:
        topics = self.topics
        wanted = dict.fromkeys(topics.internal, _INTERNAL) | {topics.alerts: _UPSERTS, topics.dead_letters: _LETTERS}
        if topics.verdicts:
            wanted[topics.verdicts] = {"cleanup.policy": "delete"}
        counts = await self._count_partitions(list(wanted))
        for name in topics.internal:
            if counts[name] not in (0, topics.partitions):
                raise Refusal(
                    f"{name} has {counts[name]} partitions, but CARDWATCH_PARTITIONS is {topics.partitions}. Cards "
                    f"cannot move between partitions: set it back to what the deployment began with, or {REBUILD}."
                )
        missing = [name for name in wanted if not counts[name]]
        if missing:
            await self._create({name: wanted[name] for name in missing})
        while not all((await self._count_partitions(missing)).values()):
            await asyncio.sleep(0.1)

    async def refresh(self) -> None:
        counts = await self._count_partitions(list(self.topics.sources))
        # A broker that is starting may know less than we do.
        self.source_partitions = list(map(max, self.source_partitions, [counts[name] for name in self.topics.sources]))

    def trim(self, tp: TopicPartition, offset: int) -> None:
        """Delete a partition's records before an offset, in the background. The next call makes up for a failure."""
        if offset > 0:
            task = asyncio.create_task(self._trim(tp, offset))
            self._trims.add(task)
            task.add_done_callback(self._trims.discard)

    async def _trim(self, tp: TopicPartition, offset: int) -> None:
        try:
            await self._admin.delete_records({tp: RecordsToDelete(offset)})
        except (KafkaError, OSError) as error:
            log.warning("Cannot delete old records of %s[%d]: %r", tp.topic, tp.partition, error)

    async def _create(self, configs: dict[str, dict[str, str]]) -> None:
        new_topics = [NewTopic(name, self.topics.partitions, 1, None, config) for name, config in configs.items()]
        for topic in new_topics:
            topic.replication_factor = -1  # the cluster's default, which the constructor refuses
        for name, error_code, *message in (await self._admin.create_topics(new_topics)).topic_errors:
            if error_code not in (0, TopicAlreadyExistsError.errno):
                raise for_code(error_code)(f"cannot create {name}", *message)

    async def _count_partitions(self, names: list[str]) -> dict[str, int]:
        # Not `describe_topics`, which makes a broker with auto.create.topics.enable create them with its defaults.
        response = await self._admin._send_request(MetadataRequest(names, allow_auto_topic_creation=False))
        counts = {}
        for error_code, name, _, partitions in response.topics:
            if error_code not in (0, UnknownTopicOrPartitionError.errno):
                raise for_code(error_code)(name)
            counts[name] = len(partitions)
        return counts
