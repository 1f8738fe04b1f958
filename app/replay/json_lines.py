"""Reads JSON Lines of Debezium values, or of whole records as `{"topic", "key", "value"}` or from `kcat -J`."""

from collections import Counter
from collections.abc import Mapping
from typing import Final

import orjson
from librt.strings import read_i64_le
from mypy_extensions import i64

from app.replay.ordering import NO_OFFSET, Ordering
from app.replay.report import Report
from fraud.decoding.decoder import TRANSACTIONS, Decoder, Headers, Options, Unreadable
from fraud.decoding.envelopes import Event, Unwrapper, event_of
from fraud.decoding.options import TABLES
from fraud.decoding.positions import integer
from fraud.rows import COMMIT, Change

MAX_TABLES: Final = 10_000  # of names remembered; more than a database has


class JsonLines:
    """`topics` gives the source that each configured topic holds. Others are told by their name or their columns."""

    def __init__(self, options: Options, topics: Mapping[str, int], ordering: Ordering, report: Report) -> None:
        self.ordering = ordering
        self.report = report
        self.options = options
        self.decoders = [Decoder(source, options) for source in range(len(TABLES))]
        self.sources = {**{table: source for source, table in enumerate(TABLES)}, **topics}
        self.others: Counter[str] = Counter()  # changes to tables that cardwatch does not read
        self.has_timeless = False
        self._unwrapper = Unwrapper()
        # A record with no time follows the last one in its file that had one, or else the timeless ones before it.
        self._timeless_ms: i64 = 1
        self._timed_ms: i64 = 0

    def read(self, name: str, first_number: int, lines: list[bytes]) -> None:
        if first_number == 1:
            self._timed_ms = 0
        templates = self.decoders[TRANSACTIONS].templates
        for index, line in enumerate(lines):
            value = line.strip()
            change = templates.read(value)
            if change is not None:
                self._add(change, NO_OFFSET)
            elif value and value != b"null":  # which is how a console consumer prints a tombstone
                try:
                    self._read_line(value)
                except Unreadable as error:
                    self.report.refuse(f"{name}, line {first_number + index}", str(error))

    def _read_line(self, line: bytes) -> None:
        record, _ = self._unwrapper.unwrap(line)
        if not isinstance(record, dict) or not _is_whole_record(record):
            self._decode("", None, line, 0, (), NO_OFFSET)
            return
        value = _as_bytes(record["value" if "value" in record else "payload"])
        if value:
            topic, key, headers = record.get("topic"), _as_bytes(record.get("key")), _headers(record.get("headers"))
            timestamp_ms = integer(record.get("ts") or record.get("timestamp"))
            offset = min(integer(record.get("offset")), 2**62)
            self._decode(topic if isinstance(topic, str) else "", key, value, timestamp_ms, headers, offset)

    def _decode(
        self, topic: str, key: bytes | None, value: bytes, timestamp_ms: int, headers: Headers, offset: i64
    ) -> None:
        source = self._named(topic)
        if source is None:
            payload, types = self._unwrapper.unwrap(value)
            event = event_of(payload, types)
            source = None if event is None else self._source_of(event, topic or event.table)
            if source is None:
                return
        decoder = self.decoders[source]
        change = decoder.quick(value) if headers else decoder.templates.read(value)
        if change is not None:
            self._add(change, offset)
            return
        self._tick(source)
        assumed_ms = self._timed_ms or self._timeless_ms
        changes: list[Change] = []
        try:
            changes = decoder.decode(key, value, timestamp_ms or assumed_ms, headers)
        except Unreadable as error:
            changes = error.changes
            raise
        finally:
            for change in changes:
                self._add(change, offset)
            self._tick(source)

    def _add(self, change: Change, offset: i64) -> None:
        commit_ms = read_i64_le(change.row, COMMIT) // 1000
        if commit_ms == self._timeless_ms:
            self.has_timeless = True
        else:
            self._timed_ms = commit_ms
        self.ordering.add(change, offset)

    def _tick(self, source: int) -> None:
        """Keep timeless listings and profiles apart from their neighbours. Transactions keep their order in a tie."""
        if source != TRANSACTIONS:
            self._timeless_ms += 1
            self._timed_ms += 1 if self._timed_ms else 0

    def _named(self, name: str) -> int | None:
        source = self.sources.get(name)
        return self.sources.get(name.rpartition(".")[2].lower()) if source is None else source

    def _source_of(self, event: Event, name: str) -> int | None:
        source = self._named(name)
        if source is None:
            source = self.options.recognise(list(event.after or event.before or ()))
        if not name:
            return TRANSACTIONS if source is None else source  # whose decoder says what the row lacks
        if source is None:
            self.others[name if len(self.others) < MAX_TABLES else "others"] += 1
        elif len(self.sources) < MAX_TABLES:
            self.sources[name] = source
        return source


def _is_whole_record(record: dict[str, object]) -> bool:
    return ("value" in record or "payload" in record) and ("topic" in record or "key" in record)


def _as_bytes(value: object) -> bytes | None:
    """Take a key, value or header that is given as text, or as JSON in place."""
    try:
        return None if value is None else value.encode() if isinstance(value, str) else orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise Unreadable("too_large", "the record is nested too deeply") from None


def _headers(headers: object) -> Headers:
    if isinstance(headers, list):  # kcat gives names and values by turns
        return [(str(name), _as_bytes(value)) for name, value in zip(headers[::2], headers[1::2], strict=False)]
    return [(name, _as_bytes(value)) for name, value in headers.items()] if isinstance(headers, dict) else ()
