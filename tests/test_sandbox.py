import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
import psutil
import psycopg
import pytest
from confluent_kafka import Consumer

from app.sandbox import Postgres, Process, SandboxError, free_port, java, programs


def read_rows(source, topics, until):
    """Return the rows that Debezium has sent, by topic, once `until` holds for them."""
    options = {"group.id": source.name, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": source.broker, "topic.metadata.refresh.interval.ms": 200, **options})
    consumer.subscribe(topics)
    rows, deadline = {topic: [] for topic in topics}, time.monotonic() + 120
    try:
        while not until(rows):
            assert time.monotonic() < deadline, f"only these arrived: {rows}"
            record = consumer.poll(0.1)
            if record is not None and not record.error():
                rows[record.topic()].append(orjson.loads(record.value())["payload"]["after"])
    finally:
        consumer.close()
    return rows


def survivors(processes):
    """Wait for processes to end, and return those that do not. An orphan that nobody reaps has ended too."""

    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while (processes := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return processes


def test_rows_of_all_three_tables_reach_their_topics(source):
    settings = source.settings
    with source.connect() as database:
        database.execute("INSERT INTO transactions (card_id) VALUES ('paid')")
        database.execute("INSERT INTO card_blacklist (card_id, blocked_at) VALUES ('listed', NULL)")
        database.execute("INSERT INTO account_profile (card_id) VALUES ('profiled')")

    topics = [settings.transactions_topic, settings.blacklist_topic, settings.profiles_topic]
    [paid], [listed], [profiled] = read_rows(source, topics, lambda rows: all(rows.values())).values()

    assert (paid["card_id"], paid["id"]) == ("paid", 1_000_000_000)
    assert paid["txn_at"] > "2000"
    assert (listed["card_id"], listed["blocked_at"]) == ("listed", None), "a NULL must not become the default"
    assert profiled["card_id"] == "profiled"


def test_capture_resumes_after_every_service_is_killed(stack, source):
    topic = source.settings.transactions_topic
    with source.connect() as database:
        database.execute("INSERT INTO transactions (id) VALUES (1)")
    read_rows(source, [topic], lambda rows: rows[topic])

    for service in stack.connect, stack.kafka, stack.postgres:
        service.kill()
    stack.start()
    with source.connect() as database:
        database.execute("INSERT INTO transactions (id) VALUES (2)")

    rows = read_rows(source, [topic], lambda rows: len({row["id"] for row in rows[topic]}) == 2)
    assert {row["id"] for row in rows[topic]} == {1, 2}


def test_a_refused_connector_is_reported_with_its_cause(new_source):
    with pytest.raises(SandboxError, match=r"snapshot\.mode"):
        new_source({"snapshot.mode": "sometimes"})


def test_the_replication_user_reads_but_cannot_write(database_url):
    with psycopg.connect(database_url, user="cardwatch_cdc", autocommit=True) as database:
        assert database.execute("SELECT count(*) FROM transactions").fetchone() == (0,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            database.execute("DELETE FROM card_blacklist")


def test_closing_leaves_no_process_and_no_data():
    before = set(psutil.Process().children())
    with Postgres() as postgres:
        directory = postgres.directory
        started = set(psutil.Process().children()) - before
        started |= set(psutil.Process(postgres.process.pid).children())

    assert len(started) > 3
    assert survivors(started) == []
    assert not directory.exists()


def test_a_killed_parent_leaves_no_process_and_no_data():
    script = """
from app.sandbox import Sandbox
sandbox = Sandbox()
sandbox.connect.launch(), sandbox.kafka.launch(), sandbox.postgres.start()
print(sandbox.connect.directory, sandbox.kafka.directory, sandbox.postgres.directory, sep=":", flush=True)
input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        directories = parent.stdout.readline().decode().strip().split(":")
        started = psutil.Process(parent.pid).children(recursive=True)
        names = {process.name() for process in started}
        parent.kill()

    assert {"java", "postgres"} <= names
    assert survivors(started) == []
    assert [Path(directory).exists() for directory in directories] == [False] * 3


def test_a_child_that_dies_is_reported_with_the_end_of_its_log(tmp_path):
    child = Process("the child", ["sh", "-c", "echo out of luck; exit 3"], tmp_path / "log")

    with pytest.raises(SandboxError, match=r"the child exited with status 3.*\n  out of luck"):
        child.wait_until(lambda: False, "start")
    child.kill()


def test_a_taken_port_is_passed_over():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert free_port(port) != port
    assert free_port(port) == port


def test_a_port_that_is_not_yet_in_use_is_given_to_no_other_process():
    port = free_port()
    ask = f"from app.sandbox import ports; ports.PORTS = range({port}, {port} + 1); ports.free_port()"

    assert b"no free port" in subprocess.run([sys.executable, "-c", ask], capture_output=True, check=False).stderr


@pytest.mark.parametrize(
    ("find", "package"),
    [(programs.find_java, "openjdk"), (programs.find_maven, "maven"), (programs.find_postgres, "postgresql")],
)
def test_a_missing_program_is_one_line_saying_what_to_install(monkeypatch, tmp_path, find, package):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(programs, "JAVA_FOLDERS", ())
    monkeypatch.setattr(programs, "POSTGRES_FOLDERS", ())

    with pytest.raises(SandboxError, match=rf"^[^\n]*install {package}[^\n]*$"):
        find()


def test_a_broken_download_is_not_kept_and_rivals_download_once(monkeypatch, tmp_path):
    maven = tmp_path / "mvn"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def let_maven(action):
        maven.write_text(f'#!/bin/sh\nfor last; do :; done; jars="${{last#*=}}"; mkdir -p "$jars"; {action}\n')
        maven.chmod(0o755)

    let_maven('touch "$jars/half.jar"; echo connection reset; exit 1')
    with pytest.raises(SandboxError, match="connection reset"):
        java.fetch_jars("kafka")

    let_maven('touch "$jars/whole.jar"; echo run >> "$0.runs"')
    with ThreadPoolExecutor() as pool:
        [jars] = set(pool.map(java.fetch_jars, ["kafka"] * 3))

    assert [jar.name for jar in jars.iterdir()] == ["whole.jar"]
    assert (tmp_path / "mvn.runs").read_text() == "run\n"
