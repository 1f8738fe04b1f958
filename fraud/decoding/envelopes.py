"""The shapes that Debezium's JSON comes in, reduced to one: an operation, its rows, and where it was committed."""

from typing import Any, Final

import orjson

from fraud.decoding.errors import Unreadable
from fraud.decoding.positions import integer, position_of
from fraud.decoding.schemas import Types, row_types

MAX_RECORD_BYTES: Final = 16 * 1024 * 1024  # parsing takes many times this in memory
MAX_SCHEMAS: Final = 4  # a table's schema before and after a migration, with room to spare
MAX_SCHEMA_BYTES: Final = 256 * 1024
PAYLOAD: Final = b'"payload":'
USE_JSON: Final = "set the connector's converters to org.apache.kafka.connect.json.JsonConverter"
OPERATIONS: Final = ("c", "u", "r", "d", "t", "")  # the last stands for a row that does not say
REGISTRY_MAGIC: Final = (0, 3)  # the first byte of Confluent's and Apicurio's wire formats, and of AWS Glue's

Row = dict[str, object]


class Event:
    """One change to a table. `commit_ms` and `position` are 0 where the record does not give them."""

    def __init__(self, op: object, before: object, after: object, source: Row, types: Types) -> None:
        if not isinstance(op, str) or op not in OPERATIONS:
            raise Unreadable("unknown_shape", "op is none of Debezium's c, u, d, r, t and m")
        self.op = op
        self.before = _row(before)
        self.after = _row(after)
        self.commit_ms = integer(source.get("ts_ms"))
        self.position = 0 if op == "r" else position_of(source)
        table = source.get("table")
        self.table = table if isinstance(table, str) else ""
        self.types = types


class Unwrapper:
    """Parses JSON and takes it out of Connect's `{"schema", "payload"}`, passing over a schema seen before."""

    def __init__(self) -> None:
        self.schemas: list[tuple[bytes, Types]] = []

    def unwrap(self, value: bytes) -> tuple[object, Types]:
        if len(value) > MAX_RECORD_BYTES:
            raise Unreadable("too_large", f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB")
        for prefix, types in self.schemas:
            if value.startswith(prefix) and value.endswith(b"}"):
                try:
                    return orjson.loads(value[len(prefix) : -1]), types
                except orjson.JSONDecodeError:
                    break
        parsed = parse(value)
        payload, types = _unwrapped(parsed)
        if payload is not parsed:
            self._remember(value[: value.find(PAYLOAD) + len(PAYLOAD)], parsed.get("schema"), types)
        return payload, types

    def _remember(self, prefix: bytes, schema: object, types: Types) -> None:
        try:
            if len(prefix) <= MAX_SCHEMA_BYTES and orjson.loads(prefix + b"0}") == {"schema": schema, "payload": 0}:
                self.schemas = [(prefix, types), *self.schemas[: MAX_SCHEMAS - 1]]
        except (orjson.JSONDecodeError, RecursionError):
            return  # the payload is not what follows the schema


def parse(value: bytes) -> Any:
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError as error:
        if len(value) > 0 and value[0] in REGISTRY_MAGIC:
            raise Unreadable("binary_format", f"the record is Avro or Protobuf: {USE_JSON}") from None
        raise Unreadable(
            "not_json", f"the record is not JSON ({error.msg}, at {error.pos}); if it is Avro or Protobuf, {USE_JSON}"
        ) from None


def event_of(payload: object, types: Types, header_op: str = "") -> Event | None:
    """Return None for a record that is in order but changes no table."""
    if payload is None:  # a flattened delete, where only the key names the row
        return Event("d", None, None, {}, types)
    if not isinstance(payload, dict):
        raise Unreadable("unknown_shape", f"the record is JSON but not an object: {USE_JSON}")
    source = payload.get("source")
    if "after" in payload or ("op" in payload and ("before" in payload or len(payload) == 1)):
        return _event(payload.get("op", ""), payload, source if isinstance(source, dict) else {}, types)
    if "specversion" in payload and "data" in payload:
        return _cloud_event(payload)
    if isinstance(source, dict):
        if "op" in payload:
            return _event(payload["op"], payload, source, types)
        if "ddl" in payload or "tableChanges" in payload:
            return None
    is_heartbeat = len(payload) == 1 and "ts_ms" in payload
    is_marker = "event_count" in payload and payload.get("status") in ("BEGIN", "END")
    return None if is_heartbeat or is_marker else _flattened(payload, types, header_op)


def _event(op: object, images: Row, source: Row, types: Types) -> Event | None:
    return None if op == "m" else Event(op, images.get("before"), images.get("after"), source, types)


def _cloud_event(payload: Row) -> Event | None:
    images, types = _unwrapped(payload["data"])
    if not isinstance(images, dict):
        raise Unreadable("binary_format", "the CloudEvent's data is Avro: set data.serializer.type=json")
    if "iodebeziumop" not in payload:
        return event_of(images, types) if "specversion" not in images else None
    source = {name.removeprefix("iodebezium"): value for name, value in payload.items()}
    source["ts_ms"] = source.get("tsms")
    return _event(source["op"], images, source, types)


def _flattened(row: Row, types: Types, header_op: str) -> Event | None:
    # A bare __ts_ms is when the connector saw the change, which differs on each redelivery.
    added = [(name, value) for name, value in row.items() if name.startswith("__") and name != "__ts_ms"]
    source = {name.removeprefix("__").removeprefix("source_"): value for name, value in added}
    op = "d" if source.get("deleted") in ("true", True) else source.get("op") or header_op
    return _event(op, {"before" if op == "d" else "after": row}, source, types)


def _unwrapped(parsed: object) -> tuple[object, Types]:
    if isinstance(parsed, dict) and "payload" in parsed and len(parsed) == 1 + ("schema" in parsed):
        return parsed["payload"], row_types(parsed.get("schema"))
    return parsed, ()


def _row(value: object) -> Row | None:
    if value is None or isinstance(value, dict):
        return value
    raise Unreadable("unknown_shape", "the row is not a JSON object; MongoDB's documents must be flattened first")
