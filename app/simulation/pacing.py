"""Cuts a stream of rows into the batches that are written together."""

import itertools
import time
from collections.abc import Iterable, Iterator

from app.simulation.rows import Row

BATCH_ROWS = 2000
TICK_SECONDS = 0.02


def at_once(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, BATCH_ROWS)):
        yield batch


def in_real_time(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Hold each row until its time has come. After a stall, catch up rather than skip."""
    batch: list[Row] = []
    for row in rows:
        due = row.at.timestamp()
        if batch and (due > time.time() or len(batch) == BATCH_ROWS):
            yield batch
            batch = []
        if (early_seconds := due - time.time()) > 0:
            time.sleep(max(early_seconds, TICK_SECONDS))
        batch.append(row)
    if batch:
        yield batch
