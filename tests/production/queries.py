"""The queries of the dashboards and of the Prometheus rules."""

import json

import yaml

from tests.cluster import ROOT

CHART = ROOT / "deploy" / "helm"
DASHBOARDS = [json.loads(path.read_text()) for path in sorted((CHART / "dashboards").glob("*.json"))]
RULES_FILE = CHART / "prometheus" / "rules.yaml"
ALERTS = {rule["alert"]: rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]}


def panel_queries():
    """Yield each query as Grafana would send it with all namespaces chosen, and the legend that goes with it."""
    for dashboard in DASHBOARDS:
        for panel in dashboard["panels"]:
            for target in panel.get("targets", []):
                query = target["expr"].replace("$__rate_interval", "1m").replace("$__range", "1h")
                yield query.replace("$namespace", ".*"), target["legendFormat"]
