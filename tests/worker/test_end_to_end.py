"""From SQL through Debezium and Kafka to alerts, with the worker as it is shipped."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from random import Random

from tests.cluster import CLASSIC_RULES, ROOT, Follower, Worker, wait_for
from tests.worker.traffic import Traffic, alerts_among, ask_oracle, compare, repeats


def assert_equal_to_oracle(alerts, database):
    expected = alerts_among(ask_oracle(database))
    with suppress(AssertionError):
        wait_for(lambda: not compare(alerts.alerts(), expected), 120)
    assert not compare(alerts.alerts(), expected)
    assert not repeats(alerts.messages)


def replay(source, directory):
    records = directory / "records.jsonl"
    with records.open("w") as file:
        for topic in source.settings.transactions_topic, source.settings.blacklist_topic:
            with Follower(source.broker, topic) as follower:
                for message in follower.read_to_end():
                    key, value = message.key().decode(), (message.value() or b"null").decode()
                    print(f'{{"topic":"{topic}","key":{key},"value":{value}}}', file=file)
    command = [sys.executable, "-c", "from app.cli import main; main()", "replay", records, "--rules", CLASSIC_RULES]
    lines = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return {(alert["card_id"], alert["txn_id"]): alert for alert in map(json.loads, lines)}


def test_alerts_equal_the_oracle_and_replay_even_after_the_disks_are_lost(source, tmp_path):
    environ = source.environ | {"CARDWATCH_RULES": str(CLASSIC_RULES)}
    with source.connect() as database:
        traffic = Traffic(database, Random(1), change_ids=True)
        traffic.write(100)
        with Worker(environ, tmp_path / "a") as first, Worker(environ, tmp_path / "b") as second:
            while traffic.inserts < 20_000:
                traffic.write(100)
            with Follower(source.broker, source.settings.alerts_topic) as alerts:
                assert_equal_to_oracle(alerts, database)
                assert len(alerts.alerts()) > 2000
                assert any(alert["is_blacklisted"] for alert in alerts.alerts().values())
                assert any(message.value() is None for message in alerts.messages)

                for worker in first, second:
                    worker.process.stop()
                    shutil.rmtree(worker.datadir)
                first.start()
                second.start()
                traffic.write(1000)
                traffic.probe()

                assert_equal_to_oracle(alerts, database)
                assert replay(source, tmp_path) == alerts.alerts()
    assert "card-" not in first.log.read_text() + second.log.read_text()
