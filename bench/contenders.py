"""The commands that the benchmarks run, and what they share."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from app.sandbox import free_port
from bench import race
from tests.cluster import CLASSIC_RULES

Table = Iterator[tuple[object, ...]]  # the heading, then the rows
PEER = shlex.quote(str(Path(__file__).with_name("run")))


def cardwatch(*variables: str, rules: Path | str = CLASSIC_RULES) -> str:
    """Return the worker's command, with default settings but for the rules and `variables`."""
    faust = f"{shlex.quote(sys.executable)} -m faust -A app --datadir $DATA_DIR/{uuid4().hex}"
    return " ".join(
        [f"CARDWATCH_RULES={shlex.quote(str(rules))}", *variables, faust, f"worker --web-port {free_port()}"]
    )


def delete_topics(*names: str) -> None:
    for deletion in race.admin.delete_topics(list(names)).values():
        deletion.result()


@contextmanager
def deployment(transactions: str | None = None) -> Iterator[tuple[dict[str, str], Path]]:
    """Yield the variables and a directory for workers of a new app, which reads a new topic unless given one."""
    name = f"bench-{uuid4().hex[:8]}"
    if transactions is None:
        race.create_topic(transactions := f"{name}.transactions")
    environ = {
        "CARDWATCH_BROKER": race.BROKER,
        "CARDWATCH_APP_ID": name,
        "CARDWATCH_RULES": str(CLASSIC_RULES),
        "CARDWATCH_PARTITIONS": "",  # the default
        "CARDWATCH_SESSION_TIMEOUT_SECONDS": "",
        "CARDWATCH_TRANSACTIONS_TOPIC": transactions,
        "CARDWATCH_ALERTS_TOPIC": f"{name}.alerts",
    }
    try:
        with TemporaryDirectory() as directory:
            yield environ, Path(directory)
    finally:
        delete_topics(*[topic for topic in race.admin.list_topics(timeout=10).topics if name in topic])


def quantiles(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    return " / ".join(f"{ordered[len(ordered) * percent // 100] * 1000:.1f}" for percent in (50, 99)) + " ms"
