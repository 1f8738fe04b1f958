"""One worker that is killed, breaks, hangs or is refused."""

import signal

from tests.cluster import CLASSIC_RULES, Follower, wait_for
from tests.worker.feed import CARDS
from tests.worker.rig import refuse_produce
from tests.worker.traffic import repeats


def pay_once(feed):
    """Pay with one card, and return a function that says whether its partition's offset is still before that."""
    before = feed.end_offsets(feed.changes)
    feed.pay(CARDS[0])
    feed.flush()

    def offset_holds():
        with Follower(feed.broker, feed.changes) as changes:
            packet = wait_for(
                lambda: [m for m in changes.read() if m.offset() >= before[m.partition()] and has_card(m)]
            )
        return feed.group_offsets(feed.changes)[packet[0].partition()] <= packet[0].offset()

    return offset_holds


def has_card(packet):
    return CARDS[0].encode() in packet.value()


def test_an_exception_ends_the_worker_with_its_offset_unmoved(feed, worker):
    feed.pay_all()
    worker.start()
    feed.wait_until_exact()

    worker.set_trap("applied", "raise")
    offset_holds = pay_once(feed)

    assert "exited with status 1" in worker.wait_for_exit()
    assert "Stopping on an internal error: ValueError" in worker.log.read_text()
    assert offset_holds()
    assert "exited with status 1" in worker.set_trap("assigning", "raise").start().wait_for_exit()
    worker.start()
    feed.wait_until_exact()


def test_a_stuck_partition_fails_the_liveness_check_and_holds_its_offset(feed, new_worker):
    worker = new_worker(feed.environ, {"app.health.STUCK_SECONDS": 2}).start().wait_until_ready()

    worker.set_trap("processed", "hold")
    offset_holds = pay_once(feed)

    wait_for(lambda: worker.is_trapped() and "no progress on cards-" in worker.request("/healthz")[1])
    assert offset_holds()
    worker.release()
    wait_for(lambda: worker.request("/healthz")[0] == 200)
    feed.wait_until_exact()


def test_sigterm_ends_a_partition_that_misses_its_first_cancellation(feed, worker):
    worker.set_trap("fenced", "swallow_cancel").start().wait_until_trapped()

    worker.signal(signal.SIGTERM)

    assert "exited with status 0" in worker.wait_for_exit()


def test_a_broker_that_does_not_know_itself_yet_is_tried_again(feed, new_worker):
    feed.pay_all()

    worker = new_worker(feed.environ, brokerless_clients=[1, 3]).start().wait_until_ready()

    feed.wait_until_exact()
    assert worker.inspect()["failures"] >= 8  # each partition's reader, and then its producer


def test_a_partition_outlives_a_cancellation_from_inside(feed, worker):
    feed.pay_all()

    worker.set_trap("fenced", "cancel").start().wait_until_trapped()

    feed.wait_until_exact()


def test_a_refused_alert_holds_the_offset_until_the_broker_takes_it(feed, worker):
    feed.pay_all()
    worker.start()
    feed.wait_until_exact()
    topic = feed.settings.alerts_topic
    refuse_produce(feed.admin, topic)

    offset_holds = pay_once(feed)
    worker.wait_for_log("MessageSizeTooLargeError")
    assert offset_holds()
    refuse_produce(feed.admin, topic, refuse=False)

    verdicts = feed.wait_until_exact()
    with Follower(feed.broker, topic) as alerts:
        wait_for(lambda: alerts.alerts() == {key: v for key, v in verdicts.items() if v["fraud_score"] >= 70})


def test_no_alert_outlives_its_transaction_after_kills_and_a_restart_under_other_rules(feed, worker, tmp_path):
    feed.pay_all()
    worker.start()
    feed.wait_until_exact()
    # The changelog ends first in a commit marker, and then in an abort marker.
    for step in "committed", "sent":
        worker.set_trap(step, "kill")
        feed.pay_all()
        assert "killed by signal 9" in worker.wait_for_exit()
        if step == "committed":
            worker.start()
            feed.wait_until_exact()

    lenient = tmp_path / "lenient.yaml"
    lenient.write_text(CLASSIC_RULES.read_text().replace("points: 50", "points: 1").replace("points: 40", "points: 1"))
    worker.environ["CARDWATCH_RULES"] = str(lenient)
    worker.start()
    feed.wait_until_exact()

    with Follower(feed.broker, feed.settings.alerts_topic) as alerts:
        wait_for(alerts.alerts)
        for id_ in list(feed.payments):
            feed.delete(id_)
        feed.flush()
        feed.wait_until_exact()
        alerts.read_to_end()
        assert alerts.alerts() == {}
        assert not repeats(alerts.messages)


def test_a_verdict_that_moves_and_moves_back_within_a_checkpoint_is_not_published_again(feed, new_worker):
    worker = new_worker(feed.environ, {"tables.owner.CHECKPOINT_SECONDS": 2}, fetch_bytes=1).start()
    feed.pay(CARDS[0], at=100)
    feed.pay(CARDS[0], at=110)
    feed.flush()
    feed.wait_until_exact()
    worker.process.stop()

    # A backlog, in which each of these is a batch of its own.
    for _ in range(3):
        earlier = feed.pay(CARDS[0], at=90)
        feed.flush()
        feed.delete(earlier)
        feed.flush()
    feed.pay(CARDS[0], at=120, partition=0)
    feed.pay(CARDS[0], at=130, partition=1)
    feed.flush()
    worker.start()

    feed.wait_until_exact()


def test_a_wait_that_never_ends_is_interrupted(feed, new_worker):
    feed.pay_all()
    worker = new_worker(feed.environ, {"tables.shard.INTERRUPT_SECONDS": 2})

    worker.set_trap("fenced", "hold").start().wait_until_trapped()

    feed.wait_until_exact()
    assert "after a cancellation" in worker.log.read_text()


def test_changes_that_a_router_holds_back_leave_before_its_checkpoint(feed, new_worker):
    for card in CARDS:
        feed.pay(card, partition=0)
        feed.flush()
    worker = new_worker(feed.environ, {"tables.owner.CHECKPOINT_SECONDS": 0}, fetch_bytes=1)
    # The first batch of a backlog is never held back, so the kill follows the second checkpoint.
    worker.set_trap("processed", "hold", "routes").start().wait_until_trapped()
    worker.set_trap("processed", "pause", "routes").release()
    worker.wait_until_trapped()
    worker.set_trap("committed", "kill", "routes").resume()
    worker.wait_for_exit()

    worker.start()

    feed.wait_until_exact()
