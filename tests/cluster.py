"""Real workers as child processes, and the reading of what they publish."""

import json
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient

from app.sandbox import Process, free_port

ROOT = Path(__file__).parent.parent
CLASSIC_RULES = ROOT / "fraud" / "rules" / "classic.yaml"
TEST_DEFAULTS = {"CARDWATCH_PARTITIONS": "4", "CARDWATCH_SESSION_TIMEOUT_SECONDS": "6", "PYTHONPATH": str(ROOT)}


def wait_for(condition, seconds=60, what="the condition"):
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Worker:
    """`faust -A app worker`. As a context manager it starts, waits until it is ready, and is killed at the end."""

    def __init__(self, environ, directory, app="app", arguments=()):
        self.environ = TEST_DEFAULTS | environ
        self.directory, self.app, self.arguments = Path(directory), app, arguments
        self.datadir, self.log = self.directory / "data", self.directory / "worker.log"
        self.port = free_port()
        self.process = None

    def __enter__(self):
        return self.start().wait_until_ready()

    def __exit__(self, *error):
        self.process.kill()

    def start(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        faust = [sys.executable, "-m", "faust", "-A", self.app, "--datadir", self.datadir]
        command = [*faust, "worker", "--web-port", str(self.port), *self.arguments]
        self.process = Process("the worker", command, self.log, environ=self.environ)
        return self

    def wait_until_ready(self):
        self.process.wait_until(lambda: self.request("/readyz")[0] == 200, "become ready", 90)
        return self

    def request(self, path, body=None, headers=None):
        """Return the status, which is 0 when nothing listens, and the text."""
        sent = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", sent, headers or {})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""


class Follower:
    """Reads a topic from its start, as a read-committed consumer."""

    def __init__(self, broker, topic):
        self.topic, self.messages = topic, []
        self._latest = {}
        config = {"bootstrap.servers": broker, "log_level": 0, "topic.metadata.refresh.interval.ms": 1000}
        # Not with the consumer, which would remember that the topic was missing.
        admin = AdminClient(config)
        partitions = wait_for(lambda: admin.list_topics(topic, 30).topics[topic].partitions, what=topic)
        self._consumer = Consumer(config | {"group.id": "tests", "fetch.wait.max.ms": 100})
        self._consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._consumer.close()

    def read(self):
        """Return every message so far."""
        while messages := self._consumer.consume(10_000, 0.1):
            for message in messages:
                if not message.error():
                    self.messages.append(message)
                    self._latest[message.key()] = message.value()
        return self.messages

    def read_to_end(self):
        """Return every message that was committed before this call, however slow the broker is."""
        partitions = self._consumer.assignment()
        ranges = [self._consumer.get_watermark_offsets(partition, 30) for partition in partitions]

        def is_at_end():
            self.read()
            positions = self._consumer.position(partitions)
            return all(max(first, at.offset) >= end for at, (first, end) in zip(positions, ranges, strict=True))

        wait_for(is_at_end, what=f"the end of {self.topic}")
        return self.messages

    def alerts(self):
        """Return the topic as compaction would leave it, by card and transaction id."""
        self.read()
        alerts = [json.loads(value) for value in self._latest.values() if value is not None]
        return {(alert["card_id"], alert["txn_id"]): alert for alert in alerts}
