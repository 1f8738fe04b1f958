"""`cardwatch replay`: score files with no service running."""

import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import click
import orjson

from app.replay.report import Report
from app.replay.verdicts import Spelling, final_verdicts
from app.rules_file import read_rules
from app.settings import Settings
from fraud.scorer import Scorer
from fraud.store import Store

MAX_SORTED = 100_000  # more lines than this are for a program, and sorting them would need them all in memory


def _text_encoding(context: click.Context, parameter: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding; try cp1252 or utf-16") from None
    return name


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(True, dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option("--rules", type=click.Path(path_type=Path), help="Default: CARDWATCH_RULES, else the built-in rules.")
@click.option("--all", "every_verdict", is_flag=True, help="Print every transaction's verdict, not only the alerts.")
@click.option("--encoding", default="utf-8", show_default=True, callback=_text_encoding, help="Of CSV files.")
@click.option("--time-format", help="Of CSV times that are not ISO 8601, such as '%d/%m/%Y %H:%M:%S'.")
def command(
    files: tuple[Path, ...], rules: Path | None, every_verdict: bool, encoding: str, time_format: str | None
) -> None:
    """Score FILES and print the final alerts, one JSON value a line.

    A file holds JSON Lines of Debezium values or whole records, or is a CSV or Parquet export of the transactions,
    the blacklist or the profiles. `-` is standard input. The exit status is 1 if any record could not be read.
    """
    rule_set = read_rules(rules or Settings.read().rules)
    with Report() as report:
        scorer = Scorer(Store(), every_verdict)
        verdicts = final_verdicts(files, rule_set, report, scorer, Spelling(encoding, time_format))
        lines = _in_time_order(verdict.value + b"\n" for verdict in verdicts if verdict.value)
        report.clear_bar()
        sys.stdout.buffer.writelines(lines)
        sys.stdout.buffer.flush()


def _in_time_order(values: Iterator[bytes]) -> Iterator[bytes]:
    first = list(islice(values, MAX_SORTED + 1))
    if len(first) <= MAX_SORTED:
        first.sort(key=lambda value: (orjson.loads(value)["txn_at"], value))
    return chain(first, values)
