"""Reads an export of one of the three tables. Every row counts as an insert, committed at its own time."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from app.replay import export_cells
from app.replay.export_files import CsvFile, ParquetFile
from app.replay.export_rows import add_rows
from app.replay.ordering import Ordering
from app.replay.report import BadFile, Report
from fraud.decoding.layouts import HOW_TO_MAP, layout_of
from fraud.decoding.options import COLUMNS, REQUIRED, TRANSACTIONS, Options
from fraud.decoding.schemas import ColumnType

PARQUET_MAGIC = b"PAR1"
ZIP_MAGIC = b"PK\x03\x04"
TIMES = ("txn_at", "blocked_at")
CLEANERS = {
    **dict.fromkeys(("amount", "avg_transaction", "max_transaction"), export_cells.amounts),
    **dict.fromkeys(("latitude", "longitude"), export_cells.coordinates),
}
HINTS = {
    "bad_time": "; for another spelling, pass --time-format, such as '%d/%m/%Y %H:%M:%S'",
    "bad_amount": "; 1,234 and 1.234 are ambiguous without their cents",
}


class Exports:
    def __init__(
        self, options: Options, encoding: str, time_format: str | None, ordering: Ordering, report: Report
    ) -> None:
        self.options = options
        self.encoding = encoding
        self.time_format = time_format
        self.ordering = ordering
        self.report = report

    def read(self, name: str, path: Path, head: bytes) -> Iterator[float]:
        """Yield the fraction that has been read."""
        if head.startswith(ZIP_MAGIC):
            raise BadFile(name, "is a spreadsheet or a zip archive: save the sheet as CSV, or unpack it")
        try:
            if head.startswith(PARQUET_MAGIC):
                yield from self._read(ParquetFile(name, path, self.options))
            else:
                yield from self._read(CsvFile(name, path, self.options, head, self.encoding))
        except (pa.ArrowException, UnicodeError) as error:
            raise BadFile(name, str(error)) from None

    def _read(self, file: CsvFile | ParquetFile) -> Iterator[float]:
        places = self._places(file)
        names = [file.header.names[place] for place in places.values()]
        total, integer_ids = self._survey(file, places)
        # How many whole rows come before each ragged one, which the batches leave out.
        gaps = [number - file.first_row - index for index, number in enumerate(sorted(file.ragged))]
        done = 0
        for batch in file.batches(list(places.values())):
            arrays = _without_headers(dict(zip(places, batch, strict=True)), file.header.names[places["card_id"]])
            columns = [self._cells(ours, array, integer_ids) for ours, array in arrays.items()]
            types = tuple(ColumnType(name, True, None, tick) for name, (_, tick) in zip(names, columns, strict=True))
            layout = layout_of(file.header.source, self.options, names, types)
            for index, error in add_rows(layout, [cells for cells, _ in columns], self.ordering):
                number = file.first_row + done + index + bisect_right(gaps, done + index)
                self.report.refuse(f"{file.name}, row {number}", f"{error}{HINTS.get(error.reason, '')}")
            done += len(batch[0])
            yield done / max(total, 1)
        for number, complaint in file.ragged.items():
            if complaint:
                self.report.refuse(f"{file.name}, row {number}", complaint)

    def _places(self, file: CsvFile | ParquetFile) -> dict[str, int]:
        """Return where each column that is read lies in the file."""
        source, names = file.header.source, file.header.names
        places: dict[str, int] = {}
        for ours in *COLUMNS[source], *(self.options.extra_columns() if source == TRANSACTIONS else ()):
            place = self.options.find(source, ours, names)
            if place >= 0 and names.count(names[place]) > 1:
                raise BadFile(file.name, f"two columns are called {names[place]}: remove one")
            if place >= 0:
                places[ours] = place
            elif ours in REQUIRED[source]:
                raise BadFile(file.name, f"has no column {self.options.spellings(source, ours)[0]}: {HOW_TO_MAP}")
            elif ours in COLUMNS[TRANSACTIONS]:
                self.report.remark(f"{file.name}: has no column {ours}, which is read as NULL; {HOW_TO_MAP}")
        return places

    def _survey(self, file: CsvFile | ParquetFile, places: dict[str, int]) -> tuple[int, bool]:
        """Count the rows, and say whether all ids look like integers."""
        keys = {ours: place for ours, place in places.items() if ours in ("id", "card_id")}
        total, integer_ids = 0, True
        for batch in file.batches(list(keys.values())):
            total += len(batch[0])
            arrays = _without_headers(dict(zip(keys, batch, strict=True)), file.header.names[places["card_id"]])
            for ours, array in arrays.items():
                if _has_rounded_ids(array):
                    problem = "holds numbers such as 4.11111E+15, whose digits are lost: export it again, as text"
                    raise BadFile(file.name, f"{file.header.names[keys[ours]]} {problem}")
            if integer_ids and "id" in arrays:
                has_card = pc.is_valid(export_cells.texts(arrays["card_id"]))  # a row of totals has none
                integer_ids = export_cells.integers(arrays["id"].filter(has_card)) is not None
        return total, integer_ids

    def _cells(self, ours: str, array: pa.Array, integer_ids: bool) -> tuple[list[object], int]:
        if ours in TIMES:
            return export_cells.times(array, self.time_format)
        if ours in CLEANERS:
            return CLEANERS[ours](array), 0
        if ours == "id" and integer_ids:
            ids = export_cells.integers(array)
            if ids is None:  # a row with no card spoils the batch; it is refused whatever its id
                return [_integer_or_text(cell) for cell in export_cells.texts(array).to_pylist()], 0
            return ids.to_pylist(), 0
        return export_cells.texts(array).to_pylist(), 0


def _without_headers(arrays: dict[str, pa.Array], card_name: str) -> dict[str, pa.Array]:
    """Blank the rows that repeat the header, as files joined end to end do."""
    if arrays["card_id"].type != pa.string():
        return arrays
    is_header = pc.fill_null(pc.equal(arrays["card_id"], card_name), False)
    if is_header.true_count == 0:
        return arrays
    return {ours: pc.if_else(is_header, None, array) for ours, array in arrays.items()}


def _has_rounded_ids(array: pa.Array) -> bool:
    if pa.types.is_integer(array.type):
        return False
    return export_cells.count_matching(export_cells.texts(array), export_cells.ROUNDED_ID) > 0


def _integer_or_text(cell: str | None) -> int | str | None:
    try:
        return cell and int(cell.partition(".")[0])
    except ValueError:
        return cell
