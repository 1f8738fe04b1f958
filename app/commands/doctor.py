"""`cardwatch doctor`: check a deployment and say how to mend it."""

import asyncio
from collections.abc import AsyncIterator

import click

from app.doctor.connectors import Connector, ConnectTrouble, check_connector, debezium_connectors
from app.doctor.database import check_database, database_name
from app.doctor.findings import Finding, fail, ok
from app.doctor.topics import check_kafka
from app.rules_file import read_rules
from app.settings import Settings
from fraud.decoding.options import Options

COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command()
@click.option("--database-url", help="The source PostgreSQL. Default: CARDWATCH_DATABASE_URL.")
@click.option("--connect-url", envvar="CARDWATCH_CONNECT_URL", help="Kafka Connect's REST API: http://host:8083.")
@click.option("--connector", "name", help="Which connector, if several read the database.")
def command(database_url: str | None, connect_url: str | None, name: str | None) -> None:
    """Check Kafka and, if given, Kafka Connect and PostgreSQL, with the settings that a worker would use.

    Nothing is changed. The exit status is 1 if a check fails.
    """
    settings = Settings.read()
    database_url = database_url or settings.database_url
    failures = asyncio.run(_show(_findings(settings, database_url, connect_url, name)))
    for flag, given in ("--connect-url", connect_url), ("--database-url", database_url):
        if not given:
            click.echo(f"More is checked with {flag}.")
    if failures:
        raise click.ClickException(f"{failures} check{'s' * (failures > 1)} failed")


async def _show(findings: AsyncIterator[Finding]) -> int:
    failures = 0
    async for finding in findings:
        failures += finding.level == "fail"
        click.echo(f"{click.style(f'{finding.level:4}', COLOURS[finding.level])}  {finding.text}")
        if finding.fix:
            click.echo(f"      {finding.fix}")
    return failures


async def _findings(
    settings: Settings, database_url: str | None, connect_url: str | None, name: str | None
) -> AsyncIterator[Finding]:
    try:
        options = settings.decoding_options(read_rules(settings.rules))
        yield ok("the settings and the rules can be used")
    except click.ClickException as error:
        options = Options()
        yield fail("a worker would not start", error.message)
    async for finding in check_kafka(settings, options):
        yield finding

    connector = None
    if connect_url:
        try:
            connector = _choose(await debezium_connectors(connect_url), name, database_name(database_url or ""))
        except ConnectTrouble as trouble:
            yield fail(str(trouble), "Check --connect-url and --connector.")
    for finding in check_connector(connector, options) if connector else ():
        yield finding
    for finding in check_database(database_url, settings.source_topics(), connector, options) if database_url else ():
        yield finding


def _choose(connectors: list[Connector], name: str | None, database: str | None) -> Connector:
    if name:
        chosen = [each for each in connectors if each.name == name]
    else:
        chosen = [
            each for each in connectors if database and each.config.get("database.dbname") == database
        ] or connectors
    if len(chosen) != 1:
        names = ", ".join(sorted(each.name for each in connectors)) or "none"
        raise ConnectTrouble(f"cannot tell which Debezium connector to check; Connect has {names}")
    return chosen[0]
