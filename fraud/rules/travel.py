"""How far apart two transactions were: by their coordinates, or else at least as far as their countries are."""

import math
from functools import cache
from importlib.resources import files
from typing import Final

from mypy_extensions import i64

from fraud.history import Subject
from fraud.rows import COUNTRY
from fraud.rules.columns import ExtraNumber, RowText
from fraud.rules.nodes import NULL, ONE

EARTH_RADIUS_KM: Final = 6371.0
RADIANS: Final = math.pi / 180.0 / ONE  # in a millionth of a degree
LATITUDE: Final = ExtraNumber("latitude")
LONGITUDE: Final = ExtraNumber("longitude")
MERCHANT_COUNTRY: Final = RowText(COUNTRY)


def distance_km(subject: Subject, start: i64) -> float:
    """Return the distance from the row at `start` to the subject, or NULL where either place is unknown."""
    latitude, longitude = _coordinates(subject, subject.start)
    if latitude == latitude:
        other_latitude, other_longitude = _coordinates(subject, start)
        if other_latitude == other_latitude:
            north = math.sin((latitude - other_latitude) / 2.0)
            east = math.sin((longitude - other_longitude) / 2.0)
            haversine = north * north + math.cos(latitude) * math.cos(other_latitude) * east * east
            return 2.0 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(abs(haversine), 1.0)))
    country, other = MERCHANT_COUNTRY.key(subject, subject.start), MERCHANT_COUNTRY.key(subject, start)
    if country is None or other is None:
        return NULL
    return 0.0 if country == other else _between_countries(country, other)


def _coordinates(subject: Subject, start: i64) -> tuple[float, float]:
    """In radians. 0, 0 is open sea, and what many terminals send when they do not know."""
    latitude, longitude = LATITUDE.value(subject, start), LONGITUDE.value(subject, start)
    if abs(latitude) <= 90.0 * ONE and abs(longitude) <= 180.0 * ONE and (latitude != 0.0 or longitude != 0.0):
        return latitude * RADIANS, longitude * RADIANS
    return NULL, NULL


def _between_countries(country: bytes, other: bytes) -> float:
    table = _table()
    if country not in table or other not in table:
        return NULL
    earlier, later = (country, other) if country < other else (other, country)
    return float(table[later][len(table[earlier])])


@cache
def _table() -> dict[bytes, list[bytes]]:
    """Each line has a country, then its kilometres to the country of each line above."""
    lines = files("fraud.rules").joinpath("country_distances.csv").read_bytes().splitlines()
    cells = [line.split(b",") for line in lines if not line.startswith(b"#")]
    return {line[0]: line[1:] for line in cells}
