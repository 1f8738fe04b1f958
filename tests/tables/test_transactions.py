import asyncio

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from confluent_kafka.admin import AdminClient, NewTopic

from tables.transactions import Transactions


def test_whatever_a_fenced_producer_is_asked_fails_as_a_kafka_error(kafka, unique_name):
    admin = AdminClient({"bootstrap.servers": kafka.address})
    admin.create_topics([NewTopic(unique_name, 1)])[unique_name].result()

    async def run():
        old, new = (
            Transactions({"bootstrap_servers": kafka.address}, unique_name, TopicPartition(unique_name, 0))
            for _ in range(2)
        )
        await old.fence()
        await new.fence()
        for _ in range(2):  # the second finds the producer broken already
            with pytest.raises(KafkaError):
                await old.commit([], [b"splices"], b"checkpoint", {})
        assert await new.commit([], [b"splices"], b"checkpoint", {}) == 1
        old.close()
        new.close()
        await asyncio.sleep(0.2)

    asyncio.run(run())
