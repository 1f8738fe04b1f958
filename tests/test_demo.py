import click
import orjson

from app.demo import format_alert

KEY = b'{"card_id":"card-1","txn_id":42}'
ALERT = {
    "txn_id": 42,
    "card_id": "card-1",
    "merchant_id": "m-7",
    "amount": "899.00",
    "txn_at": "2026-03-01T10:00:41.120000Z",
    "fraud_score": 70,
    "severity": "high",
    "rules": [{"name": "burst", "points": 40, "details": "6 transactions in a minute"}],
}


def test_an_alert_is_shown_with_its_reasons():
    assert click.unstyle(format_alert(KEY, orjson.dumps(ALERT))).splitlines() == [
        "10:00:41  HIGH      70  card-1  899.00 at m-7  (txn 42)",
        "                   +40  burst: 6 transactions in a minute",
    ]


def test_a_tombstone_is_shown_as_withdrawn():
    assert click.unstyle(format_alert(KEY, None)) == "withdrawn  card-1  txn 42"


def test_a_row_cannot_send_control_characters_to_the_terminal():
    assert "at ?[2J" in format_alert(KEY, orjson.dumps(ALERT | {"merchant_id": "\x1b[2J"}))
