"""`cardwatch simulate`."""

import csv
import logging
import math
import os
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from app.settings import Settings
from app.simulation.cardholder import PAYMENTS_PER_DAY
from app.simulation.debezium import Encoder
from app.simulation.files import CsvTarget, JsonLinesTarget
from app.simulation.kafka import KafkaTarget
from app.simulation.pacing import at_once, in_real_time
from app.simulation.postgres import PostgresTarget
from app.simulation.rows import Row, Transaction
from app.simulation.target import Target, TargetError
from app.simulation.traffic import Plan, Traffic

SECONDS_BETWEEN_PAYMENTS = 86_400 / PAYMENTS_PER_DAY
DEFAULT_CARDS = 1000
DEFAULT_DAYS = 30


def _reject_nan(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("must be a number")
    return value


@click.command()
@click.argument("target")
@click.option("--seed", default=1, show_default=True, help="The same seed and options give the same traffic.")
@click.option("--cards", type=click.IntRange(1, 10**10), help="Cardholders.  [default: 1000, or enough for --rate]")
@click.option(
    "--days",
    type=click.FloatRange(0, 3650, min_open=True),
    callback=_reject_nan,
    help="Days of history, written at once.  [default: 30]",
)
@click.option(
    "--start", type=click.DateTime(), metavar="DATE", help="When the history starts, in UTC.  [default: --days ago]"
)
@click.option(
    "--rate",
    type=click.FloatRange(0.001, 100_000),
    callback=_reject_nan,
    help="Write live instead, this many purchases a second.",
)
@click.option("--seconds", type=click.IntRange(1, 10**9), help="End a live run after this long.  [default: at Ctrl-C]")
@click.option(
    "--attack-share",
    type=click.FloatRange(0, 1),
    callback=_reject_nan,
    default=0.002,
    show_default=True,
    help="Attacks per purchase.",
)
@click.option("--labels", type=click.Path(dir_okay=False, path_type=Path), help="Write txn_id,is_fraud,attack here.")
def command(
    target: str,
    seed: int,
    cards: int | None,
    days: float | None,
    start: datetime | None,
    rate: float | None,
    seconds: int | None,
    attack_share: float,
    labels: Path | None,
) -> None:
    """Write seeded card traffic with labelled fraud.

    \b
    TARGET is one of:
      postgres           the database at CARDWATCH_DATABASE_URL
      postgresql://...   that database
      kafka              Debezium records, to CARDWATCH_BROKER
      NAME.jsonl or -    Debezium records, one a line
      NAME.csv           table exports
    """
    now = datetime.now(UTC)
    if rate is None:
        if seconds is not None:
            raise click.UsageError("--seconds ends a live run: add --rate, or use --days")
        cards, length = cards or DEFAULT_CARDS, timedelta(days=days or DEFAULT_DAYS)
        start = start.replace(tzinfo=UTC) if start else now - length
        if not 2000 <= start.year < 2090:
            raise click.UsageError("--start must be in the years 2000 to 2089")
        plan = Plan(seed, cards, cards / SECONDS_BETWEEN_PAYMENTS, attack_share, start, start + length)
        batches = at_once(Traffic(plan))
    else:
        if days is not None or start is not None:
            raise click.UsageError("--rate writes from now on, so it takes neither --days nor --start")
        end = now + timedelta(seconds=seconds) if seconds else None
        plan = Plan(seed, cards or round(rate * SECONDS_BETWEEN_PAYMENTS), rate, attack_share, now, end)
        batches = in_real_time(Traffic(plan))

    try:
        with closing(_open(target, Settings.read())) as opened:
            _write(batches, opened, labels or Path(os.devnull))
    except BrokenPipeError:
        raise  # click ends quietly when the reader of stdout has left.
    except OSError as error:
        raise TargetError(f"cannot write {error.filename or target}: {error.strerror}") from None


def _open(target: str, settings: Settings) -> Target:
    if target.startswith(("postgresql://", "postgres://")):
        return PostgresTarget(target)
    if target == "postgres":
        if settings.database_url is None:
            raise click.UsageError("set CARDWATCH_DATABASE_URL, or give a postgresql:// URL as the target")
        return PostgresTarget(settings.database_url)
    if target == "kafka":
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # Its errors are raised as well.
        # Ids start at the clock's microseconds, so that a second run adds rows and does not repeat the first one's.
        return KafkaTarget(settings, Encoder(settings, first_id=time.time_ns() // 1000))
    if target == "-" or target.endswith(".jsonl"):
        return JsonLinesTarget(target, Encoder(settings, first_id=1))
    if target.endswith(".csv"):
        return CsvTarget(Path(target), first_id=1)
    raise click.UsageError("TARGET must be postgres, a postgresql:// URL, kafka, -, or end in .jsonl or .csv")


def _write(batches: Iterable[list[Row]], target: Target, labels_path: Path) -> None:
    written = fraudulent = 0
    with labels_path.open("w", newline="") as labels_file, suppress(KeyboardInterrupt):
        labels = csv.writer(labels_file, lineterminator="\n")
        labels.writerow(["txn_id", "is_fraud", "attack"])
        for batch in batches:
            attacks = [row.attack for row in batch if isinstance(row, Transaction)]
            for txn_id, attack in zip(target.write(batch), attacks, strict=True):
                labels.writerow([txn_id, int(attack is not None), attack])
                written += 1
                fraudulent += attack is not None
            labels_file.flush()
    click.echo(f"Wrote {written:,} transactions, {fraudulent:,} of them fraud.", err=True)
