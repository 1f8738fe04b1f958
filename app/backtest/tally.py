"""The running counts of one backtest. They grow with the alerts and the frauds, not with the transactions."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any


@dataclass
class AtScore:
    """The transactions with one score."""

    transactions: int = 0
    honest: int = 0
    fraud: int = 0
    fraud_value: Decimal = Decimal(0)


@dataclass
class OfRule:
    hits: int = 0
    alerts: int = 0
    decisive: int = 0  # hits where its points decide whether there is an alert, or would if it were not a shadow
    honest: int = 0
    fraud: int = 0


@dataclass
class Tally:
    alert_at: int
    by_score: defaultdict[int, AtScore] = field(default_factory=lambda: defaultdict(AtScore))
    by_rule: defaultdict[str, OfRule] = field(default_factory=lambda: defaultdict(OfRule))
    together: Counter[tuple[str, str]] = field(default_factory=Counter)
    transactions_by_day: Counter[str] = field(default_factory=Counter)
    alerts_by_day: Counter[str] = field(default_factory=Counter)
    alerts: dict[int | str, bool | None] = field(default_factory=dict)  # their labels, by transaction id
    best_by_defrauded_card: dict[str, int] = field(default_factory=dict)  # the highest score of a fraud on each
    unknown_currencies: Counter[str] = field(default_factory=Counter)
    unlabelled: int = 0
    unused_labels: int = 0

    def add(self, verdict: dict[str, Any], label: bool | None) -> None:
        score, day = verdict["fraud_score"], verdict["txn_at"][:10]
        at_score = self.by_score[score]
        at_score.transactions += 1
        at_score.honest += label is False
        self.transactions_by_day[day] += 1
        if score >= self.alert_at:
            self.alerts_by_day[day] += 1
            self.alerts[verdict["txn_id"]] = label
        if label:
            at_score.fraud += 1
            at_score.fraud_value += max(Decimal(verdict.get("base_amount", verdict["amount"]) or 0), Decimal(0))
            card = verdict["card_id"]
            self.best_by_defrauded_card[card] = max(score, self.best_by_defrauded_card.get(card, 0))
        if verdict.get("unknown_currency"):
            self.unknown_currencies[verdict["currency"]] += 1
        if verdict["rules"] or verdict.get("shadow_rules"):
            self._add_hits(verdict["rules"], verdict.get("shadow_rules", []), label)

    def add_quiet(self, by_day: list[tuple[str, int]], honest: int) -> None:
        """Add transactions that no rule holds for, and that are not fraud."""
        for day, count in by_day:
            self.transactions_by_day[day] += count
            self.by_score[0].transactions += count
        self.by_score[0].honest += honest

    def _add_hits(self, scored: list[dict[str, Any]], shadows: list[dict[str, Any]], label: bool | None) -> None:
        points = sum(hit["points"] for hit in scored)
        is_alert = points >= self.alert_at
        hits = [*scored, *shadows]
        for number, hit in enumerate(hits):
            otherwise = points - hit["points"] if number < len(scored) else points + hit["points"]
            rule = self.by_rule[hit["name"]]
            rule.hits += 1
            rule.alerts += is_alert
            rule.decisive += is_alert != (otherwise >= self.alert_at)
            rule.honest += label is False
            rule.fraud += label is True
            self.together.update((other["name"], hit["name"]) for other in hits[:number])
