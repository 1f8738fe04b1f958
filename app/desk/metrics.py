"""The desk's metric catalogue."""

import math

import psycopg
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from app.desk.database import Pool, fetch_all

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"cardwatch_desk_{name}", meaning, labels, registry=REGISTRY)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"cardwatch_desk_{name}", meaning, labels, registry=REGISTRY)


READY = _gauge("ready", "1 while the desk reaches its database and reads alerts.")
LAG = _gauge("lag_records", "Offsets of the alerts topic that are not yet filed.", "partition")
RECORDS = _counter("records_total", "Records read from the alerts topic.", "outcome")
OPEN_CASES = _gauge("open_cases", "Cases that wait for an analyst.")
BLOCKED_CARDS = _gauge("blocked_cards", "Rows in blocked_cards.")
WEBHOOKS_PENDING = _gauge("webhooks_pending", "Webhooks in the outbox.")
WEBHOOK_OLDEST = _gauge("webhook_oldest_timestamp_seconds", "When the oldest pending webhook was queued; 0 if none.")
WEBHOOK_DELIVERIES = _counter("webhook_deliveries_total", "Webhooks that the endpoint accepted.")
WEBHOOK_FAILURES = _counter("webhook_failures_total", "Attempts that the endpoint did not accept.")
HTTP_REQUESTS = _counter("http_requests_total", "HTTP requests answered.", "route", "status")
HTTP_SECONDS = Histogram("cardwatch_desk_http_request_seconds", "Time to answer.", ["route"], registry=REGISTRY)

for _outcome in "filed", "unreadable":
    RECORDS.labels(_outcome)

_BACKLOGS = {
    OPEN_CASES: "SELECT count(*) FROM cardwatch.cases WHERE status = 'open'",
    BLOCKED_CARDS: "SELECT count(*) FROM cardwatch.blocked_cards",
    WEBHOOKS_PENDING: "SELECT count(*) FROM cardwatch.outbox",
    WEBHOOK_OLDEST: "SELECT coalesce(extract(epoch FROM min(created_at)), 0) FROM cardwatch.outbox",
}


async def measure_backlogs(pool: Pool) -> bool:
    """Refresh the gauges that the database answers, and tell whether it did. Unknown is NaN, not a stale figure."""
    try:
        async with pool.connection() as connection:
            for gauge, query in _BACKLOGS.items():
                [row] = await fetch_all(connection, query)
                gauge.set(*row.values())
    except psycopg.Error:
        for gauge in _BACKLOGS:
            gauge.set(math.nan)
        return False
    return True
