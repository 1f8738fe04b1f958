"""The score agent: applies each partition's changes to its cards, and publishes the verdicts that moved."""

from time import time
from typing import Any

from aiokafka import TopicPartition
from faust import StreamT

from agents.context import Context
from fraud.clock import Clock
from fraud.lookups import Lookups
from fraud.packets import changes_from, commit_at, read_progress
from fraud.rules.ruleset import severity
from fraud.scorer import Scorer, Verdict
from fraud.store import Store
from tables.job import Batch, Job, Message
from tables.reader import Fetched
from tables.table import live

BACKLOG_SECONDS = 1.0  # how long an alert from a backlog may wait for others to share its transaction
MAX_WAITING = 5000  # verdicts


async def score(batches: StreamT[Batch["ScoreJob"]]) -> None:
    """Apply each partition's changes to its cards. The verdicts wait for the partition's next checkpoint."""
    async for batch in live(batches):
        with batch:
            batch.job.apply(batch.job.unpack(batch.fetched))


class ScoreJob(Job):
    owns_inputs = True
    gathers = True  # the more rows of a card come together, the fewer times its history is read

    def __init__(self, context: Context, partition: int, store: Store, saved: dict[str, Any]) -> None:
        self._context, self._input = context, TopicPartition(context.topics.changes, partition)
        self.scorer = Scorer(store, every_verdict=bool(context.topics.verdicts))
        self.scorer.forgotten_us = saved.get("forgotten_us", self.scorer.forgotten_us)
        self._clock = Clock.load(saved.get("clock", {}))
        self._waiting: dict[bytes, Verdict] = {}
        self._published: list[Verdict] = []

    def inputs(self) -> list[TopicPartition]:
        return [self._input]

    def unpack(self, fetched: Fetched) -> bytes:
        """Return the changes that have not been seen before."""
        changes, at_end = [], {}
        for record in fetched.records:
            progress = read_progress(record.value)
            changes.append(changes_from(record.value, self._clock.report(progress)))
            at_end[progress.source, progress.partition] = progress.at_end
        self.on_backlog = not (fetched.at_end and all(at_end.values()))
        return b"".join(changes)

    def apply(self, changes: bytes) -> None:
        if changes:
            self.began_us = self.began_us or commit_at(changes, 0)
            for verdict in self.scorer.apply_packed(changes, self._context.rules):
                unpublished = self._waiting.pop(verdict.key, None)
                if unpublished is None or verdict.replace(unpublished):
                    self._waiting[verdict.key] = verdict
        self._clock.advance()

    def lookups(self) -> Lookups:
        return Lookups(self.scorer.store, self._context.rules, self._clock.newest_us)

    def wants_checkpoint(self, waited_seconds: float) -> bool:
        waiting = len(self._waiting)
        return waiting > 0 and (not self.on_backlog or waited_seconds >= BACKLOG_SECONDS or waiting >= MAX_WAITING)

    def take_output(self) -> list[Message]:
        topics = self._context.topics
        verdicts, self._waiting = self._waiting.values(), {}
        self._published = [verdict for verdict in verdicts if verdict.is_alert or verdict.was_alert]
        output = [Message(topics.alerts, v.key, v.value if v.is_alert else None) for v in self._published]
        if topics.verdicts:
            output += [Message(topics.verdicts, verdict.key, verdict.value) for verdict in verdicts]
        return output

    def save(self) -> dict[str, Any]:
        return {"clock": self._clock.save(), "forgotten_us": self.scorer.forgotten_us}

    def on_checkpoint(self) -> None:
        tally, rules, now = self._context.tally, self._context.rules, time()
        tally.checkpoints["cards"] += 1
        for verdict in self._published:
            if verdict.is_alert:
                tally.alerts[severity(verdict.score)] += 1
                tally.add_latency(now - int(verdict.cause_us) / 1e6)
            else:
                tally.withdrawals += 1
        scores, late = self.scorer.take_counts()
        tally.scores.update(scores)
        tally.late += late
        tally.hits.update(rules.take_hits())
        tally.unknown_currencies += rules.take_unknown_currencies()

    def clock_us(self) -> int:
        return self._clock.now_us

    def retention_us(self) -> int:
        return self._context.rules.retention_us

    def prune(self, key: bytes, value: bytes, clock_us: int) -> bytes:
        return self.scorer.prune(key, value, clock_us, self._context.rules)
