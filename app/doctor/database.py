"""Checks the source PostgreSQL: logical decoding, the tables, the connector's user, its publication and its slot."""

from collections.abc import Iterator

import psycopg
from psycopg.conninfo import conninfo_to_dict

from app.doctor.catalogue import Connection, Table, source_tables
from app.doctor.connectors import Connector
from app.doctor.findings import Finding, fail, ok, warn
from app.doctor.source_tables import check_table
from fraud.decoding.options import TRANSACTIONS, Options

TIMEOUT_SECONDS = 20
MUCH_WAL_BYTES = 1 << 30

_ROLE = """
    SELECT quote_ident(rolname), rolsuper OR rolreplication OR EXISTS (
        SELECT FROM pg_roles managed
        WHERE managed.rolname = 'rds_replication' AND pg_has_role(r.oid, managed.oid, 'member'))
    FROM pg_roles r WHERE rolname = %s
"""
_SLOTS = """
    SELECT slot_name, active, wal_status = 'lost', coalesce(held, 0), pg_size_pretty(held)
    FROM pg_replication_slots, pg_wal_lsn_diff(
        CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END, restart_lsn) held
    WHERE database = current_database() AND slot_name = coalesce(%s, slot_name)
"""


def database_name(url: str) -> str | None:
    try:
        name = conninfo_to_dict(url).get("dbname")
    except psycopg.Error:
        return None
    return str(name) if name else None


def check_database(
    url: str, topics: tuple[str, ...], connector: Connector | None, options: Options
) -> Iterator[Finding]:
    """Without a connector, any publication and every slot of the database count."""
    try:
        conninfo_to_dict(url)
    except psycopg.Error:  # whose message would quote the password
        yield fail("the database URL cannot be parsed", "Write it as postgresql://user:password@host:5432/database.")
        return
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=TIMEOUT_SECONDS) as connection:
            yield from _check(connection, topics, connector, options)
    except psycopg.Error as error:
        yield fail(f"cannot use PostgreSQL: {str(error).splitlines()[0]}", "Check the database URL and its user.")


def _check(
    connection: Connection, topics: tuple[str, ...], connector: Connector | None, options: Options
) -> Iterator[Finding]:
    config = connector.config if connector else {}
    [(wal_level,)] = connection.execute("SHOW wal_level")
    fix = "Set wal_level = logical and restart (RDS: rds.logical_replication; Cloud SQL: cloudsql.logical_decoding)."
    yield ok("wal_level is logical") if wal_level == "logical" else fail(f"wal_level is {wal_level}", fix)

    tables = source_tables(connection, topics, config.get("table.include.list"), options)
    if TRANSACTIONS not in tables:
        yield fail(
            "the database has no table of transactions",
            "Create it with deploy/tables.sql, or capture yours and map its columns in CARDWATCH_COLUMNS.",
        )
    for source, table in tables.items():
        yield from check_table(source, table, connector, options)
    if connector:
        yield from _check_publication(connection, config.get("publication.name", "dbz_publication"))
        yield from _check_user(connection, config.get("database.user", ""), list(tables.values()))
    yield from _check_slots(connection, config.get("slot.name", "debezium") if connector else None)


def _check_publication(connection: Connection, name: str) -> Iterator[Finding]:
    query = "SELECT pubinsert AND pubupdate AND pubdelete FROM pg_publication WHERE pubname = %s"
    found = connection.execute(query, [name]).fetchone()
    if found is None:
        yield fail(f"there is no publication {name}", "Create it, as deploy/replication.sql does.")
    elif not found[0]:
        fix = f"ALTER PUBLICATION {name} SET (publish = 'insert, update, delete, truncate');"
        yield fail(f"the publication {name} leaves out inserts, updates or deletes", fix)


def _check_user(connection: Connection, user: str, tables: list[Table]) -> Iterator[Finding]:
    if user.startswith("${"):
        yield warn("the connector's user comes from a config provider", "See that it has REPLICATION and SELECT.")
        return
    found = connection.execute(_ROLE, [user]).fetchone()
    if found is None:
        yield fail(f"the connector's user {user} does not exist", "Create it, as deploy/replication.sql does.")
        return
    role, replicates = found
    findings = []
    if not replicates:
        fix = f"ALTER ROLE {role} REPLICATION; or on RDS: GRANT rds_replication TO {role};"
        findings.append(fail(f"{role} may not replicate", fix))
    for table in tables:
        query = (
            "SELECT has_table_privilege(%s::name, %s::oid, 'SELECT') AND has_schema_privilege(%s::name, %s, 'USAGE')"
        )
        [(reads,)] = connection.execute(query, [user, table.oid, user, table.schema])
        if not reads:
            fix = f"GRANT SELECT ON {table.name} TO {role}; with USAGE on its schema."
            findings.append(fail(f"{role} may not read {table.name}, which a snapshot needs", fix))
    yield from findings or [ok(f"{role} may replicate and read the tables")]


def _check_slots(connection: Connection, name: str | None) -> Iterator[Finding]:
    slots = connection.execute(_SLOTS, [name]).fetchall()
    if not slots:
        yield fail(f"there is no replication slot {name or 'in this database'}", "Start the connector, which makes it.")
    for slot, is_active, is_lost, held_bytes, held in slots:
        drop = f"SELECT pg_drop_replication_slot('{slot}');"
        if is_lost:
            fix = f"Run {drop} Then reset the connector's offsets, so that it takes a new snapshot."
            yield fail(f"the slot {slot} has lost WAL that it needed", fix)
        elif not is_active:
            finding = fail if name else warn
            fix = f"Start its connector, or wait for its snapshot. If it is abandoned: {drop}"
            yield finding(f"nothing reads the slot {slot}, which holds back {held} of WAL", fix)
        elif held_bytes > MUCH_WAL_BYTES:
            fix = "The connector is behind, or needs heartbeats. max_slot_wal_keep_size protects the disk."
            yield warn(f"the slot {slot} holds back {held} of WAL", fix)
        else:
            yield ok(f"the slot {slot} is being read, and holds back {held} of WAL")
