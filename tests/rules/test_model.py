"""Every aggregate against a model that rescans the whole history for each transaction."""

import random
import statistics
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Decimal

import pytest

from fraud import rows
from fraud.rules import merchants
from fraud.rules.loading import parse
from tests.rules.cards import DAY, HOUR, NOON, SECOND, payment, subjects

OPEN_FOR = 6 * HOUR
MEMORY = 2 * DAY
NEVER = 10**9


@dataclass(frozen=True)
class Version:
    id: int
    at: int
    first: int
    commit: int
    until: int
    amount: Decimal | None
    status: str | None
    merchant_id: str | None
    channel: str | None

    def row(self):
        columns = {"status": self.status, "merchant": self.merchant_id, "channel": self.channel}
        row = payment(self.id, self.at, self.amount, commit=self.commit, **columns)
        row = rows.stamped(row, rows.FIRST, (NOON + self.first) * SECOND)
        return row if self.until == NEVER else rows.stamped(row, rows.UNTIL, (NOON + self.until) * SECOND)


def random_history(rng):
    span, disorder = rng.choice([4, 30, 200]), rng.choice([0, 0.05, 0.4])

    def content():
        amount = rng.choice([None, Decimal(-5), Decimal(7), Decimal(rng.randrange(10**8)) / 10**6])
        status = rng.choice(["approved", "approved", "declined", None])
        return amount, status, rng.choice([None, "", "a", "b", "cc", "d"]), rng.choice([None, "pos", "online"])

    versions = []
    for id_ in rng.sample(range(1000), 50):
        at = rng.randrange(span) * HOUR // 2
        first = at + (rng.randrange(-3, 200) * HOUR // 2 if rng.random() < disorder else 0)
        version = Version(id_, at, first, first, NEVER, *content())
        if rng.random() < disorder:
            changed = first + rng.randrange(1, 13) * HOUR // 2
            if rng.random() < 0.7:  # otherwise a delete
                versions.append(Version(id_, at + rng.choice([0, 0, HOUR]), first, changed, NEVER, *content()))
            version = replace(version, until=changed)
        versions.append(version)
    return sorted(versions, key=lambda version: version.at)


def millionth(value):
    return (value + Decimal("0.0000005")).quantize(Decimal("0.000001"), ROUND_FLOOR)


AGGREGATES = {
    ("count", "amount"): len,
    ("sum", "amount"): sum,
    ("avg", "amount"): lambda values: millionth(sum(values) / len(values)) if values else None,
    ("median", "amount"): lambda values: millionth(statistics.median(values)) if values else None,
    ("min", "amount"): lambda values: min(values, default=None),
    ("max", "amount"): lambda values: max(values, default=None),
    ("distinct", "amount"): lambda values: len(set(values)),
    ("distinct", "merchant_id"): lambda values: len(set(values)),
    ("set", "merchant_id"): lambda values: sorted(set(values)),
    ("previous", "amount"): None,
    ("previous", "merchant_id"): None,
}


def is_known(row, seen):
    earlier = (other for other in seen if row.at - MEMORY <= other.at and date(other) < date(row))
    return row.merchant_id is not None and any(
        other.merchant_id == row.merchant_id and other.status != "declined" for other in earlier
    )


def date(row):
    return (NOON + row.at) // DAY


CONDITIONS = {
    "True": lambda row, seen: True,
    "not declined and amount > 0": lambda row, seen: row.status != "declined" and (row.amount or 0) > 0,
    "not channel == 'online'": lambda row, seen: row.channel == "pos",
    "not known_merchant": lambda row, seen: not is_known(row, seen),
}


def seen_by(subject, versions, retention):
    floor = subject.first - retention if subject.first - subject.at > OPEN_FOR else -NEVER
    return [v for v in versions if v.commit <= subject.first + OPEN_FOR < v.until and max(v.at, v.first) >= floor]


def expected(feature, subject, seen):
    (agg, of), window, where, same, exclude_current = feature
    chosen = [
        row
        for row in seen
        if subject.at - window <= row.at <= subject.at
        and CONDITIONS[where](row, seen)
        and all(getattr(row, name) is not None and getattr(row, name) == getattr(subject, name) for name in same)
        and not (row is subject and (exclude_current or agg == "previous"))
    ]
    if agg == "previous":
        return getattr(max(chosen, key=lambda row: (row.at, row.id)), of) if chosen else None
    return AGGREGATES[agg, of]([getattr(row, of) for row in chosen if getattr(row, of) is not None])


@pytest.mark.parametrize("seed", range(120))
def test_sliding_windows_equal_a_rescan(seed):
    rng = random.Random(seed)
    sames = [[], [], ["merchant_id"], ["merchant_id", "channel"], ["amount"]]
    features = [
        (kind, rng.choice([1, 2, 9, 48]) * HOUR // 2, rng.choice([*CONDITIONS]), rng.choice(sames), rng.random() < 0.5)
        for kind in AGGREGATES
    ]
    lines = [
        f'f{n}: {{agg: {agg}, of: {of}, window: {window}s, where: "{where}", same: {same}, exclude_current: {exclude}}}'
        for n, ((agg, of), window, where, same, exclude) in enumerate(features)
    ]
    rules = parse(
        f"open_for: {OPEN_FOR}s\nremember_merchants_for: {MEMORY}s\nfeatures: {{{', '.join(lines)}}}\n"
        "rules: {many: {when: f0 > 2, points: 1}, varied: {when: 2 <= f7, points: 2}}"
    )
    for _ in range(2):  # the second history must inherit nothing from the first
        versions = random_history(rng)
        stored = [version.row() for version in versions]
        for version, subject in zip(versions, subjects(rules, stored), strict=True):
            if rng.random() < 0.2:
                continue
            seen = seen_by(version, versions, rules.retention_us // SECOND)
            wanted = [expected(feature, version, seen) for feature in features]
            assert rules.score(subject) == (wanted[0] > 2) + 2 * (wanted[7] >= 2)
            if rng.random() < 0.2:
                continue  # so that the features are not all asked by the same subjects
            for feature, want, got in zip(features, wanted, rules.features(subject).values(), strict=True):
                is_money = feature[0][1] == "amount" and isinstance(got, str)
                assert (Decimal(got) if is_money else got) == want, (feature, version)


@pytest.mark.parametrize("seed", range(5))
def test_known_merchants_in_a_history_long_enough_to_be_indexed(seed):
    rng = random.Random(seed)
    rules = parse(
        f"open_for: {OPEN_FOR}s\nremember_merchants_for: {MEMORY}s\nrules: {{r: {{when: known_merchant, points: 1}}}}"
    )
    versions = []
    for id_ in range(3 * merchants.SHORT_SPAN):
        at = rng.randrange(3 * DAY)
        until = rng.choice([NEVER, at + 60, at + 60, at + DAY])
        status, merchant = rng.choice(["approved", "declined"]), f"m{rng.randrange(30)}"
        versions.append(Version(id_, at, at, at, until, None, status, merchant, None))
    versions.sort(key=lambda version: version.at)

    scores = [rules.score(subject) for subject in subjects(rules, [version.row() for version in versions])]

    assert scores == [is_known(v, seen_by(v, versions, rules.retention_us // SECOND)) for v in versions]
