"""The Faust app that `faust -A app worker` starts. Importing this opens no connection."""

import gc
import logging
from functools import partial

import click
import faust
import mode.loop

from agents.context import Context
from agents.route import RouteJob, route
from agents.score import ScoreJob, score
from agents.topics import Directory, Topics
from app.health import Health
from app.reload import RulesWatcher
from app.rules_file import read_rules
from app.settings import Settings
from app.startup import Startup
from tables.group import App
from tables.table import Memory, Table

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
        logging.getLogger("cardwatch").setLevel(min(level or logging.INFO, logging.INFO))
        logging.getLogger("aiokafka").setLevel(max(level, logging.INFO))  # at debug level it prints card ids

    async def on_startup_finished(self) -> None:
        # A batch makes many objects and no cycles; at its defaults the collector would walk them over and over.
        gc.freeze()
        gc.set_threshold(100_000)


app = App(
    settings.app_id,
    kafka_options=kafka_options,
    broker=[f"kafka://{server}" for server in kafka_options["bootstrap_servers"]],
    broker_session_timeout=settings.session_timeout_seconds,
    Worker=Worker,
    web_bind="127.0.0.1",
    web_host="127.0.0.1",
)
startup = Startup(context.directory, settings.broker)
rules_watcher = RulesWatcher(context, settings)
app.prerequisites += [rules_watcher, startup]

table = partial(Table, app, kafka_options=kafka_options, trim=context.directory.trim, memory=Memory(settings.memory_mb))
routes = table("routes", new_job=partial(RouteJob, context), memory_share=0.06)
cards = table("cards", new_job=partial(ScoreJob, context), memory_share=0.55)

app.agent(routes.batches, name="route")(route)
app.agent(cards.batches, name="score")(score)

health = Health(app, startup)
app.http.add_routes(health.routes())
