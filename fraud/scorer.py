"""Applies batches of changes to the cards of one store, and returns the verdicts that moved."""

from hashlib import blake2b

import orjson
from librt.strings import BytesWriter, read_i64_le
from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from fraud import notes, rows
from fraud.card import Card
from fraud.grouping import ByCard
from fraud.history import History, Subject, dated_us
from fraud.notes import EVERY_CARD
from fraud.packets import write_change
from fraud.rows import ALERTED, COMMIT, DIGEST, FOREVER, LISTED, PROFILE, REMOVED, UNTIL, Change
from fraud.rules.ruleset import MAX_SCORE, RuleSet
from fraud.store import GROUP, Store


@mypyc_attr(acyclic=True)
class Verdict:
    """A transaction's new verdict. The value is None when the transaction has left the card."""

    def __init__(self, card: bytes, row: bytes, value: bytes | None, score: int, is_alert: bool) -> None:
        self.key = _trimmed(orjson.dumps({"card_id": card.decode(), "txn_id": rows.txn_id(row)}))
        self.value = None if value is None else _trimmed(value)
        self.score = score
        self.is_alert = is_alert
        self.was_alert = rows.has(row, 0, ALERTED)
        self.digest: i64 = 0
        self.was_digest = read_i64_le(row, DIGEST)
        self.cause_us: i64 = 0  # the commit time of the change that led to it

    def replace(self, unpublished: "Verdict") -> bool:
        """Take the place of a verdict that nobody saw. Return False if that leaves nothing new to say."""
        self.was_alert, self.was_digest = unpublished.was_alert, unpublished.was_digest
        return self.digest != self.was_digest or self.is_alert != self.was_alert


