"""The log of the worker and of the desk: one line an event, as text or JSON, and never a flood."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

import orjson

# In an outage every shard fails once a second, each in the same line of code.
BURST_LINES = 5
BURST_SECONDS = 60.0
# These report each retry, and raise whatever they give up on, which we then report.
RETRYING_LIBRARIES = ("aiokafka", "psycopg")


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        origin = "" if record.name.startswith(("cardwatch", "app.")) else f"{record.name}: "
        left_out = f" ({count} more like this were left out)" if (count := getattr(record, "left_out", 0)) else ""
        return f"{_time(record)} {record.levelname} {origin}{super().format(record)}{left_out}"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event: dict[str, object] = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        event["message"] = super().format(record).encode(errors="replace").decode()  # JSON has no lone surrogates
        if count := getattr(record, "left_out", 0):
            event["left_out"] = count
        return orjson.dumps(event).decode()


FORMATTERS = {"text": TextFormatter, "json": JsonFormatter}


@dataclass
class _Burst:
    began: float
    lines: int = 0


class Throttle(logging.Filter):
    """Passes a few warnings or errors a minute of each kind. The next to pass says how many did not.

    A kind is a line of code and the types of its arguments, so one sort of exception never hides another.
    """

    def __init__(self) -> None:
        super().__init__()
        self._bursts: dict[tuple[object, ...], _Burst] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not logging.WARNING <= record.levelno < logging.CRITICAL:
            return True
        kind = record.pathname, record.lineno, *map(type, record.args or ())
        burst = self._bursts.setdefault(kind, _Burst(record.created))
        if not 0 <= record.created - burst.began < BURST_SECONDS:
            record.left_out = max(0, burst.lines - BURST_LINES)
            burst.began, burst.lines = record.created, 0
        burst.lines += 1
        return burst.lines <= BURST_LINES


def configure_logs(log_format: str, level: int = logging.WARNING) -> None:
    """Set up the root logger's handlers, or one on stderr. `level` is for libraries: ours log from INFO up."""
    logging.basicConfig()
    logging.captureWarnings(True)
    logging.root.setLevel(level)
    for handler in logging.root.handlers:
        handler.setLevel(logging.NOTSET)
        handler.setFormatter(FORMATTERS[log_format]())
        handler.addFilter(Throttle())
    for ours in "cardwatch", "app.desk":
        logging.getLogger(ours).setLevel(min(level, logging.INFO))
    for library in RETRYING_LIBRARIES:
        # Never at debug level, where they print records.
        logging.getLogger(library).setLevel(logging.INFO if level <= logging.INFO else logging.CRITICAL)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
