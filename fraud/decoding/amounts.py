"""Every encoding of a decimal, read into millionths. Finer digits are rounded, half to even."""

import re
from decimal import Context, Decimal
from typing import Final

from librt.base64 import b64decode
from mypy_extensions import i64

from fraud.decoding.errors import Unreadable
from fraud.decoding.options import MAX_SCALE
from fraud.rows import NO_AMOUNT

DECIMALS: Final = 6
LIMIT: Final = 10**12  # in whole units; keeps millionths below 2**62
MAX_CHARACTERS: Final = 200
EXACT: Final = Context(prec=4 * MAX_CHARACTERS)
NUMBER: Final = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
BASE64: Final = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)")
NOT_FINITE: Final = re.compile(r"[-+]?(nan|inf|(positive_|negative_)?infinity)", re.IGNORECASE)


class AmountReader:
    """Reads one column. `scale` is that of base64 values, from the schema or the settings."""

    def __init__(self, name: str, is_text: bool, scale: int | None) -> None:
        self.name = name
        self.is_text = is_text
        self.scale = scale
        self.factor: i64 = 10 ** (DECIMALS - scale) if scale is not None and 0 <= scale <= DECIMALS else 0

    def millionths(self, value: object) -> i64:
        if isinstance(value, str):
            result = _from_plain_text(value, self.is_text)
            if result == NO_AMOUNT and self.factor != 0 and not self.is_text:
                result = _from_short_base64(value, self.factor)
            if result != NO_AMOUNT:
                return result
        elif value is None:
            return NO_AMOUNT
        elif isinstance(value, float) and abs(value) < 1e9:
            nearest = int(value * 1e6 + (0.5 if value > 0 else -0.5))
            if nearest / 1e6 == value:
                return nearest
        number = self.decimal(value)
        if not -LIMIT < number < LIMIT:
            raise Unreadable("bad_amount", f"{self.name} is a trillion or more: check its scale")
        return int(round(number.scaleb(DECIMALS, EXACT)))  # noqa: RUF046

    def decimal(self, value: object) -> Decimal:
        if isinstance(value, dict):  # a NUMERIC of no fixed scale
            scale, unscaled = value.get("scale"), value.get("value")
            if isinstance(scale, int) and abs(scale) <= MAX_SCALE and isinstance(unscaled, str):  # noqa: SIM102
                if len(unscaled) <= MAX_CHARACTERS and BASE64.fullmatch(unscaled):
                    return _from_base64(unscaled, scale)
        # The shortest text that gives the same double is the number that was written, up to 15 digits.
        text = repr(value) if isinstance(value, int | float) else value
        if isinstance(text, str) and len(text) <= MAX_CHARACTERS and not isinstance(value, bool):
            if NOT_FINITE.fullmatch(text):
                raise Unreadable("bad_amount", f"{self.name} is NaN or infinite: correct the row")
            if isinstance(value, str) and not self.is_text and BASE64.fullmatch(text):
                if self.scale is None:
                    raise Unreadable(
                        "unknown_scale",
                        f"{self.name} is, or could be, base64 with no schema: set CARDWATCH_AMOUNT_SCALE to the "
                        "column's scale, or value.converter.schemas.enable=true in the connector",
                    )
                return _from_base64(text, self.scale)
            if NUMBER.fullmatch(text.strip()):
                return Decimal(text.strip())
        raise Unreadable("bad_amount", f"{self.name} is not a number such as 1234.50")


def _from_base64(text: str, scale: int) -> Decimal:
    return Decimal(int.from_bytes(b64decode(text), "big", signed=True)).scaleb(-scale, EXACT)


def _from_plain_text(text: str, is_text: bool) -> i64:
    """Read the usual `-123.45` without building a Decimal. Return NO_AMOUNT for anything else.

    Digits with no point could be base64, unless the column is known to be text.
    """
    length: i64 = len(text)
    if not 1 <= length <= 12 or text == "-":
        return NO_AMOUNT
    negative = ord(text[0]) == ord("-")
    result: i64 = 0
    point: i64 = -1
    for index in range(i64(negative), length):
        code: i64 = ord(text[index])
        if ord("0") <= code <= ord("9"):
            result = result * 10 + code - ord("0")
        elif code == ord(".") and point < 0 and index > i64(negative):
            point = index
        else:
            return NO_AMOUNT
    decimals = i64(0) if point < 0 else length - point - 1
    if decimals > DECIMALS or (point < 0 and not is_text):
        return NO_AMOUNT
    for _ in range(DECIMALS - decimals):
        result *= 10
    return -result if negative else result


def _from_short_base64(text: str, factor: i64) -> i64:
    """Read up to three bytes of base64, which holds most payments. Return NO_AMOUNT for anything else."""
    if len(text) != 4:
        return NO_AMOUNT
    try:
        unscaled = b64decode(text)
    except ValueError:
        return NO_AMOUNT
    length: i64 = len(unscaled)
    # The library passes over characters outside the alphabet, so see that none was.
    if length == 0 or (length < 3 and ord(text[3]) != ord("=")) or (length == 1 and ord(text[2]) != ord("=")):
        return NO_AMOUNT
    result: i64 = -1 if unscaled[0] >= 0x80 else 0
    for index in range(length):
        result = result * 256 + unscaled[index]
    return result * factor
