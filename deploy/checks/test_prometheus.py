import json
import re
import shutil
import sys
from urllib.parse import urlencode

import yaml

from app.sandbox import free_port
from deploy.checks.programs import call, run
from fraud.rules.loading import packaged
from tests.cluster import ROOT, wait_for
from tests.production.queries import ALERTS, RULES_FILE, panel_queries

NEEDS = ["prometheus", "promtool"]


def test_each_alert_is_quiet_and_then_fires():
    assert "SUCCESS" in run("promtool", "test", "rules", ROOT / "deploy/checks/rules_test.yaml")


def test_every_panel_has_data_and_no_page_is_due_when_prometheus_scrapes_the_demo(spawn, tmp_path):
    rules = yaml.safe_load(packaged())
    rules["rules"]["on_trial"] = {"when": "amount > 20", "points": 10, "shadow": True}
    (tmp_path / "fraud.yaml").write_text(yaml.safe_dump(rules, sort_keys=False))
    environ = {"CARDWATCH_RULES": str(tmp_path / "fraud.yaml"), "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    demo = spawn("demo", sys.executable, "-c", "from app.cli import main; main()", "demo", environ=environ)
    demo.wait_until(lambda: "Ctrl-C" in demo.log.read_text(), "start")
    targets = {
        job: re.search(rf"{job} +(?:at )?http://([\d.:]+)", demo.log.read_text(), re.I)[1] for job in ("worker", "desk")
    }

    # The Compose stack's configuration, with the demo's addresses.
    config = yaml.safe_load((ROOT / "deploy/compose/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    jobs = {job["job_name"]: job for job in config["scrape_configs"]}
    config["scrape_configs"] = [
        jobs[f"cardwatch-{job}"] | {"static_configs": [{"targets": [target]}]} for job, target in targets.items()
    ]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(RULES_FILE, tmp_path)
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", f"--web.listen-address={address}"]
    prometheus = spawn("prometheus", "prometheus", *options)
    prometheus.wait_until(lambda: call(f"http://{address}/-/ready")[0] == 200, "start")

    def ask(path, **parameters):
        demo.check()
        status, text = call(f"http://{address}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    def has_data(query):
        return any(series["value"][1] != "NaN" for series in ask("query", query=query)["result"])

    for query, _ in panel_queries():
        wait_for(lambda: has_data(query), 120, query)  # noqa: B023
    loaded = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in loaded} == dict.fromkeys(ALERTS, "ok")
    wait_for(lambda: not has_data('ALERTS{severity="page"}'), what="no page, not even a pending one")
