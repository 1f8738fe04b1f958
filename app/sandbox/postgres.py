"""A PostgreSQL server with logical decoding, which trusts every connection from loopback."""

import os
import pwd
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg import sql
from psycopg.rows import TupleRow

from app.sandbox.errors import SandboxError
from app.sandbox.ports import HOST, free_port
from app.sandbox.process import Process
from app.sandbox.programs import find_postgres
from app.sandbox.service import Service

SCHEMA = [Path(__file__).with_name(name) for name in ("tables.sql", "replication.sql")]
# On macOS the server refuses to start without a valid locale.
ENVIRON = {"LC_ALL": "C"}


class Postgres(Service):
    """`settings` holds the server's parameters, and is read at every start."""

    name = "postgres"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, port: int | None = None, settings: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.port = port or free_port()
        self.settings = {
            "listen_addresses": HOST,
            "unix_socket_directories": "",
            "wal_level": "logical",
            "max_replication_slots": "64",
            "max_wal_senders": "64",
            "timezone": "UTC",
            # Safe against a crash of the server; the data is not meant to outlive the machine.
            "fsync": "off",
            # Statements and error details quote card ids.
            "log_min_error_statement": "panic",
            "log_error_verbosity": "terse",
            **(settings or {}),
        }

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def connect(self, database: str = "postgres") -> psycopg.Connection[TupleRow]:
        """Connect as the superuser, in autocommit mode."""
        return psycopg.connect(self.url(database), autocommit=True, connect_timeout=10)

    def create_database(self, name: str, *, schema: bool = True) -> str:
        """Create a database, by default with what `deploy/` ships in it, and return its URL."""
        with self.connect() as server:
            server.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        if schema:
            with self.connect(name) as database:
                for script in SCHEMA:
                    database.execute(script.read_bytes())
        return self.url(name)

    def is_streaming(self, slot: str) -> bool:
        """Say whether a replication slot's reader is past its snapshot and following the log."""
        query = """SELECT 1 FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
                   WHERE slot_name = %s AND state IN ('catchup', 'streaming')"""
        with self.connect() as server:
            return server.execute(query, [slot]).fetchone() is not None

    def _spawn(self) -> Process:
        programs, user, cluster = find_postgres(), _unprivileged_user(), self.directory / "data"
        if not cluster.exists():
            if user:
                os.chown(self.directory, user.pw_uid, user.pw_gid)
            options = ["-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync", "-D", str(cluster)]
            Process("initdb", [programs / "initdb", *options], self.log, environ=ENVIRON, user=user).finish()
        options = ["-D", str(cluster), "-p", str(self.port)]
        options += [f"--{name}={value}" for name, value in self.settings.items()]
        # SIGQUIT is a crash that takes the backends along. They leave the process group, so SIGKILL would miss them.
        command = [str(programs / "postgres"), *options]
        return Process("PostgreSQL", command, self.log, environ=ENVIRON, user=user, kill_signal=signal.SIGQUIT)

    def _is_ready(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


def _unprivileged_user() -> pwd.struct_passwd | None:
    """Return whom to run the server as, when this process is root: PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    for name in "postgres", "nobody":
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise SandboxError("PostgreSQL cannot run as root, and there is no user called postgres or nobody to run it as")
