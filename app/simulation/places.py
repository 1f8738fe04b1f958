"""Cities and their merchants."""

import math
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True, slots=True)
class City:
    code: str
    country: str
    latitude: float
    longitude: float

    def km_to(self, other: "City") -> float:
        here, there = math.radians(self.latitude), math.radians(other.latitude)
        apart = math.radians(self.longitude - other.longitude)
        cosine = math.sin(here) * math.sin(there) + math.cos(here) * math.cos(there) * math.cos(apart)
        return 6371 * math.acos(min(1, cosine))


@dataclass(frozen=True, slots=True)
class Merchant:
    id: str
    category: str
    city: City
    online: bool


CITIES = (
    City("nyc", "US", 40.71, -74.01),
    City("chi", "US", 41.88, -87.63),
    City("hou", "US", 29.76, -95.37),
    City("lax", "US", 34.05, -118.24),
    City("sea", "US", 47.61, -122.33),
    City("tor", "CA", 43.65, -79.38),
    City("mex", "MX", 19.43, -99.13),
    City("sao", "BR", -23.55, -46.63),
    City("lon", "GB", 51.51, -0.13),
    City("man", "GB", 53.48, -2.24),
    City("par", "FR", 48.86, 2.35),
    City("ber", "DE", 52.52, 13.40),
    City("mad", "ES", 40.42, -3.70),
    City("jnb", "ZA", -26.20, 28.05),
    City("bom", "IN", 19.08, 72.88),
    City("sin", "SG", 1.35, 103.82),
    City("tyo", "JP", 35.68, 139.69),
    City("syd", "AU", -33.87, 151.21),
)
EVERYDAY = ("grocery", "restaurant", "cafe", "fuel", "pharmacy", "transport", "clothing", "household")
RESALABLE = ("electronics", "jewellery", "gift_cards")
MERCHANTS_PER_CATEGORY = 40
SUBSCRIPTIONS = (
    (Merchant("web-video", "subscription", CITIES[3], online=True), 15.49),
    (Merchant("web-music", "subscription", CITIES[8], online=True), 10.99),
    (Merchant("web-storage", "subscription", CITIES[4], online=True), 2.99),
)


def pick_merchant(random: Random, city: City, categories: tuple[str, ...], *, online: bool = False) -> Merchant:
    category = random.choice(categories)
    name = f"{city.code}-{category}-{random.randrange(MERCHANTS_PER_CATEGORY)}"
    return Merchant(f"web-{name}" if online else name, category, city, online)


def pick_far_city(random: Random, city: City) -> City:
    """Pick a city abroad that takes a long-haul flight to reach."""
    return random.choice([far for far in CITIES if far.country != city.country and city.km_to(far) > 5000])
