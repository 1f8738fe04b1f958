"""Questions about a card, answered from its stored rows under the rules in force. Nothing here changes the store."""

from dataclasses import dataclass

import orjson
from librt.strings import read_i64_le

from fraud import notes, rows
from fraud.card import Card
from fraud.history import NONE, History, Subject
from fraud.notes import EVERY_CARD
from fraud.rows import AT, COMMIT, FOREVER, ID, UNTIL, Change
from fraud.rules.ruleset import RuleSet
from fraud.rules.showing import money_text, time_text
from fraud.store import Store

NO_ID = 2**63 - 1  # stands for a transaction that has no id yet, and sorts it last among ties
SKEW_US = 60_000_000  # how far a terminal's clock may run ahead of the database's


@dataclass(frozen=True)
class Filter:
    since_us: int = 0
    until_us: int = FOREVER - 1
    min_score: int = 0
    limit: int = 20


class Lookups:
    """`newest_us` is the newest commit read, which stands for the present as no other clock may."""

    def __init__(self, store: Store, rules: RuleSet, newest_us: int) -> None:
        self._store, self._rules, self._newest_us = store, rules, newest_us
        self._truncations = store.peek(EVERY_CARD)

    def card(self, card_id: bytes, wanted: Filter) -> bytes:
        history = History(card_id, self._store.peek(card_id))
        stored = history.rows
        listing = notes.standing(stored, history.notes_end, rows.LISTED, self._truncations)
        profile = notes.standing(stored, history.notes_end, rows.PROFILE, self._truncations)
        last = history.first_from(self._newest_us + SKEW_US) - 1
        as_of_us = max(self._newest_us, history.at_us(last) if last >= 0 else 0)
        return orjson.dumps(
            {
                "card_id": card_id.decode(),
                "as_of": time_text(as_of_us),
                "is_blacklisted": listing != NONE,
                "blacklist_reason": None if listing == NONE else _text(stored, listing, rows.REASON),
                "profile": None if profile == NONE else _profile(stored, profile),
                "features": self._features(history, as_of_us),
                "transactions": [orjson.Fragment(verdict) for verdict in self._verdicts(history, wanted)],
                "rules_version": self._rules.version,
            }
        )

    def propose(self, change: Change) -> bytes:
        """Return the verdict that a transaction would get if it were committed now. It replaces one with its id."""
        stored = self._store.peek(change.card)
        proposed = self._committed_now(rows.completed(change.row, None), stored)
        others = [row for row in rows.split(stored, 0, len(stored)) if not _same_transaction(row, proposed)]
        verdict = self._rules.describe(self._place(change.card, b"".join(others), proposed))
        return orjson.dumps(orjson.loads(verdict) | {"txn_id": None}) if rows.txn_id(proposed) == NO_ID else verdict

    def _features(self, history: History, at_us: int) -> dict[str, object]:
        """Return the features of an empty transaction at this time, which is itself in no window."""
        empty = rows.encode(rows.TRANSACTION, 0, at_us, rows.NO_AMOUNT, NO_ID, 0, 0, [None] * rows.EXTRAS)
        unseen = rows.stamped(self._committed_now(empty, history.rows), UNTIL, 0)
        return self._rules.features(self._place(history.card, history.rows, unseen))

    def _verdicts(self, history: History, wanted: Filter) -> list[bytes]:
        """Return the newest that pass the filter. They are worked out oldest first, so that the windows slide."""
        indexes = [
            index
            for index in range(history.first_from(wanted.since_us), history.first_from(wanted.until_us + 1))
            if read_i64_le(history.rows, history.starts[index] + UNTIL) == FOREVER
        ]
        if wanted.min_score > 0:
            indexes = [index for index in indexes if self._score(self._subject(history, index)) >= wanted.min_score]
        return [self._rules.describe(self._subject(history, index)) for index in indexes[-wanted.limit :]][::-1]

    def _score(self, subject: Subject) -> int:
        return self._rules.score(subject, False) if subject.sees(subject.start) else 0

    def _committed_now(self, row: bytes, stored: bytes) -> bytes:
        held = stored + self._truncations
        latest_us = max((read_i64_le(other, COMMIT) for other in rows.split(held, 0, len(held))), default=0)
        now_us = max(self._newest_us, latest_us + 1, read_i64_le(row, AT))
        for field in (COMMIT, rows.FIRST, rows.JOINED):
            row = rows.stamped(row, field, now_us)
        return row

    def _place(self, card_id: bytes, stored: bytes, row: bytes) -> Subject:
        card = Card(stored)
        card.add(row, self._rules.open_for_us, -FOREVER)
        history = History(card_id, card.value())
        index = history.first_from(read_i64_le(row, AT))
        while rows.cut(history.rows, history.starts[index]) != row:
            index += 1
        return self._subject(history, index)

    def _subject(self, history: History, index: int) -> Subject:
        subject = Subject(history, index, self._rules.open_for_us, self._rules.retention_us)
        notes.attach(subject, self._truncations)
        return subject


def _same_transaction(row: bytes, other: bytes) -> bool:
    return (
        read_i64_le(row, ID) == read_i64_le(other, ID)
        and rows.kind(row) <= rows.REMOVED
        and rows.txn_id(row) == rows.txn_id(other)
    )


def _profile(stored: bytes, start: int) -> dict[str, object]:
    average, maximum = (read_i64_le(stored, start + field) for field in (rows.AMOUNT, rows.MAX_AMOUNT))
    return {
        "home_country": _text(stored, start, rows.HOME_COUNTRY),
        "avg_transaction": None if average == rows.NO_AMOUNT else money_text(average),
        "max_transaction": None if maximum == rows.NO_AMOUNT else money_text(maximum),
        "flagged": rows.has(stored, start, rows.FLAGGED),
        "risk_level": _text(stored, start, rows.RISK_LEVEL),
    }


def _text(stored: bytes, start: int, number: int) -> str | None:
    text = rows.text(stored, start, number)
    return None if text is None else text.decode()
