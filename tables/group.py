"""The Faust app with its consumer reduced to group membership. This is the only module on Faust's internals.

Stock Faust acks a record whose agent raised, commits offsets after failed sends, writes RocksDB ahead of the
changelog, races recovery against fetching and stops every partition at each rebalance. So here it assigns partitions
and standbys, runs the agents and serves HTTP, and each `Shard` fetches, restores and checkpoints for itself.
"""

import asyncio
from collections.abc import Iterable
from typing import Any, cast

import aiokafka
import aiokafka.util
import faust
from aiohttp import web
from aiokafka.errors import KafkaError
from faust.app.base import BootStrategy
from faust.tables.manager import TableManager
from faust.types import TP
from faust.web.drivers.aiohttp import Web
from mode import Service, ServiceT

from tables.errors import Refusal, exit_on
from tables.shard import Shard
from tables.table import Table

# Faust's driver imports this, which aiokafka 0.15 no longer has. Only Faust's producer calls it, and that is off.
aiokafka.util.parse_kafka_version = None

from faust.transport.drivers import aiokafka as driver  # noqa: E402

HEARTBEAT_SECONDS = 1.0  # how soon the others hear that a worker has come or gone


class _MembershipThread(driver.AIOKafkaConsumerThread):
    app: "App"

    def _create_worker_consumer(self, transport: driver.Transport) -> aiokafka.AIOKafkaConsumer:
        conf = self.app.conf
        return aiokafka.AIOKafkaConsumer(
            **self.app.kafka_options,
            group_id=conf.id,
            group_instance_id=conf.consumer_group_instance_id,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            session_timeout_ms=int(conf.broker_session_timeout * 1000),
            request_timeout_ms=int(conf.broker_session_timeout * 1000) + 10_000,
            heartbeat_interval_ms=int(HEARTBEAT_SECONDS * 1000),
            max_poll_interval_ms=2**53,  # it never polls
        )

    async def on_start(self) -> None:
        await super().on_start()
        consumer = self._ensure_consumer()
        await consumer._fetcher.close()
        self._watcher = asyncio.create_task(self._watch(consumer))

    async def _watch(self, consumer: aiokafka.AIOKafkaConsumer) -> None:
        """Raise the coordinator's errors, which aiokafka keeps for the next poll, doing nothing meanwhile."""
        while not self.should_stop:
            try:
                consumer._coordinator.check_errors()
            except KafkaError as error:
                exit_on(Refusal(f"Cannot stay in the consumer group {self.app.conf.id}: {error!r}"))
            await asyncio.sleep(1)


class _Membership(driver.Consumer):
    app: "App"

    def _new_consumer_thread(self) -> _MembershipThread:
        return _MembershipThread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Keep working: most partitions come back, and a new owner fences us out of any that does not."""

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        try:
            await self.app.tables.assign()
        except Exception as error:
            exit_on(error)
        self.app.on_rebalance_return()
        self.app.on_rebalance_end()

    async def commit(self, topics: object = None, start_new_transaction: bool = True) -> bool:
        return False

    async def verify_all_partitions_active(self) -> None:
        """Replace a check for stalled fetches: this consumer makes none."""


class Tables(TableManager):
    assigned = False

    def all(self) -> list[Table[Any]]:
        return [table for table in self.values() if isinstance(table, Table)]

    def shards(self) -> list[Shard[Any]]:
        return [shard for table in self.all() for shard in table.shards.values()]

    async def on_start(self) -> None:
        """Subscribe to the changelogs, and leave Faust's recovery out."""
        self.app.flow_control.resume()
        await self._update_channels()

    async def on_stop(self) -> None:
        await asyncio.gather(*[table.assign(set(), set()) for table in self.all()])

    async def assign(self) -> None:
        actives, standbys = self.app.assignor.assigned_actives(), self.app.assignor.assigned_standbys()
        for table in [] if self.should_stop else self.all():
            topic = table.changelog_topic_name
            await table.assign(*[{tp.partition for tp in tps if tp.topic == topic} for tps in (actives, standbys)])
        self.assigned = True


class _BootStrategy(BootStrategy):
    app: "App"
    enable_kafka_producer = False

    def kafka_consumer(self) -> Iterable[ServiceT]:
        return [*self.app.prerequisites, self.app.consumer]


class App(faust.App):
    BootStrategy = _BootStrategy
    tables: Tables

    def __init__(self, app_id: str, *, kafka_options: dict[str, Any], **settings: Any) -> None:
        self.kafka_options = kafka_options
        self.prerequisites: list[Service] = []  # started after the web server, and before the group is joined
        # Faust's own pages, some of which would show table contents to anybody.
        settings |= {f"web_{page}_enabled": False for page in ("tables", "router", "graph", "stats", "metrics")}
        super().__init__(
            app_id,
            TableManager=Tables,
            store="rocksdb://",
            topic_allow_declare=False,
            topic_disable_leader=True,
            **settings,
        )

    @property
    def http(self) -> web.Application:
        """The aiohttp application behind Faust's web server."""
        return cast(Web, self.web).web_app

    def _new_consumer(self) -> _Membership:
        return _Membership(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
        )

    async def on_stop(self) -> None:
        """Replace Faust's drain of the streams and flush of the producer: stopping the tables is all it takes."""
