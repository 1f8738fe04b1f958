"""Replays files under one rule set, and counts the verdicts against their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from app.backtest.counting import Counting
from app.backtest.tally import Tally
from app.replay.report import BadFile, Report
from app.replay.verdicts import Spelling, final_verdicts
from fraud.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Past:
    """The transactions to test on. Their labels are in `labels`, in `label_column`, or nowhere."""

    files: Sequence[Path]
    spelling: Spelling
    labels: dict[int | str, bool | None] | None
    label_column: str | None

    def count(self, rules: RuleSet, report: Report) -> Tally:
        """Use up `rules`: its verdicts lose their features, which cost far more to show than to test."""
        rules.fields = []
        if self.label_column:
            rules.columns = tuple(dict.fromkeys([*rules.columns, self.label_column]))
        tally = Tally(rules.alert_at)
        counting = Counting(tally, self.labels, self.label_column)
        list(final_verdicts(self.files, rules, report, counting, self.spelling))
        counting.finish()
        self._check(tally)
        return tally

    def _check(self, tally: Tally) -> None:
        transactions = tally.transactions_by_day.total()
        if transactions == 0:
            raise BadFile("the input", "holds no transactions to score")
        if self.labels is not None:
            tally.unused_labels = max(0, len(self.labels) - (transactions - tally.unlabelled))
            if tally.unlabelled == transactions:
                raise BadFile("the labels", "no txn_id in them is the id of a transaction in the input")
        elif self.label_column and not any(at.honest or at.fraud for at in tally.by_score.values()):
            raise BadFile("the input", f"has no column {self.label_column}, or it is empty in every row")
