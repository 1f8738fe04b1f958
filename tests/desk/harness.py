"""A real desk process between real Kafka and PostgreSQL, and small HTTP servers for it to call."""

import json
import os
import sys
import threading
import time
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import psycopg
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from app.sandbox import Process, free_port

CARDWATCH = [sys.executable, "-c", "from app.cli import main; main()"]
WEBHOOK_SECRET = "whsec_" + b64encode(bytes(range(32))).decode()
CARD_NUMBER = "4111111111111111"


def eventually(read, seconds=60):
    """Return the first true value of `read()`."""
    deadline = time.monotonic() + seconds
    while not (value := read()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.03)
    return value


def only_settings(environ):
    """Blank the developer's own settings, which may point at a real system."""
    return {name: "" for name in os.environ if name.startswith("CARDWATCH_")} | environ


def alert(card_id, txn_id, score=70, rules=("burst",), **fields):
    return {
        "txn_id": txn_id,
        "card_id": card_id,
        "merchant_id": "m-7",
        "merchant_country": "US",
        "amount": "899.00",
        "txn_at": "2026-03-01T10:00:41.120000Z",
        "fraud_score": score,
        "severity": "critical" if score >= 90 else "high",
        "is_blacklisted": False,
        "txn_count_1min": 6,
        "rules": [{"name": name, "points": 40, "details": "6 transactions in a minute"} for name in rules],
        **fields,
    }


class Endpoint(ThreadingHTTPServer):
    """Records each request, and answers what `answer` holds."""

    def __init__(self, status):
        super().__init__(("127.0.0.1", 0), Recorder)
        self.answer = status, {}
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        status, answer = self.server.answer
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body, status=status))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


class Desk:
    def __init__(self, broker, database_url, name, directory, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = directory / f"{name}.log"
        self.settings = {
            "broker": broker,
            "database_url": database_url,
            "app_id": name,
            "alerts_topic": f"{name}.alerts",
            "session_timeout_seconds": 6,
            "worker_url": f"http://127.0.0.1:{free_port()}",
            **settings,
        }
        self.topic = self.settings["alerts_topic"]
        self.producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True, "log_level": 0})
        self.admin = AdminClient({"bootstrap.servers": broker, "log_level": 0})
        self.ends = {}

    def create_topic(self):
        self.admin.create_topics([NewTopic(self.topic, 3)])[self.topic].result()
        return self

    def start(self):
        environ = only_settings({f"CARDWATCH_{name.upper()}": str(value) for name, value in self.settings.items()})
        self.process = Process("the desk", [*CARDWATCH, "desk", f"--port={self.port}"], self.log, environ=environ)
        self.process.wait_until(lambda: self.status("/healthz") == 200, "start")
        return self

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.process.kill()
        print(self.log.read_text())

    def produce(self, key, value, producer=None):
        def note_end(error, record):
            self.ends[record.partition()] = record.offset() + 1

        (producer or self.producer).produce(self.topic, value, key, on_delivery=note_end)

    def send(self, *records, producer=None):
        """Produce alerts, and a tombstone for each (card_id, txn_id)."""
        for record in records:
            card_id, txn_id = record if isinstance(record, tuple) else (record["card_id"], record["txn_id"])
            value = None if isinstance(record, tuple) else json.dumps(record)
            self.produce(json.dumps({"card_id": card_id, "txn_id": txn_id}), value, producer)
        assert (producer or self.producer).flush(30) == 0

    def file(self, *records):
        """Send, and wait until the desk has filed everything sent so far."""
        self.send(*records)
        query = "SELECT partition, next_offset FROM cardwatch.positions"
        self.process.wait_until(lambda: self.ends.items() <= dict(self.sql(query)).items(), "file the alerts", 60)

    def sql(self, query, *values):
        with psycopg.connect(self.settings["database_url"], autocommit=True) as connection:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else None

    def request(self, path, body=None, headers=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            text = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, text, headers or {})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def status(self, path):
        try:
            return self.request(path).status
        except OSError:
            return None

    def api(self, path, body=None, status=200, headers=None):
        response = self.request(f"/api{path}", body, headers)
        assert response.status == status, response.text
        return json.loads(response.text)

    def cases(self, card_id):
        return self.api("/search", {"card_id": card_id})["cases"]

    def case(self, card_id):
        """The file of the card's newest case."""
        return self.api(f"/cases/{self.cases(card_id)[0]['id']}")

    def act(self, card_id, action, status=200, **form):
        return self.api(f"/cases/{self.cases(card_id)[0]['id']}/{action}", form, status)

    def trail(self, card_id):
        return [(entry["actor"], entry["action"]) for entry in reversed(self.case(card_id)["audit"])]

    def is_blocked(self, card_id):
        return bool(self.sql("SELECT 1 FROM cardwatch.blocked_cards WHERE card_id = %s", card_id))
