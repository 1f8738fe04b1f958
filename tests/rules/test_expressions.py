"""What conditions mean, and how values are shown."""

import json

import pytest

from fraud import rows
from fraud.rules.loading import packaged, parse
from tests.rules.cards import DAY, NOON, SECOND, Card, names, payment, subjects


def outcome(condition, amount=10, **columns):
    """Return True, False, or None for NULL."""
    rules = {"yes": {"when": condition, "points": 1}, "no": {"when": f"not ({condition})", "points": 1}}
    features = {"seen": {"agg": "set", "window": "1h", "of": "merchant_country"}}
    file = {"columns": {"age": "number", "chip": "boolean", "shop": "text"}, "features": features, "rules": rules}
    hit = names(Card(json.dumps(file)).pay(0, amount, **columns).last())
    return {("yes",): True, ("no",): False, (): None}[tuple(hit)]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("0.1 + 0.2 == 0.3", True),
        ("amount * 1.1 == 11 and amount / 4 == 2.5 and -amount == 0 - 10", True),
        ("1 < amount <= 10", True),
        ("10 < amount", False),
        ("amount != 10", False),
        ("amount / 0 > 1", None),
        ("age > 1", None),
        ("age > 1 and amount > 99", False),
        ("age > 1 and amount > 1", None),
        ("age > 1 or amount > 1", True),
        ("age > 1 or amount > 99", None),
        ("age is None and amount is not None", True),
        ("age in [1, 2]", None),
        ("amount in (-1, 10)", True),
        ("coalesce(age, amount) == max(age, 3, amount) and min(age, 3) == abs(-3)", True),
        ("(1 if age > 1 else 2) == 2", True),
        ("channel != 'online'", None),
        ("channel not in ['online']", None),
        ("status == ' APPROVED ' and 'usa' == merchant_country and merchant_country in ['840']", True),
        ("merchant_id == 'SHOP'", False),
        (f"merchant_id in {[*'abcdefghij', 'shop']}", True),
        ("merchant_id == status", False),
        ("merchant_country == profile.home_country", None),
        ("'usa' in seen and merchant_country in seen and 'GB' not in seen", True),
        ("hour_utc == 12 and declined == False", True),
        ("profile.flagged or late or is_blacklisted or unknown_currency", False),
        ("1e15 * 1e15 * 1e15 > 0", None),
    ],
)
def test_conditions_treat_null_as_sql_does(condition, expected):
    assert outcome(condition) is expected


def test_declared_columns_have_their_types():
    assert outcome("age == 2.5 and chip and shop == 'é'", age="2.50", chip="T", shop="é")
    assert outcome("age is None and chip is None", age="old", chip="perhaps")


def test_money_is_exact_however_large_or_small():
    card = Card(packaged("classic"))
    for _ in range(10):
        card.pay(0, "0.10")
    assert card.last()["total_amount_1min"] == "1.00"

    for _ in range(3):
        card.pay(1, "4000000000000.000001")
    assert (card.last()["amount"], card.last()["total_amount_1min"]) == (
        "4000000000000.000001",
        "12000000000001.000003",
    )


def test_a_verdict_in_full():
    rules = parse("""
        declined_statuses: [Refused, failed]
        columns: {age: number}
        features:
          spent: {agg: sum, window: 1m, of: amount, where: not declined}
          gap:   {agg: seconds_since, window: 1h}
        rules:
          big:     {when: spent > 5, points: 45, severity: high, details: "{spent} in {{{merchant_country}}}, {age}"}
          trusted: {when: gap < 60, points: -5}
          trial:   {when: declined, points: 90, shadow: true}
    """)

    verdict = Card(rules).pay(0, "7.125").pay(1.5, -3, status="refused", currency="EUR").last()

    assert verdict == {
        "txn_id": 2,
        "card_id": "card-1",
        "txn_at": "2026-03-01T12:00:01.500000Z",
        "fraud_score": 40,
        "severity": "medium",
        "merchant_id": "shop",
        "amount": "-3.00",
        "currency": "EUR",
        "merchant_country": "US",
        "status": "refused",
        "is_blacklisted": False,
        "blacklist_reason": None,
        "late": False,
        "age": None,
        "spent": "7.125",
        "gap": 1.5,
        "rules": [
            {"name": "big", "points": 45, "details": "7.13 in {US}, unknown", "severity": "high"},
            {"name": "trusted", "points": -5, "details": "trusted"},
        ],
        "shadow_rules": [{"name": "trial", "points": 90, "details": "trial"}],
        "rules_version": rules.version,
    }
    assert rules.take_hits() == {"big": 2, "trusted": 1, "trial": 1}
    assert rules.columns == ("age",)


def test_only_counted_scores_reach_the_counters():
    rules = parse("rules: {always: {when: True, points: 70}}")
    (subject,) = subjects(rules, [payment(1, 0)])

    assert [rules.score(subject, counted) for counted in (True, False)] == [70, 70]
    assert [rules.take_hits(), rules.take_hits()] == [{"always": 1}, {"always": 0}]


def test_a_listing_gives_its_reason():
    rules = parse(packaged("classic"))
    listed = rows.encode(rows.LISTED, 0, 0, rows.NO_AMOUNT, 0, 0, 0, [b"stolen"])
    (subject,) = subjects(rules, [payment(1, 0)], listed)
    subject.listing = 0

    verdict = json.loads(rules.describe(subject))

    assert (verdict["fraud_score"], verdict["is_blacklisted"], verdict["blacklist_reason"]) == (100, True, "stolen")


def test_a_row_first_seen_after_it_closed_has_no_score():
    rules = parse("rules: {always: {when: True, points: 70}}")
    (subject,) = subjects(rules, [rows.stamped(payment(1, 0, commit=2 * DAY), rows.FIRST, NOON * SECOND)])

    verdict = json.loads(rules.describe(subject))

    assert (verdict["fraud_score"], verdict["severity"], verdict["rules"]) == (None, None, [])


def test_no_values_make_a_verdict_large_or_make_scoring_raise():
    sets = {f"s{n}": {"agg": "set", "window": "1d", "of": "merchant_id"} for n in range(10)}
    numbers = {a: {"agg": a, "window": "1d", "of": "age * age * amount"} for a in ("sum", "avg", "median", "max")}
    rules = {f"r{n}": {"when": "True", "points": 1, "details": "{s0}" * 70} for n in range(100)}
    card = Card(json.dumps({"columns": {"age": "number"}, "features": sets | numbers, "rules": rules}))
    for number, age in enumerate(["1e308", "-1e14", "nan", "inf", "1e29", "1e8", "", "\0"]):
        card.pay(number, 4 * 10**12, merchant=f"{number}" + "\x01é" * 20_000, age=age)

    assert len(json.dumps(card.last())) < 300_000
