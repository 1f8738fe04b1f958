"""Checks a table's column names, whether they come from a record or from the database's catalogue."""

from collections.abc import Iterator, Sequence

from app.doctor.findings import Finding, fail, warn
from fraud.decoding.options import COLUMNS, REQUIRED, TRANSACTIONS, Options


def check_columns(table: str, source: int, names: Sequence[str], options: Options) -> Iterator[Finding]:
    mapped_extras = [name for name in options.extra_columns() if name in options.columns]
    for ours in *COLUMNS[source], *(mapped_extras if source == TRANSACTIONS else ()):
        if options.find(source, ours, names) < 0:
            text = f"{table} has no column {options.spellings(source, ours)[0]}"
            fix = f"If it has another name, add {ours}=<name> to CARDWATCH_COLUMNS. There are: {', '.join(names)}."
            yield fail(text, fix) if ours in REQUIRED[source] else warn(f"{text}, so it is read as NULL", fix)
