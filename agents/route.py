"""The route agent: decodes the source topics once, and forwards each change to the partition of its card.

Partition n of the routes table serves partition n, n + N, ... of every source. Packets are acknowledged before their
source offset is checkpointed, so a crash repeats some, and the score agent drops those by their offsets.
"""

import asyncio
import logging
from time import monotonic
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from faust import StreamT

from agents.context import Context
from agents.forwarding import Forwarder
from fraud.decoding.dead_letters import dead_letter
from fraud.decoding.decoder import TRANSACTIONS, Decoder, Unreadable
from fraud.packets import Packer, Progress
from fraud.router import Router, prune_index
from fraud.store import Store
from tables.errors import REBUILD, Refusal
from tables.job import Batch, Job, Message, input_name
from tables.reader import Fetched
from tables.records import Record
from tables.table import live
from tables.transactions import BATCH_BYTES, producing, stop_in_background

log = logging.getLogger("cardwatch")

REPORT_SECONDS = 5.0  # how often every scoring partition hears how far a source partition has been read
WARN_SECONDS = 60.0  # between log lines for one dead-letter reason
HOLD_BYTES = 768 * 1024  # of a backlog's changes, gathered so that even with many partitions the packets are large
LEAD_US = 60_000_000  # how far a backlog is read ahead of the one furthest behind
GIVE_WAY_SECONDS = 0.5  # but never for long, as that one may be stuck


async def route(batches: StreamT[Batch["RouteJob"]]) -> None:
    """Turn each source partition's records into packets of changes, and the unreadable ones into dead letters."""
    async for batch in live(batches):
        with batch:
            batch.job.forward(batch.fetched)


