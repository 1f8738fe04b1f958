"""What an agent gives a table partition, and gets from it."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

from aiokafka import TopicPartition

from tables.reader import Fetched


class Message(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]] | None = None
    timestamp_ms: int | None = None
    partition: int | None = None


def input_name(tp: TopicPartition) -> str:
    """Name a partition in a checkpoint."""
    return f"{tp.topic}/{tp.partition}"


class Job(ABC):
    """The work on one table partition. It lasts from a restore until the partition is lost or a checkpoint fails."""

    owns_inputs = False  # whether input is deleted once it is checkpointed
    on_backlog = False  # whether the last batch was of records that had been waiting
    began_us = 0  # the commit time of the first change that this job took
    gathers = False  # whether, on a backlog, it is worth waiting for a full fetch

    @abstractmethod
    def inputs(self) -> list[TopicPartition]: ...

    async def finish_turn(self) -> None:  # noqa: B027
        """Follow the batches of one fetch with whatever needs waiting for."""

    async def before_checkpoint(self) -> None:  # noqa: B027
        """Do what must be done before the batches' offsets may be checkpointed."""

    @abstractmethod
    def wants_checkpoint(self, waited_seconds: float) -> bool:
        """Say whether output is waiting that should not wait for the next regular checkpoint."""

    @abstractmethod
    def take_output(self) -> list[Message]:
        """Return the messages to publish in the same transaction as the state."""

    @abstractmethod
    def save(self) -> dict[str, Any]:
        """Return what the next job on this partition needs besides the table."""

    @abstractmethod
    def on_checkpoint(self) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Let go of whatever the job opened."""

    @abstractmethod
    def clock_us(self) -> int: ...

    @abstractmethod
    def retention_us(self) -> int: ...

    @abstractmethod
    def prune(self, key: bytes, value: bytes, clock_us: int) -> bytes:
        """Return a value without what may be forgotten at that time."""


JobT = TypeVar("JobT", bound=Job)


@dataclass
class Batch(Generic[JobT]):
    """One fetch from one input partition. Its offset moves only after a `with` block on it has ended well."""

    job: JobT
    fetched: Fetched
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: Exception | None, traceback: object) -> bool:
        """Hand an error to the partition, which knows whether to retry or to exit. Faust would skip the batch."""
        if error is None:
            self.done.set_result(None)
        else:
            self.done.set_exception(error)
        return True
