"""From records on the alerts topic to cases and blocks."""

import json

from confluent_kafka import Producer

from tests.desk.harness import alert


def summary(case, *names):
    return tuple(case[name] for name in names)


def test_a_cards_alerts_collect_in_one_case(desk, card):
    desk.file(alert(card, 1), alert(card, "t-2", 80, ["many_countries"], amount=None), alert(card, 1))

    [case] = desk.cases(card)

    assert summary(case, "status", "alert_count", "score", "rules") == ("open", 2, 80, ["burst", "many_countries"])
    assert {entry["verdict"]["txn_id"] for entry in desk.case(card)["alerts"]} == {1, "t-2"}


def test_a_withdrawn_alert_stays_visible_and_stops_counting(desk, card):
    desk.file(alert(card, 1), alert(card, 2, 80, ["many_countries"]), (card, 2))

    file = desk.case(card)

    assert summary(file["case"], "alert_count", "withdrawn_count", "score", "rules") == (2, 1, 70, ["burst"])
    assert [entry["verdict"]["txn_id"] for entry in file["alerts"] if entry["withdrawn_at"]] == [2]

    desk.file(alert(card, 2, 85))
    assert summary(desk.cases(card)[0], "withdrawn_count", "score") == (0, 85)


def test_a_tombstone_for_an_unknown_alert_opens_nothing(desk, card):
    desk.file((card, 1))

    assert desk.cases(card) == []


def test_an_aborted_alert_is_never_seen(desk, kafka, card):
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": card, "log_level": 0})
    producer.init_transactions(30)
    for score, end in (100, producer.abort_transaction), (70, producer.commit_transaction):
        producer.begin_transaction()
        desk.send(alert(card, score, score), producer=producer)
        end()
    desk.file(alert(card, 100, 75))  # Follows the aborted record in its partition.

    assert summary(desk.cases(card)[0], "alert_count", "score") == (2, 75)
    assert desk.trail(card) == []


def test_a_new_value_for_a_resolved_alert_neither_reopens_nor_blocks(desk, card):
    desk.file(alert(card, 1))
    desk.act(card, "resolve", resolution="genuine")

    desk.file((card, 1), alert(card, 1, 100))

    assert [summary(case, "status", "score", "is_blocked") for case in desk.cases(card)] == [("genuine", 100, False)]


def test_a_new_alert_after_a_resolution_opens_the_cards_one_open_case(desk, card):
    desk.file(alert(card, 1))
    old = desk.act(card, "resolve", resolution="fraud")

    desk.file(alert(card, 2))

    assert [case["status"] for case in desk.cases(card)] == ["open", "fraud"]
    assert "one open case" in desk.api(f"/cases/{old['id']}/reopen", {}, 409)["error"]


def test_an_automatic_block_lifts_with_its_last_alert(desk, card):
    desk.file(alert(card, 1, 89))
    assert not desk.is_blocked(card)

    desk.file(alert(card, 2, 90), alert(card, 3, 100))
    desk.file((card, 3))
    assert desk.is_blocked(card)

    desk.file((card, 2))
    assert not desk.is_blocked(card)
    assert desk.trail(card) == [("cardwatch", "block"), ("cardwatch", "unblock")]


def test_only_a_further_alert_overrules_an_analysts_unblocking(desk, card):
    desk.file(alert(card, 1, 90))
    desk.act(card, "unblock")

    desk.file(alert(card, 1, 100))
    assert not desk.is_blocked(card)

    desk.file(alert(card, 2, 100))
    assert desk.is_blocked(card)


def test_a_block_that_an_analyst_confirmed_outlives_its_alerts(desk, card):
    blocked, resolved = f"{card}-a", f"{card}-b"
    desk.file(alert(blocked, 1, 100), alert(resolved, 2, 100))
    desk.act(blocked, "block")
    desk.act(resolved, "resolve", resolution="fraud")
    desk.act(resolved, "reopen")

    desk.file((blocked, 1), (resolved, 2))

    assert desk.is_blocked(blocked)
    assert desk.is_blocked(resolved)


def test_genuine_lifts_an_automatic_block(desk, card):
    desk.file(alert(card, 1, 100))

    assert not desk.act(card, "resolve", resolution="genuine")["is_blocked"]


def test_unreadable_records_are_kept_and_hold_up_nothing(desk, card):
    key = json.dumps({"card_id": card, "txn_id": 1})
    desk.produce(None, b"{}")
    desk.produce(key, b"\xff not JSON")
    desk.produce(key, json.dumps(alert(card, 1, 10**30)))
    desk.produce(key, json.dumps(alert(card, 1, txn_at="0001-01-01T00:00:00+10:00")))
    desk.produce(key, json.dumps(alert(card, 1, rules=["nul\0"])))
    desk.file(alert("x" * 5000, 1), alert(card, 1, merchant_id="nul\0"))

    reasons = [reason.partition(":")[0] for (reason,) in desk.sql("SELECT reason FROM cardwatch.unreadable_records")]

    assert sorted(reasons) == ["JSON", "JSON", "card_id", "fraud_score", "rules.0.name", "txn_at"]
    assert desk.case(card)["alerts"][0]["verdict"]["merchant_id"] == "nul\0"
