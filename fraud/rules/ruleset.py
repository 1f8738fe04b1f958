"""A loaded rules file: it scores a transaction and writes its verdict.

Its features keep their windows between calls, so a rule set serves one thread at a time.
"""

from typing import Final

import orjson
from librt.strings import read_i64_le
from mypy_extensions import i64

from fraud import rows
from fraud.history import Subject
from fraud.rows import COMMIT, COUNTRY, MERCHANT, STATUS
from fraud.rules.columns import Amount, BlacklistReason, ConvertedAmount, ExtraText, IsBlacklisted, RowText
from fraud.rules.nodes import TRUE, Node
from fraud.rules.showing import Field, MoneyField, TextField, filled, time_text

MAX_SCORE: Final = 100
SEVERITIES: Final = [(90, "critical"), (70, "high"), (40, "medium"), (0, "low")]
SOURCE_FIELDS: Final[list[Field]] = [
    TextField("merchant_id", RowText(MERCHANT)),
    MoneyField("amount", Amount()),
    TextField("currency", ExtraText("currency")),
    TextField("merchant_country", RowText(COUNTRY)),
    TextField("status", RowText(STATUS)),
    Field("is_blacklisted", IsBlacklisted()),
    TextField("blacklist_reason", BlacklistReason()),
]
# What else a verdict holds, and so no feature may be called.
VERDICT_KEYS: Final = [
    *("txn_id", "card_id", "txn_at", "fraud_score", "severity", "late"),
    *("base_amount", "unknown_currency", "rules", "shadow_rules", "rules_version"),
]


def severity(score: i64) -> str:
    for least, name in SEVERITIES:
        if score >= least:
            return name
    raise ValueError(f"a score of {score}")


class Rule:
    def __init__(
        self, name: str, when: Node, points: i64, details: list[str | Field], severity: str | None, shadow: bool
    ) -> None:
        self.name = name
        self.when = when
        self.points = points
        self.details = details
        self.severity = severity
        self.shadow = shadow
        self.hits: i64 = 0

    def entry(self, subject: Subject) -> dict[str, object]:
        entry: dict[str, object] = {"name": self.name, "points": self.points, "details": filled(self.details, subject)}
        if self.severity is not None:
            entry["severity"] = self.severity
        return entry


class RuleSet:
    def __init__(
        self,
        *,
        version: str,
        alert_at: i64,
        open_for_us: i64,
        window_us: i64,
        columns: tuple[str, ...],
        fields: list[Field],
        rules: list[Rule],
        converted: ConvertedAmount | None,
        warnings: list[str],
    ) -> None:
        self.version = version
        self.alert_at = alert_at
        self.open_for_us = open_for_us
        self.window_us = window_us
        self.retention_us = window_us + 2 * open_for_us
        self.columns = columns
        self.fields = fields
        self.rules = rules
        self.has_shadows = any(rule.shadow for rule in rules)
        self.converted = converted
        self.base_amount = MoneyField("base_amount", converted or Amount())
        self.warnings = warnings
        self.unknown_currencies: i64 = 0

    def score(self, subject: Subject, counted: bool = True) -> i64:
        """Return the fraud score. With `counted`, the transaction also adds to the counters."""
        total: i64 = 0
        start = subject.start
        for rule in self.rules:
            if (counted or not rule.shadow) and rule.when.value(subject, start) == TRUE:
                if counted:
                    rule.hits += 1
                if not rule.shadow:
                    total += rule.points
        if counted and self._lacks_rate(subject):
            self.unknown_currencies += 1
        return _capped(total)

    def has_remarks(self, subject: Subject) -> bool:
        """Say whether the verdict names a rule or an unknown currency."""
        return any(rule.when.value(subject, subject.start) == TRUE for rule in self.rules) or self._lacks_rate(subject)

    def describe(self, subject: Subject) -> bytes:
        """Return the verdict as JSON. A version committed after its transaction closed has features but no score."""
        history = subject.history
        verdict: dict[str, object] = {
            "txn_id": rows.txn_id(history.rows, subject.start),
            "card_id": history.card.decode("utf-8", "replace"),
            "txn_at": time_text(subject.at_us),
        }
        scored = read_i64_le(history.rows, subject.start + COMMIT) <= subject.closes_us
        hits = [rule for rule in self.rules if scored and rule.when.value(subject, subject.start) == TRUE]
        total: i64 = 0
        for rule in hits:
            total += 0 if rule.shadow else rule.points
        verdict["fraud_score"] = _capped(total) if scored else None
        verdict["severity"] = severity(_capped(total)) if scored else None
        _show(SOURCE_FIELDS, subject, verdict)
        if self.converted is not None:
            verdict["base_amount"] = self.base_amount.json(subject)
            verdict["unknown_currency"] = self._lacks_rate(subject)
        verdict["late"] = subject.late
        _show(self.fields, subject, verdict)
        verdict["rules"] = [rule.entry(subject) for rule in hits if not rule.shadow]
        if self.has_shadows:
            verdict["shadow_rules"] = [rule.entry(subject) for rule in hits if rule.shadow]
        verdict["rules_version"] = self.version
        return orjson.dumps(verdict)

    def features(self, subject: Subject) -> dict[str, object]:
        features: dict[str, object] = {}
        _show(self.fields, subject, features)
        return features

    def take_hits(self) -> dict[str, int]:
        """Return how often each rule has held since the last call."""
        hits: dict[str, int] = {}
        for rule in self.rules:
            hits[rule.name] = rule.hits
            rule.hits = 0
        return hits

    def take_unknown_currencies(self) -> int:
        count = self.unknown_currencies
        self.unknown_currencies = 0
        return count

    def _lacks_rate(self, subject: Subject) -> bool:
        if self.converted is None:
            return False
        rate = self.converted.rate(subject, subject.start)
        return rate != rate


def _capped(total: i64) -> i64:
    return min(max(total, 0), MAX_SCORE)


def _show(fields: list[Field], subject: Subject, into: dict[str, object]) -> None:
    for field in fields:
        into[field.name] = field.json(subject)