class RouteJob(Job):
    def __init__(self, context: Context, partition: int, store: Store, saved: dict[str, Any]) -> None:
        self._context, self._partition, self._store = context, partition, store
        self._saved: dict[str, list[int]] = saved.get("sources", {})
        self._transaction_partitions: int = saved.get("partitions", context.directory.source_partitions[TRANSACTIONS])
        self._forwarders: dict[TopicPartition, Forwarder] = {}
        self._reported_at: dict[TopicPartition, float] = {}
        self._output: list[Message] = []
        self._producer: AIOKafkaProducer | None = None
        if unnamed := {name.rpartition("/")[0] for name in self._saved} - set(context.topics.sources):
            raise Refusal(
                f"This deployment has been reading {min(unnamed)}, which no setting names now. Offsets in another "
                f"topic would be taken for repeats: set it back, or {REBUILD}."
            )

    def inputs(self) -> list[TopicPartition]:
        topics, counts = self._context.topics, self._context.directory.source_partitions
        if counts[TRANSACTIONS] != self._transaction_partitions:
            raise Refusal(
                f"{topics.sources[TRANSACTIONS]} had {self._transaction_partitions} partitions and now has "
                f"{counts[TRANSACTIONS]}, so a delete may no longer follow its insert. To go on, {REBUILD}."
            )
        return [
            TopicPartition(topic, partition)
            for topic, count in zip(topics.sources, counts, strict=True)
            for partition in range(self._partition, count, topics.partitions)
        ]

    def forward(self, fetched: Fetched) -> None:
        context, tp = self._context, fetched.tp
        forwarder = self._forwarder(tp)
        progress = forwarder.progress
        progress.partitions = context.directory.source_partitions
        caught_up = fetched.at_end and not progress.at_end
        report = caught_up or monotonic() - self._reported_at.get(tp, -REPORT_SECONDS) >= REPORT_SECONDS
        if report:
            self._reported_at[tp] = monotonic()
        forwarder.forward(fetched.records, context.rules, fetched.at_end)
        if report or fetched.at_end or forwarder.packer.held_bytes >= HOLD_BYTES:
            forwarder.end_round(report)
        self.began_us = self.began_us or forwarder.began_us
        for record, error in forwarder.unreadable:
            self._add_dead_letter(tp, record, error)

        if fetched.at_end:
            context.backlogs.pop(tp, None)
        else:
            context.backlogs[tp] = progress.newest_us
        context.pace.count(forwarder.routed)
        tally, source = context.tally, progress.source
        tally.records[source, "routed"] += forwarder.routed
        tally.records[source, "ignored"] += forwarder.ignored
        tally.records[source, "dead_letter"] += len(forwarder.unreadable)
        tally.last_commit_seconds[source] = max(tally.last_commit_seconds.get(source, 0), progress.newest_us / 1e6)

    async def finish_turn(self) -> None:
        await self._send_rounds()
        self.on_backlog = not all(forwarder.progress.at_end for forwarder in self._forwarders.values())
        await (self._give_way() if self.on_backlog else asyncio.sleep(self._context.pace.linger_seconds))

    async def before_checkpoint(self) -> None:
        for forwarder in self._forwarders.values():
            forwarder.end_round(False)
        await self._send_rounds()

    def wants_checkpoint(self, waited_seconds: float) -> bool:
        return bool(self._output)

    def take_output(self) -> list[Message]:
        output, self._output = self._output, []
        return output

    def save(self) -> dict[str, Any]:
        for tp, forwarder in self._forwarders.items():
            self._saved[input_name(tp)] = [forwarder.router.newest_position, forwarder.progress.newest_us]
        return {"partitions": self._transaction_partitions, "sources": self._saved}

    def on_checkpoint(self) -> None:
        self._context.tally.checkpoints["routes"] += 1

    def close(self) -> None:
        for tp in self._forwarders:
            self._context.backlogs.pop(tp, None)
        if self._producer:
            stop_in_background(self._producer)

    def clock_us(self) -> int:
        """Return how far the transactions have been read. All changes to one id come through one partition."""
        ours = [f.progress for f in self._forwarders.values() if f.progress.source == TRANSACTIONS]
        if len(ours) < len(range(self._partition, self._transaction_partitions, self._context.topics.partitions)):
            return 0
        newest_us = max((progress.newest_us for progress in ours), default=0)
        return min((progress.newest_us for progress in ours if not progress.at_end), default=newest_us)

    def retention_us(self) -> int:
        return self._context.rules.retention_us

    def prune(self, key: bytes, value: bytes, clock_us: int) -> bytes:
        return prune_index(value, clock_us - self.retention_us())

    def _forwarder(self, tp: TopicPartition) -> Forwarder:
        context = self._context
        if tp not in self._forwarders:
            source, router = context.topics.sources.index(tp.topic), Router(self._store)
            router.newest_position, newest_us = self._saved.get(input_name(tp), (0, 0))
            progress = Progress(source, tp.partition, [], 0, newest_us, False)
            packer = Packer(context.topics.partitions)
            self._forwarders[tp] = Forwarder(Decoder(source, context.options), router, packer, progress)
        forwarder = self._forwarders[tp]
        if forwarder.decoder.options is not context.options:
            forwarder.decoder = Decoder(forwarder.progress.source, context.options)
        return forwarder

    def _add_dead_letter(self, tp: TopicPartition, record: Record, error: Unreadable) -> None:
        context, topic = self._context, self._context.topics.dead_letters
        letter = dead_letter(tp.topic, tp.partition, record.offset, record.key, record.value, record.headers, error)
        key, value, headers = letter
        self._output.append(Message(topic, key, value, headers, record.timestamp if record.timestamp > 0 else None))
        context.tally.dead_letters[error.reason] += 1
        if monotonic() - context.warned_at.get(error.reason, -WARN_SECONDS) >= WARN_SECONDS:
            context.warned_at[error.reason] = monotonic()
            log.warning("%s[%d] at offset %d goes to %s: %s", tp.topic, tp.partition, record.offset, topic, error)

    async def _send_rounds(self) -> None:
        topic = self._context.topics.changes
        for forwarder in self._forwarders.values():
            rounds, forwarder.rounds = forwarder.rounds, []
            for packets in rounds:
                if self._output:
                    # With a dead letter waiting, the packets join its transaction. Else, after a crash and a fix, the
                    # record would get no letter, and its change would be dropped as one that had been passed already.
                    self._output += [Message(topic, None, packet, partition=to) for to, packet in packets.items()]
                elif packets:
                    await self._send(topic, packets)

    async def _send(self, topic: str, packets: dict[int, bytes]) -> None:
        async with producing():
            if self._producer is None:
                self._producer = AIOKafkaProducer(**self._context.kafka_options, acks="all", max_batch_size=BATCH_BYTES)
                await self._producer.start()
            sent = [await self._producer.send(topic, packet, partition=to) for to, packet in packets.items()]
            await asyncio.gather(*sent)

    async def _give_way(self) -> None:
        """Let the backlog that is furthest behind catch up, which keeps short-lived verdicts rare."""
        backlogs, deadline = self._context.backlogs, monotonic() + GIVE_WAY_SECONDS
        ours = [backlogs[tp] for tp in self._forwarders if tp in backlogs]
        while ours and min(backlogs.values()) < min(ours) - LEAD_US and monotonic() < deadline:
            await asyncio.sleep(0.01)
