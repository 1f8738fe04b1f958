"""Puts changes that come in any order through the router and the scorer in commit order, in bounded memory.

The router needs together only the changes of one id, and the scorer those of one card. So changes are bucketed by id,
each bucket is sorted and routed, and what comes out is bucketed by card, sorted and scored.
"""

from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

from app.replay.spill import BUCKETS, MAX_HELD_BYTES, Spill
from fraud import rows
from fraud.router import Router
from fraud.rows import COMMIT, ID, POSITION, REMOVED, TRANSACTION, Change
from fraud.rules.ruleset import RuleSet
from fraud.scorer import Scorer, Verdict
from fraud.store import Store

NO_OFFSET: Final = 0


class Ordering:
    """Call `add` for every change, then `route` for every bucket, then `score` for every bucket."""

    def __init__(self, rules: RuleSet, max_held_bytes: int = MAX_HELD_BYTES) -> None:
        self.rules = rules
        self.transactions: i64 = 0
        self.newest_commit_us: i64 = 0
        self._by_id = Spill(max_held_bytes)
        self._by_card = Spill(max_held_bytes)
        self._truncations: list[Change] = []

    def add(self, change: Change, offset: i64) -> None:
        """`offset` is the record's in Kafka, if known. It orders changes that nothing else does."""
        row = change.row
        self.newest_commit_us = max(self.newest_commit_us, read_i64_le(row, COMMIT))
        if rows.kind(row, 0) <= REMOVED:
            self.transactions += 1
            # Neighbouring ids stay together, as in the router's index.
            self._by_id.add((read_i64_le(row, ID) >> 8) % BUCKETS, change, offset)
        elif len(change.card) > 0:
            self._by_id.add(_bucket_of_card(change), change, offset)
        else:
            self._truncations.append(change)

    def route(self, bucket: int) -> None:
        changes, offsets = self._by_id.take(bucket)
        if not _are_distinct_inserts(changes):
            router = Router(Store())
            keys = [_log_order(change.row, offset) for change, offset in zip(changes, offsets, strict=True)]
            changes = [routed for change in _sorted(changes, keys) for routed in router.route(change, self.rules)]
        for change in changes:
            self._by_card.add(_bucket_of_card(change), change, NO_OFFSET)

    def score(self, bucket: int, scorer: Scorer) -> list[Verdict]:
        """Have the scorer score each of the bucket's transactions once."""
        changes, _ = self._by_card.take(bucket)
        if not changes:
            return []
        scorer.store = Store()
        scorer.apply(_by_commit(self._truncations), self.rules)
        return [verdict for verdict in scorer.apply(_by_commit(changes), self.rules) if verdict.value is not None]

    def close(self) -> None:
        self._by_id.close()
        self._by_card.close()


def _bucket_of_card(change: Change) -> i64:
    return rows.stable_hash(change.card) % BUCKETS


def _log_order(row: bytes, offset: int) -> int:
    position = int(read_i64_le(row, POSITION))
    # A change of key is a delete and then an insert at one position, which may lie in different partitions.
    last = offset if position == 0 else int(rows.kind(row, 0) == TRANSACTION)
    return (int(read_i64_le(row, COMMIT)) << 64 | position) << 64 | last


def _sorted(changes: list[Change], keys: list[int]) -> list[Change]:
    order: list[int] = sorted(range(len(keys)), key=keys.__getitem__)
    return [changes[index] for index in order]


def _by_commit(changes: list[Change]) -> list[Change]:
    return _sorted(changes, [read_i64_le(change.row, COMMIT) for change in changes])


def _are_distinct_inserts(changes: list[Change]) -> bool:
    """Say whether the router would pass every change as it is, as it does those of most files."""
    ids: set[int] = set()
    for change in changes:
        if rows.kind(change.row, 0) != TRANSACTION or rows.has(change.row, 0, rows.UPDATE | rows.SNAPSHOT):
            return False
        ids.add(read_i64_le(change.row, ID))
    return len(ids) == len(changes)