class Scorer:
    """Reports alerts and their withdrawals, or with `every_verdict` each change of any verdict."""

    def __init__(self, store: Store, every_verdict: bool = False) -> None:
        self.store = store
        self.every_verdict = every_verdict
        self.forgotten_us: i64 = -FOREVER  # the newest row that was pruned
        self._scores = vec[i64]([0] * (MAX_SCORE + 1))
        self._late: i64 = 0
        self._truncations = b""
        self._verdicts: list[Verdict] = []

    def apply(self, changes: list[Change], rules: RuleSet) -> list[Verdict]:
        packed = BytesWriter()
        for change in changes:
            write_change(packed, change, 0)
        return self.apply_packed(packed.getvalue(), rules)

    def apply_packed(self, changes: bytes, rules: RuleSet) -> list[Verdict]:
        """Take changes as packets hold them."""
        self._verdicts = []
        by_card = ByCard(changes)
        card_ids = by_card.cards
        truncated = self._truncate(by_card.without_card)
        for index in range(i64(len(card_ids))):
            if index % GROUP == 0:
                self.store.prefetch(card_ids[index : index + GROUP])
                by_card.touch(index, min(index + GROUP, i64(len(card_ids))))
            card_id = card_ids[index]
            card, row = Card(self.store.get(card_id)), b""
            for number in range(by_card.bounds[index], by_card.bounds[index + 1]):
                row = by_card.row(number)
                card.add(row, rules.open_for_us, self.forgotten_us)
            if card.tail:
                self._settle(card_id, card, read_i64_le(row, COMMIT), rules)
        if truncated:
            self._settle_truncation(truncated, rules)
        return self._verdicts

    def take_counts(self) -> tuple[dict[int, int], int]:
        """Return how many new transactions had each score since the last call, and how many were late."""
        counts = {score: int(count) for score, count in enumerate(self._scores) if count}, int(self._late)
        self._scores, self._late = vec[i64]([0] * (MAX_SCORE + 1)), 0
        return counts

    def prune(self, card_id: bytes, stored: bytes, clock_us: i64, rules: RuleSet) -> bytes:
        """Return a card's value without what no open transaction, and none up to `open_for` late, can need."""
        if card_id == EVERY_CARD:
            return stored
        horizon_us = clock_us - rules.retention_us
        kept = BytesWriter()
        notes_end: i64 = 0
        start: i64 = 0
        while start < len(stored):
            kind = rows.kind(stored, start)
            if kind in (LISTED, PROFILE):
                notes_end = notes_end or History(card_id, stored).notes_end
                needed = notes.ends_us(stored, start, notes_end, self.store.get(EVERY_CARD)) >= horizon_us
            elif kind > REMOVED:
                needed = read_i64_le(stored, start + COMMIT) >= horizon_us
            elif dated_us(stored, start) < horizon_us:
                needed = False
                self.forgotten_us = max(self.forgotten_us, dated_us(stored, start))
            else:
                needed = read_i64_le(stored, start + UNTIL) >= clock_us - rules.open_for_us
            if needed:
                kept.write(rows.cut(stored, start))
            start += rows.size(stored, start)
        return kept.getvalue()

    def _truncate(self, truncations: list[bytes]) -> list[bytes]:
        """Store the truncations and return the new ones."""
        stored = self.store.get(EVERY_CARD)
        known = rows.split(stored, 0, len(stored))
        new = [note for note in truncations if notes.insert(known, note)]
        self._truncations = b"".join(known)
        if new:
            self.store.put(EVERY_CARD, self._truncations, 0)
        return new

    def _settle_truncation(self, truncated: list[bytes], rules: RuleSet) -> None:
        for card_id in self.store.all_keys():
            stored = self.store.peek(card_id)
            if card_id != EVERY_CARD and stored and rows.kind(stored) > REMOVED:
                card = Card(stored)
                card.new_notes = truncated
                self._settle(card_id, card, read_i64_le(truncated[-1], COMMIT), rules)

    def _settle(self, card_id: bytes, card: Card, cause_us: i64, rules: RuleSet) -> None:
        """Score each open transaction that the card's changes can affect, and store the card."""
        reported: i64 = len(self._verdicts)
        if card.removed is not None:
            for removed in card.removed:
                if self.every_verdict or rows.has(removed, 0, ALERTED):
                    self._verdicts.append(Verdict(card_id, removed, None, 0, False))
        history = History(card_id, card.value())
        touched_us, new_notes = card.touched_us(), card.new_notes
        restamped: dict[int, bytes] | None = None
        touch: i64 = 0
        first: i64 = 0
        if new_notes is None:
            first = history.first_from(touched_us[0]) if len(touched_us) else len(history.starts)
        for index in range(first, len(history.starts)):
            subject = Subject(history, index, rules.open_for_us, rules.retention_us)
            if read_i64_le(history.rows, subject.start + UNTIL) != FOREVER or not subject.sees(subject.start):
                continue  # superseded, or closed already when it was first seen
            while touch < len(touched_us) and touched_us[touch] < subject.at_us - rules.window_us:
                touch += 1
            in_reach = touch < len(touched_us) and touched_us[touch] <= subject.at_us
            if (in_reach and card.earliest_commit_us <= subject.closes_us) or _any_affects(new_notes, subject):
                row = self._score(subject, rules, card.is_new(history.rows, subject.start))
                if row is not None:
                    restamped = restamped or {}
                    restamped[subject.start] = row
        for index in range(reported, i64(len(self._verdicts))):
            self._verdicts[index].cause_us = cause_us
        if restamped:
            self.store.put(card_id, rows.overlaid(history.rows, restamped), min(card.unchanged, min(restamped)))
        elif card.tail:
            self.store.put(card_id, history.rows, card.unchanged)

    def _score(self, subject: Subject, rules: RuleSet, is_new: bool) -> bytes | None:
        if subject.history.notes_end:
            notes.attach(subject, self._truncations)
        score = rules.score(subject, is_new)
        if is_new:
            self._scores[score] += 1
            self._late += i64(subject.late)
        return self.report(subject, rules, score)

    def report(self, subject: Subject, rules: RuleSet, score: i64) -> bytes | None:
        """Report the verdict if it has moved. Return the transaction's row if that must change."""
        stored, start = subject.history.rows, subject.start
        is_alert = score >= rules.alert_at
        if not (is_alert or self.every_verdict or rows.has(stored, start, ALERTED)):
            return None
        value = rules.describe(subject)
        digest = read_i64_le(blake2b(value, digest_size=8).digest(), 0) | 1
        if digest == read_i64_le(stored, start + DIGEST) and is_alert == rows.has(stored, start, ALERTED):
            return None
        row = rows.cut(stored, start)
        verdict = Verdict(subject.history.card, row, value, score, is_alert)
        verdict.digest = digest
        self._verdicts.append(verdict)
        return rows.flagged(rows.stamped(row, DIGEST, digest), ALERTED, is_alert)


def _trimmed(dumped: bytes) -> bytes:
    """Copy what orjson returned, which keeps a buffer of several kB however short it is."""
    return bytes(memoryview(dumped))


def _any_affects(new_notes: list[bytes] | None, subject: Subject) -> bool:
    if new_notes is not None:
        for note in new_notes:
            if notes.can_affect(note, subject):
                return True
    return False
