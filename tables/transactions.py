"""The transactional producer of one table partition. Starting it fences every earlier owner of the partition."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import IllegalOperation, KafkaError

from tables.job import Message
from tables.replica import CHECKPOINT_KEY, SPLICES_KEY

# aiokafka retries for ever, and can stay broken after an outage: past this, start afresh with a new producer.
TIMEOUT_SECONDS = 30
BATCH_BYTES = 900_000  # under Kafka's default limit of 1 MB

_stopping: set[asyncio.Task[None]] = set()


@asynccontextmanager
async def producing() -> AsyncIterator[None]:
    """Make every failure of a producer one that is retried with a new producer."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            yield
    except (AssertionError, IllegalOperation) as error:
        # How aiokafka meets a broker that is starting, and any call after its transaction failed in the background.
        raise KafkaError(f"the producer cannot go on: {error}") from None


class Transactions:
    def __init__(self, kafka_options: dict[str, Any], group: str, changelog: TopicPartition) -> None:
        self._group, self._changelog = group, changelog
        self._producer = AIOKafkaProducer(
            **kafka_options,
            transactional_id=f"{changelog.topic}-{changelog.partition}",
            max_batch_size=BATCH_BYTES,
            retry_backoff_ms=20,
        )

    async def fence(self) -> None:
        """On return, an earlier owner's last transaction has ended, and it can begin no other."""
        async with producing():
            await self._producer.start()

    async def commit(
        self, output: list[Message], splices: list[bytes], checkpoint: bytes, offsets: dict[TopicPartition, int]
    ) -> int:
        """Publish all or nothing, and return the checkpoint's offset in the changelog."""
        async with producing():
            await self._producer.begin_transaction()
            checkpoint_offset = await self._send(output, splices, checkpoint)
            if offsets:  # for those who watch the group's lag; we resume from the checkpoint
                await self._producer.send_offsets_to_transaction(offsets, self._group)
            await self._producer.commit_transaction()
        return checkpoint_offset

    async def abort_hanging(self) -> None:
        """End a transaction that an earlier owner left open on the changelog, though its coordinator has ended it.

        Kafka can lose a marker that is due on a partition without a leader. Any later marker of this id ends it.
        """
        async with producing():
            await self._producer.begin_transaction()
            await self._producer.send_and_wait(self._changelog.topic, b"", SPLICES_KEY, self._changelog.partition)
            await self._producer.abort_transaction()

    async def _send(self, output: list[Message], splices: list[bytes], checkpoint: bytes) -> int:
        send, (topic, partition) = self._producer.send, self._changelog
        sent = [await send(m.topic, m.value, m.key, m.partition, m.timestamp_ms, m.headers) for m in output]
        sent += [await send(topic, record, SPLICES_KEY, partition) for record in splices]
        sent.append(await send(topic, checkpoint, CHECKPOINT_KEY, partition))
        # Await each one: aiokafka would commit a transaction in which a send had failed.
        return int((await asyncio.gather(*sent))[-1].offset)

    def close(self) -> None:
        stop_in_background(self._producer)


def stop_in_background(producer: AIOKafkaProducer) -> None:
    """Stop a producer without waiting, since that lasts as long as its broker is down."""
    task = asyncio.create_task(producer.stop())
    _stopping.add(task)
    task.add_done_callback(_stopping.discard)
