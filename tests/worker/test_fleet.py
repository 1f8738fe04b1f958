"""Several workers, of which one is lost."""

import re
import signal

from tests.cluster import Follower, wait_for
from tests.worker.feed import CARDS, DAY, PARTITIONS
from tests.worker.rig import share_everything


def digests(worker):
    return {name: shard.get("digest") for name, shard in worker.shards(contents=True).items()}


def test_a_standby_holds_every_key_and_a_listing_reaches_each_worker(feed, new_worker):
    feed.create(feed.settings.blacklist_topic)
    first, second = workers = [new_worker(feed.environ).start() for _ in range(2)]
    wait_for(lambda: share_everything(workers, PARTITIONS))
    feed.pay_all()
    for card in CARDS:
        feed.block(card)
    feed.flush()
    with Follower(feed.broker, feed.settings.alerts_topic) as alerts:
        wait_for(lambda: sum(alert["is_blacklisted"] for alert in alerts.alerts().values()) == len(feed.payments))
    for card in CARDS * PARTITIONS:  # late enough for a sweep, which must not cut the standbys off
        feed.pay(card, 3 * DAY)
    feed.flush()
    feed.wait_until_exact()
    wait_for(lambda: all(shard.get("base_offset") for shard in first.shards().values()), what="the sweeps")
    wait_for(lambda: len(digests(first)) == 2 * PARTITIONS and digests(first) == digests(second), what="the standbys")
    before = digests(first)

    first.process.kill()
    wait_for(lambda: share_everything([second], PARTITIONS))

    assert digests(second) == before
    assert "the disk is no use" not in first.log.read_text() + second.log.read_text()
    for card in CARDS:
        feed.pay(card, 3 * DAY + 1)
    feed.flush()
    feed.wait_until_exact()


def test_a_zombie_changes_nothing_and_rejoins_though_its_input_was_trimmed(feed, new_worker):
    workers = [new_worker(feed.environ, {"tables.owner.TRIM_SECONDS": 0.2}).start() for _ in range(2)]
    sleeper, other = workers
    wait_for(lambda: share_everything(workers, PARTITIONS))
    sleeper.set_trap("committed", "pause")
    feed.pay_all()
    sleeper.wait_until_trapped()
    for _ in range(2):
        feed.pay_all()
        feed.wait_until_exact()
    passed = feed.end_offsets(feed.changes)
    wait_for(lambda: all(map(int.__ge__, feed.first_offsets(feed.changes), passed)), what="the trim")

    other.signal(signal.SIGSTOP)  # which keeps the sleeper from hearing at once that it has lost its partitions
    sleeper.resume()
    wait_for(
        lambda: re.search("cards-.: will start again", sleeper.log.read_text()) or not sleeper.running,
        what="the fencing",
    )
    other.resume()

    assert sleeper.running
    wait_for(lambda: share_everything(workers, PARTITIONS))
    feed.pay_all()
    feed.wait_until_exact()
