"""Every client against a real broker that demands TLS, SASL and the ACLs that docs/deploy.md lists."""

import asyncio
import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewTopic

from app.cli import main
from app.kafka_failures import find_failure
from app.settings import BadSetting, Settings
from tests.cluster import CLASSIC_RULES, ROOT, Follower, Worker, wait_for
from tests.desk.harness import Desk
from tests.engine.driver import DAY, Database
from tests.production.secure_kafka import KEY_PASSWORD, PASSWORD, SecureKafka
from tests.worker.rig import FaultyWorker

NO_SASL = {"sasl_username": "", "sasl_password_file": ""}
WRONG_PASSWORD = {"sasl_password_file": "", "sasl_password": "hunter2"}
INTERNAL_TOPICS = ("cardwatch.changes", "cardwatch-cards-changelog", "cardwatch-routes-changelog")


@pytest.fixture(scope="module")
def broker():
    with SecureKafka() as broker:
        broker.add_users()
        # No other source: an idle one would hold the clock, and with it the sweep, back for some seconds.
        broker.admin.create_topics([NewTopic("cdc.transactions", 1)])["cdc.transactions"].result()
        yield broker


def send(broker, *values):
    producer = Producer({"bootstrap.servers": broker.address})
    for value in values:
        producer.produce("cdc.transactions", value)
    assert producer.flush(30) == 0


def cardwatch(environ, *arguments):
    return CliRunner().invoke(main, arguments, env=environ)


def failure(environ):
    return asyncio.run(find_failure(Settings.read(environ).kafka_options()))


def test_the_documented_acls_are_enough_over_scram_and_tls(broker, database_url, tmp_path):
    db = Database()
    send(broker, b"not json", *[db.pay(n, n, "450.00").value for n in range(6)])
    environ = broker.environ(partitions="1", rules=str(CLASSIC_RULES), log_format="json")
    desk = Desk(broker.address, database_url, "cardwatch", tmp_path, alerts_topic="fraud.high_risk_alerts")
    desk.settings |= {name.removeprefix("CARDWATCH_").lower(): value for name, value in broker.environ("desk").items()}
    watcher = Consumer({"bootstrap.servers": broker.address, "group.id": "cardwatch-desk"})
    worker = FaultyWorker(environ, tmp_path, constants={"tables.owner.TRIM_SECONDS": 0.3})

    with worker, Follower(broker.address, "fraud.high_risk_alerts") as alerts:
        desk.start()
        try:
            assert list(wait_for(alerts.alerts)) == [("card-1", 5)]
            wait_for(lambda: watcher.committed([TopicPartition(alerts.topic, 0)])[0].offset > 0, what="the desk")
        finally:
            desk.process.kill()

        # A payment far in the future makes both tables sweep, after which the worker deletes old records.
        send(broker, db.pay(6, 100 * DAY).value)
        for topic in INTERNAL_TOPICS:
            wait_for(lambda: watcher.get_watermark_offsets(TopicPartition(topic, 0))[0], what=f"a trim of {topic}")  # noqa: B023
        watcher.close()
        failures = [line for line in worker.request("/metrics")[1].splitlines() if "shard_failures_total{" in line]
        assert [line.split()[1] for line in failures] == ["0.0", "0.0"]

    assert "Retried: 1" in cardwatch(broker.environ("operator"), "dead-letters", "--retry").output
    assert cardwatch(broker.environ("operator"), "doctor").output.count("records can") == 1
    assert PASSWORD not in worker.log.read_text() + desk.log.read_text()
    events = [json.loads(line) for line in worker.log.read_text().splitlines() if line.startswith("{")]
    assert any("fraud.dead_letters" in event["message"] for event in events)


def test_a_user_without_acls_is_told_which_topic_is_closed(broker, tmp_path):
    worker = Worker(broker.environ("stranger"), tmp_path).start()
    try:
        wait_for(lambda: "TopicAuthorizationFailedError: " in worker.request("/readyz")[1])
    finally:
        worker.process.kill()


def test_each_way_of_signing_in_works(broker):
    certificate = {"ssl_certificate_location": broker.certificate, "ssl_key_location": broker.key}
    for changes in [
        {"sasl_mechanism": "PLAIN"},
        {"broker": broker.sasl, "security_protocol": "sasl_plaintext", "ssl_ca_location": ""}
        | {"sasl_mechanism": "SCRAM-SHA-256"},
        {"broker": broker.mutual_tls, "security_protocol": "SSL", "ssl_key_password": KEY_PASSWORD}
        | NO_SASL
        | certificate,
    ]:
        # The source topic can be seen only as the user `worker`.
        assert re.search("cdc.transactions(: | is empty)", cardwatch(broker.environ(**changes), "doctor").output)


