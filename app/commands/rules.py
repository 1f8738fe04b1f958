"""`cardwatch rules`: check a rules file, or print a built-in one to start from."""

from datetime import timedelta
from pathlib import Path

import click

from app.rules_file import read_rules
from app.settings import Settings
from fraud.rules.loading import PACKAGED, packaged


@click.group()
def command() -> None:
    """Check a rules file, or print a built-in one."""


@command.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def check(file: Path | None, strict: bool) -> None:
    """Report each mistake in FILE, with its line. The default is CARDWATCH_RULES, else the built-in rules."""
    file = file or Settings.read().rules
    rules = read_rules(file)
    for warning in rules.warnings:
        click.echo(f"Warning: {file}: {warning}", err=True)
    shadows = sum(rule.shadow for rule in rules.rules)
    days = timedelta(microseconds=int(rules.retention_us)) / timedelta(days=1)
    click.echo(
        f"Valid, version {rules.version}. Rules: {len(rules.rules)} ({shadows} shadow). Features: {len(rules.fields)}. "
        f"Alerts from {rules.alert_at} points. Keeps {days:.1f} days of history."
    )
    if strict and rules.warnings:
        raise click.ClickException("--strict allows no warnings")


@command.command()
@click.argument("name", default="default", type=click.Choice(PACKAGED))
def show(name: str) -> None:
    """Print the default or the classic rules."""
    click.echo(packaged(name), nl=False)
