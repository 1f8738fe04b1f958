"""The leaves of an expression: the columns of a transaction, its listing and its account's profile."""

from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

from fraud import rows
from fraud.history import NONE, Subject
from fraud.rows import AMOUNT, AT, FLAGGED, NO_AMOUNT, REASON, STATUS, UNIT
from fraud.rules import texts
from fraud.rules.nodes import FALSE, NULL, ONE, TRUE, Node, Text, TextIn, rounded, truth

HOUR_US: Final = 3_600_000_000
DAY_US: Final = 24 * HOUR_US
TRUTHS: Final = {
    **dict.fromkeys([b"true", b"t", b"yes", b"y", b"1"], 1.0),
    **dict.fromkeys([b"false", b"f", b"no", b"n", b"0"], 0.0),
}


def _money(stored: bytes, offset: i64) -> float:
    amount = read_i64_le(stored, offset)
    return NULL if amount == NO_AMOUNT else float(amount)


class Amount(Node):
    """The amount as the source has it."""

    def value(self, subject: Subject, start: i64) -> float:
        return _money(subject.history.rows, start + AMOUNT)

    def exact(self, subject: Subject, start: i64) -> int:
        return int(read_i64_le(subject.history.rows, start + AMOUNT))


class ConvertedAmount(Amount):
    """The amount in the base currency, which a row without a currency is in. NULL in a currency that has no rate."""

    def __init__(self, base: str, rates: dict[str, float]) -> None:
        self.base = base.encode()
        self.rates = {currency.encode(): rate for currency, rate in rates.items()}

    def rate(self, subject: Subject, start: i64) -> float:
        stored = subject.history.rows
        place = texts.extra(stored, start, b"currency")
        if place == NONE or texts.equals(stored, place, self.base):
            return 1.0
        return self.rates.get(texts.cut(stored, place), NULL)

    def value(self, subject: Subject, start: i64) -> float:
        amount = _money(subject.history.rows, start + AMOUNT)
        rate = self.rate(subject, start)
        return amount if rate == 1.0 else rounded(amount * rate)

    def exact(self, subject: Subject, start: i64) -> int:
        return super().exact(subject, start) if self.rate(subject, start) == 1.0 else int(self.value(subject, start))


class UnknownCurrency(Node):
    def __init__(self, amount: ConvertedAmount) -> None:
        self.amount = amount

    def value(self, subject: Subject, start: i64) -> float:
        rate = self.amount.rate(subject, start)
        return truth(rate != rate)


class HourUtc(Node):
    def value(self, subject: Subject, start: i64) -> float:
        return float(read_i64_le(subject.history.rows, start + AT) // HOUR_US % 24 * UNIT)


class RowText(Text):
    def __init__(self, number: i64) -> None:
        self.number = number

    def place(self, subject: Subject, start: i64) -> i64:
        stored = subject.history.rows
        return texts.unless_null(stored, rows.text_place(stored, start, self.number))


class Declined(TextIn):
    """Never NULL: a row without a status went through."""

    def __init__(self, statuses: list[bytes]) -> None:
        super().__init__(RowText(STATUS), statuses)

    def value(self, subject: Subject, start: i64) -> float:
        return truth(super().value(subject, start) == TRUE)


class ExtraText(Text):
    def __init__(self, name: str) -> None:
        self.name = name.encode()

    def place(self, subject: Subject, start: i64) -> i64:
        return texts.extra(subject.history.rows, start, self.name)


class ExtraNumber(Node):
    """NULL where the text is not a number."""

    def __init__(self, name: str) -> None:
        self.text = ExtraText(name)

    def value(self, subject: Subject, start: i64) -> float:
        text = self.text.key(subject, start)
        try:
            return NULL if text is None else rounded(float(text) * ONE)
        except ValueError:
            return NULL


class ExtraBoolean(Node):
    def __init__(self, name: str) -> None:
        self.text = ExtraText(name)

    def value(self, subject: Subject, start: i64) -> float:
        text = self.text.key(subject, start)
        return NULL if text is None else TRUTHS.get(text.strip().lower(), NULL)


class IsBlacklisted(Node):
    def value(self, subject: Subject, start: i64) -> float:
        return truth(subject.listing != NONE)


class BlacklistReason(Text):
    def place(self, subject: Subject, start: i64) -> i64:
        if subject.listing == NONE:
            return NONE
        stored = subject.history.rows
        return texts.unless_null(stored, rows.text_place(stored, subject.listing, REASON))


class IsLate(Node):
    def value(self, subject: Subject, start: i64) -> float:
        return truth(subject.late)


class ProfileAmount(Node):
    def __init__(self, offset: i64) -> None:
        self.offset = offset

    def value(self, subject: Subject, start: i64) -> float:
        return NULL if subject.profile == NONE else _money(subject.history.rows, subject.profile + self.offset)


class ProfileText(RowText):
    def place(self, subject: Subject, start: i64) -> i64:
        return NONE if subject.profile == NONE else super().place(subject, subject.profile)


class ProfileFlagged(Node):
    def value(self, subject: Subject, start: i64) -> float:
        return FALSE if subject.profile == NONE else truth(rows.has(subject.history.rows, subject.profile, FLAGGED))
