"""Standard Webhooks from a durable outbox: queued with the change they report, and retried until accepted."""

import asyncio
import hmac
import json
import logging
import random
import time
from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp
import psycopg
from psycopg.rows import DictRow

from app.desk import metrics
from app.desk.cases import read_case
from app.desk.database import Connection, Pool, fetch_all
from app.desk.settings import DeskSettings

log = logging.getLogger(__name__)

AT_ONCE = 16
TIMEOUT_SECONDS = 15
IDLE_SECONDS = 0.25
MAX_DELAY_SECONDS = 600
MAX_PAUSE_SECONDS = 30


@dataclass(frozen=True)
class Failure:
    reason: str
    retry_after_seconds: int = 0
    gone: bool = False


async def enqueue(connection: Connection, event: str, case_id: int) -> None:
    case = await read_case(connection, case_id)
    body = {"type": event, "timestamp": datetime.now(UTC).isoformat(), "data": case.model_dump(mode="json")}
    await connection.execute("INSERT INTO cardwatch.outbox (body) VALUES (%s)", [json.dumps(body)])


async def deliver_forever(pool: Pool, session: aiohttp.ClientSession, settings: DeskSettings) -> None:
    failed_rounds = 0
    while True:
        try:
            results = await deliver_due(pool, session, settings)
        except psycopg.Error:  # The reader reports the outage.
            results = []
        failures = [failure for failure in results if failure]
        if any(failure.gone for failure in failures):
            log.error("The webhook endpoint answered 410 Gone: webhooks stay in the outbox until the desk restarts")
            return
        if failures:
            log.warning("%d webhooks failed and will be retried: %s", len(failures), failures[0].reason)
        pause_seconds: float = max((failure.retry_after_seconds for failure in failures), default=0)
        if not results:
            pause_seconds = IDLE_SECONDS
        elif len(failures) == len(results):  # Do not throw a whole backlog at an endpoint that is down.
            failed_rounds += 1
            pause_seconds = max(pause_seconds, _back_off(failed_rounds, MAX_PAUSE_SECONDS))
        else:
            failed_rounds = 0
        await asyncio.sleep(pause_seconds)


async def deliver_due(pool: Pool, session: aiohttp.ClientSession, settings: DeskSettings) -> list[Failure | None]:
    # The row locks keep other desks off. After a crash before the commit, a webhook goes again under the same id.
    async with pool.connection() as connection, connection.transaction():
        due = await fetch_all(
            connection,
            "SELECT * FROM cardwatch.outbox WHERE due_at <= now() ORDER BY due_at LIMIT %s FOR UPDATE SKIP LOCKED",
            [AT_ONCE],
        )
        results = await asyncio.gather(*(_post(session, settings, message) for message in due))
        for message, failure in zip(due, results, strict=True):
            if failure is None:
                metrics.WEBHOOK_DELIVERIES.inc()
                await connection.execute("DELETE FROM cardwatch.outbox WHERE id = %s", [message["id"]])
            else:
                metrics.WEBHOOK_FAILURES.inc()
                await connection.execute(
                    "UPDATE cardwatch.outbox SET attempts = attempts + 1, last_error = %s,"
                    " due_at = clock_timestamp() + make_interval(secs => %s) WHERE id = %s",
                    [failure.reason, _back_off(message["attempts"] + 1, MAX_DELAY_SECONDS), message["id"]],
                )
    return results


async def _post(session: aiohttp.ClientSession, settings: DeskSettings, message: DictRow) -> Failure | None:
    timestamp = str(int(time.time()))
    signed = f"{message['id']}.{timestamp}.{message['body']}".encode()
    signatures = (b64encode(hmac.digest(key, signed, "sha256")).decode() for key in settings.webhook_keys())
    headers = {
        "Content-Type": "application/json",
        "webhook-id": str(message["id"]),
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
    try:
        async with session.post(
            settings.webhook_url,
            data=message["body"].encode(),
            headers=headers,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        ) as response:
            if 200 <= response.status < 300:
                return None
            wait = response.headers.get("Retry-After", "")
            wait_seconds = min(int(wait[:9]), MAX_DELAY_SECONDS) if wait.isdecimal() else 0
            return Failure(f"HTTP {response.status}", wait_seconds, gone=response.status == 410)
    except (aiohttp.ClientError, TimeoutError) as error:
        return Failure(type(error).__name__)  # Its text quotes the URL, which may hold a secret.


def _back_off(failures: int, ceiling_seconds: int) -> float:
    return float(min(2 ** min(failures - 1, 16), ceiling_seconds)) * random.uniform(0.5, 1)
