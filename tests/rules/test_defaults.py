"""The default rules, on the stories that they were written for."""

import random

import pytest

from fraud.rules.loading import packaged, parse
from tests.rules.cards import DAY, HOUR, MINUTE, Card, names

RULES = parse(packaged())
NEW_YORK = {"latitude": 40.71, "longitude": -74.01}
LOS_ANGELES = {"latitude": 34.05, "longitude": -118.24}


@pytest.fixture
def card():
    return Card(RULES)


def with_habits(card, amounts):
    for day, amount in enumerate(reversed(amounts), 2):
        card.pay(-day * DAY, amount, merchant=f"usual-{day % 4}")
    return card


def severities(verdict):
    return {rule["name"]: rule.get("severity") for rule in verdict["rules"]}


def alerts(card):
    return [verdict for verdict in card.verdicts() if verdict["fraud_score"] >= RULES.alert_at]


BASELINES = {
    "a profile": lambda card: card.profile(avg="85.50", most=450),
    "a month of history": lambda card: with_habits(card, [450, 36, *[68] * 18]),
    "a few days of history": lambda card: with_habits(card, [450, 13, 10, 15, 15, 10]),
}


@pytest.mark.parametrize("baseline", BASELINES)
def test_a_huge_payment_and_a_declined_one_two_minutes_later(card, baseline):
    BASELINES[baseline](card).pay(0, "2899.99").pay(2 * MINUTE, "1549.00", status="declined")

    first, second = alerts(card)

    assert first["rules"][-1] == {
        "name": "amount_exceeds_3x_average",
        "points": 70,
        "details": "2899.99 against an average of 85.50",
        "severity": "high",
    }
    assert severities(second)["rapid_succession"] == "critical"


def test_a_card_with_no_past_has_no_baseline(card):
    assert names(card.pay(-DAY, 5).pay(0, 1900, country="DE").last()) == []


def test_declines_and_refunds_are_not_habits(card):
    with_habits(card, [50] * 20).pay(-DAY, 5000, status="declined").pay(-DAY, -5000).pay(0, 400)

    assert names(card.last()) == ["amount_exceeds_3x_average"]
    assert card.last()["avg_amount_30d"] == "50.00"


@pytest.mark.parametrize("most", [None, 900, 2500])
def test_a_large_payment_in_a_new_country(card, most):
    verdict = card.profile(avg=220, most=most).pay(0, 3200, country="DE", currency="EUR").last()

    assert verdict["fraud_score"] >= 70
    assert severities(verdict)["unusual_country"] == "medium"
    assert (verdict["amount"], verdict["currency"], verdict["base_amount"]) == ("3200.00", "EUR", "3744.00")


@pytest.mark.parametrize("baseline", BASELINES)
def test_a_new_country_alone_is_medium_and_only_once(card, baseline):
    *_, first, second = BASELINES[baseline](card).pay(0, 20, country="DE").pay(HOUR, 20, country="DE").verdicts()

    assert (names(first), first["severity"]) == (["unusual_country"], "medium")
    assert names(second) == []


@pytest.mark.parametrize(("there", "here", "hours"), [("GB", "US", 1), ("US", "GB", 3), ("FR", "BR", 2)])
def test_impossible_travel(card, there, here, hours):
    card.pay(0, country=there, merchant="a").pay(hours * HOUR, country=here, merchant="b")

    assert [severities(alert) for alert in alerts(card)] == [{"impossible_travel": "critical"}]


@pytest.mark.parametrize(
    ("there", "here", "minutes"),
    [("US", "CA", 1), ("FR", "DE", 5), ("GB", "FR", 1), ("US", "GB", 420), ("US", "ZZ", 20)],
)
def test_a_border_or_a_flight_is_possible(card, there, here, minutes):
    card.profile(avg=50, most=200, home=there).pay(0, country=there, merchant="a")

    assert alerts(card.pay(minutes * MINUTE, country=here, merchant="b")) == []


def test_coordinates_see_travel_within_a_country(card):
    verdict = card.pay(0, merchant="a", **NEW_YORK).pay(HOUR, merchant="b", **LOS_ANGELES).last()

    assert names(verdict) == ["impossible_travel"]
    assert verdict["travel_km"] == pytest.approx(3936, abs=5)


@pytest.mark.parametrize("nowhere", [(0, 0), (91, 10), ("nan", "inf"), ("north", "west")])
def test_bad_coordinates_fall_back_on_the_country(card, nowhere):
    card.pay(0, merchant="a", **NEW_YORK).pay(HOUR, merchant="b", latitude=nowhere[0], longitude=nowhere[1])

    assert card.last()["travel_km"] == 0


