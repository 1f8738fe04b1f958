"""Which transactions were fraud. A label is True, False, or None for a transaction to leave out of the measures."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from app.replay.export_files import DELIMITERS, MAX_TITLE_ROWS, NOT_ENCODED
from app.replay.exports import PARQUET_MAGIC
from app.replay.report import BadFile
from fraud.decoding.columns import BOOLEANS

COLUMNS = ("txn_id", "is_fraud")
LABELS: dict[str, bool | None] = {**BOOLEANS, "1.0": True, "0.0": False, "": None, "null": None}
WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,19})(\.0*)?")
NO_HEADER = "has no header with the columns txn_id and is_fraud"


def label_of(cell: object, place: str) -> bool | None:
    text = "" if cell is None else str(cell).strip().lower()
    if text not in LABELS:
        raise BadFile(place, f"the label {text[:40]!r} is neither true nor false: use 1, 0, or nothing if unknown")
    return LABELS[text]


def id_of(cell: object) -> int | str:
    """Spell an id one way, whichever tool wrote it: 42, "42" and 42.0 are one transaction."""
    if isinstance(cell, int):
        return cell
    text = str(cell).strip()
    return int(whole[1]) if (whole := WHOLE_NUMBER.fullmatch(text)) else text


def read_labels(path: Path, encoding: str) -> dict[int | str, bool | None]:
    labels: dict[int | str, bool | None] = {}
    try:
        with path.open("rb") as file:
            is_parquet = file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC
        for number, id_cell, cell in _parquet_rows(path) if is_parquet else _csv_rows(path, encoding):
            txn_id, label = id_of(id_cell), label_of(cell, f"{path}, row {number}")
            if labels.setdefault(txn_id, label) != label:
                raise BadFile(f"{path}, row {number}", f"transaction {txn_id} has another label above: keep one")
    except UnicodeError:
        raise BadFile(str(path), NOT_ENCODED.format(encoding)) from None
    except (OSError, csv.Error, pa.ArrowException) as error:
        raise BadFile(str(path), str(error)) from None
    return labels


def _places(names: list[str]) -> list[int]:
    names = [name.strip().lower() for name in names]
    return [names.index(column) for column in COLUMNS] if set(COLUMNS) <= set(names) else []


def _parquet_rows(path: Path) -> Iterator[tuple[int, object, object]]:
    names = pyarrow.parquet.read_schema(path).names
    if not (places := _places(names)):
        raise BadFile(str(path), NO_HEADER)
    ids, cells = pyarrow.parquet.read_table(path, columns=[names[place] for place in places]).to_pydict().values()
    return zip(range(1, len(ids) + 1), ids, cells, strict=True)


def _csv_rows(path: Path, encoding: str) -> Iterator[tuple[int, object, object]]:
    with path.open(encoding=encoding, newline="") as file:
        headers = (
            (number, delimiter, names)
            for number, line in enumerate(islice(file, MAX_TITLE_ROWS), 1)
            for delimiter in DELIMITERS
            if _places(names := next(csv.reader([line.removeprefix("\ufeff")], delimiter=delimiter)))
        )
        header = next(headers, None)
        if header is None:
            raise BadFile(str(path), NO_HEADER)
        header_number, delimiter, names = header
        id_place, label_place = _places(names)
        for number, cells in enumerate(csv.reader(file, delimiter=delimiter), header_number + 1):
            if cells == names or not "".join(cells).strip():
                continue
            if len(cells) <= max(id_place, label_place):
                raise BadFile(f"{path}, row {number}", f"has {len(cells)} cells and the header {len(names)}")
            # The desk puts an apostrophe before an id that a spreadsheet would take for a formula.
            yield number, cells[id_place].removeprefix("'"), cells[label_place]
