"""Checks Kafka Connect: the state of each Debezium connector, and the settings that change what cardwatch sees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import aiohttp

from app.doctor.findings import Finding, fail, ok, warn
from fraud.decoding.options import Options

TIMEOUT_SECONDS = 20
JSON_CONVERTERS = ("JsonConverter", "CloudEventsConverter")


class ConnectTrouble(Exception):
    """Connect's REST API is out of reach. The message holds no credentials."""


@dataclass(frozen=True)
class Connector:
    name: str
    config: dict[str, str]
    status: dict[str, Any]


async def debezium_connectors(url: str) -> list[Connector]:
    timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout) as session,
            session.get(f"{url.rstrip('/')}/connectors?expand=info&expand=status") as response,
        ):
            if response.status != 200:
                raise ConnectTrouble(f"Kafka Connect answered {response.status} {response.reason}")
            listed = await response.json()
        connectors = [Connector(name, each["info"]["config"], each["status"]) for name, each in listed.items()]
    except aiohttp.ClientConnectorError as error:
        raise ConnectTrouble(str(error)) from None
    except (aiohttp.ClientError, TimeoutError, ValueError, AttributeError, KeyError, TypeError) as error:
        raise ConnectTrouble(f"no answer from Kafka Connect's REST API ({type(error).__name__})") from None
    return [each for each in connectors if each.config.get("connector.class", "").startswith("io.debezium.")]


def check_connector(connector: Connector, options: Options) -> Iterator[Finding]:
    yield _check_state(connector)
    name, config = connector.name, connector.config
    if not config.get("value.converter", JSON_CONVERTERS[0]).endswith(JSON_CONVERTERS):
        yield fail(f"{name} does not send JSON", "Set value.converter=org.apache.kafka.connect.json.JsonConverter.")
    if sends_bare_base64(connector) and options.amount_scale is None:
        yield fail(
            f"{name} sends decimals as base64 with no schema to give their scale",
            "Set value.converter.schemas.enable=true or decimal.handling.mode=string, or set CARDWATCH_AMOUNT_SCALE.",
        )
    skipped = {operation.strip() for operation in config.get("skipped.operations", "t").split(",")}
    if skipped & {"c", "u", "d"}:
        yield fail(f"{name} skips inserts, updates or deletes", "Set skipped.operations=none.")
    elif "t" in skipped:
        yield warn(
            f"{name} skips TRUNCATE, so an emptied blacklist would stay in force", "Set skipped.operations=none."
        )
    if config.get("value.converter.replace.null.with.default", "true").lower() != "false":
        yield warn(
            f"{name} sends a column's default in place of NULL", "Set value.converter.replace.null.with.default=false."
        )
    if config.get("heartbeat.interval.ms", "0") == "0":
        yield warn(
            f"{name} sends no heartbeats, so its slot holds WAL back while the tables are idle",
            "Set heartbeat.interval.ms=10000.",
        )


def sends_bare_base64(connector: Connector) -> bool:
    config = connector.config
    return (
        config.get("value.converter.schemas.enable", "true").lower() == "false"
        and config.get("decimal.handling.mode", "precise").lower() == "precise"
        and config.get("value.converter.decimal.format", "base64").lower() == "base64"
    )


def _check_state(connector: Connector) -> Finding:
    name, tasks = connector.name, connector.status["tasks"]
    for part in connector.status["connector"], *tasks:
        if part["state"] == "FAILED":
            causes = [line for line in part.get("trace", "").splitlines() if line and not line[0].isspace()]
            cause = causes[-1].removeprefix("Caused by: ") if causes else "see Connect's log"
            return fail(
                f"{name} has failed: {cause}", f"Mend that, then POST /connectors/{name}/restart?includeTasks=true."
            )
        if part["state"] in ("PAUSED", "STOPPED"):
            return fail(f"{name} is {part['state'].lower()}", f"PUT /connectors/{name}/resume.")
        if part["state"] != "RUNNING":
            return warn(f"{name} is {part['state'].lower()}", "Run this again in a minute, then read Connect's log.")
    return ok(f"{name} is running") if tasks else fail(f"{name} has no task", "Read Connect's log.")
