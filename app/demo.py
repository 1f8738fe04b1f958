"""The demo: the sandbox, a worker, the desk and simulated traffic as child processes, with alerts on the terminal."""

import asyncio
import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPException
from typing import Any

import click
import orjson
from aiokafka import AIOKafkaConsumer

from app.sandbox import Process, Sandbox, Source, free_port
from app.sandbox.console import describe
from app.sandbox.ports import HOST
from app.sandbox.process import Scratch
from app.settings import PREFIX, Settings

CARDWATCH = [sys.executable, "-c", "from app.cli import main; main()"]
SECONDS_BETWEEN_ATTACKS = 8
AUTO_BLOCK_SCORE = 90
SEVERITY_COLOURS = {"critical": "red", "high": "yellow"}
FIRST_ROW = """INSERT INTO transactions (card_id, merchant_id, merchant_country, amount, status)
               VALUES ('first-card', 'cafe', 'US', 3.50, 'approved')"""
EXAMPLE = """\
  INSERT INTO transactions (card_id, merchant_id, merchant_country, amount, status, txn_at)
  SELECT 'my-card', 'shop-' || n, 'US', 450, 'approved', now() - n * interval '1 second'
  FROM generate_series(6, 1, -1) AS n;"""


def run_demo(rate: int | None, seed: int) -> None:
    """Run until interrupted, or until a child dies. With no rate, nothing is simulated."""
    rules = Settings.read().rules
    with ExitStack() as cleanup:
        click.echo("Starting PostgreSQL, Kafka and Debezium...", err=True)
        sandbox = cleanup.enter_context(Sandbox.on_usual_ports())
        source = sandbox.add_source()
        # Debezium creates the transactions topic on its first row, and the worker waits for that topic.
        with source.connect() as database:
            database.execute(FIRST_ROW)

        scratch = Scratch("demo")
        cleanup.callback(scratch.remove)
        # The user's own settings may point at a real system. Only their rules file is kept.
        environ = {name: "" for name in os.environ if name.startswith(PREFIX)} | source.environ
        if rules is not None:
            environ[f"{PREFIX}RULES"] = str(rules.absolute())
        children: list[Process] = []

        def spawn(name: str, command: list[str]) -> Process:
            children.append(Process(f"the {name}", command, scratch.path / f"{name}.log", environ=environ))
            cleanup.callback(children[-1].kill)
            return children[-1]

        def check() -> None:
            sandbox.check()
            for child in children:
                child.check()

        click.echo("Starting the worker and the desk...", err=True)
        port = free_port(6066)
        faust = [sys.executable, "-m", "faust", "-A", "app", "--datadir", str(scratch.path / "data"), "-l", "info"]
        worker = spawn("worker", [*faust, "worker", "--web-bind", HOST, "--web-port", str(port)])
        desk_port = free_port(6080)
        environ |= {f"{PREFIX}WORKER_URL": f"http://{HOST}:{port}", f"{PREFIX}AUTO_BLOCK_SCORE": str(AUTO_BLOCK_SCORE)}
        desk = spawn("desk", [*CARDWATCH, "desk", f"--host={HOST}", f"--port={desk_port}"])
        worker.wait_until(lambda: _is_ready(port, check), "become ready")
        desk.wait_until(lambda: _is_ready(desk_port, check), "become ready")
        if rate is not None:
            options = [f"--rate={rate}", f"--seed={seed}", f"--attack-share={1 / (rate * SECONDS_BETWEEN_ATTACKS)}"]
            spawn("simulator", [*CARDWATCH, "simulate", "postgres", *options])

        click.echo(f"\n{describe(sandbox, source)}\n  Worker         http://{HOST}:{port}/metrics")
        click.echo(f"  Worker's log   {worker.log}\n")
        click.echo(f"Open the desk at http://{HOST}:{desk_port}/ (it blocks cards that score {AUTO_BLOCK_SCORE}).\n")
        click.echo(f"To raise an alert of your own, paste this into psql:\n\n{EXAMPLE}\n")
        click.echo(f"Alerts from {source.settings.alerts_topic} follow. Ctrl-C stops everything.\n")
        asyncio.run(_show_alerts(source, check))


def format_alert(key: bytes, value: bytes | None) -> str:
    """Render a record of the alerts topic for a terminal."""
    if value is None:
        withdrawn = orjson.loads(key)
        return click.style(_printable(f"withdrawn  {withdrawn['card_id']}  txn {withdrawn['txn_id']}"), dim=True)
    alert: dict[str, Any] = orjson.loads(value)
    severity = alert["severity"]
    score = click.style(f"{severity.upper():8} {alert['fraud_score']:3}", SEVERITY_COLOURS.get(severity), bold=True)
    payment = f"{alert['card_id']}  {alert['amount'] or 'no amount'} at {alert['merchant_id'] or 'no merchant'}"
    lines = [f"{alert['txn_at'][11:19]}  {score}  " + _printable(f"{payment}  (txn {alert['txn_id']})")]
    lines += [_printable(f"{'':18}{rule['points']:+4}  {rule['name']}: {rule['details']}") for rule in alert["rules"]]
    return "\n".join(lines)


def _printable(text: str) -> str:
    """Keep a row's control characters away from the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _is_ready(port: int, check: Callable[[], None]) -> bool:
    check()
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


async def _show_alerts(source: Source, check: Callable[[], None]) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # `check` reports a dead broker better.
    settings = source.settings
    async with AIOKafkaConsumer(
        settings.alerts_topic,
        **settings.kafka_options(),
        isolation_level="read_committed",
        auto_offset_reset="earliest",
    ) as consumer:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    click.echo(format_alert(record.key, record.value))
            check()
