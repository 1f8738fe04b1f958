"""The loop of a table partition's owner: fence, restore, then fetch, process and checkpoint in strict turn.

Nothing else runs on the partition while a checkpoint is under way, so the cache then equals what is committed. After
any failure the owner is thrown away with all that it has in memory, and a new one starts from the changelog.
"""

import logging
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Generic

from aiokafka import TopicPartition

from tables.errors import REBUILD, Refusal
from tables.job import Batch, JobT, input_name
from tables.reader import OutOfRange, Reader
from tables.replica import Replica
from tables.sweep import Sweep
from tables.transactions import Transactions

log = logging.getLogger("cardwatch")

WAIT_SECONDS = 1.0
HURRY_SECONDS = 0.02
CHECKPOINT_SECONDS = 2.0
CHECKPOINT_BYTES = 8 << 20  # of splices; bounds a transaction, and the memory of whoever restores it
TRIM_SECONDS = 60.0
# A changelog that has grown by this much more than its table is swept whatever the clock says.
SLACK_BYTES = 256 << 20


class Owner(Generic[JobT]):
    def __init__(
        self,
        job: JobT,
        replica: Replica,
        reader: Reader,
        transactions: Transactions,
        deliver: Callable[[Batch[JobT]], Awaitable[None]],
        trim: Callable[[TopicPartition, int], None],
    ) -> None:
        self.job, self.replica = job, replica
        self.offsets: dict[TopicPartition, int] = {}
        self.lag: dict[TopicPartition, int] = {}
        self._first_ends: dict[TopicPartition, int] = {}  # where each input ended when it was first fetched
        self._reader, self._transactions, self._deliver, self._trim = reader, transactions, deliver, trim
        self._committed: dict[TopicPartition, int] = {}
        self._committed_at = self._group_told_at = self._trimmed_at = monotonic()
        self._sweep: Sweep | None = None
        self._logged_bytes = 0  # since the last sweep
        self._needless: dict[TopicPartition, int] = {}  # the offsets below which the next trim deletes

    @property
    def has_caught_up(self) -> bool:
        """Whether it has done again what the previous owner did after its last checkpoint."""
        return bool(self._first_ends) and all(self.offsets[tp] >= end for tp, end in self._first_ends.items())

    async def turn(self, fetch_bytes: int, budget_bytes: int) -> None:
        for tp in self.job.inputs():
            if tp not in self.offsets:  # and not committed, so that even an idle input has its start on record
                self.offsets[tp] = await self._start_offset(tp)
        gather = self.job.gathers and self.job.on_backlog
        try:
            fetches = await self._reader.fetch(
                self.offsets, fetch_bytes, self._wait(gather), fetch_bytes if gather else 1
            )
        except OutOfRange as error:
            await self.checkpoint()  # fails if we have been replaced: then the new owner has only trimmed its input
            raise Refusal(
                f"{error}, which is next to be scored: records were lost to retention, or the topic was replaced. "
                f"To go on, {REBUILD}."
            ) from None
        for fetched in fetches:
            batch = Batch(self.job, fetched)
            await self._deliver(batch)
            await batch.done
            self.offsets[fetched.tp] = fetched.records.next_offset
            self._first_ends.setdefault(fetched.tp, fetched.stable_offset)
            self.lag[fetched.tp] = max(0, fetched.end_offset - fetched.records.next_offset)
        await self.job.finish_turn()
        await self._maintain(budget_bytes)

    async def checkpoint(self) -> None:
        await self.job.before_checkpoint()
        replica, now = self.replica, monotonic()
        replica.checkpoint.offsets |= {input_name(tp): offset for tp, offset in self.offsets.items()}
        replica.checkpoint.job = self.job.save()
        self._logged_bytes += replica.cache.splice_bytes
        tell_group = now - self._group_told_at >= CHECKPOINT_SECONDS
        replica.checkpoint_offset = await self._transactions.commit(
            self.job.take_output(),
            replica.cache.take_splices(),
            replica.checkpoint.encode(),
            self.offsets if tell_group else {},
        )
        self._committed_at = now
        if tell_group:
            self._committed, self._group_told_at = dict(self.offsets), now
        self.job.on_checkpoint()

    def _wait(self, gather: bool) -> float:
        """Return how many seconds a fetch may wait for records."""
        if not gather:
            return HURRY_SECONDS if self._sweep or (self.offsets and not self._first_ends) else WAIT_SECONDS
        if self.job.wants_checkpoint(WAIT_SECONDS):
            return max(HURRY_SECONDS, self._committed_at + WAIT_SECONDS - monotonic())
        return WAIT_SECONDS

    async def _maintain(self, budget_bytes: int) -> None:
        replica, cache, now = self.replica, self.replica.cache, monotonic()
        swept = self._sweep if self._sweep and self._sweep.step() else None
        if swept:
            replica.checkpoint.base_offset, replica.checkpoint.swept_us = swept.base_offset, swept.began_us
            self._sweep, self._logged_bytes = None, 0
        begin_sweep = not self._sweep and self._sweep_is_due()
        flush = begin_sweep or cache.size_bytes > budget_bytes or replica.flush_is_due(self.job.on_backlog)
        uncommitted = self.offsets != self._committed or cache.splice_bytes
        regular = uncommitted and (flush or now - self._group_told_at >= CHECKPOINT_SECONDS)
        urgent = cache.splice_bytes > CHECKPOINT_BYTES or self.job.wants_checkpoint(now - self._committed_at)
        if regular or urgent or swept or begin_sweep:
            await self.checkpoint()
        # Kafka before disk: after a crash here the changelog catches the disk up; the other order would count twice.
        if flush or swept:
            replica.flush(budget_bytes)
        if begin_sweep:
            self._sweep = Sweep(replica, self.job)
        if now - self._trimmed_at >= TRIM_SECONDS:
            self._trim_late()

    def _trim_late(self) -> None:
        """Delete what was no longer needed a round ago.

        A standby that is a moment behind would otherwise have to start again from nothing. And if Kafka has lost the
        last commit's marker, the next abort undoes that commit, whose input is then needed again.
        """
        for tp, offset in self._needless.items():
            self._trim(tp, offset)
        self._needless = {self.replica.changelog: self.replica.checkpoint.base_offset}
        self._needless |= self._committed if self.job.owns_inputs else {}
        self._trimmed_at = monotonic()

    def _sweep_is_due(self) -> bool:
        replica, clock_us, period_us = self.replica, self.job.clock_us(), self.job.retention_us() // 2
        if clock_us and not replica.checkpoint.swept_us:
            # Nothing expires until two periods after the first change, which may be long before the clock first moves.
            replica.checkpoint.swept_us = min(clock_us, self.job.began_us or clock_us) + period_us
        return (
            clock_us - replica.checkpoint.swept_us >= period_us
            or replica.first_offset > replica.checkpoint.base_offset  # only the disk has the whole table
            or (self._logged_bytes > SLACK_BYTES and self._logged_bytes > 2 * replica.cache.disk.size_bytes())
        )

    async def _start_offset(self, tp: TopicPartition) -> int:
        saved = self.replica.checkpoint.offsets.get(input_name(tp))
        if saved is not None:
            return saved
        first = 0 if self.job.owns_inputs else await self._reader.first_offset(tp)
        if first:
            log.warning("%s[%d] begins at offset %d: earlier rows need a new snapshot", tp.topic, tp.partition, first)
        return first
