"""Puts the desk together: the HTTP server, the alert reader and the webhook sender."""

import asyncio
import signal
from collections.abc import Callable

import aiohttp
import click
import psycopg
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from yarl import URL

from app.access import Access
from app.desk import api, console, database, metrics, webhooks
from app.desk.consumer import AlertReader
from app.desk.context import DESK, REFUSALS, Desk, explain_refusal
from app.desk.settings import DeskSettings
from app.http_metrics import measuring
from app.settings import Settings

MAX_BODY_BYTES = 64 * 1024  # The longest note, percent-encoded, is 24 kB.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def serve(
    settings: Settings, desk_settings: DeskSettings, host: str, port: int, announce: Callable[[URL], None]
) -> None:
    """Run until SIGINT or SIGTERM. Outages are waited out; any other failure of a part stops the whole."""
    try:
        await database.migrate(desk_settings.database_url)
    except psycopg.Error as error:
        raise click.ClickException(f"CARDWATCH_DATABASE_URL: {database.describe(error)}") from None
    stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with database.create_pool(desk_settings.database_url) as pool, aiohttp.ClientSession() as session:
        desk = Desk(settings, desk_settings, pool, session, AlertReader(pool, settings, desk_settings))
        runner = web.AppRunner(create_application(desk, host), access_log=None, shutdown_timeout=5)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise click.ClickException(f"cannot listen on {host} port {port}: {error.strerror}") from None
            announce(URL.build(scheme="http", host=runner.addresses[0][0], port=runner.addresses[0][1]))
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(desk.reader.run())]
                if desk_settings.webhook_url:
                    tasks.append(group.create_task(webhooks.deliver_forever(pool, session, desk_settings)))
                await stop.wait()
                for task in tasks:
                    task.cancel()
        finally:
            await runner.cleanup()


def create_application(desk: Desk, host: str) -> web.Application:
    access = Access(
        host,
        token=desk.desk_settings.desk_token,
        passwords=desk.desk_settings.passwords(),
        setting="CARDWATCH_DESK_ANALYSTS or CARDWATCH_DESK_TOKEN",
    )
    measure = measuring(metrics.HTTP_REQUESTS, metrics.HTTP_SECONDS)
    application = web.Application(middlewares=[measure, access.guard, refuse], client_max_size=MAX_BODY_BYTES)
    application[DESK] = desk
    application.add_routes([*api.routes, *console.routes])
    application.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", scrape)])
    application.on_response_prepare.append(add_headers)
    return application


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


@web.middleware
async def refuse(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except REFUSALS as refusal:
        status, message = explain_refusal(refusal)
    if request.path.startswith("/api/"):
        response = web.json_response({"error": message}, status=status)
    else:
        response = console.render(request, "error.html", status, message=message)
    if status == 503:
        response.headers["Retry-After"] = "5"
    return response


async def health(request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def readiness(request: web.Request) -> web.Response:
    """Anybody may ask, so the answer names the part that is down and the log has the details."""
    desk = request.app[DESK]
    try:
        async with desk.pool.connection():
            pass
    except psycopg.Error:
        return web.Response(status=503, text="the database is unavailable\n")
    if desk.reader.problem:
        return web.Response(status=503, text="not reading alerts\n")
    return web.Response(text="ok\n")


async def scrape(request: web.Request) -> web.Response:
    desk = request.app[DESK]
    metrics.READY.set(await metrics.measure_backlogs(desk.pool) and not desk.reader.problem)
    return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST})