def test_online_rows_take_no_part_in_travel(card):
    card.pay(0, merchant="a").pay(HOUR, country="GB", merchant="b", channel="online").pay(2 * HOUR, merchant="c")
    assert alerts(card) == []

    card.pay(3 * HOUR, merchant="d", country="GB", channel="online").pay(4 * HOUR, country="GB", merchant="e")
    assert [alert["merchant_id"] for alert in alerts(card)] == ["e"]


def test_a_monthly_subscription_takes_no_part_in_travel(card):
    card.pay(-31 * DAY, country="SE", merchant="music")
    card.pay(0, merchant="a").pay(HOUR, country="SE", merchant="music").pay(2 * HOUR, merchant="b")

    assert alerts(card) == []


@pytest.mark.parametrize("probe", [{"amount": "0.99"}, {"amount": 0}, {"amount": 30, "status": "declined"}])
def test_card_testing(card, probe):
    for minute in range(4):
        card.pay(minute * MINUTE, **probe)

    assert [severities(alert) for alert in alerts(card.pay(6 * MINUTE, 600))] == [{"card_testing": "high"}]


@pytest.mark.parametrize("risk", [{"flagged": True}, {"risk": "high"}])
def test_a_risky_account_adds_points(card, risk):
    assert card.profile(avg=50, most=200, **risk).pay(0).last()["fraud_score"] == 20


def test_yen_are_not_dollars(card):
    verdict = card.profile(avg=50, most=200, home="JP").pay(0, 5000, country="JP", currency="JPY").last()

    assert (verdict["total_amount_1min"], verdict["fraud_score"]) == ("34.50", 0)


def test_an_unknown_currency_is_counted_and_shown_but_never_added():
    card = Card(packaged()).profile(avg=50, most=200)

    verdict = card.pay(0, 10).pay(1, 90_000, currency="XTS").last()

    assert (verdict["unknown_currency"], verdict["base_amount"], verdict["amount"]) == (True, None, "90000.00")
    assert (verdict["txn_count_1min"], verdict["total_amount_1min"], verdict["fraud_score"]) == (2, "10.00", 0)
    assert [card.rules.take_unknown_currencies() for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("has_profile", [False, True])
def test_a_month_a_holiday_and_a_refund_raise_nothing(card, has_profile):
    if has_profile:
        card.profile(avg=45, most=400)
    for day in range(30):
        card.pay(day * DAY, "4.50", merchant="coffee").pay(day * DAY + 4 * HOUR, 14 + day % 5, merchant=f"lunch-{day}")
        if day % 7 == 0:
            card.pay(day * DAY + 8 * HOUR, 140 + 8 * day, merchant="supermarket")
    card.pay(30 * DAY, 22, merchant="airport")
    for number, amount in enumerate([480, 35, 60, 12, 110, 48]):
        card.pay(30 * DAY + (9 + 7 * number) * HOUR, amount, country="IT", currency="EUR", merchant=f"rome-{number}")
    card.pay(34 * DAY, 40, merchant="taxi").pay(35 * DAY, -2500, merchant="furniture")

    assert alerts(card) == []


@pytest.mark.parametrize("per_day", [1, 3])
def test_honest_log_normal_spending_is_left_alone(per_day):
    rng = random.Random(per_day)
    flagged = total = 0
    for _ in range(180 // per_day):
        card = Card(RULES)
        for _ in range(60 * per_day):
            card.pay(rng.randrange(60 * DAY), round(rng.lognormvariate(3.5, 1), 2), merchant=rng.randrange(40))
        flagged += sum(RULES.score(subject) >= RULES.alert_at for subject in card.subjects())
        total += len(card.payments)

    assert flagged / total < 0.005


def test_the_defaults_keep_every_classic_feature_and_point():
    rng = random.Random(1)
    classic, default = Card(packaged("classic")), Card(RULES)
    for _ in range(300):
        columns = {"country": rng.choice(["US"] * 30 + ["GB", None]), "merchant": rng.randrange(9)}
        at, amount = rng.randrange(HOUR), rng.choice([None, -50, 3, 700])
        for card in classic, default:
            card.pay(at, amount, status="declined" if at % 9 == 0 else "ok", **columns)

    assert any(verdict["fraud_score"] >= 70 for verdict in classic.verdicts())
    for old, new in zip(classic.verdicts(), default.verdicts(), strict=True):
        assert new["fraud_score"] >= old["fraud_score"]
        assert new["rules"][: len(old["rules"])] == old["rules"]
        assert all(new[field.name] == old[field.name] for field in classic.rules.fields)
