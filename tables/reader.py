"""Reads committed records from given partitions at given offsets, one fetch at a time.

Nothing is fetched ahead and no position is kept here, so there is no queue for a rebalance to clear and no offset
that could move before its records are processed.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.errors import KafkaError, LeaderNotAvailableError, OffsetOutOfRangeError, for_code
from aiokafka.protocol.offset import OffsetRequest

from tables.frames import Frames, InPlaceFetch
from tables.records import Records

_READ_COMMITTED = 1
_EARLIEST = -2
_METADATA_SECONDS = 30


class OutOfRange(Exception):
    """The partition does not hold that offset."""

    def __init__(self, tp: TopicPartition, offset: int) -> None:
        super().__init__(f"{tp.topic}[{tp.partition}] does not hold offset {offset}")


@dataclass(frozen=True)
class Fetched:
    tp: TopicPartition
    records: Records
    stable_offset: int  # the end, as far as it is committed
    end_offset: int

    @property
    def at_end(self) -> bool:
        return self.records.next_offset >= self.stable_offset


class Reader:
    def __init__(self, kafka_options: dict[str, Any]) -> None:
        self._client = AIOKafkaClient(**kafka_options)
        self._fetches: dict[int, tuple[list[TopicPartition], asyncio.Task[list[Fetched]]]] = {}  # by broker

    async def start(self) -> None:
        await self._client.bootstrap()
        if not self._client.cluster.brokers():
            raise KafkaError("the cluster names no broker yet")

    async def close(self) -> None:
        for _, fetch in self._fetches.values():
            if not fetch.cancel() and not fetch.cancelled():
                fetch.exception()
        await self._client.close()

    async def first_offset(self, tp: TopicPartition) -> int:
        request = OffsetRequest(-1, _READ_COMMITTED, [(tp.topic, [(tp.partition, _EARLIEST)])])
        response = await self._client.send(await self._leader(tp), request)
        _, error_code, _, offset, *_ = response.topics[0][1][0]
        if error_code:
            raise for_code(error_code)(tp)
        return int(offset)

    async def fetch(
        self, offsets: dict[TopicPartition, int], max_bytes: int, wait_seconds: float, min_bytes: int = 1
    ) -> list[Fetched]:
        """Return what the first broker to answer has. Fetches from other brokers go on until the next call."""
        busy = {tp for tps, _ in self._fetches.values() for tp in tps}
        by_leader: dict[int, dict[TopicPartition, int]] = defaultdict(dict)
        for tp, offset in offsets.items():
            if tp not in busy:
                by_leader[await self._leader(tp)][tp] = offset
        limits = max_bytes, wait_seconds, min_bytes
        if len(by_leader) == 1 and not self._fetches:
            leader, wanted = by_leader.popitem()
            return await self._fetch_from(leader, wanted, *limits)
        for leader in by_leader.keys() - self._fetches.keys():
            fetch = asyncio.create_task(self._fetch_from(leader, by_leader[leader], *limits))
            self._fetches[leader] = list(by_leader[leader]), fetch
        if not self._fetches:
            await asyncio.sleep(wait_seconds)
            return []
        await asyncio.wait([fetch for _, fetch in self._fetches.values()], return_when=asyncio.FIRST_COMPLETED)
        answered = [leader for leader, (_, fetch) in self._fetches.items() if fetch.done()]
        return [fetched for leader in answered for fetched in self._fetches.pop(leader)[1].result()]

    async def _fetch_from(
        self, leader: int, offsets: dict[TopicPartition, int], max_bytes: int, wait_seconds: float, min_bytes: int
    ) -> list[Fetched]:
        topics = defaultdict(list)
        for tp, offset in offsets.items():
            topics[tp.topic].append((tp.partition, offset, max_bytes))
        request = InPlaceFetch(
            int(wait_seconds * 1000), min_bytes, max_bytes * len(offsets), _READ_COMMITTED, list(topics.items())
        )
        Frames.take_over(self._client._conns.get((leader, ConnectionGroup.DEFAULT)))
        response = await self._client.send(leader, request)
        if not response.topics:
            raise KafkaError("the broker refused a fetch")
        fetched = []
        for topic, partitions in response.topics:
            for partition, error_code, end_offset, stable_offset, _, aborted, *_, (frame, start, stop) in partitions:
                tp = TopicPartition(topic, partition)
                if error_code == OffsetOutOfRangeError.errno:
                    raise OutOfRange(tp, offsets[tp])
                if error_code:
                    raise for_code(error_code)(tp)
                records = Records(frame, start, stop, offsets[tp], aborted or [])
                fetched.append(Fetched(tp, records, stable_offset, end_offset))
        return fetched

    async def _leader(self, tp: TopicPartition) -> int:
        if self._client.cluster.leader_for_partition(tp) in (None, -1):
            async with asyncio.timeout(_METADATA_SECONDS):  # aiokafka waits for ever if its updater has died
                await self._client.add_topic(tp.topic)
                await self._client.force_metadata_update()
        leader: int | None = self._client.cluster.leader_for_partition(tp)
        if leader is None or leader == -1:
            raise LeaderNotAvailableError(tp)
        return leader
