"""Turns a column of an export, however it is typed or spelled, into the cells that the decoder reads."""

import re
import uuid
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

NULLS = ["", r"\N", "NULL", "null"]  # not NA, which is Namibia
NANOS_PER_TICK = {"s": 1_000_000_000, "ms": 1_000_000, "us": 1_000, "ns": 1}
ROUNDED_ID = r"^[0-9](\.[0-9]+|,[0-9]+)?[eE]\+[0-9]+$"
INTEGER = r"^(0|-?[1-9][0-9]{0,18})(\.0+)?$"
ORNAMENTS = re.compile("[\\s'\u2019$€£¥₹]")
# The ways to write an amount that can mean only one number, and what makes each plain.
SPELLINGS = (
    (re.compile(r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}\.\d*|[-+]?[1-9]\d{0,2}(,\d{3}){2,}"), str.maketrans("", "", ",")),
    (re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+|[-+]?[1-9]\d{0,2}(\.\d{3}){2,}"), str.maketrans(",", ".", ".")),
    (re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?\d*,\d+"), str.maketrans(",", ".")),
)
GROUP_OR_FRACTION = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def texts(column: pa.Array) -> pa.Array:
    """Return any column as trimmed text, with NULL for each way of writing it."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if column.type == pa.binary(16):
        return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()], pa.string())
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.is_in(trimmed, pa.array(NULLS)), None, trimmed)


def count_matching(column: pa.Array, pattern: str) -> int:
    return int(pc.match_substring_regex(column, pattern).true_count)


def integers(column: pa.Array) -> pa.Array | None:
    """Return ids as integers, or None if one does not look like an integer."""
    if pa.types.is_integer(column.type):
        return column
    column = texts(column)
    if count_matching(column, INTEGER) < len(column) - column.null_count:
        return None
    if pc.match_substring(column, ".").true_count:  # a column that held a NULL comes from pandas as floats
        column = pc.replace_substring_regex(column, r"\.0+$", "")
    try:
        return column.cast(pa.int64())
    except pa.ArrowInvalid:
        return None


def times(column: pa.Array, time_format: str | None) -> tuple[list[object], int]:
    """Return the cells and, where they are integers, the nanoseconds in one tick."""
    if not pa.types.is_timestamp(column.type):
        column = texts(column)
        if time_format:
            return [cell and _iso_time(cell, time_format) for cell in column.to_pylist()], 0
        if pc.match_substring(column, "/").true_count:  # with the year first, slashes are not ambiguous
            column = pc.replace_substring_regex(column, r"^([0-9]{4})/([0-9]{2})/", r"\1-\2-")
        for type_ in pa.timestamp("us", "UTC"), pa.timestamp("us"):
            try:
                column = column.cast(type_)
                break
            except pa.ArrowInvalid:
                continue
        else:
            return column.to_pylist(), 0  # the decoder reads them one by one, and says which it cannot
    return column.cast(pa.int64()).to_pylist(), NANOS_PER_TICK[column.type.unit]


def _iso_time(text: str, time_format: str) -> str:
    try:
        return datetime.strptime(text, time_format).isoformat()
    except ValueError:
        return text


def amounts(column: pa.Array) -> list[object]:
    column = texts(column)
    cells = column.to_pylist()
    if count_matching(column, r"[^-0-9.]|\..*\.") == 0:
        return list(cells)
    has_decimal_commas = count_matching(column, r",[0-9]{1,2}\D*$") > 0
    return [cell and _plain_amount(cell, has_decimal_commas) for cell in cells]


def _plain_amount(text: str, has_decimal_commas: bool) -> str:
    """Leave a spelling that could mean two numbers in a form that the decoder refuses."""
    text = ORNAMENTS.sub("", text).replace("\u2212", "-")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    if has_decimal_commas and GROUP_OR_FRACTION.fullmatch(text):
        return text.replace(".", ",")
    for spelling, table in SPELLINGS:
        if spelling.fullmatch(text):
            return text.translate(table)
    return text


def coordinates(column: pa.Array) -> list[object]:
    return list(pc.replace_substring(texts(column), ",", ".").to_pylist())
