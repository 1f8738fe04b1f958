"""What must be there before the worker joins its group: Kafka, our topics and the transactions topic."""

import asyncio
import logging
from typing import Any

from aiokafka.errors import KafkaError
from mode import Service

from agents.topics import Directory
from app.kafka_failures import find_failure
from fraud.decoding.decoder import TRANSACTIONS
from tables.errors import Refusal, exit_on

log = logging.getLogger("cardwatch")

POLL_SECONDS = 1.0


class Startup(Service):
    """Waits for them, and then goes on watching for the other source topics."""

    def __init__(self, directory: Directory, broker: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._directory, self._broker = directory, broker
        self._connected = False
        self.waiting_for = ""

    async def on_start(self) -> None:
        while not self.should_stop and (waiting_for := await self._prepare()):
            if waiting_for != self.waiting_for:
                self.waiting_for = waiting_for
                log.warning("Waiting for %s", waiting_for)
            await self.sleep(POLL_SECONDS / 2)
        self.waiting_for = ""

    async def on_stop(self) -> None:
        if self._connected:
            await self._directory.close()

    @Service.task
    async def _watch_sources(self) -> None:
        while not self.should_stop:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self._directory.refresh()
            except (KafkaError, OSError) as error:
                log.debug("Cannot look up the source topics: %r", error)

    async def _prepare(self) -> str:
        """Return what is missing, if anything."""
        directory = self._directory
        try:
            if not self._connected:
                await directory.connect()
                self._connected = True
            await directory.create_missing()
            await directory.refresh()
        except Refusal as refusal:
            exit_on(refusal)
        except (KafkaError, OSError) as error:
            if failure := await find_failure(directory.kafka_options):
                if failure.is_final:
                    exit_on(Refusal(failure.reason))
                return f"a connection, as {failure.reason}"
            return f"Kafka at {self._broker} (CARDWATCH_BROKER): {error}"
        if not directory.source_partitions[TRANSACTIONS]:
            topic = directory.topics.sources[TRANSACTIONS]
            return f"the topic {topic} (CARDWATCH_TRANSACTIONS_TOPIC), which Debezium creates with its first row"
        return ""
