"""Seeded SQL traffic that is hard to score, and what `oracle.sql` makes of it."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from psycopg.rows import dict_row

ORACLE = Path(__file__).parent.parent / "oracle.sql"
ALERT_AT = 70
ROWS_PER_CARD = 20
BUSY_CARDS = 30  # older cards go quiet, so that a wrong verdict is not mended by the next payment
EDGES_US = [seconds * 1_000_000 + step for seconds in (0, 60, 300, 600, 3600) for step in (-1, 0, 0, 1)]
GRACE = timedelta(seconds=30)
INSERT = """INSERT INTO transactions (id, card_id, txn_at, merchant_id, merchant_country, amount, status)
            VALUES (%s, %s, %s, %s, %s, %s, %s)"""


class Traffic:
    """Rows in no order of time, with ties and window edges, and updates, deletes, card changes and listings."""

    def __init__(self, database, random, change_ids=False):
        self._database, self._random, self._change_ids = database, random, change_ids
        self._epoch = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=3)
        self._rows = {}  # the card and the time, by id
        self._blocked_at = {}
        self._cards = set()
        self._last_id = 0
        self.inserts = 0

    def write(self, statements):
        """Commit about that many changes at once, and now and then a listing."""
        with self._database.pipeline(), self._database.transaction():
            for _ in range(statements):
                self._random.choices([self._insert, self._update, self._move, self._delete], [82, 8, 5, 5])[0]()
        if self._random.random() < statements / 300:
            self._list()

    def probe(self):
        """Pay once with every card, late enough for the hour's window to hold its history. Return the keys."""
        with self._database.pipeline(), self._database.transaction():
            return {(card, self._pay(card, self._epoch + timedelta(hours=1))) for card in sorted(self._cards)}

    def _insert(self):
        card = self._card()
        if self._allows(card, at := self._time(card)):
            self._pay(card, at)

    def _pay(self, card, at):
        self._last_id += 1
        self.inserts += 1
        self._rows[self._last_id] = card, at
        self._cards.add(card)
        self._database.execute(INSERT, [self._last_id, card, at, *self._details()])
        return self._last_id

    def _update(self):
        if id_ := self._id():
            statement = "UPDATE transactions SET merchant_id=%s, merchant_country=%s, amount=%s, status=%s WHERE id=%s"
            self._database.execute(statement, [*self._details(), id_])

    def _move(self):
        """Give a row another card, time or id."""
        if not (id_ := self._id()):
            return
        (card, at), new_id = self._rows[id_], id_
        what = self._random.choice(["card", "card", "time", "id" if self._change_ids else "time"])
        if what == "card":
            card = self._card()
        elif what == "time":
            at = self._time(card)
        else:
            new_id = self._last_id = self._last_id + 1
        if self._allows(card, at):
            del self._rows[id_]
            self._rows[new_id] = card, at
            self._cards.add(card)
            statement = "UPDATE transactions SET id=%s, card_id=%s, txn_at=%s WHERE id=%s"
            self._database.execute(statement, [new_id, card, at, id_])

    def _delete(self):
        if id_ := self._id():
            del self._rows[id_]
            self._database.execute("DELETE FROM transactions WHERE id=%s", [id_])

    def _list(self):
        card = self._card()
        if card not in self._blocked_at:
            self._blocked_at[card] = at = self._anchor(card) + self._random.choice([1, 2, 3]) * GRACE
            time.sleep(0.002)  # commit times are in milliseconds, and a listing wins a tie
            reason = self._random.choice(["stolen", None])
            self._database.execute("INSERT INTO card_blacklist VALUES (%s, %s, %s)", [card, reason, at])

    def _allows(self, card, at):
        """The oracle does not hold for a row that is written after a listing and dated before it."""
        return card not in self._blocked_at or at >= self._blocked_at[card] - GRACE

    def _id(self):
        id_ = self._random.randint(max(0, self._last_id - self._random.choice([20, 500, 50_000])), self._last_id)
        return id_ if id_ in self._rows else None

    def _card(self):
        newest = BUSY_CARDS + self._last_id // ROWS_PER_CARD
        return f"card-{self._random.randint(0 if self._random.random() < 0.05 else newest - BUSY_CARDS, newest)}"

    def _anchor(self, card):
        return self._epoch + timedelta(seconds=1 + 7 * int(card.removeprefix("card-")) % 1800)

    def _time(self, card):
        random = self._random
        offsets_us = [random.choice(EDGES_US), random.randrange(90) * 1_000_000, random.randrange(900_000_000)]
        return self._anchor(card) + timedelta(microseconds=random.choices(offsets_us, [4, 4, 2])[0])

    def _details(self):
        random = self._random
        amounts = [Decimal(random.randrange(1, 90_000)) / 100, Decimal("500.00"), Decimal("-20.00"), None]
        return (
            random.choice([None, *(f"m-{number}" for number in range(7))]),
            random.choices(["US", " us", "FR", "", None], [30, 3, 2, 1, 1])[0],
            random.choices(amounts, [14, 4, 1, 1])[0],
            random.choices(["approved", "declined", " Declined", None], [16, 2, 1, 1])[0],
        )


def ask_oracle(database):
    """Return every transaction's features and score, by card and id."""
    rows = database.cursor(row_factory=dict_row).execute(ORACLE.read_bytes())
    return {(row["card_id"], row["txn_id"]): row for row in rows}


def alerts_among(verdicts):
    return {key: verdict for key, verdict in verdicts.items() if verdict["fraud_score"] >= ALERT_AT}


@dataclass
class Mistakes:
    missing: list
    wrong: list
    extra: list

    def __bool__(self):
        return bool(self.missing or self.wrong or self.extra)


def compare(published, expected):
    """Hold what was published to the oracle's rows, column by column."""
    wrong = [
        (key, differences)
        for key in sorted(expected.keys() & published.keys())
        if (differences := _differences(published[key], expected[key]))
    ]
    return Mistakes(sorted(expected.keys() - published.keys()), wrong, sorted(published.keys() - expected.keys()))


def _differences(verdict, row):
    parsers = {Decimal: Decimal, datetime: datetime.fromisoformat}
    parsed = {name: parsers.get(type(row[name]), lambda same: same)(verdict[name]) for name in row}
    return {name: (parsed[name], row[name]) for name in row if parsed[name] != row[name]}


def repeats(messages):
    """Return the keys of the messages that say what their key's last one said, or withdraw what was never there."""
    latest, repeated = {}, []
    for message in messages:
        if latest.get(message.key()) == message.value():
            repeated.append(message.key())
        latest[message.key()] = message.value()
    return repeated
