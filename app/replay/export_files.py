"""Opens a CSV or Parquet export: which table it is, what its columns are called, and its rows in batches."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from app.replay.report import BadFile
from fraud.decoding.options import BLACKLIST, COLUMNS, Options

BATCH_ROWS = 16_384
DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 50
# What psql and spreadsheets put among the rows: empty ones, a ruled line, and the count at the end.
DECORATION = re.compile(r"[-+\s,;|]*|\(\d+ rows?\)")
NO_TABLE = (
    "found no header that names the columns of transactions (id, card_id, txn_at), card_blacklist or account_profile. "
    "Export with a header; if the columns have other names, map them in CARDWATCH_COLUMNS"
)
NOT_ENCODED = "is not {} text: save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"


@dataclass(frozen=True)
class Header:
    source: int
    names: list[str]


def _header_of(names: list[str], options: Options) -> Header | None:
    source = options.recognise(names)
    if source is None and len(names) == 1 and options.find(BLACKLIST, "card_id", names) == 0:
        source = BLACKLIST
    if source is None or not any(options.find(source, column, names) >= 0 for column in COLUMNS[source][:2]):
        return None
    return Header(source, names)


class ParquetFile:
    def __init__(self, name: str, path: Path, options: Options) -> None:
        import pyarrow.parquet  # a CSV file should not wait for this

        self.name = name
        self.first_row = 1
        self.ragged: dict[int, str | None] = {}
        self._file = pyarrow.parquet.ParquetFile(path)
        header = _header_of(self._file.schema_arrow.names, options)
        if header is None:
            raise BadFile(name, NO_TABLE)
        self.header = header

    def batches(self, columns: list[int]) -> Iterator[list[pa.Array]]:
        names = [self.header.names[column] for column in columns]
        for batch in self._file.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
            yield [batch.column(name) for name in names]


class CsvFile:
    """`ragged` maps the number of each row that has too few or too many cells to a complaint, or None if harmless."""

    def __init__(self, name: str, path: Path, options: Options, head: bytes, encoding: str) -> None:
        self.name = name
        self.ragged: dict[int, str | None] = {}
        self._path = path
        self._encoding = encoding
        lines = io.StringIO(head.decode(encoding, errors="replace").removeprefix("\ufeff"), newline="")
        for number, line in zip(range(1, MAX_TITLE_ROWS), lines, strict=False):
            for delimiter in DELIMITERS:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                header = _header_of([cell.strip() for cell in cells], options)
                if header:
                    self.header, self._delimiter, self.first_row = header, delimiter, number + 1
                    return
        raise BadFile(name, NOT_ENCODED.format(encoding) if "\0" in lines.getvalue() else NO_TABLE)

    def batches(self, columns: list[int]) -> Iterator[list[pa.Array]]:
        places = [str(column) for column in range(len(self.header.names))]
        wanted = [places[column] for column in columns]
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, skip_rows=self.first_row - 1, column_names=places, encoding=self._encoding
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=self._skip
        )
        converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted)
        try:
            for batch in pyarrow.csv.open_csv(self._path, reading, parsing, converting):
                yield batch.columns
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                raise BadFile(self.name, NOT_ENCODED.format(self._encoding)) from None
            if "Empty CSV file" not in str(error):
                raise

    def _skip(self, row: pyarrow.csv.InvalidRow) -> str:
        complaint = (
            f"the row has {row.actual_columns} cells and the header {row.expected_columns}: "
            f"look for a stray quote, or a {self._delimiter!r} outside quotes"
        )
        self.ragged[row.number] = None if DECORATION.fullmatch(row.text) else complaint
        return "skip"
