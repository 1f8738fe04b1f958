"""`cardwatch dead-letters`: list refused records by reason, and retry them."""

import asyncio
from collections import Counter
from collections.abc import Collection

import click

from app import dead_letters
from app.settings import Settings
from app.topic_reading import Broker, open_broker
from fraud.decoding.dead_letters import Origin
from fraud.decoding.errors import REASONS

MAX_MESSAGES = 5  # shown for one reason


@click.command()
@click.option("--retry", is_flag=True, help="Put the records back in their source topics. Deploy the fix first.")
@click.option("--reason", "reasons", multiple=True, type=click.Choice(REASONS), help="Only these. May be repeated.")
def command(retry: bool, reasons: tuple[str, ...]) -> None:
    """List the records that workers refused and that have not been retried.

    A letter is retried once. If its record is refused again, it becomes a new letter.
    """
    asyncio.run(_run(Settings.read(), retry, reasons or REASONS))


async def _run(settings: Settings, retry: bool, reasons: Collection[str]) -> None:
    async with open_broker(settings) as broker:
        if settings.dead_letters_topic not in broker.partitions:
            raise click.ClickException(
                f"There is no topic {settings.dead_letters_topic}. A worker creates it when it starts; "
                "check CARDWATCH_DEAD_LETTERS_TOPIC."
            )
        if retry:
            click.echo(f"Retried: {await dead_letters.retry(broker, settings, reasons):,}")
        else:
            await _list(broker, settings, reasons)


async def _list(broker: Broker, settings: Settings, reasons: Collection[str]) -> None:
    counts: Counter[str] = Counter()
    examples: dict[str, dict[str, Origin]] = {}
    stuck = 0
    async for letter in dead_letters.waiting(broker, settings):
        origin = letter.origin
        if origin.reason in reasons:
            counts[origin.reason] += 1
            stuck += not dead_letters.can_retry(letter, broker)
            if len(examples.setdefault(origin.reason, {})) < MAX_MESSAGES:
                examples[origin.reason].setdefault(origin.message, origin)
    for reason, count in counts.most_common():
        click.echo(f"{reason}: {count:,}")
        for origin in examples[reason].values():
            click.echo(f"  {origin.message}\n    for example {origin.topic}[{origin.partition}] at {origin.offset}")
    if stuck:
        click.echo(f"{stuck:,} cannot be retried: they were cut to fit, or their partition is gone.")
    click.echo("After a fix, run cardwatch dead-letters --retry." if counts else "No dead letters are waiting.")
