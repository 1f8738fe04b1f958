"""The target that is Kafka itself, in Debezium's stead."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from app.kafka_failures import find_failure
from app.settings import Settings
from app.simulation.debezium import Encoder, Record
from app.simulation.rows import Row
from app.simulation.target import TargetError

PARTITIONS = 4  # As deploy/connector.json asks for.


class KafkaTarget:
    """Creates the source topics that are missing. A batch is acknowledged before `write` returns."""

    def __init__(self, settings: Settings, encoder: Encoder) -> None:
        self._settings = settings
        self._encoder = encoder
        self._runner = asyncio.Runner()
        try:
            self._run(self._create_topics())
            self._run(self._start_producer())
        except BaseException:
            self._runner.close()
            raise

    def write(self, rows: Sequence[Row]) -> list[int]:
        records, ids = self._encoder.encode(rows)
        self._run(self._send(records))
        return ids

    def close(self) -> None:
        with self._runner:
            self._run(self._producer.stop())

    def _run(self, step: Coroutine[Any, Any, None]) -> None:
        try:
            self._runner.run(step)
        except KafkaError as error:
            if failure := self._runner.run(find_failure(self._settings.kafka_options())):
                raise TargetError(failure.reason) from None
            raise TargetError(f"cannot write to Kafka at {self._settings.broker}: {error}") from None

    async def _create_topics(self) -> None:
        admin = AIOKafkaAdminClient(**self._settings.kafka_options())
        try:
            await admin.start()
            replicas = min(3, len((await admin.describe_cluster())["brokers"]))
            for topic in set(self._encoder.topics.values()) - set(await admin.list_topics()):
                response = await admin.create_topics([NewTopic(topic, PARTITIONS, replicas)])
                outcome = for_code(response.topic_errors[0][1])
                if outcome not in (NoError, TopicAlreadyExistsError):
                    raise TargetError(f"cannot create the topic {topic}: {outcome.__name__}")
        finally:
            await admin.close()

    async def _start_producer(self) -> None:
        self._producer = AIOKafkaProducer(**self._settings.kafka_options(), acks="all", max_batch_size=262_144)
        try:
            await self._producer.start()
        except BaseException:
            await self._producer.stop()
            raise

    async def _send(self, records: Sequence[Record]) -> None:
        await asyncio.gather(*[await self._producer.send(record.topic, record.value, record.key) for record in records])
