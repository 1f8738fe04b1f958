"""cardwatch against itself: other inputs, other rules, more state and more workers, each as a ratio within one run.

A rate here is of one run to its last alert and last write to disk, less the CPU time of a run on an empty topic.
Short runs are noisy, so those give the median of three.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from statistics import median
from typing import NamedTuple
from uuid import uuid4

from bench import race, workload
from bench.contenders import Table, cardwatch, delete_topics

HEADING = "Work", "Changes per CPU-second", "Of the first row", "Peak MB", "Mistakes"
WIDE = workload.SHAPES["wide"]
SETTLE_SECONDS = 7
LONG_ROWS = 5_000_000


class Cost(NamedTuple):
    rate: float
    peak_mb: int
    mistakes: int


def vary_input(rows: int, seed: int) -> Table:
    yield HEADING
    txn, listed = workload.generate(WIDE, rows, seed)
    expected = workload.expected_scores(txn, listed)

    def run(*commands, **topic) -> Cost:
        return _measure(
            commands or [cardwatch()], workload.transaction_records(txn, False), rows, listed, expected, **topic
        )

    yield _row("wide", wide := run(), wide)
    records, final = workload.with_revisions(txn, seed)
    revised = _measure([cardwatch()], records, len(records), listed, workload.expected_scores(final, listed))
    yield _row("a third are updates or deletes", revised, wide)
    yield _row("32 partitions", run(cardwatch("CARDWATCH_PARTITIONS=32"), partitions=32), wide)
    for codec in "lz4", "zstd":
        yield _row(f"{codec} input", run(compression=codec), wide)
    yield _row("two workers", run(cardwatch(), cardwatch()), wide)


def vary_rules(rows: int, seed: int) -> Table:
    yield HEADING
    txn, listed = workload.generate(workload.Shape(90, 30 * 24), rows, seed)
    expected = workload.expected_scores(txn, listed)
    classic = _measure([cardwatch()], workload.transaction_records(txn, False), rows, listed, expected)
    yield _row("30 days, 90 rows a card: classic rules", classic, classic)
    # The default rules raise every classic alert and more, so only missing alerts count as mistakes.
    default = _measure(
        [cardwatch(rules="")], workload.transaction_records(txn, False), rows, listed, expected, exact=False
    )
    yield _row("the same: default rules", default, classic)


def grow(rows: int, seed: int) -> Table:
    yield HEADING
    wide = None
    for name, shape, count, command in [
        ("wide", WIDE, rows, cardwatch()),
        ("ten times the rows and cards", WIDE, 10 * rows, cardwatch()),
        ("four days, memory set to 256 MB", workload.Shape(2, 96), 6 * rows, cardwatch("CARDWATCH_MEMORY_MB=256")),
    ]:
        txn, listed = workload.generate(shape, count, seed)
        expected = workload.expected_scores(txn, listed)
        cost = _measure([command], workload.transaction_records(txn, False), count, listed, expected)
        wide = wide or cost
        yield _row(f"{name} ({count:,} rows, {len(txn['card_id'].unique()):,} cards)", cost, wide)


def _measure(
    commands: Sequence[str],
    records: Iterable[workload.Record],
    count: int,
    listed: list[str],
    expected: dict[int, int],
    exact: bool = True,
    **topic,
) -> Cost:
    transactions = race.load(f"variation-{uuid4().hex[:8]}", records, count, **topic)
    blacklist = race.load(f"{transactions}.blacklist", workload.blacklist_records(listed, False), len(listed), 1)

    def once() -> Cost:
        with race.running(" & ".join([*commands, "wait"]), transactions, blacklist) as run:
            if exact:
                run.finish(expected, SETTLE_SECONDS)
            else:
                run.finish(expected, 0, patience=SETTLE_SECONDS)
            cpu_seconds = run.cpu_seconds() - len(commands) * _start_up_cpu_seconds()
        mistakes = race.mistakes(expected, run.scores)
        return Cost(count / cpu_seconds, run.peak_rss >> 20, sum(mistakes.values()) if exact else mistakes["missing"])

    try:
        rates, peaks, mistakes = zip(*[once() for _ in range(3 if count < LONG_ROWS else 1)], strict=True)
    finally:
        delete_topics(transactions, blacklist)
    return Cost(median(rates), max(peaks), sum(mistakes))


@cache
def _start_up_cpu_seconds() -> float:
    race.create_topic(empty := f"empty-{uuid4().hex[:8]}")
    with race.running(cardwatch(), empty, "absent") as run:
        run.finish({}, SETTLE_SECONDS)
        cpu_seconds = run.cpu_seconds()
    delete_topics(empty)
    return cpu_seconds


def _row(name: str, cost: Cost, first: Cost) -> tuple[object, ...]:
    return name, f"{cost.rate:,.0f}", f"{cost.rate / first.rate:.0%}", cost.peak_mb, cost.mistakes
