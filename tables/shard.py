"""A table partition on this worker, as its owner or as a standby: what to do at the start, and after a failure."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from time import monotonic
from typing import TYPE_CHECKING, Generic

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from tables import disk
from tables.disk import DiskError
from tables.errors import exit_on
from tables.job import JobT
from tables.owner import Owner
from tables.reader import OutOfRange, Reader
from tables.replica import Replica
from tables.transactions import Transactions

if TYPE_CHECKING:
    from tables.table import Table

log = logging.getLogger("cardwatch")

RETRY_SECONDS = 1.0
STANDBY_POLL_SECONDS = 1.0
INTERRUPT_SECONDS = 60.0
HANGING_SECONDS = 5.0  # after the fence no transaction should be open at all


class Shard(Generic[JobT]):
    def __init__(self, table: "Table[JobT]", partition: int, active: bool) -> None:
        self.table, self.partition, self.active = table, partition, active
        self.replica: Replica | None = None
        self.owner: Owner[JobT] | None = None  # set while it is processing
        self.progressed_at = monotonic()
        self._changelog = TopicPartition(table.changelog_topic_name, partition)
        self.name = f"{table.name}-{partition}"
        self._path = table.app.conf.tabledir / self.name
        self._stopping = False
        self._interrupted_at = monotonic()
        self._task = asyncio.create_task(self._run())
        self._watchdog = asyncio.create_task(self._watch())

    async def stop(self) -> None:
        """Stop with no checkpoint: the next owner does the last seconds' work again, and may have begun already."""
        self._stopping = True
        self._watchdog.cancel()
        while self._task.cancel():  # again and again: aiokafka swallows one that comes while a client is closing
            await asyncio.wait([self._task], timeout=RETRY_SECONDS / 2)

    async def _watch(self) -> None:
        """Interrupt a wait that has outlasted every timeout, as aiokafka has some that an outage can leave hanging."""
        while True:
            await asyncio.sleep(INTERRUPT_SECONDS / 4)
            if monotonic() - max(self.progressed_at, self._interrupted_at) > INTERRUPT_SECONDS:
                self._interrupted_at = monotonic()
                self._task.cancel()

    async def _run(self) -> None:
        while True:
            try:
                async with AsyncExitStack() as resources:
                    await self._serve(resources)
            except DiskError as error:
                log.warning("%s: restoring from the changelog, as the disk is no use: %s", self.name, error)
                disk.wipe(self._path)
                self.table.failures += 1
            except (KafkaError, OSError, OutOfRange) as error:
                log.warning("%s: will start again from the last checkpoint, after %r", self.name, error)
                self.table.failures += 1
            except asyncio.CancelledError:
                if self._stopping:
                    raise
                # By the watchdog, or within something that it awaited. Neither is progress, for the liveness check.
                log.warning("%s: will start again from the last checkpoint, after a cancellation", self.name)
                self.table.failures += 1
                await asyncio.sleep(RETRY_SECONDS)
                continue
            except Exception as error:
                exit_on(error)
            self.progressed_at = monotonic()
            await asyncio.sleep(RETRY_SECONDS)

    async def _serve(self, resources: AsyncExitStack) -> None:
        table = self.table
        replica = self.replica = Replica(self._changelog, self._path)
        resources.callback(self._close, replica)
        reader = Reader(table.kafka_options)
        resources.push_async_callback(reader.close)
        await reader.start()
        if not self.active:
            await replica.resume(reader)
            await self._stand_by(replica, reader)
        transactions = Transactions(table.kafka_options, table.app.conf.id, self._changelog)
        resources.callback(transactions.close)
        # Fence first: the end of the changelog is final only once no earlier owner can add to it.
        await transactions.fence()
        await replica.resume(reader)
        replica.cache.warm(table.budget_bytes() * 3 // 4)
        self.progressed_at = monotonic()
        while await self._follow(replica, reader, table.budget_bytes()):
            if monotonic() - self.progressed_at > HANGING_SECONDS:
                await transactions.abort_hanging()
                raise KafkaError("a transaction was left hanging on the changelog")
        replica.check_whole()
        job = table.new_job(self.partition, replica.cache, replica.checkpoint.job)
        resources.callback(job.close)
        owner = self.owner = Owner(job, replica, reader, transactions, table.deliver, table.trim)
        while True:
            await owner.turn(table.fetch_bytes(), table.budget_bytes())
            self.progressed_at = monotonic()

    async def _stand_by(self, replica: Replica, reader: Reader) -> None:
        while True:
            budget_bytes = self.table.budget_bytes()
            if not await self._follow(replica, reader, budget_bytes):
                if replica.flush_is_due():  # the end of a changelog is the end of a transaction
                    replica.flush(budget_bytes)
                await asyncio.sleep(STANDBY_POLL_SECONDS)

    async def _follow(self, replica: Replica, reader: Reader, budget_bytes: int) -> bool:
        """Apply one fetch of the changelog, and say whether there is more."""
        try:
            (fetched,) = await reader.fetch({self._changelog: replica.next_offset}, self.table.fetch_bytes(), 0.02)
        except OutOfRange as error:
            raise DiskError(str(error)) from None
        if not self.active or fetched.records.next_offset > replica.next_offset:
            self.progressed_at = monotonic()  # not while a restore waits on a transaction that never ends
        replica.follow(fetched, budget_bytes)
        return replica.remaining > 0 if self.active else not fetched.at_end

    def _close(self, replica: Replica) -> None:
        self.replica = self.owner = None
        with suppress(DiskError):
            replica.cache.disk.close()
