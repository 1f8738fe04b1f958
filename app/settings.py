"""Settings, read once from `CARDWATCH_*` environment variables. docs/settings.md describes each."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import click

from app.kafka_security import KafkaSecurity
from app.logs import FORMATTERS

if TYPE_CHECKING:
    from fraud.decoding.options import Options
    from fraud.rules.ruleset import RuleSet

PREFIX = "CARDWATCH_"


class BadSetting(click.ClickException):
    """A setting that cannot be used. The message names the variable."""


@dataclass(frozen=True)
class FromEnvironment:
    """Fills each field from the variable of its name, or from the file that `<variable>_FILE` names."""

    @classmethod
    def read(cls, environ: Mapping[str, str] = os.environ) -> Self:
        values: dict[str, Any] = {}
        for setting in fields(cls):
            name = PREFIX + setting.name.upper()
            parse: Any = (get_args(setting.type) or [setting.type])[0]
            try:
                path = environ.get(f"{name}_FILE")
                text = Path(path).read_text().rstrip("\r\n") if path else environ.get(name)
                if text:
                    values[setting.name] = parse(text)
            except (OSError, ValueError) as error:
                raise BadSetting(f"{name}: {error}") from None
        return cls(**values)


@dataclass(frozen=True)
class Settings(KafkaSecurity, FromEnvironment):
    broker: str = "localhost:9092"
    app_id: str = "cardwatch"
    rules: Path | None = None
    partitions: int = 8
    transactions_topic: str = "cdc.transactions"
    blacklist_topic: str = "card_blacklist"
    profiles_topic: str = "account_profile"
    alerts_topic: str = "fraud.high_risk_alerts"
    dead_letters_topic: str = "fraud.dead_letters"
    verdicts_topic: str | None = None
    amount_scale: int | None = None
    columns: str = ""
    memory_mb: int = 1024
    session_timeout_seconds: int = 30
    log_format: str = "text"
    api_token: str | None = field(default=None, repr=False)
    database_url: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, least in ("partitions", 1), ("memory_mb", 256), ("session_timeout_seconds", 6):
            if getattr(self, name) < least:
                raise BadSetting(f"{PREFIX}{name.upper()} must be at least {least}")
        if self.log_format not in FORMATTERS:
            raise BadSetting(f"{PREFIX}LOG_FORMAT must be {' or '.join(FORMATTERS)}")

    def source_topics(self) -> tuple[str, str, str]:
        """Return the topics by the decoder's number of each source."""
        return self.transactions_topic, self.blacklist_topic, self.profiles_topic

    def decoding_options(self, rules: "RuleSet") -> "Options":
        from fraud.decoding.options import Options

        try:
            return Options.parse(self.columns, self.amount_scale, rules.columns)
        except ValueError as error:
            raise BadSetting(str(error)) from None

    def kafka_options(self) -> dict[str, Any]:
        """Return the arguments that every aiokafka client is opened with."""
        try:
            security = self.security_options()
        except ValueError as error:
            raise BadSetting(str(error)) from None
        return {"bootstrap_servers": [server.strip() for server in self.broker.split(",")], **security}
