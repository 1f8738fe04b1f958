"""Values as they appear in a verdict. Texts and sets are cut short, so that any verdict fits in a Kafka record."""

from datetime import datetime, timedelta
from typing import Final

from mypy_extensions import i64

from fraud.history import Subject
from fraud.rows import UNIT
from fraud.rules.nodes import EXACT_BELOW, ONE, TRUE, Node
from fraud.rules.windows import Window

# The kinds of value.
BOOLEAN: Final = "boolean"
NUMBER: Final = "number"
MONEY: Final = "money"
TEXT: Final = "text"
SET: Final = "set"

MAX_TEXT_BYTES: Final = 500
MAX_SET_BYTES: Final = 1000  # room for every country
MAX_DETAILS_CHARACTERS: Final = 300

EPOCH: Final = datetime(1970, 1, 1)
EARLIEST_US: Final = -62_135_596_800_000_000
LATEST_US: Final = 253_402_300_799_999_999


def money_text(millionths: int) -> str:
    """Return decimal text with two places, or as many more as the amount has."""
    whole, fraction = abs(millionths) // UNIT, abs(millionths) % UNIT
    places = str(100 + fraction // 10_000)[1:] if fraction % 10_000 == 0 else str(UNIT + fraction)[1:].rstrip("0")
    return f"-{whole}.{places}" if millionths < 0 else f"{whole}.{places}"


def time_text(at_us: i64) -> str:
    moment = EPOCH + timedelta(0, 0, int(min(max(at_us, EARLIEST_US), LATEST_US)))
    return moment.isoformat() + ("Z" if at_us % UNIT else ".000000Z")


class Field:
    """Shows a node's value for the subject, as JSON or as part of a sentence."""

    def __init__(self, name: str, node: Node) -> None:
        self.name = name
        self.node = node

    def json(self, subject: Subject) -> object:
        value = self.node.value(subject, subject.start)
        return None if value != value else self.shown(subject, value)

    def shown(self, subject: Subject, value: float) -> object:
        return value == TRUE

    def prose(self, subject: Subject) -> str:
        shown = self.json(subject)
        return "unknown" if shown is None else str(shown)


class NumberField(Field):
    def shown(self, subject: Subject, value: float) -> object:
        return int(value) // UNIT if abs(value) < EXACT_BELOW and int(value) % UNIT == 0 else value / ONE

    def prose(self, subject: Subject) -> str:
        shown = self.json(subject)
        return str(round(shown, 2)) if isinstance(shown, float) else super().prose(subject)


class MoneyField(Field):
    def shown(self, subject: Subject, value: float) -> object:
        return money_text(self._millionths(subject, value))

    def prose(self, subject: Subject) -> str:
        value = self.node.value(subject, subject.start)
        if value != value:
            return "unknown"
        return money_text((self._millionths(subject, value) + 5000) // 10_000 * 10_000)

    def _millionths(self, subject: Subject, value: float) -> int:
        return int(value) if abs(value) < EXACT_BELOW else self.node.exact(subject, subject.start)


class TextField(Field):
    def json(self, subject: Subject) -> object:
        key = self.node.key(subject, subject.start)
        return None if key is None else _decoded(key)


class SetField(Field):
    def json(self, subject: Subject) -> object:
        return self._members(subject)

    def prose(self, subject: Subject) -> str:
        return ", ".join(self._members(subject))

    def _members(self, subject: Subject) -> list[str]:
        window = self.node
        assert isinstance(window, Window)
        shown: list[str] = []
        room: i64 = MAX_SET_BYTES
        for member in window.members(subject).members:
            room -= min(len(member), MAX_TEXT_BYTES) + 1
            if room < 0:
                break
            shown.append(_decoded(member))
        return shown


def _decoded(text: bytes) -> str:
    return (text if len(text) <= MAX_TEXT_BYTES else text[:MAX_TEXT_BYTES]).decode("utf-8", "replace")


FIELDS: Final[dict[str, type[Field]]] = {
    BOOLEAN: Field,
    NUMBER: NumberField,
    MONEY: MoneyField,
    TEXT: TextField,
    SET: SetField,
}


def filled(template: list[str | Field], subject: Subject) -> str:
    parts = [part if isinstance(part, str) else part.prose(subject) for part in template]
    return "".join(parts)[:MAX_DETAILS_CHARACTERS]
