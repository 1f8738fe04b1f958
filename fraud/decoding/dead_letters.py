"""A dead letter: the refused record, with its origin and the reason in headers named as Kafka Connect names them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Self

from fraud.decoding.errors import Unreadable

Header = tuple[str, bytes | None]

PREFIX: Final = "__connect.errors."
REASON: Final = "__cardwatch.errors.reason"
CUT: Final = "__cardwatch.errors.cut_from_bytes"
MAX_LETTER_BYTES: Final = 1_000_000  # leaves room for the added headers within Kafka's default of 1 MiB
HEADER_OVERHEAD_BYTES: Final = 10
KEPT_KEY_BYTES: Final = 1_000
KEPT_VALUE_BYTES: Final = 100_000
MAX_MESSAGE_CHARACTERS: Final = 1_000


def dead_letter(
    topic: str,
    partition: int,
    offset: int,
    key: bytes | None,
    value: bytes | None,
    headers: Sequence[Header],
    error: Unreadable,
) -> tuple[bytes | None, bytes | None, list[Header]]:
    """Return the key, value and headers to write. A record too large for Kafka is cut, and a header says so."""
    kept = original_headers(headers)
    added = {
        f"{PREFIX}topic": topic,
        f"{PREFIX}partition": partition,
        f"{PREFIX}offset": offset,
        f"{PREFIX}stage": "VALUE_CONVERTER",
        f"{PREFIX}exception.class.name": type(error).__name__,
        f"{PREFIX}exception.message": str(error)[:MAX_MESSAGE_CHARACTERS],
        REASON: error.reason,
    }
    size = len(key or b"") + len(value or b"")
    size += sum(len(name.encode()) + len(text or b"") + HEADER_OVERHEAD_BYTES for name, text in kept)
    if size > MAX_LETTER_BYTES:
        key, value, kept = key and key[:KEPT_KEY_BYTES], value and value[:KEPT_VALUE_BYTES], []
        added[CUT] = size
    return key, value, [*kept, *((name, str(text).encode()) for name, text in added.items())]


def original_headers(headers: Sequence[Header]) -> list[Header]:
    return [(name, value) for name, value in headers if not name.startswith(PREFIX) and name not in (REASON, CUT)]


@dataclass(frozen=True)
class Origin:
    """What a dead letter's headers say."""

    topic: str
    partition: int
    offset: int
    reason: str
    message: str
    is_cut: bool

    @classmethod
    def read(cls, headers: Sequence[Header]) -> Self | None:
        """Return None for a record that is not one of cardwatch's dead letters."""
        texts = {name.removeprefix(PREFIX): (value or b"").decode(errors="replace") for name, value in headers}
        try:
            place = texts["topic"], int(texts["partition"]), int(texts["offset"])
            return cls(*place, texts[REASON], texts["exception.message"], CUT in texts)
        except (KeyError, ValueError):
            return None
