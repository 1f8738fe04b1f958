"""Lookups and live rules on real workers."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from openapi_spec_validator import validate

from tests.cluster import CLASSIC_RULES, Follower, Worker, wait_for
from tests.engine.driver import Database

CARDS = [f"card/{number} é{{}}" for number in range(12)]
TOKEN = {"Authorization": "Bearer sesame"}


@pytest.fixture
def environ(kafka, unique_name):
    names = {name: f"{unique_name}.{name}" for name in ("transactions", "alerts", "dead_letters", "verdicts")}
    admin = AdminClient({"bootstrap.servers": kafka.address})
    admin.create_topics([NewTopic(names["transactions"], 2)])[names["transactions"]].result()
    return {
        "CARDWATCH_BROKER": kafka.address,
        "CARDWATCH_APP_ID": unique_name,
        "CARDWATCH_RULES": str(CLASSIC_RULES),
        **{f"CARDWATCH_{name.upper()}_TOPIC": topic for name, topic in names.items()},
    }


def send(environ, *events):
    producer = Producer({"bootstrap.servers": environ["CARDWATCH_BROKER"]})
    for event in events:
        producer.produce(environ["CARDWATCH_TRANSACTIONS_TOPIC"], event.value, str(event.key))
    assert producer.flush(30) == 0


def count_of(worker, card):
    """Return how many transactions the worker shows for a card, or None while it cannot tell."""
    status, text = worker.request(f"/cards/{quote(card, safe='')}", headers=TOKEN)
    assert status in (0, 200, 503), text
    return len(json.loads(text)["transactions"]) if status == 200 else None


def test_any_worker_answers_for_any_card_and_never_with_an_empty_one(environ, tmp_path):
    db, environ = Database(), environ | {"CARDWATCH_API_TOKEN": "sesame"}
    send(environ, *[db.pay(f"{card}{n}", n, "400.00", card=card) for card in CARDS for n in range(5)])
    with Worker(environ, tmp_path / "first") as first, ThreadPoolExecutor() as pool:
        wait_for(lambda: all(count_of(first, card) == 5 for card in CARDS))
        second = Worker(environ, tmp_path / "second").start()
        try:
            joined, seen = pool.submit(second.wait_until_ready), set()
            while not joined.done():
                seen |= {count_of(worker, card) for worker in (first, second) for card in CARDS}
            wait_for(lambda: all(count_of(worker, card) == 5 for worker in (first, second) for card in CARDS))

            for card in CARDS:
                proposal = {"card_id": card, "amount": "1234", "txn_at": "2026-03-01T00:00:09Z"}
                verdict = json.loads(second.request("/score", proposal)[1])
                assert (verdict["txn_id"], verdict["fraud_score"], verdict["total_amount_1h"]) == (None, 70, "3234.00")
        finally:
            second.process.kill()
        seen |= {count_of(first, card) for card in CARDS}

    assert seen == {5, None}
    assert "card/" not in first.log.read_text() + second.log.read_text()


def test_bad_requests_are_refused_by_name_and_fausts_own_pages_are_off(environ, tmp_path):
    with Worker(environ, tmp_path) as worker:
        for path, body, status, cause in [
            ("/cards/c?limit=0", None, 400, "limit must be"),
            ("/cards/c?since=yesterday", None, 400, "since"),
            ("/cards/c?sinse=2026-03-01", None, 400, "the parameters are"),
            ("/cards/" + "c" * 300, None, 400, "at most 255"),
            ("/score", [], 400, "JSON object"),
            ("/score", {"amount": "1.00"}, 400, "card_id"),
            ("/score", {"card_id": "c", "amount": "NaN"}, 400, "amount is NaN"),
            ("/score", {"card_id": "c", "merchant_id": "m" * 70_000}, 413, "bytes"),
            ("/table/cards/c/", None, 404, ""),
            ("/router/", None, 404, ""),
        ]:
            answer = worker.request(path, body)
            assert answer[0] == status and cause in answer[1], (path, answer)
        assert worker.request("/cards/c", headers={"Host": "rebound.example"})[0] == 403
        wait_for(lambda: worker.request("/cards/c?since=2026-03-01T10:00:00+02:00")[0] == 200)
        validate(json.loads(worker.request("/openapi.json")[1]))


def test_beyond_loopback_only_health_is_open(environ, tmp_path):
    environ |= {"CARDWATCH_API_TOKEN": "sesame"}
    with Worker(environ, tmp_path, arguments=["--web-bind", "0.0.0.0", "--web-host", "localhost"]) as worker:
        assert [worker.request(path)[0] for path in ("/healthz", "/cards/c", "/")] == [200, 401, 401]
        wait_for(lambda: count_of(worker, "c") == 0)


def test_changed_rules_take_over_with_the_windows_intact_and_a_bad_file_does_not(environ, tmp_path):
    def swap(name, text):
        """Change the file as Kubernetes changes a ConfigMap."""
        (tmp_path / name).write_text(text)
        (tmp_path / "next").symlink_to(name)
        os.replace(tmp_path / "next", tmp_path / "rules.yaml")  # noqa: PTH105

    classic, db = CLASSIC_RULES.read_text(), Database()
    stricter = classic.replace("alert_at: 70", "alert_at: 30").replace(
        "features:\n", "features:\n  txn_count_2h: {agg: count, window: 2h}\n"
    )
    swap("first", classic)
    environ |= {"CARDWATCH_RULES": str(tmp_path / "rules.yaml")}
    with (
        Worker(environ, tmp_path / "worker") as worker,
        Follower(environ["CARDWATCH_BROKER"], environ["CARDWATCH_ALERTS_TOPIC"]) as alerts,
        Follower(environ["CARDWATCH_BROKER"], environ["CARDWATCH_VERDICTS_TOPIC"]) as verdicts,
    ):
        send(environ, db.pay(1, 0, "2500.00"))
        first = wait_for(verdicts.alerts)["card-1", 1]

        swap("second", stricter)
        wait_for(lambda: "fills from now on" in worker.log.read_text())
        swap("third", stricter.replace("points: 40", "points: many"))
        wait_for(lambda: "stay in force" in worker.log.read_text())
        send(environ, db.pay(2, 10))
        second = wait_for(alerts.alerts)["card-1", 2]

        assert (first["fraud_score"], second["fraud_score"], second["txn_count_2h"]) == (30, 30, 2)
        assert first["rules_version"] != second["rules_version"]
        assert (len(alerts.read()), len(verdicts.read())) == (1, 2)
        swap("fourth", classic)
        wait_for(lambda: "It is kept until the worker restarts" in worker.log.read_text())
