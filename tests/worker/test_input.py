"""Source topics whose offsets are not one record each."""

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.cluster import Follower, wait_for
from tests.worker.feed import CARDS, Feed


def wait_until_no_lag(feed):
    wait_for(lambda: feed.group_offsets(feed.transactions) == feed.end_offsets(feed.transactions), what="no lag")


def test_only_committed_input_counts_and_markers_and_tombstones_leave_no_lag(feed, new_worker):
    feed.producer = feed.new_producer(transactional_id=feed.name, retry_backoff_ms=5)
    feed.producer.init_transactions(60)

    def transact(commit):
        feed.producer.begin_transaction()
        ids = feed.pay_all(1)
        if commit:
            feed.delete(ids[0])
            feed.producer.commit_transaction(60)
        else:
            feed.producer.abort_transaction(60)
            feed.payments = {id_: payment for id_, payment in feed.payments.items() if id_ not in ids}

    for commit in [True, False, False, True, True, False] * 2:
        transact(commit)
    new_worker(feed.environ, fetch_bytes=2500).start()  # so that fetches end inside transactions
    feed.wait_until_exact()
    for commit in False, True, False:
        transact(commit)

    wait_until_no_lag(feed)
    feed.wait_until_exact()


def test_compacted_input_is_read_across_its_gaps(kafka, unique_name, new_worker):
    feed = Feed(kafka.address, unique_name)
    eager = ConfigEntry("log.cleaner.backoff.ms", "200", incremental_operation=AlterConfigOpType.SET)
    feed.admin.incremental_alter_configs([ConfigResource("broker", "1", incremental_configs=[eager])])
    feed.create(feed.transactions, {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    for card in CARDS:
        feed.pay(card, partition=0)
        for _ in range(3):
            del feed.payments[feed.pay(card, partition=0, key="doomed")]
        feed.flush()
    feed.pay(CARDS[0], partition=0, key="doomed")

    def is_compacted():
        feed.pay(CARDS[1], partition=0)  # the newest segment is never compacted
        feed.flush()
        with Follower(feed.broker, feed.transactions) as source:
            return len(source.read_to_end()) == len(feed.payments)

    wait_for(is_compacted, what="compaction")
    new_worker(feed.environ).start()

    feed.wait_until_exact()
    wait_until_no_lag(feed)


@pytest.mark.parametrize("times", [0, 2], ids=["empty so far", "in use"])
def test_input_lost_to_retention_stops_the_worker(feed, worker, times):
    feed.pay_all(times)
    worker.start().wait_until_ready()
    wait_until_no_lag(feed)
    worker.process.stop()
    read = feed.group_offsets(feed.transactions)
    feed.pay_all()
    feed.delete_before(feed.transactions, [offset + 1 for offset in read])

    ending = worker.start().wait_for_exit()

    assert "exited with status 1" in ending
    assert "records were lost to retention" in ending
    assert feed.group_offsets(feed.transactions) == read
