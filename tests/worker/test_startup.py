"""What a worker waits for, and what it refuses to start on."""

from confluent_kafka.admin import NewPartitions

from app.sandbox import Kafka
from tests.cluster import Follower, wait_for
from tests.worker.feed import CARDS, Feed


def test_it_waits_for_kafka_then_for_the_topic_and_reads_a_blacklist_that_appears_later(new_worker, unique_name):
    kafka = Kafka()
    feed = Feed(kafka.address, unique_name)
    worker = new_worker(feed.environ).start()
    worker.wait_for_log(f"Waiting for Kafka at {kafka.address} (CARDWATCH_BROKER)")
    assert (worker.request("/healthz")[0], worker.request("/readyz")[0]) == (200, 503)

    with kafka:
        feed.admin.list_topics(timeout=180)  # a broker opens its port some time before it serves
        worker.wait_for_log(f"Waiting for the topic {feed.transactions} (CARDWATCH_TRANSACTIONS_TOPIC)")
        assert worker.request("/readyz")[0] == 503
        feed.create(feed.transactions).pay_all(1)
        feed.wait_until_exact()

        feed.create(feed.settings.blacklist_topic).block(CARDS[0])
        feed.flush()
        with Follower(feed.broker, feed.settings.alerts_topic) as alerts:
            (alert,) = wait_for(alerts.alerts).values()
    assert (alert["card_id"], alert["blacklist_reason"]) == (CARDS[0], "stolen")


def test_a_changed_partition_count_is_refused_with_the_steps_to_take(feed, worker, new_worker):
    feed.pay_all()
    worker.start()
    feed.wait_until_exact()

    ending = new_worker(feed.environ | {"CARDWATCH_PARTITIONS": "3"}).start().wait_for_exit()
    assert "exited with status 1" in ending
    assert "has 2 partitions, but CARDWATCH_PARTITIONS is 3" in ending
    assert "set it back" in ending

    wait_for(lambda: feed.group_offsets(feed.transactions) == feed.end_offsets(feed.transactions))
    feed.admin.create_partitions([NewPartitions(feed.transactions, 3)])[feed.transactions].result(60)
    for ending in worker.wait_for_exit(), worker.start().wait_for_exit():
        assert "exited with status 1" in ending
    assert worker.log.read_text().count("had 2 partitions and now has 3") == 2


def test_pointing_a_deployment_at_another_topic_is_refused(feed, worker, new_worker):
    feed.pay_all()
    worker.start()
    wait_for(lambda: feed.group_offsets(feed.transactions) == feed.end_offsets(feed.transactions))
    worker.process.stop()
    feed.create(other := f"{feed.transactions}.other")

    ending = new_worker(feed.environ | {"CARDWATCH_TRANSACTIONS_TOPIC": other}).start().wait_for_exit()

    assert f"has been reading {feed.transactions}, which no setting names now" in ending