def test_each_refusal_names_the_setting(broker):
    mutual_tls = {"broker": broker.mutual_tls, "security_protocol": "SSL", **NO_SASL}
    for changes, words, is_final in [
        (WRONG_PASSWORD, "CARDWATCH_SASL_PASSWORD", True),
        (WRONG_PASSWORD | {"sasl_mechanism": "PLAIN"}, "CARDWATCH_SASL_PASSWORD", True),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, "CARDWATCH_SASL_MECHANISM", True),
        ({"ssl_ca_location": broker.other_ca}, "CARDWATCH_SSL_CA_LOCATION", True),
        ({"broker": broker.sasl_ssl.replace("127.0.0.1", "localhost")}, "not valid for 'localhost'", True),
        (mutual_tls, "client certificate", None),  # the broker's TLS alert may be lost in its closing of the socket
        (mutual_tls | {"ssl_certificate_location": broker.other_certificate}, "client certificate", None),
        ({"security_protocol": "SSL", **NO_SASL}, "CARDWATCH_SECURITY_PROTOCOL", False),
        ({"security_protocol": "PLAINTEXT", "ssl_ca_location": "", **NO_SASL}, "CARDWATCH_SECURITY_PROTOCOL", False),
    ]:
        found = failure(broker.environ(**changes))
        assert words in found.reason
        assert is_final in (None, found.is_final)
    assert failure(broker.environ()) is None


@pytest.mark.parametrize("mistake", ["password", "certificate"])
def test_a_refused_worker_exits_with_one_line(broker, tmp_path, mistake):
    changes = WRONG_PASSWORD if mistake == "password" else {"ssl_ca_location": broker.other_ca}
    environ = broker.environ(**changes) | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "faust", "-A", "app", "--quiet", "--datadir", tmp_path, "worker", "--without-web"]

    ended = subprocess.run(command, env=environ, capture_output=True, text=True, timeout=60)

    assert ended.returncode == 1
    [line] = (ended.stdout + ended.stderr).splitlines()
    assert line.endswith(f"CRITICAL {failure(environ).reason}")
    assert "hunter2" not in line


@pytest.mark.parametrize("command", [["doctor"], ["dead-letters"], ["simulate", "kafka", "--days=1", "--cards=1"]])
def test_a_refused_command_says_why_once(broker, command):
    result = cardwatch(broker.environ(**WRONG_PASSWORD), *command)

    assert result.exit_code == 1
    assert result.output.count("refuses CARDWATCH_SASL_USERNAME and CARDWATCH_SASL_PASSWORD") == 1


def test_a_refused_desk_says_why_and_keeps_its_console_up(broker, database_url, tmp_path):
    desk = Desk(broker.address, database_url, "cardwatch", tmp_path)
    environ = broker.environ(ssl_ca_location=broker.other_ca, log_format="json")
    desk.settings |= {name.removeprefix("CARDWATCH_").lower(): value for name, value in environ.items()}
    desk.start()
    try:
        [line] = wait_for(lambda: [line for line in desk.log.read_text().splitlines() if line.startswith("{")])
        assert "certificate that is not trusted" in json.loads(line)["message"]
        assert desk.status("/readyz") == 503
    finally:
        desk.process.kill()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"security_protocol": "TLS"}, "CARDWATCH_SECURITY_PROTOCOL must be one of"),
        ({"sasl_password": "hunter2"}, "with no SASL"),
        ({"ssl_ca_location": "ca.pem"}, "with no TLS"),
        ({"security_protocol": "SASL_SSL", "sasl_username": "worker"}, "CARDWATCH_SASL_PASSWORD"),
        ({"security_protocol": "SSL", "ssl_ca_location": "absent.pem"}, "CARDWATCH_SSL_CA_LOCATION: absent.pem: No"),
        ({"security_protocol": "SSL", "ssl_certificate_location": __file__}, "must name a certificate"),
        ({"security_protocol": "SSL", "ssl_key_location": __file__}, "needs CARDWATCH_SSL_CERTIFICATE_LOCATION"),
    ],
)
def test_settings_that_would_be_ignored_or_cannot_work_are_refused(settings, words):
    with pytest.raises(BadSetting, match=words):
        Settings(**settings).kafka_options()


def test_an_encrypted_key_without_its_password_is_refused_not_asked_for(broker):
    settings = Settings(
        security_protocol="SSL", ssl_certificate_location=broker.certificate, ssl_key_location=broker.key
    )
    with pytest.raises(BadSetting, match="CARDWATCH_SSL_KEY_PASSWORD"):
        settings.kafka_options()
