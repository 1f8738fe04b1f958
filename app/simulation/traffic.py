"""Mixes honest spending and attacks into one stream in time order. It reads no clock: a plan gives one stream."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from random import Random

from app.simulation.attacks import ATTACKS, blacklisted
from app.simulation.cardholder import Cardholder
from app.simulation.rows import Row, Transaction

# Building a cardholder costs more than a payment does. This many take about 40 MB.
CACHED_CARDHOLDERS = 20_000
# With very few cards, everyone may be asleep or flying.
TRIES_TO_FIND_A_SHOPPER = 10


@dataclass(frozen=True)
class Plan:
    seed: int
    cards: int
    purchases_per_second: float
    attack_share: float
    start: datetime
    end: datetime | None


class Traffic:
    """Purchases arrive at random at the plan's rate. Attacks take turns, evenly spaced, and the first comes at once."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._random = Random(plan.seed)
        self._cardholder = lru_cache(CACHED_CARDHOLDERS)(Cardholder)
        self._reissues: dict[int, int] = {}
        self._profiled: set[int] = set()
        self._listed: set[str] = set()
        self._due: list[tuple[datetime, int, Row]] = []
        self._order = itertools.count()

    def __iter__(self) -> Iterator[Row]:
        plan, attacks = self._plan, itertools.cycle(ATTACKS)
        at, attacks_owed = plan.start, 1.0 if plan.attack_share else 0.0
        while plan.end is None or at < plan.end:
            yield from self._release(at)
            if number := self._find_shopper(at):
                holder = self._introduce(number, at)
                if attacks_owed >= 1:
                    attacks_owed -= 1
                    attack = next(attacks)
                    self._schedule(attack(self._random, holder, at))
                    if attack is blacklisted:
                        self._reissue(number, holder)
                else:
                    self._schedule(holder.shop(self._random, at))
                attacks_owed += plan.attack_share
            at += timedelta(seconds=self._random.expovariate(plan.purchases_per_second))
        yield from self._release(plan.end)

    def _holder(self, number: int) -> Cardholder:
        return self._cardholder(self._plan.seed, number, self._reissues.get(number, 0))

    def _find_shopper(self, at: datetime) -> int | None:
        for _ in range(TRIES_TO_FIND_A_SHOPPER):
            number = self._random.randint(1, self._plan.cards)
            if self._holder(number).is_shopping(self._random, at):
                return number
        return None

    def _introduce(self, number: int, at: datetime) -> Cardholder:
        """Give a card its profile and subscriptions, the first time that it is used."""
        holder = self._holder(number)
        if number not in self._profiled:
            self._profiled.add(number)
            self._schedule([holder.profile(at)])
            if self._plan.end is not None:
                self._schedule(holder.subscriptions(at, self._plan.end))
        return holder

    def _reissue(self, number: int, holder: Cardholder) -> None:
        self._listed.add(holder.card_id)
        self._reissues[number] = self._reissues.get(number, 0) + 1
        self._profiled.discard(number)

    def _schedule(self, rows: Iterable[Row]) -> None:
        for row in rows:
            heapq.heappush(self._due, (row.at, next(self._order), row))

    def _release(self, before: datetime) -> Iterator[Row]:
        while self._due and self._due[0][0] < before:
            row = heapq.heappop(self._due)[2]
            # A listed card's subscriptions and refunds are cancelled with it.
            if not (isinstance(row, Transaction) and row.attack is None and row.card_id in self._listed):
                yield row
