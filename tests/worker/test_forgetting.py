"""What is forgotten, and what must not be yet."""

import pytest

from tests.cluster import Follower, wait_for
from tests.worker.feed import CARDS, DAY, EPOCH, PARTITIONS


def wait_until_swept(worker, at):
    def is_swept():
        shards = worker.shards().values()
        swept = [
            shard["owning"] and shard["base_offset"] and shard["swept_us"] >= (EPOCH + at) * 1e6 for shard in shards
        ]
        return sum(map(bool, swept)) == 2 * PARTITIONS

    wait_for(is_swept, what="the sweeps")


def total(worker, fact):
    return sum(shard[fact] for shard in worker.shards(contents=True).values())


@pytest.mark.parametrize("heard_from", [False, True], ids=["never heard from", "last heard at its end"])
def test_months_of_backlog_lose_no_history_while_one_partition_is_not_being_read(feed, new_worker, heard_from):
    worker = new_worker(feed.environ, fetch_bytes=20_000)
    feed.producer = feed.new_producer(batch_num_messages=40)
    if heard_from:
        feed.pay_all()
        worker.start()
        feed.wait_until_exact()
        worker.process.stop()
    # Each payment's twin is in the other partition.
    backlog = [feed.pay(card, day * DAY, half) for day in range(1, 91) for card in CARDS for half in range(PARTITIONS)]
    feed.flush()

    worker.set_trap("fenced", "hold", "routes").start()
    with Follower(feed.broker, feed.verdicts_topic) as verdicts:
        wait_for(lambda: sum(id_ >= backlog[0] for _, id_ in verdicts.alerts()) == len(backlog) // 2)
    assert all(shard["clock_us"] < (EPOCH + DAY) * 1e6 for name, shard in worker.shards().items() if "cards" in name)
    worker.release()

    feed.wait_until_exact()
    wait_until_swept(worker, 88 * DAY)


def test_a_backlog_that_is_read_before_the_clock_first_moves_is_swept(feed, new_worker):
    for day in 0, 3:
        for card in CARDS * PARTITIONS:
            feed.pay(card, day * DAY)
    feed.flush()

    wait_until_swept(new_worker(feed.environ).start(), 3 * DAY)


def test_state_disk_and_changelog_level_off_then_shrink_and_restore_exactly(feed, new_worker):
    worker = new_worker(feed.environ, {"tables.owner.TRIM_SECONDS": 0.2, "tables.sweep._STEP_KEYS": 50}).start()

    def live_a_day(day, cards):
        for number in range(cards):
            feed.pay(f"card-{day}-{number}", day * DAY)
        feed.flush()

    def changelog_bytes():
        with Follower(feed.broker, feed.changelog) as changelog:
            return sum(len(message.value()) for message in changelog.read_to_end())

    live_a_day(0, 300)
    feed.wait_until_exact()
    wait_for(lambda: total(worker, "disk_bytes") == total(worker, "bytes"))
    one_day_bytes = total(worker, "bytes")
    # Three days apart, so that each sweep leaves one day's cards. Thirteen days' worth is written.
    for day in range(3, 37, 3):
        if day == 18:  # what is restored must be forgotten too
            worker.process.stop()
            worker.wipe_disk()
            worker.start()
        live_a_day(day, 300)
        wait_until_swept(worker, day * DAY)
        assert total(worker, "bytes") < 1.2 * one_day_bytes
    wait_for(lambda: changelog_bytes() < 3 * one_day_bytes, what="the changelog to level off")
    wait_for(lambda: total(worker, "file_bytes") < 8 * one_day_bytes, what="the files to level off")

    live_a_day(39, 10)
    wait_until_swept(worker, 39 * DAY)
    wait_for(lambda: total(worker, "disk_bytes") == total(worker, "bytes") < one_day_bytes / 10, what="the disk")
    wait_for(lambda: changelog_bytes() < one_day_bytes / 2, what="the changelog to shrink")
    wait_for(lambda: feed.first_offsets(feed.changes) == feed.end_offsets(feed.changes), what="the changes to go")

    before = {name: shard["digest"] for name, shard in worker.shards(contents=True).items()}
    worker.process.stop()
    worker.wipe_disk()
    worker.start().wait_until_ready()
    assert {name: shard["digest"] for name, shard in worker.shards(contents=True).items()} == before
    live_a_day(39, 10)
    feed.wait_until_exact()
