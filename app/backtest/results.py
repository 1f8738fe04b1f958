"""A backtest's results as plain values: what `--json` prints, and what the tables and curves are drawn from."""

from collections import Counter
from datetime import date
from decimal import Decimal
from typing import Any

from app.backtest.tally import AtScore, Tally
from fraud.rules.ruleset import RuleSet

Row = dict[str, Any]
EXAMPLES = 10


def _share(part: int | Decimal, whole: int | Decimal) -> float | None:
    return float(part / whole) if whole else None


def summarise(name: str, rules: RuleSet, tally: Tally) -> Row:
    days = sorted(tally.transactions_by_day)
    span = (date.fromisoformat(days[-1]) - date.fromisoformat(days[0])).days + 1
    everything = _from_score(tally, 0)
    labelled = everything.honest + everything.fraud > 0
    return {
        "name": name,
        "rules_version": rules.version,
        "alert_at": rules.alert_at,
        "transactions": everything.transactions,
        "alerts": len(tally.alerts),
        "alerts_per_day": len(tally.alerts) / span,
        "unknown_currencies": dict(sorted(tally.unknown_currencies.items())),
        "labels": _labels(tally, everything) if labelled else None,
        "days": [
            {"day": day, "transactions": tally.transactions_by_day[day], "alerts": tally.alerts_by_day[day]}
            for day in days
        ],
        "rules": [_rule(tally, rule.name, rule.points, rule.shadow, labelled) for rule in rules.rules],
        "overlap": [
            {"rule": one, "and": other, "both": both}
            | {"of_first": both / tally.by_rule[one].hits, "of_second": both / tally.by_rule[other].hits}
            for (one, other), both in sorted(tally.together.items(), key=lambda pair: (-pair[1], pair[0]))
        ],
        "thresholds": [
            _threshold(tally, score, everything if labelled else None)
            for score in sorted({*tally.by_score, rules.alert_at} - {0})
        ],
    }


def compare(tally: Tally, baseline: Tally) -> list[Row]:
    """Return the alerts that `tally` has gained, lost and kept."""
    new, old = tally.alerts.keys(), baseline.alerts.keys()
    labels = baseline.alerts | tally.alerts
    rows = []
    for change, ids in ("gained", new - old), ("lost", old - new), ("kept", new & old):
        counts = Counter(labels[txn_id] for txn_id in ids)
        row: Row = {"change": change, "alerts": len(ids)}
        if any(at.honest or at.fraud for at in tally.by_score.values()):
            row |= {"fraud": counts[True], "honest": counts[False]}
        rows.append(row | {"examples": sorted(ids, key=str)[:EXAMPLES]})
    return rows


def _from_score(tally: Tally, least: int) -> AtScore:
    chosen = [at for score, at in tally.by_score.items() if score >= least]
    return AtScore(
        sum(at.transactions for at in chosen),
        sum(at.honest for at in chosen),
        sum(at.fraud for at in chosen),
        sum((at.fraud_value for at in chosen), Decimal(0)),
    )


def _labels(tally: Tally, everything: AtScore) -> Row:
    return {
        "fraud": everything.fraud,
        "fraud_cards": len(tally.best_by_defrauded_card),
        "honest": everything.honest,
        "unlabelled": tally.unlabelled,
        "left_out": everything.transactions - everything.fraud - everything.honest,
        "unused": tally.unused_labels,
    }


def _rule(tally: Tally, name: str, points: int, shadow: bool, labelled: bool) -> Row:
    rule = tally.by_rule[name]
    row = {"rule": name, "points": points, "shadow": shadow}
    row |= {"hits": rule.hits, "in_alerts": rule.alerts, "decisive": rule.decisive}
    if labelled:
        row |= {"fraud": rule.fraud, "precision": _share(rule.fraud, rule.fraud + rule.honest)}
    return row


def _threshold(tally: Tally, score: int, everything: AtScore | None) -> Row:
    alerts = _from_score(tally, score)
    row: Row = {"score": score, "alerts": alerts.transactions}
    if everything is None:
        return row
    cards = tally.best_by_defrauded_card.values()
    return row | {
        "precision": _share(alerts.fraud, alerts.fraud + alerts.honest),
        "recall": _share(alerts.fraud, everything.fraud),
        "honest_flagged": _share(alerts.honest, everything.honest),
        "cards_caught": _share(sum(best >= score for best in cards), len(cards)),
        "value_caught": f"{alerts.fraud_value:.2f}",
        "of_value": _share(alerts.fraud_value, everything.fraud_value),
    }
