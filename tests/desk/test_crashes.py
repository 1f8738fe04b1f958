"""Whatever dies, the desk ends with each alert, case, block and webhook exactly once."""

import json
from contextlib import closing

import psycopg

from tests.desk.harness import WEBHOOK_SECRET, Endpoint, alert, eventually

CARDS = 60
TOTALS = """SELECT (SELECT count(*) FROM cardwatch.cases), (SELECT sum(alert_count) FROM cardwatch.cases),
                   count(*), count(withdrawn_at), (SELECT count(*) FROM cardwatch.blocked_cards),
                   (SELECT count(*) FROM cardwatch.audit) FROM cardwatch.alerts"""


def wave(number):
    """Two alerts for every card, of which the second is withdrawn."""
    for card in range(CARDS):
        yield alert(f"card-{card}", f"{number}-{card}-a", 100)
        yield alert(f"card-{card}", f"{number}-{card}-b")
        yield f"card-{card}", f"{number}-{card}-b"


def crash_mid_batch(desk, records, crash):
    """Hold the desk at the last statement of a batch's transaction, and crash it there."""
    with closing(psycopg.connect(desk.settings["database_url"], autocommit=True)) as holder:
        holder.execute("BEGIN; LOCK cardwatch.positions IN SHARE MODE")
        desk.send(*records)
        eventually(lambda: desk.sql("SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'relation'"))
        crash()


def test_killing_the_desk_or_its_database_loses_and_doubles_nothing(new_desk, postgres):
    with Endpoint(200) as receiver:
        desk = new_desk(auto_block_score=90, webhook_url=receiver.url, webhook_secret=WEBHOOK_SECRET)
        with desk.create_topic():
            desk.file(*list(wave(1))[:CARDS])
            crash_mid_batch(desk, list(wave(1))[CARDS:], desk.process.kill)
            desk.start().file()

            try:
                crash_mid_batch(desk, wave(2), postgres.kill)
                desk.send(*wave(3))
                assert (desk.status("/healthz"), desk.status("/readyz")) == (200, 503)
            finally:
                postgres.start()
            desk.file()
            eventually(lambda: not desk.sql("SELECT 1 FROM cardwatch.outbox"))
            assert desk.status("/readyz") == 200

    assert desk.sql(TOTALS) == [(CARDS, 6 * CARDS, 6 * CARDS, 3 * CARDS, CARDS, CARDS)]
    events = {sent.headers["webhook-id"]: json.loads(sent.body) for sent in receiver.requests}.values()
    opened = [event["data"]["card_id"] for event in events if event["type"] == "case.opened"]
    escalated = [event["data"]["card_id"] for event in events if event["type"] == "case.escalated"]
    assert len(opened) == len(set(opened)) == CARDS
    assert len(escalated) == len(set(escalated))
    assert "card-" not in desk.log.read_text()


def test_reading_again_repeats_nothing_and_refills_a_restored_database(new_desk):
    with new_desk(auto_block_score=90).create_topic() as desk:
        desk.file(alert("kept", 1, 100), alert("lost", 2))
        desk.file(("kept", 1))
        desk.file(alert("kept", 1, 100))
        desk.act("kept", "unblock")
        before = desk.case("kept")
        desk.process.stop()

        desk.sql("DELETE FROM cardwatch.cases WHERE card_id = 'lost'; DELETE FROM cardwatch.positions")
        desk.start().file()

        assert desk.case("kept") == before
        assert desk.cases("lost")[0]["alert_count"] == 1


def test_the_desk_says_when_kafka_is_away_and_carries_on_after(new_desk, kafka):
    with new_desk().create_topic() as desk:
        desk.file(alert("card-1", 1))
        try:
            kafka.kill()
            eventually(lambda: desk.status("/readyz") == 503)
            assert "New alerts are not arriving" in desk.request("/").text
        finally:
            kafka.start()

        desk.file(alert("card-1", 2))

        assert desk.cases("card-1")[0]["alert_count"] == 2
        eventually(lambda: desk.status("/readyz") == 200)
