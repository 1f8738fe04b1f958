"""Every encoding of a time, read into microseconds since 1970. A time without a zone is UTC."""

from datetime import UTC, datetime, timedelta
from typing import Final

from mypy_extensions import i64

from fraud.decoding.errors import Unreadable

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND: Final = timedelta(microseconds=1)
FIRST_YEAR: Final = 1970
LAST_YEAR: Final = 2199
END_US: Final = 7_258_118_400_000_000  # of LAST_YEAR
NO_TIME: Final = -1

# An integer with no unit is read only if one unit puts it between 2000 and 2100; no two can.
GUESSED_SECONDS: Final = (946_684_800, 4_102_444_800)
GUESSED_NANOS_PER_TICK: Final = (1_000, 1_000_000, 1, 1_000_000_000)

# The day on which each month since 1970 starts.
MONTH_STARTS: Final = [
    (datetime(FIRST_YEAR + month // 12, month % 12 + 1, 1, tzinfo=UTC) - EPOCH).days
    for month in range((LAST_YEAR + 1 - FIRST_YEAR) * 12 + 1)
]


def microseconds(name: str, value: object, nanos_per_tick: i64) -> i64:
    """Return NO_TIME for NULL."""
    if isinstance(value, str):
        usual = _from_usual_text(value)
        if usual != NO_TIME:
            return usual
        result = _from_text(name, value.strip())
    elif value is None:
        return NO_TIME
    elif isinstance(value, int) and not isinstance(value, bool):
        result = _from_ticks(name, value, nanos_per_tick)
    else:
        raise Unreadable("bad_time", f"{name} is neither ISO 8601 text nor an integer")
    if not 0 <= result < END_US:
        raise Unreadable("bad_time", f"{name} is infinite or outside the years {FIRST_YEAR} to {LAST_YEAR}")
    return result


def _from_ticks(name: str, ticks: int, nanos_per_tick: int) -> int:
    if nanos_per_tick == 1_000 or ticks == 0:
        return ticks
    if nanos_per_tick:
        return ticks * nanos_per_tick // 1_000
    for guess in GUESSED_NANOS_PER_TICK:
        if GUESSED_SECONDS[0] <= ticks // (1_000_000_000 // guess) < GUESSED_SECONDS[1]:
            return ticks * guess // 1_000
    raise Unreadable(
        "bad_time", f"{name} is an integer whose unit cannot be told: send schemas, or make it a time with a zone"
    )


def _from_text(name: str, text: str) -> int:
    if text.lower().lstrip("+-") == "infinity":
        raise Unreadable("bad_time", f"{name} is infinity: correct the row")
    if text.isascii() and text.isdigit() and len(text) < 20:
        return _from_ticks(name, int(text), 0)
    try:
        time = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
    except ValueError:
        raise Unreadable("bad_time", f"{name} is not an ISO 8601 time such as 2026-03-01T10:00:00Z") from None
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND


def _from_usual_text(text: str) -> i64:
    """Read Debezium's `2026-03-01T10:00:41.120000Z` without building a datetime. Return NO_TIME for anything else."""
    if len(text) != 27 or ord(text[26]) != ord("Z") or ord(text[10]) != ord("T") or ord(text[19]) != ord("."):
        return NO_TIME
    if ord(text[4]) != ord("-") or ord(text[7]) != ord("-") or ord(text[13]) != ord(":") or ord(text[16]) != ord(":"):
        return NO_TIME
    year, month, day = _number(text, 0, 4), _number(text, 5, 7), _number(text, 8, 10)
    hour, minute, second = _number(text, 11, 13), _number(text, 14, 16), _number(text, 17, 19)
    fraction = _number(text, 20, 26)
    if not (FIRST_YEAR <= year <= LAST_YEAR and 1 <= month <= 12 and day >= 1 and fraction >= 0):
        return NO_TIME
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        return NO_TIME
    months = (year - FIRST_YEAR) * 12 + month - 1
    days = i64(MONTH_STARTS[months]) + day - 1
    if days >= i64(MONTH_STARTS[months + 1]):
        return NO_TIME
    return (((days * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + fraction


def _number(text: str, start: i64, end: i64) -> i64:
    result: i64 = 0
    for index in range(start, end):
        digit = i64(ord(text[index])) - ord("0")
        if not 0 <= digit <= 9:
            return -1
        result = result * 10 + digit
    return result
