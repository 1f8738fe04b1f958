"""`cardwatch sandbox`."""

import time

import click

from app.sandbox import Sandbox
from app.sandbox.console import describe, until_interrupted


@click.command()
def command() -> None:
    """Run PostgreSQL, Kafka and Kafka Connect with Debezium on loopback. Ctrl-C stops them and deletes their data."""
    click.echo("Starting PostgreSQL, Kafka and Debezium...", err=True)
    with until_interrupted(), Sandbox.on_usual_ports() as sandbox:
        source = sandbox.add_source()
        click.echo(f"\n{describe(sandbox, source)}\n")
        click.echo("To point cardwatch here from another terminal:\n")
        click.echo(f"  export CARDWATCH_BROKER={source.broker} CARDWATCH_DATABASE_URL={source.url}\n")
        click.echo("Ready. Ctrl-C stops everything and deletes the data.")
        while True:
            time.sleep(1)
            sandbox.check()
