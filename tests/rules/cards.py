"""Builds a card's history row by row and asks a rule set about it."""

from decimal import Decimal

import orjson

from fraud import rows
from fraud.history import History, Subject
from fraud.rules.loading import parse

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60, 3600, 86_400
NOON = 1_772_366_400  # 2026-03-01T12:00:00Z


def millionths(amount):
    return rows.NO_AMOUNT if amount is None else int(Decimal(str(amount)) * rows.UNIT)


def encoded(text):
    return None if text is None else str(text).encode()


def payment(id_, at, amount=10, *, status="approved", country="US", merchant="shop", commit=None, **extras):
    """Times are seconds from NOON."""
    at_us = NOON * SECOND + round(at * SECOND)
    commit_us = at_us if commit is None else NOON * SECOND + round(commit * SECOND)
    texts = [None, status, country, merchant, *(text for pair in extras.items() for text in pair)]
    return rows.encode(rows.TRANSACTION, 0, at_us, millionths(amount), id_, commit_us, 0, [encoded(t) for t in texts])


def subjects(rules, stored, notes=b""):
    history = History(b"card-1", notes + b"".join(stored))
    return [Subject(history, index, rules.open_for_us, rules.retention_us) for index in range(len(history.starts))]


class Card:
    def __init__(self, rules):
        self.rules = parse(rules) if isinstance(rules, str | bytes) else rules
        self.payments = []
        self.profile_row = b""

    def profile(self, avg=None, most=None, home="US", risk=None, flagged=False):
        flags = rows.FLAGGED if flagged else 0
        texts = [encoded(home), encoded(risk)]
        self.profile_row = rows.encode(rows.PROFILE, flags, 0, millionths(avg), millionths(most), 0, 0, texts)
        return self

    def pay(self, at, amount=10, **columns):
        self.payments.append((at, payment(len(self.payments) + 1, at, amount, **columns)))
        return self

    def subjects(self):
        for subject in subjects(self.rules, [row for _, row in sorted(self.payments)], self.profile_row):
            if self.profile_row:
                subject.profile = 0
            yield subject

    def verdicts(self):
        verdicts = []
        for subject in self.subjects():
            score = self.rules.score(subject)
            verdicts.append(orjson.loads(self.rules.describe(subject)))
            assert verdicts[-1]["fraud_score"] in (score, None)
        return verdicts

    def last(self):
        return self.verdicts()[-1]


def names(verdict):
    return [rule["name"] for rule in verdict["rules"]]
