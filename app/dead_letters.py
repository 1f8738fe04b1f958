"""The dead letters that still wait, and their retry.

A retried letter is noted in a compacted topic, in the same Kafka transaction that puts its record back. So it is
retried once whatever crashes, and the note never expires, as a consumer group's offsets would.
"""

import asyncio
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass

from aiokafka import AIOKafkaProducer, ConsumerRecord
from aiokafka.admin import NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from app.settings import Settings
from app.topic_reading import Broker
from fraud.decoding.dead_letters import Origin, original_headers

RETRIES_PER_TRANSACTION = 1000


@dataclass(frozen=True)
class Letter:
    origin: Origin
    record: ConsumerRecord

    @property
    def name(self) -> bytes:
        """The timestamp tells a topic from an earlier one of its name."""
        return f"{self.origin.topic}/{self.origin.partition}/{self.origin.offset}/{self.record.timestamp}".encode()


def retried_topic(settings: Settings) -> str:
    return f"{settings.app_id}.retried-letters"


async def waiting(broker: Broker, settings: Settings) -> AsyncIterator[Letter]:
    """Yield each letter from this deployment's sources that has not been retried."""
    seen = {note.key async for note in broker.read(retried_topic(settings))}
    async for record in broker.read(settings.dead_letters_topic):
        origin = Origin.read(record.headers)
        if origin and origin.topic in settings.source_topics():
            letter = Letter(origin, record)
            if letter.name not in seen:
                seen.add(letter.name)
                yield letter


def can_retry(letter: Letter, broker: Broker) -> bool:
    return not letter.origin.is_cut and letter.origin.partition < broker.partitions.get(letter.origin.topic, 0)


async def retry(broker: Broker, settings: Settings, reasons: Collection[str]) -> int:
    """Put the waiting letters with these reasons back where they came from. Return how many."""
    notes, count = retried_topic(settings), 0
    await _create_compacted(broker, notes)
    # Starting the producer ends any other retry, so the notes that are read next are all that there will be.
    async with AIOKafkaProducer(**broker.options, transactional_id=notes, max_request_size=2 << 20) as producer:
        batch: list[Letter] = []
        async for letter in waiting(broker, settings):
            if letter.origin.reason in reasons and can_retry(letter, broker):
                batch.append(letter)
            if len(batch) == RETRIES_PER_TRANSACTION:
                count += await _put_back(producer, notes, batch)
                batch = []
        return count + await _put_back(producer, notes, batch)


async def _put_back(producer: AIOKafkaProducer, notes: str, letters: list[Letter]) -> int:
    async with producer.transaction():
        sent = []
        for letter in letters:
            origin, record = letter.origin, letter.record
            headers = original_headers(record.headers)
            sent += [
                await producer.send(
                    origin.topic, record.value, record.key, origin.partition, record.timestamp, headers
                ),
                await producer.send(notes, b"retried", letter.name, 0),
            ]
        await asyncio.gather(*sent)
    return len(letters)


async def _create_compacted(broker: Broker, name: str) -> None:
    if name in broker.partitions:
        return
    topic = NewTopic(name, 1, 1, topic_configs={"cleanup.policy": "compact"})
    topic.replication_factor = -1  # the cluster's default, which the constructor refuses
    for _, error_code, *message in (await broker.admin.create_topics([topic])).topic_errors:
        if error_code not in (0, TopicAlreadyExistsError.errno):
            raise for_code(error_code)(f"cannot create {name}", *message)
    broker.partitions[name] = 1
