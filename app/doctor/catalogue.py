"""Finds the source tables in PostgreSQL's catalogue."""

import re
from dataclasses import dataclass

import psycopg
from psycopg.rows import TupleRow, class_row

from fraud.decoding.options import TABLES, Options

Connection = psycopg.Connection[TupleRow]

_TABLES = """
    SELECT c.oid::int8, format('%I.%I', n.nspname, c.relname) AS name, n.nspname AS schema, c.relname AS bare_name,
           c.relkind = 'p' AS is_partitioned, c.relreplident = 'f' AS has_full_identity,
           array_agg(a.attname::text ORDER BY a.attnum) AS columns,
           array_agg(format_type(a.atttypid, a.atttypmod) ORDER BY a.attnum) AS types,
           coalesce(array_agg(a.attname::text) FILTER (WHERE a.attnum = ANY (i.indkey)), '{}') AS identity,
           array(SELECT p.pubname::text FROM pg_publication_tables p
                 WHERE (p.schemaname, p.tablename) = (n.nspname, c.relname)) AS publications
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN pg_index i ON i.indrelid = c.oid
         AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
    GROUP BY c.oid, n.nspname, c.relname, c.relkind, c.relreplident
    ORDER BY n.nspname <> 'public', 2
"""


@dataclass(frozen=True)
class Table:
    """`name` is quoted for SQL. `identity` holds the columns that a delete carries, unless it carries all."""

    oid: int
    name: str
    schema: str
    bare_name: str
    is_partitioned: bool
    has_full_identity: bool
    columns: list[str]
    types: list[str]
    identity: list[str]
    publications: list[str]

    def matches(self, patterns: str) -> bool:
        """Say whether one of Debezium's comma-separated expressions names this table."""
        try:
            return any(re.fullmatch(p.strip(), f"{self.schema}.{self.bare_name}", re.I) for p in patterns.split(","))
        except re.error:
            return True  # Java's expressions are not all Python's


def source_tables(
    connection: Connection, topics: tuple[str, ...], included: str | None, options: Options
) -> dict[int, Table]:
    """Find each source's table by its topic's name or the usual one, or else by its columns if it is captured."""
    tables = connection.cursor(row_factory=class_row(Table)).execute(_TABLES).fetchall()
    captured = [table for table in tables if (table.matches(included) if included else table.publications)]
    found: dict[int, Table] = {}
    for source, topic in enumerate(topics):
        names = topic.rpartition(".")[2], TABLES[source]
        candidates = [table for name in names for table in captured if table.bare_name == name]
        candidates += [table for table in captured if options.recognise(table.columns) == source]
        candidates += [table for name in names for table in tables if table.bare_name == name]
        if candidates:
            found[source] = candidates[0]
    return found
