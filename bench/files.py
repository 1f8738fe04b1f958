"""`replay` and `backtest` against DuckDB working out the same features from the same file, and the start-up times."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from bench import workload
from bench.contenders import Table
from tests.cluster import CLASSIC_RULES

CARDWATCH = [sys.executable, "-c", "from app.cli import main; main()"]
DUCKDB = "import duckdb, sys; duckdb.sql('SET enable_progress_bar = false'); duckdb.sql(sys.argv[1])"
COLUMNS = """id BIGINT, card_id TEXT, merchant_id TEXT, merchant_country TEXT, amount DECIMAL(12, 2), status TEXT,
    txn_at TIMESTAMPTZ"""
SOURCES = {
    "jsonl": f"SELECT unnest(after) FROM read_json('{{}}', columns = {{{{after: 'STRUCT({COLUMNS})'}}}})",
    "csv": "FROM read_csv('{}', types = {{amount: 'DECIMAL(12, 2)'}})",
    "parquet": "FROM read_parquet('{}')",
}
FEATURES = """
    COPY (
        SELECT * FROM (
            SELECT id, card_id, txn_at, amount,
                count(*) FILTER (counted) OVER one AS count_1m, coalesce(sum(spent) OVER one, 0) AS total_1m,
                count(*) FILTER (counted) OVER five AS count_5m, sum(spent) OVER five AS total_5m,
                count(*) FILTER (counted) OVER hour AS count_1h, sum(spent) OVER hour AS total_1h,
                count(DISTINCT merchant_id) FILTER (counted) OVER five AS merchants,
                count(DISTINCT merchant_country) OVER ten AS countries,
                list(DISTINCT merchant_country) OVER ten AS countries_seen
            FROM (SELECT *, status <> 'declined' AS counted, if(counted AND amount > 0, amount, NULL) AS spent
                  FROM ({}))
            WINDOW one AS (PARTITION BY card_id ORDER BY txn_at RANGE INTERVAL 1 MINUTE PRECEDING),
                   five AS (PARTITION BY card_id ORDER BY txn_at RANGE INTERVAL 5 MINUTE PRECEDING),
                   ten AS (PARTITION BY card_id ORDER BY txn_at RANGE INTERVAL 10 MINUTE PRECEDING),
                   hour AS (PARTITION BY card_id ORDER BY txn_at RANGE INTERVAL 1 HOUR PRECEDING))
        WHERE 40 * (count_1m > 5)::int + 30 * (total_1m > 2000)::int + 20 * (merchants > 4)::int
            + 50 * (countries > 1)::int >= 70
    ) TO '/dev/stdout' (FORMAT json)"""


def measure_files(rows: int, seed: int) -> Table:
    yield "Work", "Result", "DuckDB's CPU time / ours"
    txn, _ = workload.generate(workload.SHAPES["wide"], rows, seed)
    with TemporaryDirectory() as directory:
        small = _write(txn.slice(0, 10), Path(directory, "small"))
        yield "`cardwatch --help`", f"{_run(*CARDWATCH, '--help')[1]:.2f} s", ""
        for kind, path in small.items():
            yield f"`replay` of ten rows, {kind}", f"{_run(*CARDWATCH, 'replay', path)[1]:.2f} s", ""
        for kind, path in _write(txn, Path(directory, "large")).items():
            query = FEATURES.format(SOURCES[kind].format(path))
            peer_cpu, _, peer_lines = _run(sys.executable, "-c", DUCKDB, query)
            for command in "replay", "backtest":
                cpu, _, lines = _run(*CARDWATCH, command, path, "--rules", CLASSIC_RULES)
                assert command == "backtest" or lines == peer_lines, f"{lines} alerts, and DuckDB has {peer_lines}"
                yield f"`{command}`, {kind}", f"{rows / cpu:,.0f} rows per CPU-second", f"{peer_cpu / cpu:.2f}"


def _write(txn, stem: Path) -> dict[str, Path]:
    paths = {kind: stem.with_suffix(f".{kind}") for kind in SOURCES}
    with paths["jsonl"].open("wb") as lines:
        lines.writelines(value + b"\n" for _, value, _ in workload.transaction_records(txn, False))
    table = """
        SELECT id, card_id, merchant_id, merchant_country, (cents / 100)::DECIMAL(12, 2) AS amount, status,
            epoch_ms(ms) AT TIME ZONE 'UTC' AS txn_at
        FROM txn"""
    for kind in "csv", "parquet":
        duckdb.sql(f"COPY ({table}) TO '{paths[kind]}'")
    return paths


def _run(*command: object) -> tuple[float, float, int]:
    """Return the CPU seconds, the seconds and the number of lines printed."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), time.monotonic() - started, output.count(b"\n")
