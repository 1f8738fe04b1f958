"""A cardholder's habits, and the honest payments that follow from them."""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from random import Random

from app.simulation.places import CITIES, EVERYDAY, SUBSCRIPTIONS, City, Merchant, pick_merchant
from app.simulation.rows import Profile, Transaction, money

PAYMENTS_PER_DAY = 2
AMOUNT_SIGMA = 0.9
DECLINED_SHARE = 0.02
REFUNDED_SHARE = 0.015
MONTH = timedelta(days=30)
# A traveller takes one holiday in each cycle, and pays nothing on the days of the two flights.
HOLIDAY_CYCLE_DAYS = 120
HOLIDAY_DAYS = 7


class Cardholder:
    """Everything follows from the seed and the number, so a cardholder need not be remembered between payments."""

    def __init__(self, seed: int, number: int, reissues: int = 0) -> None:
        random = Random(f"{seed}/{number}")
        self.card_id = f"card-{number:06}" + (f"-{reissues + 1}" if reissues else "")
        self.home = random.choice(CITIES)
        self.median_amount = random.lognormvariate(math.log(28), 0.4)
        self._favourites = [pick_merchant(random, self.home, EVERYDAY) for _ in range(6)]
        self._resort = random.choice([city for city in CITIES if city.country != self.home.country])
        self._holiday_day = random.uniform(0, HOLIDAY_CYCLE_DAYS) if random.random() < 0.6 else None
        self._subscriptions = [(*plan, MONTH * random.random()) for plan in SUBSCRIPTIONS if random.random() < 0.3]
        self._risk_level = random.choices(["low", "medium", "high"], [94, 5, 1])[0]

    def profile(self, at: datetime) -> Profile:
        average = self.median_amount * math.exp(AMOUNT_SIGMA**2 / 2)
        largest = self.median_amount * math.exp(AMOUNT_SIGMA * 3)  # About the largest of a year's payments.
        return Profile(self.card_id, self.home.country, money(average), money(largest), False, self._risk_level, at)

    def city_at(self, at: datetime) -> City | None:
        """Return where the cardholder is, or None on the day of a flight."""
        if self._holiday_day is None:
            return self.home
        day = (at.timestamp() / 86_400 - self._holiday_day) % HOLIDAY_CYCLE_DAYS
        if day >= HOLIDAY_DAYS + 2:
            return self.home
        return self._resort if 1 <= day < HOLIDAY_DAYS + 1 else None

    def is_shopping(self, random: Random, at: datetime) -> bool:
        city = self.city_at(at)
        if city is None:
            return False
        local_hour = (at.timestamp() / 3600 + city.longitude / 15) % 24
        return 7 <= local_hour < 23 or random.random() < 0.05

    def shop(self, random: Random, at: datetime) -> list[Transaction]:
        """Return one purchase, followed by its retry or its refund if it has one."""
        city, habit = self.city_at(at) or self.home, random.random()
        if habit < 0.12:
            merchant = pick_merchant(random, self.home, ("clothing", "household", "electronics"), online=True)
        elif habit < 0.85 and city == self.home:
            merchant = random.choice(self._favourites)
        else:
            merchant = pick_merchant(random, city, EVERYDAY)
        payment = self.pay(merchant, max(0.5, random.lognormvariate(math.log(self.median_amount), AMOUNT_SIGMA)), at)

        outcome = random.random()
        if outcome < DECLINED_SHARE:
            retry_at = at + timedelta(seconds=random.uniform(15, 90))
            return [replace(payment, status="declined"), replace(payment, txn_at=retry_at)]
        if outcome < DECLINED_SHARE + REFUNDED_SHARE:
            refund_at = at + timedelta(days=random.uniform(1, 10))
            # The cardholder is not there, so a refund says nothing of where they are.
            return [payment, self.pay(replace(merchant, online=True), -float(payment.amount), refund_at)]
        return [payment]

    def subscriptions(self, start: datetime, end: datetime) -> list[Transaction]:
        payments = []
        for merchant, price, offset in self._subscriptions:
            at = start + offset
            while at < end:
                payments.append(self.pay(merchant, price, at))
                at += MONTH
        return payments

    def pay(
        self, merchant: Merchant, amount: float, at: datetime, *, declined: bool = False, attack: str | None = None
    ) -> Transaction:
        return Transaction(
            card_id=self.card_id,
            merchant_id=merchant.id,
            merchant_country=merchant.city.country,
            amount=money(amount),
            status="declined" if declined else "approved",
            txn_at=at,
            currency="USD",
            channel="online" if merchant.online else "in_store",
            merchant_category=merchant.category,
            latitude=None if merchant.online else merchant.city.latitude,
            longitude=None if merchant.online else merchant.city.longitude,
            attack=attack,
        )
