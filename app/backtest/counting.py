"""A scorer that counts each transaction in a tally, and publishes nothing. It is compiled."""

from typing import Final

import orjson
from mypy_extensions import i64

from app.backtest.labels import id_of, label_of
from app.backtest.tally import Tally
from fraud import rows
from fraud.history import Subject
from fraud.rules.columns import ExtraText
from fraud.rules.ruleset import RuleSet
from fraud.rules.showing import TextField, time_text
from fraud.scorer import Scorer
from fraud.store import Store

_DAY_US: Final = 86_400_000_000


class Counting(Scorer):
    """Writing a verdict costs more than all the rest, so a transaction of which it would say nothing gets none."""

    def __init__(self, tally: Tally, labels: dict[int | str, bool | None] | None, label_column: str | None) -> None:
        super().__init__(Store())
        self._tally = tally
        self._labels = labels
        self._label_field = TextField(label_column, ExtraText(label_column)) if label_column else None
        self._quiet: dict[int, int] = {}  # by day
        self._quiet_and_honest: i64 = 0

    def report(self, subject: Subject, rules: RuleSet, score: i64) -> bytes | None:
        label = self._label(subject)
        if label or score or rules.has_remarks(subject):
            self._tally.add(orjson.loads(rules.describe(subject)), label)
        else:
            day = subject.at_us // _DAY_US
            self._quiet[day] = self._quiet.get(day, 0) + 1
            self._quiet_and_honest += i64(label is False)
        return None

    def finish(self) -> None:
        by_day = [(time_text(day * _DAY_US)[:10], count) for day, count in self._quiet.items()]
        self._tally.add_quiet(by_day, self._quiet_and_honest)

    def _label(self, subject: Subject) -> bool | None:
        if self._labels is not None:
            txn_id = id_of(rows.txn_id(subject.history.rows, subject.start))
            if txn_id in self._labels:
                return self._labels[txn_id]
            self._tally.unlabelled += 1
            return False
        if self._label_field is None:
            return None
        place = f"{self._label_field.name} of transaction {rows.txn_id(subject.history.rows, subject.start)}"
        return label_of(self._label_field.json(subject), place)
