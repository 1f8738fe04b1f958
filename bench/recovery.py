"""A restore from the changelog, and a card that runs away."""

import shutil
import time

import numpy as np
import pyarrow as pa
from prometheus_client.parser import text_string_to_metric_families

from bench import race, workload
from bench.contenders import Table, cardwatch, delete_topics, deployment
from tests.cluster import Follower, Worker, wait_for

RUNAWAY_ROWS = 50_000


def measure_recovery(rows: int, seed: int) -> Table:
    yield "Work", "Result"
    yield from _restore(rows, seed)
    yield from _run_away(seed)


def _restore(rows: int, seed: int) -> Table:
    txn, _ = workload.generate(workload.SHAPES["wide"], rows, seed)
    alerts = len(workload.expected_scores(txn, ["none"]))
    topic = race.load("restore", workload.transaction_records(txn, False), rows)
    with deployment(topic) as (environ, directory):
        with Worker(environ, directory) as worker, Follower(race.BROKER, environ["CARDWATCH_ALERTS_TOPIC"]) as follower:
            wait_for(lambda: len(follower.alerts()) == alerts, 300)
            time.sleep(7)
            disk_mb = sum(path.stat().st_size for path in worker.datadir.rglob("*.sst")) >> 20
            yield f"disk for {rows:,} transactions", f"{disk_mb} MB"
            worker.process.stop()
        for name in "with its disk", "with no disk":
            started = time.monotonic()
            with worker:
                seconds = time.monotonic() - started
                families = text_string_to_metric_families(worker.request("/metrics")[1])
                read = sum(
                    sample.value for family in families if "restored" in family.name for sample in family.samples
                )
                worker.process.stop()
            shutil.rmtree(worker.datadir)
            yield f"a restart {name}, to ready", f"{seconds:.1f} s ({read / seconds:,.0f} changelog entries a second)"
    delete_topics(topic)


def _run_away(seed: int) -> Table:
    """One card, an hour, every row up to five seconds out of order."""
    txn, _ = workload.generate(workload.Shape(RUNAWAY_ROWS, 1), RUNAWAY_ROWS, seed)
    expected = workload.expected_scores(txn, ["none"])
    jitter = np.random.default_rng(seed).integers(0, 5000, RUNAWAY_ROWS)
    shuffled = txn.take(pa.array(np.argsort(txn["ms"].to_numpy() + jitter)))
    topic = race.load("runaway", workload.transaction_records(shuffled, False), RUNAWAY_ROWS)
    with race.running(cardwatch(), topic, "absent") as run:
        started = time.monotonic()
        seconds = run.finish(expected, 3) - started
    delete_topics(topic)
    mistakes = sum(race.mistakes(expected, run.scores).values())
    yield (
        f"one card, {RUNAWAY_ROWS:,} rows in an hour, {len(expected):,} alerts",
        f"{seconds:.1f} s, {mistakes} mistakes",
    )
