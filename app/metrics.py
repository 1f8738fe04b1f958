"""The worker's metric catalogue. docs/metrics.md describes each.

Everything but HTTP is read at scrape time from counts that the worker keeps anyway, so scoring pays nothing for it.
Every label is bounded: by the code, the partition count or the rules in force.
"""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import accumulate
from typing import Any

import prometheus_client as prometheus
from aiohttp import web
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from agents.context import Context
from agents.tally import LATENCY_BOUNDS_SECONDS
from app.health import Health
from app.http_metrics import measuring
from app.reload import RulesWatcher
from fraud.decoding.errors import REASONS
from fraud.rules.ruleset import SEVERITIES
from tables.group import App
from tables.shard import Shard

SOURCES = ("transactions", "blacklist", "profiles")  # by the decoder's number
OUTCOMES = ("routed", "ignored", "dead_letter")
STATES = ("active", "restoring", "standby")
SCORE_BOUNDS = (0, 9, 19, 29, 39, 49, 59, 69, 79, 89, 99)  # each severity begins just above one
HTTP_BOUNDS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)

Series = Mapping[Any, float] | float  # by a label's value, or by a tuple of them; or one number with no labels


class Metrics(Collector):
    def __init__(self, app: App, context: Context, health: Health, rules_watcher: RulesWatcher) -> None:
        self._app, self._context, self._health, self._rules_watcher = app, context, health, rules_watcher
        self._version = version("cardwatch")
        self._registry = registry = prometheus.CollectorRegistry()
        registry.register(self)
        prometheus.ProcessCollector(registry=registry)
        requests = prometheus.Counter(
            "cardwatch_http_requests_total", "HTTP requests answered.", ["route", "status"], registry=registry
        )
        request_seconds = prometheus.Histogram(
            "cardwatch_http_request_seconds",
            "Time to answer.",
            ["route"],
            registry=registry,
            buckets=HTTP_BOUNDS_SECONDS,
        )
        self.measure = measuring(requests, request_seconds)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/metrics", self._scrape)]

    def collect(self) -> Iterator[Metric]:
        for part in self._sources, self._verdicts, self._rules, self._progress, self._storage, self._worker:
            yield from part()

    async def _scrape(self, request: web.Request) -> web.Response:
        # On the event loop, not in a thread: nothing that is read can then change or close meanwhile.
        body = prometheus.generate_latest(self._registry)
        return web.Response(body=body, headers={"Content-Type": prometheus.CONTENT_TYPE_LATEST})

    def _sources(self) -> Iterator[Metric]:
        tally, sources = self._context.tally, list(enumerate(SOURCES))
        records = {(name, outcome): tally.records[source, outcome] for source, name in sources for outcome in OUTCOMES}
        yield _counter("records", "Source records read.", records, "source", "outcome")
        letters = {reason: tally.dead_letters[reason] for reason in REASONS}
        yield _counter("dead_letters", "Source records refused.", letters, "reason")
        commits = {name: tally.last_commit_seconds.get(source, 0) for source, name in sources}
        yield _gauge("last_commit_timestamp_seconds", "Commit time of the newest record; 0 if none.", commits, "source")

    def _verdicts(self) -> Iterator[Metric]:
        tally = self._context.tally
        scores = [0] * (len(SCORE_BOUNDS) + 1)
        for score, count in tally.scores.items():
            scores[sum(bound < score for bound in SCORE_BOUNDS)] += count
        points = sum(score * count for score, count in tally.scores.items())
        yield _histogram("fraud_score", "Transactions by their first score.", SCORE_BOUNDS, scores, points)
        yield _counter("late_transactions", "Transactions that came late.", tally.late)
        yield _counter("unknown_currency_transactions", "Transactions with no exchange rate.", tally.unknown_currencies)
        alerts = {severity: tally.alerts[severity] for _, severity in SEVERITIES}
        yield _counter("alerts", "Alerts published, revisions included.", alerts, "severity")
        yield _counter("withdrawals", "Alerts withdrawn.", tally.withdrawals)
        yield _histogram(
            "alert_latency_seconds",
            "From the database's commit to the alert's.",
            LATENCY_BOUNDS_SECONDS,
            [tally.latencies[bucket] for bucket in range(len(LATENCY_BOUNDS_SECONDS) + 1)],
            tally.latency_sum_seconds,
        )

    def _rules(self) -> Iterator[Metric]:
        rules, tally, watcher = self._context.rules, self._context.tally, self._rules_watcher
        hits = {(rule.name, str(rule.shadow).lower()): tally.hits[rule.name] for rule in rules.rules}
        yield _counter("rule_hits", "Transactions for which a rule held.", hits, "rule", "shadow")
        yield _gauge("rules_info", "The rules in force.", {rules.version: 1}, "version")
        yield _counter("rules_reload_failures", "Changes to the rules file that were refused.", watcher.failures)
        yield _gauge("rules_file_refused", "1 while the file is bad and older rules stay in force.", watcher.is_failing)

    def _progress(self) -> Iterator[Metric]:
        tables, tally = self._app.tables, self._context.tally
        owners = {_place(shard): shard.owner for shard in tables.shards() if shard.owner}
        lags = {tp: lag for owner in owners.values() for tp, lag in owner.lag.items()}
        yield _gauge("lag_records", "Offsets of an input that are not yet read.", lags, "topic", "partition")
        offsets = {tp: offset for owner in owners.values() for tp, offset in owner.offsets.items()}
        yield _gauge("next_offset", "The offset of an input that is read next.", offsets, "topic", "partition")
        clocks = {place: owner.job.clock_us() / 1e6 for place, owner in owners.items()}
        yield _gauge("clock_timestamp_seconds", "The time that forgetting follows.", clocks, "table", "partition")
        checkpoints = {table.name: tally.checkpoints[table.name] for table in tables.all()}
        yield _counter("checkpoints", "Kafka transactions committed.", checkpoints, "table")
        failures = {table.name: table.failures for table in tables.all()}
        yield _counter("shard_failures", "Times that a shard went back to its last checkpoint.", failures, "table")
        shards = {
            (table.name, state): sum(_state(shard) == state for shard in table.shards.values())
            for table in tables.all()
            for state in STATES
        }
        yield _gauge("shards", "Table partitions on this worker.", shards, "table", "state")

    def _storage(self) -> Iterator[Metric]:
        replicas = {_place(shard): shard.replica for shard in self._app.tables.shards() if shard.replica}
        labels = "table", "partition"
        remaining = {place: replica.remaining for place, replica in replicas.items()}
        yield _gauge("restore_remaining_records", "Offsets of the changelog still to be read.", remaining, *labels)
        restored = {place: replica.restored_splices for place, replica in replicas.items()}
        yield _counter("restored_splices", "Writes applied from the changelog.", restored, *labels)
        cached = {place: int(replica.cache.size_bytes) for place, replica in replicas.items()}
        yield _gauge("cache_bytes", "State in memory.", cached, *labels)
        stored = {place: replica.cache.disk.size_bytes() for place, replica in replicas.items()}
        yield _gauge("disk_bytes", "State in RocksDB.", stored, *labels)

    def _worker(self) -> Iterator[Metric]:
        yield _gauge("ready", "1 while every partition of this worker is scored.", not self._health.why_not_ready())
        yield _counter("rebalances", "Rebalances of the consumer group.", self._app.rebalancing_count)
        yield _gauge("partitions", "CARDWATCH_PARTITIONS.", self._context.topics.partitions)
        yield _gauge("build_info", "The release.", {self._version: 1}, "version")


