"""Checks one source table: its columns and their types, its replica identity, and that it is captured."""

import re
from collections.abc import Iterator

from app.doctor.catalogue import Table
from app.doctor.columns import check_columns
from app.doctor.connectors import Connector, sends_bare_base64
from app.doctor.findings import Finding, fail, ok, warn
from fraud.decoding.amounts import DECIMALS
from fraud.decoding.options import COLUMNS, REQUIRED, TRANSACTIONS, Options

AMOUNTS = ("amount", "avg_transaction", "max_transaction")
TIMES = ("txn_at", "blocked_at")
SCALE = re.compile(r"numeric\(\d+,(-?\d+)\)")


def check_table(source: int, table: Table, connector: Connector | None, options: Options) -> Iterator[Finding]:
    config = connector.config if connector else {}
    findings = [
        *check_columns(table.name, source, table.columns, options),
        *_check_types(source, table, connector, options),
        *_check_identity(source, table, config, options),
        *_check_capture(source, table, connector),
    ]
    yield from findings or [ok(f"{table.name}: columns, replica identity and publication")]


def _check_types(source: int, table: Table, connector: Connector | None, options: Options) -> Iterator[Finding]:
    for ours in COLUMNS[source]:
        place = options.find(source, ours, table.columns)
        if place < 0:
            continue
        column, type_ = f"{table.name}.{table.columns[place]}", table.types[place]
        if ours in TIMES and type_.endswith("without time zone"):
            yield warn(f"{column} has no time zone, so it is read as UTC", "If it is not UTC, make it TIMESTAMPTZ.")
        if ours in TIMES and type_ == "date":
            yield fail(f"{column} is a date with no time", "Map a TIMESTAMPTZ column in CARDWATCH_COLUMNS.")
        if ours in AMOUNTS and type_ in ("smallint", "integer", "bigint"):
            yield warn(
                f"{column} is an integer, and is read as whole units", "If it is cents, write the rules in cents."
            )
        scale = SCALE.fullmatch(type_) if ours in AMOUNTS else None
        if scale and int(scale[1]) > DECIMALS:
            yield warn(f"{column} is {type_}", f"Amounts are rounded to {DECIMALS} decimals.")
        scale_is_used = options.amount_scale is not None and (connector is None or sends_bare_base64(connector))
        if scale and scale_is_used and int(scale[1]) != options.amount_scale:
            yield fail(
                f"{column} is {type_}, but CARDWATCH_AMOUNT_SCALE is {options.amount_scale}",
                f"Set it to {scale[1]}, or unset it and have the connector send schemas.",
            )


def _check_identity(source: int, table: Table, config: dict[str, str], options: Options) -> Iterator[Finding]:
    if table.has_full_identity:
        return
    fix = f"ALTER TABLE {table.name} REPLICA IDENTITY FULL;"
    needed = REQUIRED[source][0]
    keys = [entry.rpartition(":") for entry in config.get("message.key.columns", "").split(";")]
    key = {name.strip() for pattern, _, names in keys if table.matches(pattern) for name in names.split(",")}
    if not table.identity:
        yield fail(f"{table.name} has no replica identity, so PostgreSQL refuses its updates and deletes", fix)
    elif options.find(source, needed, table.identity) < 0:
        yield fail(f"a delete from {table.name} does not carry {options.spellings(source, needed)[0]}", fix)
    elif key - set(table.identity):
        yield fail(
            f"{table.name} is keyed by {', '.join(sorted(key))}, which its deletes do not carry",
            f"Remove message.key.columns from the connector, or run: {fix}",
        )


def _check_capture(source: int, table: Table, connector: Connector | None) -> Iterator[Finding]:
    config = connector.config if connector else {}
    finding = fail if source == TRANSACTIONS else warn
    if not table.matches(config.get("table.include.list", ".*")):
        yield finding(f"the connector does not capture {table.name}", "Add it to table.include.list.")
    publication = config.get("publication.name", "dbz_publication") if connector else None
    if publication in table.publications or (publication is None and table.publications):
        return
    fix = f"ALTER PUBLICATION {publication or '<name>'} ADD TABLE {table.name};"
    if table.is_partitioned:
        fix += " A partitioned table also needs SET (publish_via_partition_root = true)."
    yield finding(f"{table.name} is not in {f'the publication {publication}' if publication else 'a publication'}", fix)
