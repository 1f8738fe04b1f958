"""What the commands that run a sandbox in a terminal share."""

import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import click

from app.sandbox.programs import find_postgres
from app.sandbox.stack import Sandbox, Source


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Make Ctrl-C, SIGTERM and a closed terminal leave the block in order, as a success."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Respect nohup.
        signals.append(signal.SIGHUP)
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in signals}
    try:
        yield
    except KeyboardInterrupt:
        click.echo("\nStopped.", err=True)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def describe(sandbox: Sandbox, source: Source) -> str:
    """Say where each service listens."""
    psql = "psql" if shutil.which("psql") else find_postgres() / "psql"
    return (
        f"  Kafka          {sandbox.kafka.address}\n"
        f"  Kafka Connect  {sandbox.connect.url}\n"
        f"  PostgreSQL     {psql} {source.url}"
    )
