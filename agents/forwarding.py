"""The route agent's loop over records: decode, find the card, pack. It is compiled."""

from librt.strings import read_i64_le
from mypy_extensions import i64

from fraud.decoding.decoder import Decoder, Unreadable
from fraud.packets import Packer, Progress
from fraud.router import Router
from fraud.rows import COMMIT, Change
from fraud.rules.ruleset import RuleSet
from tables.records import Cursor, Record, Records


class Forwarder:
    """Turns the records of one source partition into packets."""

    def __init__(self, decoder: Decoder, router: Router, packer: Packer, progress: Progress) -> None:
        self.decoder = decoder
        self.router = router
        self.packer = packer
        self.progress = progress
        self.began_us: i64 = 0  # the commit time of the first change
        self.rounds: list[dict[int, bytes]] = []  # each must be acknowledged before the next is sent
        # Of the last call to `forward`:
        self.unreadable: list[tuple[Record, Unreadable]] = []
        self.routed: i64 = 0
        self.ignored: i64 = 0

    def forward(self, fetched: Records, rules: RuleSet, at_end: bool) -> None:
        """Read the records. Their last changes stay in the packer until `end_round`."""
        self.unreadable, self.routed, self.ignored = [], 0, 0
        progress = self.progress
        progress.at_end = False
        newest_us: i64 = 0
        cursor = Cursor(fetched)
        while cursor.advance():
            quick = self.decoder.quick(cursor.buffer, cursor.begin, cursor.end) if cursor.end > cursor.begin else None
            if quick is not None:
                newest_us = max(newest_us, self._route(quick, cursor.offset, rules))
            else:
                for change in self._decode(cursor.record()):
                    newest_us = max(newest_us, self._route(change, cursor.offset, rules))
            if self.packer.full:
                progress.next_offset = cursor.offset + 1
                self.end_round(False)
        self.router.flush()
        # Nothing is committed after it is published. One wrong date would otherwise make every card forget its past.
        if fetched.newest_timestamp_ms > 0:
            newest_us = min(newest_us, fetched.newest_timestamp_ms * 1000)
        progress.newest_us = max(progress.newest_us, newest_us)
        progress.next_offset, progress.at_end = fetched.next_offset, at_end

    def end_round(self, even_empty: bool) -> None:
        self.rounds.append(self.packer.take(self.progress, even_empty))

    def _decode(self, record: Record) -> list[Change]:
        try:
            changes = self.decoder.decode(record.key, record.value, record.timestamp, record.headers)
        except Unreadable as error:
            self.unreadable.append((record, error))
            return error.changes
        if not changes:
            self.ignored += 1
        return changes

    def _route(self, change: Change, offset: i64, rules: RuleSet) -> i64:
        """Pack what a change comes to, and return its commit time."""
        routed = self.router.route(change, rules)
        for each in routed:
            self.packer.add(each, offset)
        if routed:
            self.routed += 1
        else:
            self.ignored += 1
        commit_us = read_i64_le(change.row, COMMIT)
        if self.began_us == 0:
            self.began_us = commit_us
        return commit_us
