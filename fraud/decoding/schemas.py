"""What a Kafka Connect schema says about a row's columns: all that is needed to read decimals and times."""

from typing import Final, NamedTuple

from fraud.decoding.errors import Unreadable
from fraud.decoding.options import MAX_SCALE

DECIMAL: Final = "org.apache.kafka.connect.data.Decimal"
NANOS_PER_TICK: Final = {
    "io.debezium.time.NanoTimestamp": 1,
    "io.debezium.time.MicroTimestamp": 1_000,
    "io.debezium.time.Timestamp": 1_000_000,
    "org.apache.kafka.connect.data.Timestamp": 1_000_000,
}


class ColumnType(NamedTuple):
    name: str
    is_text: bool = False  # so never base64
    scale: int | None = None  # of a decimal sent as base64
    nanos_per_tick: int = 0  # of a time sent as an integer; 0 where it is unknown


Types = tuple[ColumnType, ...]


def row_types(schema: object) -> Types:
    """Read the schema of an envelope, a flattened row or a key."""
    fields = _fields(schema)
    for field in fields:
        if field.get("field") in ("after", "before") and field.get("type") == "struct":
            fields = _fields(field)
            break
    return tuple(_column_type(field) for field in fields)


def _fields(schema: object) -> list[dict[str, object]]:
    fields = schema.get("fields") if isinstance(schema, dict) else None
    return [field for field in fields if isinstance(field, dict)] if isinstance(fields, list) else []


def _column_type(field: dict[str, object]) -> ColumnType:
    name, logical = field.get("field"), field.get("name")
    if not isinstance(name, str) or not isinstance(logical, str | None):
        raise Unreadable("unknown_shape", "the schema is not Kafka Connect's: a field has no name")
    if logical != DECIMAL:
        return ColumnType(name, field.get("type") == "string", None, NANOS_PER_TICK.get(logical or "", 0))
    parameters = field.get("parameters")
    try:
        scale = int(parameters["scale"]) if isinstance(parameters, dict) else None
    except (KeyError, TypeError, ValueError):
        scale = None
    if scale is None or abs(scale) > MAX_SCALE:
        raise Unreadable("unknown_shape", "the schema is not Kafka Connect's: a Decimal has no usable scale")
    return ColumnType(name, False, scale)
