"""A real worker's metrics, and the dashboards, alerts and docs that name them."""

import itertools
import re
from collections import defaultdict

import promql_parser
import pytest
import yaml
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from app.desk import metrics as desk
from tests.cluster import ROOT, Worker, wait_for
from tests.engine.driver import Database, micros
from tests.production.queries import ALERTS, DASHBOARDS, panel_queries

RULES = """
features:
  payments: {agg: count, window: 1m}
rules:
  third: {when: payments > 2, points: 70}
  trial: {when: payments > 1, points: 10, shadow: true}
"""
TARGET_LABELS = {"namespace", "job", "instance"}
FROM_ELSEWHERE = ("up", "kubelet_volume_stats_", "pg_replication_slots_")


def read(worker):
    families = text_string_to_metric_families(worker.request("/metrics")[1])
    return [sample for family in families for sample in family.samples]


def total(samples, name, **labels):
    found = [s.value for s in samples if s.name == f"cardwatch_{name}" and labels.items() <= s.labels.items()]
    return sum(found) if found else None


@pytest.fixture(scope="module")
def scraped(kafka, tmp_path_factory):
    """The samples after three payments of one card, a bad record, some lookups and a bad rules file."""
    directory, db = tmp_path_factory.mktemp("metrics"), Database()
    topics = {name: f"metrics.{name}" for name in ("transactions", "blacklist", "profiles", "alerts", "dead_letters")}
    admin = AdminClient({"bootstrap.servers": kafka.address})
    admin.create_topics([NewTopic(topics["transactions"], 1)])[topics["transactions"]].result()
    producer = Producer({"bootstrap.servers": kafka.address})
    for value in [*(db.pay(n, n).value for n in range(3)), b"card-1, but not JSON"]:
        producer.produce(topics["transactions"], value)
    assert producer.flush(30) == 0
    (rules := directory / "rules.yaml").write_text(RULES)
    settings = {"broker": kafka.address, "app_id": "metrics", "partitions": "2", "rules": str(rules)}
    settings |= {f"{name}_topic": topic for name, topic in topics.items()}

    with Worker({f"CARDWATCH_{name.upper()}": value for name, value in settings.items()}, directory) as worker:
        wait_for(lambda: total(read(worker), "alerts_total"), what="the alert")
        assert worker.request("/cards/card-1")[0] == 200
        assert worker.request("/card-1")[0] == 404
        assert worker.request("/cards/card-1", headers={"Host": "elsewhere.example"})[0] == 403
        rules.write_text("rules: [")
        wait_for(lambda: total(read(worker), "rules_file_refused"), what="the refusal of the rules")
        return read(worker)


def test_the_metrics_tell_what_happened(scraped):
    for name, labels, expected in [
        ("records_total", {"source": "transactions", "outcome": "routed"}, 3),
        ("records_total", {"source": "transactions", "outcome": "dead_letter"}, 1),
        ("records_total", {"source": "blacklist"}, 0),
        ("dead_letters_total", {"reason": "not_json"}, 1),
        ("dead_letters_total", {"reason": "bad_time"}, 0),
        ("last_commit_timestamp_seconds", {"source": "transactions"}, micros(2) / 1e6),
        ("fraud_score_bucket", {"le": "0.0"}, 2),
        ("fraud_score_bucket", {"le": "69.0"}, 2),
        ("fraud_score_bucket", {"le": "79.0"}, 3),
        ("fraud_score_sum", {}, 70),
        ("rule_hits_total", {"rule": "third", "shadow": "false"}, 1),
        ("rule_hits_total", {"rule": "trial", "shadow": "true"}, 2),
        ("alerts_total", {"severity": "high"}, 1),
        ("alerts_total", {"severity": "critical"}, 0),
        ("alert_latency_seconds_count", {}, 1),
        ("next_offset", {"topic": "metrics.transactions"}, 4),
        ("lag_records", {"topic": "metrics.transactions"}, 0),
        ("shards", {"state": "active"}, 4),
        ("ready", {}, 1),
        ("rebalances_total", {}, 1),
        ("rules_reload_failures_total", {}, 1),
        ("http_requests_total", {"route": "/cards/{card_id}", "status": "200"}, 1),
        ("http_requests_total", {"route": "/cards/{card_id}", "status": "403"}, 1),
        ("http_requests_total", {"route": "unknown", "status": "404"}, 1),
    ]:
        assert total(scraped, name, **labels) == expected, (name, labels)
    assert total(scraped, "cache_bytes", table="cards") > 0
    assert "card-1" not in str(scraped)


def test_the_docs_list_every_metric_and_no_other(scraped):
    names = {re.sub("_(bucket|count|sum)$", "", sample.name) for sample in scraped}
    ours = {name for name in names if name.startswith("cardwatch_") and not name.endswith("_created")}

    assert set(re.findall(r"^\| `(cardwatch_\w+)`", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)) == ours


def test_every_query_names_metrics_and_labels_that_exist(scraped):
    series = defaultdict(list)
    for family in desk.REGISTRY.collect():  # a gauge with labels has no samples yet
        series[family.name + "_total" * (family.type == "counter")] += [sample.labels for sample in family.samples]
    for sample in scraped:
        series[sample.name].append(sample.labels)

    for query, legend in [*panel_queries(), *((alert["expr"], "") for alert in ALERTS.values())]:
        nodes, labels = [], set(TARGET_LABELS)
        promql_parser.walk(promql_parser.parse(query), nodes.append)
        nodes += [node.vector_selector for node in nodes if isinstance(node, promql_parser.MatrixSelector)]
        for selector in [node for node in nodes if isinstance(node, promql_parser.VectorSelector)]:
            if not selector.name.startswith(FROM_ELSEWHERE):
                assert selector.name in series, query
                labels.update(*series[selector.name])
                for matcher in selector.matchers.matchers:
                    values = {each.get(matcher.name) for each in series[selector.name]}
                    assert matcher.name in TARGET_LABELS or matcher.value in values, query
        grouped = [node.modifier.labels for node in nodes if _is_grouped(node)]
        assert set(re.findall(r"{{(\w+)}}", legend)).union(*grouped) <= labels, query


def _is_grouped(node):
    return isinstance(node, promql_parser.AggregateExpr) and node.modifier


@pytest.mark.parametrize("dashboard", DASHBOARDS, ids=lambda dashboard: dashboard["uid"])
def test_panels_have_their_own_ids_and_places(dashboard):
    panels = dashboard["panels"]
    cells = [
        cell
        for place in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(
            range(place["x"], place["x"] + place["w"]), range(place["y"], place["y"] + place["h"])
        )
    ]

    assert len({panel["id"] for panel in panels}) == len(panels)
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) < 24


def test_every_alert_has_a_runbook_entry_and_a_test_in_which_it_fires():
    tests = yaml.safe_load((ROOT / "deploy/checks/rules_test.yaml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case.get("exp_alerts")}
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)

    assert set(ALERTS) == fired == set(entries)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
