"""Restores from a changelog or a disk that is not what the last owner left."""

import asyncio
import shutil

import pytest
from aiokafka import AIOKafkaProducer

from app.sandbox import Kafka
from tests.cluster import wait_for
from tests.worker.feed import Feed


@pytest.fixture
def stopped(feed, new_worker):
    """A worker that has scored in several checkpoints, and whose disk has them all."""
    worker = new_worker(feed.environ, {"tables.owner.TRIM_SECONDS": 0.2}).start()
    for _ in range(2):
        feed.pay_all()
        feed.wait_until_exact()
    wait_for(lambda: all(shard["disk_bytes"] == shard["bytes"] for shard in worker.shards(contents=True).values()))
    worker.process.stop()
    return worker


def assert_refuses(worker):
    ending = worker.wait_for_exit()
    assert "exited with status 1" in ending
    assert "Records that the state needs were deleted" in ending.splitlines()[-1]


def test_an_emptied_changelog_is_refused_with_a_disk_and_without(feed, stopped):
    feed.delete_before(feed.changelog, feed.end_offsets(feed.changelog))

    assert_refuses(stopped.start())
    assert list(stopped.datadir.rglob("cards-*/*.sst"))
    stopped.wipe_disk()
    assert_refuses(stopped.start())


def test_a_changelog_without_its_head_is_written_again_from_the_disk(feed, stopped):
    feed.delete_before(feed.changelog, [1, 1])

    stopped.start()
    wait_for(lambda: min(feed.first_offsets(feed.changelog)) > 1, what="the sweep and the trim")
    stopped.process.stop()
    stopped.wipe_disk()
    stopped.start()
    feed.pay_all()

    feed.wait_until_exact()


def test_a_changelog_that_loses_its_head_during_a_restore_is_refused(feed, stopped, new_worker):
    restorer = new_worker(feed.environ, fetch_bytes=1).set_trap("restoring", "hold").start()
    restorer.wait_until_trapped()
    feed.delete_before(feed.changelog, [end - 2 for end in feed.end_offsets(feed.changelog)])
    restorer.release()

    assert_refuses(restorer)


def test_a_disk_from_another_deployment_is_not_used(feed, stopped, new_worker):
    other = Feed(feed.broker, f"{feed.name}_other")
    other.create(other.transactions)
    worker = new_worker(other.environ).start()
    for _ in range(3):
        other.pay_all(1)
        other.wait_until_exact()
    worker.process.stop()
    worker.wipe_disk()
    shutil.copytree(stopped.datadir, worker.datadir)

    worker.start()
    other.pay_all(1)

    other.wait_until_exact()
    assert "the disk is no use" in worker.log.read_text()


def test_a_transaction_that_the_broker_left_hanging_is_aborted(unique_name, new_worker):
    async def write_unknown_to_the_coordinator(feed):
        async with AIOKafkaProducer(bootstrap_servers=feed.broker, transactional_id=f"{feed.changelog}-0") as producer:
            await producer.begin_transaction()
            producer._txn_manager.maybe_add_partition_to_txn = lambda partition: None
            await producer.send_and_wait(feed.changelog, b"never committed", b"splices/1", 0)

    with Kafka(properties={"transaction.partition.verification.enable": "false"}) as kafka:
        feed = Feed(kafka.address, unique_name)
        feed.create(feed.transactions)
        feed.pay_all()
        worker = new_worker(feed.environ, {"tables.shard.HANGING_SECONDS": 1}).start()
        feed.wait_until_exact()
        worker.process.stop()
        asyncio.run(write_unknown_to_the_coordinator(feed))

        feed.pay_all()
        worker.start().wait_for_log("left hanging")

        feed.wait_until_exact()
        worker.process.kill()
