"""`cardwatch desk`: the alert service."""

import asyncio

import click

from app.access import is_loopback
from app.desk.server import serve
from app.desk.settings import DeskSettings
from app.logs import configure_logs
from app.settings import BadSetting, Settings


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs credentials.")
@click.option("--port", default=6080, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one.")
def command(host: str, port: int) -> None:
    """Turn alerts into cases, and serve the analysts' console and API.

    Needs CARDWATCH_DATABASE_URL; docs/desk.md lists the other settings.
    """
    settings, desk_settings = Settings.read(), DeskSettings.read()
    if not (is_loopback(host) or desk_settings.passwords() or desk_settings.desk_token):
        raise BadSetting(f"{host!r} is not loopback: set CARDWATCH_DESK_ANALYSTS or CARDWATCH_DESK_TOKEN")
    settings.kafka_options()  # A mistake in these is reported now, not from inside the reader's task.
    configure_logs(settings.log_format)
    asyncio.run(serve(settings, desk_settings, host, port, lambda url: click.echo(f"The desk is at {url}")))
