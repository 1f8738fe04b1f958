"""A database that emits Debezium records, and the whole engine in one process to read them. Times are in seconds."""

import json
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from fraud.decoding.decoder import BLACKLIST, PROFILES, TRANSACTIONS, Decoder, Options, Unreadable
from fraud.lookups import Lookups
from fraud.router import Router, prune_index
from fraud.rules.loading import parse
from fraud.scorer import Scorer
from fraud.store import Store
from tests.cluster import CLASSIC_RULES

MINUTE, HOUR, DAY = 60, 3600, 86_400
START = datetime(2026, 3, 1, tzinfo=UTC)


def iso(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(timespec="microseconds").replace("+00:00", "Z")


def micros(seconds):
    return int(START.timestamp()) * 1_000_000 + round(seconds * 1_000_000)


def classic(preamble=""):
    return parse(preamble + "\n" + CLASSIC_RULES.read_text())


class Event(NamedTuple):
    source: int
    key: object
    value: bytes
    commit: float
    op: str
    row: dict


class Database:
    """Each method commits one change and returns its record, as sent under the default replica identity."""

    def __init__(self):
        self.now, self.rows, self.events = 0, {}, []

    def pay(self, id_, at, amount="10.00", *, card="card-1", commit=None, op="c", **columns):
        row = {"id": id_, "card_id": card, "merchant_id": "shop", "merchant_country": "US", "amount": amount}
        self.rows[id_] = row | {"status": "approved", "txn_at": at} | columns
        return self._emit(TRANSACTIONS, id_, op, self.rows[id_], at if commit is None else commit)

    def update(self, id_, commit, **columns):
        self.rows[id_] = self.rows[id_] | columns
        return self._emit(TRANSACTIONS, id_, "u", self.rows[id_], commit)

    def delete(self, id_, commit):
        return self._emit(TRANSACTIONS, id_, "d", dict.fromkeys(self.rows.pop(id_)) | {"id": id_}, commit)

    def list(self, commit, card="card-1", reason="stolen", blocked_at=None, op="c"):
        return self._emit(BLACKLIST, card, op, {"card_id": card, "reason": reason, "blocked_at": blocked_at}, commit)

    def unlist(self, commit, card="card-1"):
        return self._emit(BLACKLIST, card, "d", {"card_id": card, "reason": None, "blocked_at": None}, commit)

    def truncate_list(self, commit):
        return self._emit(BLACKLIST, None, "t", {}, commit)

    def profile(self, commit, average, card="card-1", op="c"):
        return self._emit(PROFILES, card, op, {"card_id": card, "avg_transaction": average}, commit)

    def _emit(self, source, key, op, row, commit):
        sent = {name: iso(cell) if name.endswith("_at") and cell is not None else cell for name, cell in row.items()}
        origin = {"connector": "postgresql", "ts_ms": micros(commit) // 1000, "lsn": 1_000_000 + len(self.events)}
        images = {"before": sent if op == "d" else None, "after": None if op in "dt" else sent}
        value = json.dumps({**images, "source": origin, "op": op}, separators=(",", ":")).encode()
        self.events.append(Event(source, key, value, commit, op, row))
        return self.events[-1]


class Engine:
    def __init__(self, rules=None, every_verdict=True):
        self.rules = rules or classic()
        self.cards, self.index = Store(), Store()
        self.scorer = Scorer(self.cards, every_verdict)
        self.routers = {}
        self.decoders = [Decoder(source, Options()) for source in (TRANSACTIONS, BLACKLIST, PROFILES)]
        self.verdicts = {}  # by card and id, as a compacted topic would hold them

    def route(self, event, partition=0):
        try:
            changes = self.decoders[event.source].decode(None, event.value, 0, [])
        except Unreadable as error:
            changes = error.changes
        router = self.routers.setdefault(partition, Router(self.index))
        routed = [each for change in changes for each in router.route(change, self.rules)]
        router.flush()
        return routed

    def score(self, changes):
        """Return what is published, by transaction id: a verdict, or None for a withdrawal."""
        published = {}
        for verdict in self.scorer.apply(changes, self.rules):
            key = tuple(json.loads(verdict.key).values())
            shown = verdict.value if self.scorer.every_verdict or verdict.is_alert else None
            published[key[1]] = self.verdicts[key] = shown and json.loads(shown)
            if shown is None:
                del self.verdicts[key]
        return published

    def read(self, *events):
        return self.score([change for event in events for change in self.route(event)])

    def forget(self, clock):
        for card, stored in list(self.cards.values.items()):
            self.cards.put(card, self.scorer.prune(card, stored, micros(clock), self.rules), 0)
        for key, entries in list(self.index.values.items()):
            self.index.put(key, prune_index(entries, micros(clock) - self.rules.retention_us), 0)

    def lookups(self, now):
        return Lookups(self.cards, self.rules, micros(now))

    def column(self, name, card="card-1"):
        """Return one field of the card's verdicts, by transaction id."""
        return {id_: verdict[name] for (its_card, id_), verdict in self.verdicts.items() if its_card == card}
