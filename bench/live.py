"""A worker with default settings on live traffic: its start, its CPU, its lookups, and the delay from a commit."""

import http.client
import json
import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from threading import Event, Thread

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from app.sandbox import Sandbox
from bench import race, workload
from bench.contenders import Table, deployment, quantiles
from tests.cluster import CLASSIC_RULES, Worker

SECONDS = 20
WARM_UP_SECONDS = 10


def measure_live(rows: int, seed: int) -> Table:
    yield "Work", "Result"
    with deployment() as (environ, directory):
        started = time.monotonic()
        with Worker(environ, directory) as worker:
            yield "a new deployment's start to ready", f"{time.monotonic() - started:.1f} s"
            yield "idle", _cpu_share(worker)
            with _traffic(environ, 200, seed):
                yield "at 200 a second", _cpu_share(worker)
    with deployment() as (environ, directory), Worker(environ, directory) as worker:
        with _traffic(environ, 10_000, seed) as cards:
            yield "at 10,000 a second", _cpu_share(worker, SECONDS // 2)
            yield "a lookup meanwhile, p50 / p99", _look_up(worker, cards, seed)
        time.sleep(3)
        yield "a lookup when idle, p50 / p99", _look_up(worker, cards, seed)
    yield "PostgreSQL commit to alert at 1,000 a second, p50 / p99", _from_commit(1000)


def _cpu_share(worker: Worker, seconds: int = SECONDS) -> str:
    process = psutil.Process(worker.process.pid)
    time.sleep(2)
    process.cpu_percent()
    time.sleep(seconds)
    return f"{process.cpu_percent():.1f}% of a core"


@contextmanager
def _traffic(environ: dict[str, str], rate: int, seed: int) -> Iterator[list[str]]:
    """Send from another process, which keeps this one's timings clean. Yield the cards of the first seconds."""
    txn, _ = workload.generate(workload.Shape(2, 1), rate * 2 * SECONDS, seed)
    spawning = multiprocessing.get_context("spawn")
    began = spawning.Event()
    sender = spawning.Process(target=_send, args=(environ["CARDWATCH_TRANSACTIONS_TOPIC"], txn, rate, began))
    sender.start()
    try:
        began.wait()
        yield txn["card_id"][: rate * 5].to_pylist()
        assert sender.is_alive(), "the traffic ended before the measurement"
    finally:
        sender.kill()


def _send(topic: str, txn, rate: int, began) -> None:
    records, producer = list(workload.transaction_records(txn, False)), race.new_producer()
    began.set()
    for record, _ in zip(records, _paced(rate), strict=False):
        race.send(producer, topic, record)


def _paced(rate: int) -> Iterator[int]:
    started, count = time.monotonic(), 0
    while True:
        if (early := started + count / rate - time.monotonic()) > 0:
            time.sleep(max(early, 0.001))
        yield count
        count += 1


def _look_up(worker: Worker, cards: list[str], seed: int) -> str:
    """Ask 200 times a second. Each delay counts from when its request was due, so a stall counts in full."""
    connection, rng, delays = http.client.HTTPConnection("127.0.0.1", worker.port), random.Random(seed), []
    due = time.monotonic()
    for _ in range(3000):
        due += 0.005
        if (early := due - time.monotonic()) > 0:
            time.sleep(early)
        asked = time.monotonic() if early > 0 else due
        connection.request("GET", f"/cards/{rng.choice(cards)}")
        answer = connection.getresponse().read()
        delays.append(time.monotonic() - asked)
        assert json.loads(answer)["transactions"]
    return quantiles(delays)


def _from_commit(rate: int) -> str:
    """Commit rows one by one, every fiftieth on a listed card, and time from before the INSERT to its alert."""
    insert = "INSERT INTO transactions (id, card_id, amount, status) VALUES (%s, %s, 10, 'approved')"
    sent, seen, done = {}, {}, Event()
    with Sandbox() as sandbox, TemporaryDirectory() as directory:
        source = sandbox.add_source()
        database = source.connect()
        database.execute("INSERT INTO card_blacklist (card_id) SELECT 'listed-' || n FROM generate_series(0, 999) n")
        database.execute(insert, (-1, "first"))
        environ = source.environ | {"CARDWATCH_RULES": str(CLASSIC_RULES), "CARDWATCH_PARTITIONS": ""}
        with Worker(environ, directory):
            reader = Thread(target=_note_arrivals, args=(source, seen, done))
            reader.start()
            for id_, _ in zip(range(rate * (2 * WARM_UP_SECONDS + SECONDS)), _paced(rate), strict=False):
                if id_ % 50 == 0 and id_ >= rate * 2 * WARM_UP_SECONDS:
                    sent[id_] = time.monotonic()
                database.execute(insert, (id_, f"card-{id_}" if id_ % 50 else f"listed-{id_ // 50 % 1000}"))
            time.sleep(3)
            done.set()
            reader.join()
    achieved = (max(sent) - min(sent)) / (max(sent.values()) - min(sent.values()))
    return f"{quantiles([seen[id_] - at for id_, at in sent.items()])} ({achieved:,.0f} commits a second)"


def _note_arrivals(source, seen: dict[int, float], done: Event) -> None:
    topic = source.settings.alerts_topic
    consumer = Consumer({"bootstrap.servers": source.broker, "group.id": "bench"})
    partitions = consumer.list_topics(topic, 10).topics[topic].partitions
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions])
    while not done.is_set():
        if message := consumer.poll(0.1):
            seen.setdefault(json.loads(message.key())["txn_id"], time.monotonic())
    consumer.close()
