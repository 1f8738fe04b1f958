"""Carries the alerts topic into the database, and waits out the outages of either."""

import asyncio
import logging
from collections.abc import Awaitable, Collection
from contextlib import suppress
from typing import TypeVar

import psycopg
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError

from app.desk import metrics
from app.desk.database import Pool, describe, fetch_value, writing
from app.desk.intake import file_records
from app.desk.settings import DeskSettings
from app.kafka_failures import find_failure
from app.settings import Settings

log = logging.getLogger(__name__)

BATCH_RECORDS = 100  # A batch holds the write lock, and an analyst's click waits for it.
RETRY_SECONDS = 1
PROBE_SECONDS = 2
PATIENCE_SECONDS = 3
STALL_SECONDS = 10  # longer than a rebalance usually takes

T = TypeVar("T")


class Assignments(ConsumerRebalanceListener):  # type: ignore[misc]
    """Notes new partitions for the main loop to position: aiokafka would swallow an error raised in here."""

    def __init__(self) -> None:
        self.fresh = False

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.fresh = True

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        metrics.LAG.clear()


class AlertReader:
    def __init__(self, pool: Pool, settings: Settings, desk_settings: DeskSettings) -> None:
        self.pool = pool
        self.settings = settings
        self.desk_settings = desk_settings
        self.problem: str | None = "starting"  # Why alerts are not being read, if they are not.

    async def run(self) -> None:
        while True:
            consumer = AIOKafkaConsumer(
                **self.settings.kafka_options(),
                group_id=f"{self.settings.app_id}-desk",
                isolation_level="read_committed",
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                session_timeout_ms=self.settings.session_timeout_seconds * 1000,
                heartbeat_interval_ms=1000,
                fetch_max_wait_ms=100,  # The probe queues behind an idle fetch.
            )
            try:
                await self._watched(consumer.start())
                await self._read(consumer)
            except (KafkaError, OSError) as error:
                failure = await find_failure(self.settings.kafka_options())
                self._report(failure.reason if failure else f"Kafka: {error!r}")
            except psycopg.Error as error:
                self._report(f"PostgreSQL: {describe(error)}")
            finally:
                # In a task of its own: with the brokers away, `stop` may hang, or raise a CancelledError that
                # would pass for this task's cancellation and end it without a word.
                await asyncio.wait([asyncio.create_task(consumer.stop())], timeout=PATIENCE_SECONDS)
            await asyncio.sleep(RETRY_SECONDS)

    async def _read(self, consumer: AIOKafkaConsumer) -> None:
        topic = self.settings.alerts_topic
        # Subscribing could make the broker create the topic, without the worker's partitions and compaction.
        while topic not in await self._watched(consumer.topics()):
            self._report(f"the topic {topic} does not exist yet; a worker creates it")
            await asyncio.sleep(RETRY_SECONDS)
        assignments = Assignments()
        consumer.subscribe([topic], listener=assignments)
        clock = asyncio.get_running_loop().time
        probe_at = 0.0
        while True:
            batches = await self._watched(consumer.getmany(timeout_ms=250, max_records=BATCH_RECORDS))
            # A rebalance may take a partition away at any moment; its next reader repeats a little, harmlessly.
            with suppress(CommitFailedError, IllegalStateError):
                if assignments.fresh:
                    assignments.fresh = False
                    await self._rewind(consumer)
                    self._report(None)
                elif batches:
                    await self._file(consumer, batches)
                if clock() >= probe_at and not assignments.fresh:
                    await self._measure_lag(consumer)
                    probe_at = clock() + PROBE_SECONDS

    async def _rewind(self, consumer: AIOKafkaConsumer) -> None:
        """Resume from whichever is further behind, Kafka's record of progress or the database's.

        The database's is behind after a restore from backup, and Kafka's after the topic was made anew.
        """
        async with self.pool.connection() as connection:
            for partition in consumer.assignment():
                stored = await fetch_value(
                    connection,
                    "SELECT next_offset FROM cardwatch.positions WHERE topic = %s AND partition = %s",
                    list(partition),
                )
                consumer.seek(partition, min(stored or 0, await self._watched(consumer.committed(partition)) or 0))

    async def _file(self, consumer: AIOKafkaConsumer, batches: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        records = [record for batch in batches.values() for record in batch]
        offsets = {partition: batch[-1].offset + 1 for partition, batch in batches.items()}
        async with writing(self.pool) as connection:
            unreadable = await file_records(connection, records, self.desk_settings)
            await connection.cursor().executemany(
                "INSERT INTO cardwatch.positions VALUES (%s, %s, %s)"
                " ON CONFLICT (topic, partition) DO UPDATE SET next_offset = excluded.next_offset",
                [(*partition, offset) for partition, offset in offsets.items()],
            )
        metrics.RECORDS.labels("filed").inc(len(records) - unreadable)
        metrics.RECORDS.labels("unreadable").inc(unreadable)
        # Database before Kafka: after a crash here the batch is read again, and filing it again changes nothing.
        await self._watched(consumer.commit(offsets))

    async def _measure_lag(self, consumer: AIOKafkaConsumer) -> None:
        """Ask the brokers, which also notices their absence: a fetch from a dead broker only comes back empty."""
        if not (partitions := list(consumer.assignment())):
            return
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                for partition, end in (await consumer.end_offsets(partitions)).items():
                    metrics.LAG.labels(partition.partition).set(max(0, end - await consumer.position(partition)))
        except TimeoutError:
            self._report("Kafka does not answer")  # The consumer reconnects by itself.
        else:
            self._report(None)

    async def _watched(self, call: Awaitable[T]) -> T:
        """Report a call that lasts: aiokafka retries most of them for as long as the brokers are away."""
        alarm = asyncio.get_running_loop().call_later(STALL_SECONDS, self._report, "Kafka does not answer")
        try:
            return await call
        finally:
            alarm.cancel()

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            if problem:
                log.warning("Not reading alerts, and will keep trying: %s", problem)
            else:
                log.info("Reading alerts from %s", self.settings.alerts_topic)
        self.problem = problem
