"""Time the first page of the desk's queue, under each filter, with a million alerts stored.

    python -m bench.desk_queue

It starts a PostgreSQL, a Kafka and a desk of its own, and asks for the rendered page over HTTP.
"""

import asyncio
import json
import os
import statistics
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import click
import psycopg
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from app.desk.database import migrate
from app.sandbox import Kafka, Postgres, Process, free_port
from app.settings import PREFIX, Settings

GOAL_MS = 100
REQUESTS = 50
NEW_ALERTS = 5000
QUERIES = {
    "no filter": "",
    "unresolved": "unresolved=true",
    "day": "day=2026-03-01",
    "severity": "severity=critical",
    "common rule": "rule=burst",
    "rare rule": "rule=blacklisted",
    "retired rule": "rule=retired",
    "all four": "day=2026-03-01&severity=high&rule=burst&unresolved=true",
    "no match": "severity=high&rule=blacklisted",
    "deep page": "before=1000",
}
VERDICT = {
    "merchant_id": "m-7",
    "amount": "899.00",
    "txn_at": "2026-03-01T10:00:41.120000Z",
    "fraud_score": 70,
    "severity": "high",
    "rules": [{"name": "burst", "points": 40, "details": "6 transactions in a minute"}],
}
# Two alerts a case, over a year. A fifth are open, and the oldest fifth hit a rule that no longer exists.
FILL_CASES = """
    INSERT INTO cardwatch.cases (card_id, status, opened_at, score, severity, rules, alert_count)
    SELECT 'card-' || n, CASE WHEN mod(n, 5) = 0 THEN 'open' ELSE 'fraud' END,
           timestamptz '2026-01-01Z' + interval '365 days' * n / %(cases)s,
           CASE WHEN mod(n, 3) = 0 THEN 100 ELSE 70 END, CASE WHEN mod(n, 3) = 0 THEN 'critical' ELSE 'high' END,
           CASE WHEN mod(n, 3000) = 0 THEN '{blacklisted}' WHEN n < %(cases)s / 5 THEN '{burst,retired}'
                ELSE '{burst,high_spend}' END::text[], 2
    FROM generate_series(1, %(cases)s) n
"""
FILL_ALERTS = """
    INSERT INTO cardwatch.alerts
        (card_id, txn_id, case_id, txn_at, score, severity, rules, verdict, record_offset, record_timestamp_ms)
    SELECT card_id, 2 * id + n, id, opened_at, score, severity, rules, %s, 0, 0
    FROM cardwatch.cases, generate_series(0, 1) n
"""


@click.command()
@click.option("--alerts", default=1_000_000, show_default=True)
def main(alerts: int) -> None:
    with ExitStack() as cleanup:
        postgres, kafka, port = cleanup.enter_context(Postgres()), cleanup.enter_context(Kafka()), free_port()
        asyncio.run(migrate(postgres.url()))
        database = cleanup.enter_context(postgres.connect())
        database.execute(FILL_CASES, {"cases": alerts // 2})
        database.execute(FILL_ALERTS, [json.dumps({"txn_id": 0, "card_id": "card", **VERDICT})])
        database.execute("ANALYZE")
        asyncio.run(produce_alerts(kafka.address))

        environ = {name: "" for name in os.environ if name.startswith(PREFIX)}
        environ |= {f"{PREFIX}BROKER": kafka.address, f"{PREFIX}DATABASE_URL": postgres.url()}
        command = [sys.executable, "-c", "from app.cli import main; main()", "desk", f"--port={port}"]
        desk = Process("the desk", command, kafka.directory / "desk.log", environ=environ)
        cleanup.callback(desk.kill)
        desk.wait_until(lambda: count_filed(database) > 0, "start filing")
        started, filed = time.perf_counter(), count_filed(database)
        desk.wait_until(lambda: count_filed(database) == NEW_ALERTS, "file every alert")
        click.echo(f"Filed {(NEW_ALERTS - filed) / (time.perf_counter() - started):.0f} alerts a second, five a card.")

        click.echo(f"{'filter':14} {'rows':>5} {'median ms':>10} {'slowest ms':>11}")
        slowest_ms = max(time_page(port, name, query) for name, query in QUERIES.items())
    if slowest_ms >= GOAL_MS:
        raise click.ClickException(f"a page took {slowest_ms:.0f} ms, and the goal is under {GOAL_MS}")


async def produce_alerts(broker: str) -> None:
    topic = Settings().alerts_topic
    admin = AIOKafkaAdminClient(bootstrap_servers=broker)
    await admin.start()
    await admin.create_topics([NewTopic(topic, 1, 1)])
    await admin.close()
    async with AIOKafkaProducer(bootstrap_servers=broker, enable_idempotence=True) as producer:
        for number in range(NEW_ALERTS):
            key = {"card_id": f"new-{number // 5}", "txn_id": -number}
            await producer.send(topic, json.dumps(key | VERDICT).encode(), json.dumps(key).encode())


def count_filed(database: psycopg.Connection[tuple[int, ...]]) -> int:
    return sum(offset for (offset,) in database.execute("SELECT next_offset FROM cardwatch.positions"))


def time_page(port: int, name: str, query: str) -> float:
    times_ms = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for _ in range(REQUESTS):
            started = time.perf_counter()
            connection.request("GET", f"/?{query}")
            response = connection.getresponse()
            page = response.read()
            times_ms.append(1000 * (time.perf_counter() - started))
            if response.status != 200:
                raise click.ClickException(f"{name}: HTTP {response.status}")
    click.echo(f"{name:14} {page.count(b'>Case '):5} {statistics.median(times_ms):10.1f} {max(times_ms):11.1f}")
    return max(times_ms)


if __name__ == "__main__":
    main()