def _place(shard: Shard[Any]) -> tuple[str, int]:
    return shard.table.name, shard.partition


def _state(shard: Shard[Any]) -> str:
    return "active" if shard.owner else "restoring" if shard.active else "standby"


def _counter(name: str, meaning: str, series: Series, *labels: str) -> Metric:
    return _fill(CounterMetricFamily(f"cardwatch_{name}", meaning, labels=labels), series)


def _gauge(name: str, meaning: str, series: Series, *labels: str) -> Metric:
    return _fill(GaugeMetricFamily(f"cardwatch_{name}", meaning, labels=labels), series)


def _fill(family: CounterMetricFamily | GaugeMetricFamily, series: Series) -> Metric:
    for key, number in series.items() if isinstance(series, Mapping) else [((), series)]:
        family.add_metric([str(label) for label in key] if isinstance(key, tuple) else [key], number)
    return family


def _histogram(name: str, meaning: str, bounds: Sequence[float], counts: Sequence[int], total: float) -> Metric:
    """`counts` has one for each bound, and one for all that is above the last."""
    names = [*(str(float(bound)) for bound in bounds), "+Inf"]
    buckets = list(zip(names, accumulate(counts), strict=True))
    return HistogramMetricFamily(f"cardwatch_{name}", meaning, buckets=buckets, sum_value=total)
