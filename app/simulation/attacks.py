"""The labelled attacks. Each returns the rows that it causes from `at` on."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from random import Random

from app.simulation.cardholder import Cardholder
from app.simulation.places import CITIES, EVERYDAY, RESALABLE, pick_far_city, pick_merchant
from app.simulation.rows import Listing, Row

Attack = Callable[[Random, Cardholder, datetime], Iterator[Row]]


def burst(random: Random, victim: Cardholder, at: datetime) -> Iterator[Row]:
    """A script spends as much as it can in seconds."""
    for _ in range(random.randint(6, 9)):
        merchant = pick_merchant(random, victim.home, RESALABLE, online=True)
        yield victim.pay(merchant, random.uniform(350, 900), at, attack="burst")
        at += timedelta(seconds=random.uniform(0.5, 2.5))


def blacklisted(random: Random, victim: Cardholder, at: datetime) -> Iterator[Row]:
    """The card is reported, and the thief still tries it."""
    yield Listing(victim.card_id, random.choice(["reported stolen", "reported lost", "found in a data breach"]), at)
    for _ in range(random.randint(1, 3)):
        at += timedelta(seconds=random.uniform(2, 40))
        merchant = pick_merchant(random, victim.home, EVERYDAY + RESALABLE)
        yield victim.pay(merchant, random.uniform(20, 400), at, declined=random.random() < 0.5, attack="blacklisted")


def many_countries(random: Random, victim: Cardholder, at: datetime) -> Iterator[Row]:
    """A sold card number is used in several countries within minutes."""
    one_per_country = list({city.country: city for city in CITIES}.values())
    for city in random.sample(one_per_country, random.randint(5, 7)):
        merchant = pick_merchant(random, city, RESALABLE, online=True)
        yield victim.pay(merchant, random.uniform(40, 300), at, attack="many_countries")
        at += timedelta(seconds=random.uniform(3, 20))


def card_testing(random: Random, victim: Cardholder, at: datetime) -> Iterator[Row]:
    """Tiny attempts, many of them declined, show that the card works; then comes a large one."""
    tested = pick_merchant(random, victim.home, ("donation",), online=True)
    for _ in range(random.randint(5, 10)):
        yield victim.pay(tested, random.uniform(0.5, 2), at, declined=random.random() < 0.6, attack="card_testing")
        at += timedelta(seconds=random.uniform(2, 10))
    merchant = pick_merchant(random, victim.home, RESALABLE, online=True)
    yield victim.pay(merchant, random.uniform(600, 1800), at, attack="card_testing")


def impossible_travel(random: Random, victim: Cardholder, at: datetime) -> Iterator[Row]:
    """The cardholder pays in a shop, and a copy of the card pays on another continent soon after."""
    city = victim.city_at(at) or victim.home
    yield victim.pay(pick_merchant(random, city, EVERYDAY), victim.median_amount, at)
    at += timedelta(minutes=random.uniform(15, 120))
    merchant = pick_merchant(random, pick_far_city(random, city), RESALABLE)
    yield victim.pay(merchant, random.uniform(80, 700), at, attack="impossible_travel")


def large_amount(random: Random, victim: Cardholder, at: datetime) -> Iterator[Row]:
    """One purchase far above anything that the cardholder spends."""
    merchant = pick_merchant(random, victim.home, RESALABLE, online=True)
    yield victim.pay(merchant, victim.median_amount * random.uniform(50, 120), at, attack="large_amount")


ATTACKS: tuple[Attack, ...] = (burst, blacklisted, many_countries, card_testing, large_amount, impossible_travel)
