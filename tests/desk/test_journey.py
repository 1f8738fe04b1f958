"""The whole loop in a real browser: PostgreSQL, Debezium, Kafka, a worker and the desk."""

import sys
from contextlib import ExitStack

from playwright.sync_api import expect

from app.sandbox import Process, free_port
from tests.desk.harness import CARD_NUMBER, Desk, only_settings

PAY = """INSERT INTO transactions (id, card_id, merchant_id, merchant_country, amount, status, txn_at)
         VALUES (%s, %s, %s, 'US', %s, 'approved', now() - %s::interval)"""
RULES = """
alert_at: 70
features: {}
rules:
  large:       {when: amount > 2000,  points: 70,  details: a large payment}
  blacklisted: {when: is_blacklisted, points: 100, details: card is on the blacklist}
"""


def test_an_insert_becomes_a_case_that_is_blacklisted_and_resolved(source, page, tmp_path):
    port, rules = free_port(), tmp_path / "rules.yaml"
    rules.write_text(RULES)
    desk = Desk(
        source.broker,
        source.url,
        source.name,
        tmp_path,
        alerts_topic=source.settings.alerts_topic,
        worker_url=f"http://127.0.0.1:{port}",
    )
    desk.sql("INSERT INTO account_profile VALUES (%s, 'US', 85.50, 450, false, 'low')", CARD_NUMBER)
    desk.sql(PAY, 1, CARD_NUMBER, "bakery", 4, "20 minutes")
    environ = only_settings(source.environ | {"CARDWATCH_RULES": str(rules), "CARDWATCH_PARTITIONS": "2"})
    faust = [sys.executable, "-m", "faust", "-A", "app", "--datadir", tmp_path / "data"]
    with ExitStack() as cleanup:
        worker = Process("the worker", [*faust, "worker", f"--web-port={port}"], tmp_path / "log", environ=environ)
        cleanup.callback(lambda: print(worker.log.read_text()))
        cleanup.callback(worker.kill)
        cleanup.enter_context(desk)
        page.goto(desk.url)

        desk.sql(PAY, 2, CARD_NUMBER, "jeweller", 2500, "10 minutes")
        page.get_by_role("link", name="****1111").click(timeout=90_000)
        expect(page.locator("#reasons")).to_contain_text("a large payment")
        expect(page.locator("#profile")).to_contain_text("85.50")
        expect(page.locator(".bar")).to_have_count(2)

        page.get_by_role("button", name="Blacklist card").click()
        expect(page.locator("#summary")).to_contain_text("Blacklisted")
        desk.sql(PAY, 3, CARD_NUMBER, "kiosk", 1, "0 seconds")
        expect(page.get_by_role("row").filter(has_text="kiosk")).to_contain_text("blacklisted")

        page.get_by_label("Note").fill("The holder did not make these.")
        page.get_by_role("button", name="Resolve as fraud").click()
        expect(page.locator("#summary")).to_contain_text("Fraud")
        expect(page.locator("#audit li")).to_contain_text(["The holder did not make these.", "Blacklist", "Opened"])

        assert desk.request("/api/labels.csv").text == 'txn_id,is_fraud\n"2",1\n"3",1\n'
        assert CARD_NUMBER not in page.content() + desk.log.read_text() + worker.log.read_text()
