"""Reads topics up to their present end, for commands that look at Kafka and then exit. It never creates a topic."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import click
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from app.kafka_failures import find_failure
from app.settings import Settings

TIMEOUT_SECONDS = 20


class KafkaTrouble(click.ClickException):
    """Kafka is out of reach or refuses. The message says what to look at."""


class Broker:
    """`partitions` counts those of every topic that these credentials can see."""

    def __init__(self, options: dict[str, Any], admin: AIOKafkaAdminClient, partitions: dict[str, int]) -> None:
        self.options = options
        self.admin = admin
        self.partitions = partitions

    async def read(self, topic: str, last: int | None = None) -> AsyncIterator[ConsumerRecord]:
        """Yield the committed records that the topic holds now, or those at the `last` offsets of each partition."""
        partitions = [TopicPartition(topic, partition) for partition in range(self.partitions.get(topic, 0))]
        if not partitions:
            return
        options = {**self.options, "isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(**options, fetch_max_wait_ms=100) as consumer:
            consumer.assign(partitions)
            starts, ends = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
            for tp in partitions:
                consumer.seek(tp, starts[tp] if last is None else max(starts[tp], ends[tp] - last))
            while unread := [tp for tp in partitions if await consumer.position(tp) < ends[tp]]:
                for tp, records in (await _fetch(consumer, unread)).items():
                    for record in records:
                        if record.offset < ends[tp]:
                            yield record


async def _fetch(consumer: AIOKafkaConsumer, unread: list[TopicPartition]) -> dict[TopicPartition, list[Any]]:
    """Wait until a partition moves on, which over transaction markers it does with no records."""
    positions = [await consumer.position(tp) for tp in unread]
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while True:
            fetched: dict[TopicPartition, list[Any]] = await consumer.getmany(*unread, timeout_ms=100)
            if fetched or positions != [await consumer.position(tp) for tp in unread]:
                return fetched


@asynccontextmanager
async def open_broker(settings: Settings) -> AsyncIterator[Broker]:
    """Connect, and turn Kafka's errors inside the block into KafkaTrouble."""
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # what it would log is raised too
    options = {**settings.kafka_options(), "request_timeout_ms": TIMEOUT_SECONDS * 1000}
    admin = AIOKafkaAdminClient(**options)
    try:
        await admin.start()
        topics = await admin.describe_topics()
        yield Broker(options, admin, {topic["topic"]: len(topic["partitions"]) for topic in topics})
    except (KafkaError, OSError) as error:
        if failure := await find_failure(settings.kafka_options()):
            raise KafkaTrouble(failure.reason) from None
        raise KafkaTrouble(
            f"Kafka at {settings.broker}: {str(error) or 'no answer in time'}. Check CARDWATCH_BROKER, the addresses "
            "that the brokers advertise, the TLS and SASL settings, and this user's ACLs."
        ) from None
    finally:
        await admin.close()
