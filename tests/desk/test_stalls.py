"""The desk notices a call to Kafka that never returns, whichever it is."""

import asyncio
from unittest.mock import AsyncMock, MagicMock

import pytest
from aiokafka import TopicPartition

from app.desk import consumer
from app.settings import Settings


@pytest.mark.parametrize("call", ["topics", "getmany", "commit"])
def test_a_call_that_hangs_is_reported(monkeypatch, call):
    monkeypatch.setattr(consumer, "STALL_SECONDS", 0)
    monkeypatch.setattr(consumer, "writing", MagicMock())
    consumer.writing.return_value.__aenter__.return_value = MagicMock(cursor=AsyncMock)
    monkeypatch.setattr(consumer, "file_records", AsyncMock(return_value=0))
    reading = consumer.AlertReader(None, Settings(), None)
    topic = reading.settings.alerts_topic
    client = AsyncMock(subscribe=MagicMock())
    client.topics.return_value = {topic}
    client.getmany.return_value = {TopicPartition(topic, 0): [MagicMock(offset=0)]}
    setattr(client, call, lambda *_, **__: asyncio.Future())

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(reading._read(client), 0.2))

    assert reading.problem == "Kafka does not answer"
