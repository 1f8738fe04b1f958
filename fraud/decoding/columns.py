"""One column of a source table: where it is in a row, and how its values become text, money, a time or a flag."""

from collections.abc import Callable
from typing import Final

import orjson
from mypy_extensions import i64

from fraud.decoding import times
from fraud.decoding.amounts import AmountReader
from fraud.decoding.errors import Unreadable
from fraud.decoding.schemas import ColumnType
from fraud.rows import UNAVAILABLE

UNAVAILABLE_TEXT: Final = UNAVAILABLE.decode()
MAX_REMEMBERED: Final = 1024  # statuses, countries and the like are few; more are normalised each time
MAX_REMEMBERED_CHARACTERS: Final = 64
BOOLEANS: Final = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", ""), False),
}


def country_code(text: str) -> str | None:
    """Return ISO 3166's two letters. A code that it does not list stays a country of its own."""
    code = text.strip().upper()
    if not code or (len(code) != 3 and not code.isdigit()):
        return code or None
    import pycountry  # slow to load, and most tables hold two-letter codes

    country = pycountry.countries.get(numeric=code.zfill(3)) or pycountry.countries.get(alpha_3=code)
    return str(country.alpha_2) if country else code


def lower(text: str) -> str | None:
    return text.strip().lower()


def upper_or_null(text: str) -> str | None:
    return text.strip().upper() or None


NORMALISERS: Final[dict[str, Callable[[str], str | None]]] = {
    "status": lower,
    "channel": lower,
    "risk_level": lower,
    "currency": upper_or_null,
    "merchant_country": country_code,
    "home_country": country_code,
}


class Column:
    """`index` is -1 where the table lacks the column, which then reads as NULL."""

    def __init__(self, ours: str, index: i64, type_: ColumnType, amount_scale: int | None) -> None:
        self.ours = ours.encode()
        self.name = type_.name
        self.index = index
        self.is_decimal = type_.scale is not None
        self.nanos_per_tick: i64 = type_.nanos_per_tick
        self.amounts = AmountReader(type_.name, type_.is_text, amount_scale if type_.scale is None else type_.scale)
        self.normalise = NORMALISERS.get(ours)
        self.remembered: dict[str, bytes] = {}

    def cell(self, cells: list[object]) -> object:
        return None if self.index < 0 else cells[self.index]

    def amount(self, cells: list[object]) -> i64:
        return self.amounts.millionths(self.cell(cells))

    def time_us(self, cells: list[object]) -> i64:
        """Return 0 for NULL, and so also for the 1970 that Connect makes of a NULL whose column defaults to now()."""
        return max(times.microseconds(self.name, self.cell(cells), self.nanos_per_tick), 0)

    def flag(self, cells: list[object]) -> bool:
        value = BOOLEANS.get((self.text(cells) or b"").decode().strip().lower())
        if value is None:
            raise Unreadable("bad_value", f"{self.name} is neither true nor false")
        return value

    def identifier(self, cells: list[object]) -> int | str | None:
        """Return None for NULL, and for the empty text that Debezium invents for a NOT NULL column that it lacks."""
        value = self.cell(cells)
        if isinstance(value, str) and not self.is_decimal:
            if value == UNAVAILABLE_TEXT:
                raise Unreadable("bad_id", f"{self.name} was left out of the change: set REPLICA IDENTITY FULL")
            return value or None
        if value is None or (isinstance(value, int) and not isinstance(value, bool)):
            return value
        if self.is_decimal or _is_variable_decimal(value):
            number = self.amounts.decimal(value)
            if number == int(number):
                return int(number)
        elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)
        raise Unreadable("bad_id", f"{self.name} is neither an exact integer nor text")

    def text(self, cells: list[object]) -> bytes | None:
        value = self.cell(cells)
        if value is None:
            return None
        text = value if isinstance(value, str) and not self.is_decimal else self._spelled(value)
        if self.normalise is None:
            return text.encode()
        known = self.remembered.get(text)
        if known is not None:
            return known
        normal = text if text == UNAVAILABLE_TEXT else self.normalise(text)
        if normal is None:
            return None
        result = normal.encode()
        if len(self.remembered) < MAX_REMEMBERED and len(text) <= MAX_REMEMBERED_CHARACTERS:
            self.remembered[text] = result
        return result

    def _spelled(self, value: object) -> str:
        if self.is_decimal or isinstance(value, float) or _is_variable_decimal(value):
            return format(self.amounts.decimal(value), "f")
        try:
            return orjson.dumps(value).decode()
        except orjson.JSONEncodeError:
            raise Unreadable("bad_value", f"{self.name} is nested too deeply") from None


def _is_variable_decimal(value: object) -> bool:
    return isinstance(value, dict) and len(value) == 2 and "scale" in value and "value" in value
