"""The Faust app that `faust -A app worker` starts. Importing this opens no connection."""

import logging
import socket
from functools import partial

import click
import faust
import mode.loop

from agents.context import Context
from agents.route import RouteJob, route
from agents.score import ScoreJob, score
from agents.topics import Directory, Topics
from app.access import Access, is_loopback
from app.api import Api
from app.health import Health
from app.logs import configure_logs
from app.metrics import Metrics
from app.reload import RulesWatcher
from app.rules_file import read_rules
from app.runtime import tune_for_batches
from app.settings import Settings
from app.startup import Startup
from tables.group import App
from tables.table import Memory, Table

LOOPBACK = "127.0.0.1"

mode.loop.use("uvloop")

try:
    settings = Settings.read()
    rules = read_rules(settings.rules)
    options = settings.decoding_options(rules)
    kafka_options = settings.kafka_options()
except click.ClickException as error:
    raise SystemExit(f"Error: {error.message}") from None

topics = Topics(
    app_id=settings.app_id,
    partitions=settings.partitions,
    sources=(settings.transactions_topic, settings.blacklist_topic, settings.profiles_topic),
    alerts=settings.alerts_topic,
    dead_letters=settings.dead_letters_topic,
    verdicts=settings.verdicts_topic,
)
context = Context(topics, kafka_options, Directory(topics, kafka_options), rules, options)


class Worker(faust.Worker):
    def on_setup_root_logger(self, logger: logging.Logger, level: int) -> None:
        """Replace Faust's spinner, which it drives by turning on debug logging for everything."""
        self.spinner = None
        configure_logs(settings.log_format, level or logging.WARNING)

    async def on_start(self) -> None:
        """Act on `--web-bind`, which Faust reads only after it has imported this module."""
        conf = app.conf
        app.http.middlewares.append(Access(conf.web_bind, settings.api_token).guard)
        if not is_loopback(conf.web_bind) and conf.canonical_url.host == LOOPBACK:
            host = socket.getfqdn() if conf.web_bind in ("0.0.0.0", "::") else conf.web_bind
            conf.canonical_url = conf.canonical_url.with_host(host)
        await super().on_start()

    async def on_startup_finished(self) -> None:
        tune_for_batches()


app = App(
    settings.app_id,
    kafka_options=kafka_options,
    broker=[f"kafka://{server}" for server in kafka_options["bootstrap_servers"]],
    broker_session_timeout=settings.session_timeout_seconds,
    Worker=Worker,
    web_bind=LOOPBACK,
    web_host=LOOPBACK,
)
startup = Startup(context.directory, settings.broker)
rules_watcher = RulesWatcher(context, settings)
app.prerequisites += [rules_watcher, startup]

table = partial(Table, app, kafka_options=kafka_options, trim=context.directory.trim, memory=Memory(settings.memory_mb))
routes = table("routes", new_job=partial(RouteJob, context), memory_share=0.06)
cards = table("cards", new_job=partial(ScoreJob, context), memory_share=0.45)

app.agent(routes.batches, name="route")(route)
app.agent(cards.batches, name="score")(score)

health = Health(app, startup)
metrics = Metrics(app, context, health, rules_watcher)
app.http.middlewares.append(metrics.measure)
app.http.add_routes([*health.routes(), *metrics.routes()])
app.http.add_routes(Api(cards, context, settings.api_token).routes())
