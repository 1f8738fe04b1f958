"""The three services together, and the databases whose changes they carry to Kafka."""

import json
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psycopg
from psycopg.rows import TupleRow

from app.sandbox.connect import Connect
from app.sandbox.errors import SandboxError
from app.sandbox.kafka import Kafka
from app.sandbox.ports import HOST, free_port
from app.sandbox.postgres import Postgres
from app.sandbox.programs import find_java, find_postgres
from app.sandbox.service import Closable
from app.settings import PREFIX, Settings

CONNECTOR = Path(__file__).with_name("connector.json")
DEFAULT_NAME = "cardwatch"
TOPICS = ("transactions_topic", "blacklist_topic", "profiles_topic", "alerts_topic", "dead_letters_topic")


@dataclass(frozen=True)
class Source:
    """A database and its topics. `name` also names its connector, its replication slot and the app that scores it."""

    name: str
    url: str
    broker: str

    @property
    def environ(self) -> dict[str, str]:
        """The variables that point cardwatch here. Under any name but the default, topics start with the name."""
        prefix = "" if self.name == DEFAULT_NAME else f"{self.name}."
        values = {"broker": self.broker, "app_id": self.name, "database_url": self.url}
        values |= {topic: prefix + getattr(Settings(), topic) for topic in TOPICS}
        return {PREFIX + setting.upper(): value for setting, value in values.items()}

    @property
    def settings(self) -> Settings:
        return Settings.read(self.environ)

    def connect(self) -> psycopg.Connection[TupleRow]:
        """Connect as the superuser, in autocommit mode."""
        return psycopg.connect(self.url, autocommit=True)


class Sandbox(Closable):
    """PostgreSQL, Kafka and Kafka Connect. Nothing is captured until `add_source`."""

    def __init__(
        self, kafka: Kafka | None = None, postgres: Postgres | None = None, connect_port: int | None = None
    ) -> None:
        self.kafka = kafka or Kafka()
        self.postgres = postgres or Postgres()
        self.connect = Connect(self.kafka.address, connect_port)
        self._services = (self.connect, self.kafka, self.postgres)

    @classmethod
    def on_usual_ports(cls) -> Self:
        """Prefer 9092, 5432 and 8083; a service whose port is taken gets a free one."""
        return cls(Kafka(free_port(9092)), Postgres(free_port(5432)), free_port(8083))

    def start(self) -> Self:
        """Start whichever services are not running, side by side, and wait until all serve."""
        # Name a missing program before any download.
        find_java()
        find_postgres()
        for service in self._services:
            service.launch()
        for service in reversed(self._services):
            service.start()
        return self

    def create_source(self, name: str = DEFAULT_NAME) -> Source:
        """Create a database that is not captured yet. Rows written before `capture` arrive as a snapshot."""
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
            raise SandboxError(f"{name!r} cannot name a replication slot: use up to 63 of a-z, 0-9 and _")
        return Source(name, self.postgres.create_database(name), self.kafka.address)

    def capture(self, source: Source, overrides: Mapping[str, str] | None = None) -> None:
        """Register the connector that `deploy/` ships, and wait until it streams."""
        settings = source.settings
        config: dict[str, str] = json.loads(CONNECTOR.read_text())
        config |= {
            "database.hostname": HOST,
            "database.port": str(self.postgres.port),
            "database.dbname": source.name,
            "slot.name": source.name,
            "transforms.transactions.replacement": settings.transactions_topic,
            "transforms.blacklist.replacement": settings.blacklist_topic,
            "transforms.profiles.replacement": settings.profiles_topic,
        }
        if source.name != DEFAULT_NAME:
            config["topic.prefix"] = source.name
        self.connect.register(source.name, {**config, **(overrides or {})})
        self.wait_until_streaming(source)

    def add_source(self, name: str = DEFAULT_NAME, overrides: Mapping[str, str] | None = None) -> Source:
        """Create a database and capture it. `overrides` changes the connector's configuration."""
        source = self.create_source(name)
        self.capture(source, overrides)
        return source

    def wait_until_streaming(self, source: Source) -> None:
        def is_streaming() -> bool:
            self.check()
            return self.postgres.is_streaming(self.connect.connectors[source.name]["slot.name"])

        self.connect.launch().wait_until(is_streaming, f"start streaming from the database {source.name}")

    def check(self) -> None:
        """Raise, with the cause, if a service has died or a connector has failed."""
        for service in reversed(self._services):
            service.check()

    def close(self) -> None:
        """End every service and delete its data."""
        with ExitStack() as closing:
            for service in reversed(self._services):
                closing.callback(service.close)
