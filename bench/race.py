"""Run contenders on the same Kafka topics, check their alerts, and print what each one costs.

    python -m bench.race throughput [--shape wide|dense] [--schemas] [--rows N] NAME=COMMAND...
    python -m bench.race latency [--rate PER_SECOND] NAME=COMMAND...

A contender is a shell command that runs until it is stopped. `running` sets the variables that it gets.
"""

import argparse
import asyncio
import json
import os
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import aiokafka
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from bench import workload
from tables.reader import Reader
from tests.cluster import wait_for

BROKER = os.environ.get("CARDWATCH_BROKER", "127.0.0.1:9092")
PARTITIONS = 4
admin = AdminClient({"bootstrap.servers": BROKER, "log_level": 0})


def create_topic(name: str, partitions: int = PARTITIONS) -> None:
    admin.create_topics([NewTopic(name, partitions, config={"retention.ms": "-1"})])[name].result()
    wait_for(lambda: _is_served(name, partitions), what=name)


def _is_served(topic: str, partitions: int) -> bool:
    try:
        # Listing it also renews the client's cache, which would go on saying that the topic is unknown.
        return topic in admin.list_topics(timeout=10).topics and _count(topic, partitions) >= 0
    except KafkaException:
        return False


def _count(topic: str, partitions: int) -> int:
    ends = admin.list_offsets({TopicPartition(topic, p): OffsetSpec.latest() for p in range(partitions)})
    return sum(end.result().offset for end in ends.values())


def new_producer(compression: str = "none") -> Producer:
    return Producer(
        {
            "bootstrap.servers": BROKER,
            "partitioner": "murmur2",
            "enable.idempotence": True,
            "compression.type": compression,
            "linger.ms": 1,
            "batch.size": 16384,
            "sticky.partitioning.linger.ms": 0,
            "log_level": 0,
        }
    )


def send(producer: Producer, topic: str, record: workload.Record) -> None:
    key, value, ms = record
    while True:
        try:
            return producer.produce(topic, value, key, timestamp=ms, headers=workload.HEADERS)
        except BufferError:
            producer.poll(0.05)


def load(
    topic: str, records: Iterable[workload.Record], count: int, partitions: int = PARTITIONS, compression: str = "none"
) -> str:
    """Fill a topic, unless an earlier run has."""
    if topic not in admin.list_topics(timeout=10).topics:
        create_topic(topic, partitions)
        producer = new_producer(compression)
        for record in islice(records, count):
            send(producer, topic, record)
        producer.flush()
    if (held := _count(topic, partitions)) != count:
        raise SystemExit(f"{topic} holds {held} records, not {count}: delete it")
    return topic


async def read_through(topic: str) -> None:
    """Bring a topic into the broker's page cache. Else whoever reads it first pays for the others."""
    reader = Reader({"bootstrap_servers": BROKER})
    await reader.start()
    for partition in admin.list_topics(timeout=10).topics[topic].partitions:
        tp, offset, at_end = aiokafka.TopicPartition(topic, partition), 0, False
        while not at_end:
            (fetched,) = await reader.fetch({tp: offset}, 8 << 20, 0)
            offset, at_end = fetched.records.next_offset, fetched.at_end
    await reader.close()


class Run:
    """A running contender and the alerts that it has published."""

    def __init__(self, process: psutil.Popen, alerts: str, log: Path) -> None:
        self.process, self.log, self.peak_rss = process, log, 0
        self.scores: dict[int, int] = {}
        self.first_seen: dict[int, float] = {}
        self.reader = Consumer({"bootstrap.servers": BROKER, "group.id": "race", "enable.auto.commit": False})
        self.reader.assign([TopicPartition(alerts, p, OFFSET_BEGINNING) for p in range(PARTITIONS)])

    def read_alerts(self, timeout: float) -> None:
        for message in self.reader.consume(10_000, timeout):
            txn_id = json.loads(message.key())["txn_id"]
            if message.value() is None:
                self.scores.pop(txn_id, None)
            else:
                self.scores[txn_id] = json.loads(message.value())["fraud_score"]
                self.first_seen.setdefault(txn_id, time.monotonic())

    def cpu_seconds(self) -> float:
        if self.process.poll() is not None:
            raise SystemExit(f"the contender exited; see {self.log}")
        rss, cpu = 0, 0.0
        for process in self.process, *self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # a child that has ended counts in its parent's times
                rss += process.memory_info().rss
                cpu += sum(process.cpu_times()[:4])
        self.peak_rss = max(self.peak_rss, rss)
        return cpu

    def finish(self, expected: dict[int, int], settle: float, patience: float = 90) -> float:
        """Wait for the expected alerts, or for their count to stop growing; then for the last checkpoint."""
        count, changed = 0, time.monotonic()
        while not expected.items() <= self.scores.items() and time.monotonic() - changed < patience:
            self.read_alerts(0.25)
            self.cpu_seconds()
            if len(self.scores) != count:
                count, changed = len(self.scores), time.monotonic()
        done = time.monotonic()
        while time.monotonic() - done < settle:
            self.read_alerts(0.25)
        return done


@contextmanager
def running(command: str, transactions: str, blacklist: str) -> Iterator[Run]:
    app_id = f"race-{uuid.uuid4().hex[:8]}"
    if transactions in admin.list_topics(timeout=10).topics:
        asyncio.run(read_through(transactions))
    create_topic(alerts := f"{app_id}.alerts")
    log = Path(tempfile.gettempdir(), f"{app_id}.log")
    with tempfile.TemporaryDirectory() as data, log.open("w") as output:
        env = os.environ | {
            "CARDWATCH_BROKER": BROKER,
            "CARDWATCH_APP_ID": app_id,
            "CARDWATCH_PARTITIONS": str(PARTITIONS),
            "CARDWATCH_TRANSACTIONS_TOPIC": transactions,
            "CARDWATCH_BLACKLIST_TOPIC": blacklist,
            "CARDWATCH_ALERTS_TOPIC": alerts,
            "DATA_DIR": data,
        }
        process = psutil.Popen(
            command, shell=True, env=env, stdout=output, stderr=subprocess.STDOUT, start_new_session=True
        )
        run = Run(process, alerts, log)
        try:
            yield run
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            run.reader.close()
            own = [topic for topic in admin.list_topics(timeout=10).topics if app_id in topic]
            for deletion in admin.delete_topics(own).values():
                deletion.result()


def mistakes(expected: dict[int, int], got: dict[int, int]) -> dict[str, int]:
    return {
        "missing": len(expected.keys() - got.keys()),
        "extra": len(got.keys() - expected.keys()),
        "wrong": sum(got[i] != expected[i] for i in expected.keys() & got.keys()),
    }


def throughput(args: argparse.Namespace) -> Iterator[dict[str, object]]:
    """Each contender runs on a sixth of the rows and on all; the difference leaves out start-up and most JIT."""
    txn, listed = workload.generate(workload.SHAPES[args.shape], args.rows, args.seed)
    expected = workload.expected_scores(txn, listed)
    name = f"{args.shape}-{args.rows}-{args.seed}-{'schemas' if args.schemas else 'plain'}"
    blacklist = load(f"{name}.blacklist", workload.blacklist_records(listed, args.schemas), len(listed), 1)
    sizes = args.rows // 6, args.rows
    topics = [load(f"{name}.{n}", workload.transaction_records(txn, args.schemas), n) for n in sizes]
    for contender, command in args.contenders:
        cpu, wall = [], []
        for size, topic in zip(sizes, topics, strict=True):
            with running(command, topic, blacklist) as run:
                started = time.monotonic()
                # An event-time engine holds back the newest rows until later ones come: the last 0.5% is not awaited.
                due = {i: score for i, score in expected.items() if i <= size * 0.995}
                wall.append(run.finish(due, args.settle) - started)
                cpu.append(run.cpu_seconds())
        rows = sizes[1] - sizes[0]
        got = {i: score for i, score in run.scores.items() if i <= args.rows * 0.995}
        yield {
            "name": contender,
            "workload": name,
            "per_cpu_second": round(rows / (cpu[1] - cpu[0])),
            "per_second": round(rows / (wall[1] - wall[0])),
            "cpu_seconds": [round(c, 1) for c in cpu],
            "peak_mb": run.peak_rss >> 20,
            "alerts": len(due),
            **mistakes(due, got),
        }


def latency(args: argparse.Namespace) -> Iterator[dict[str, object]]:
    """Time from when a transaction is due to be sent until a read-committed consumer has its alert."""
    warm_up, rows = args.rate * 20, args.rate * (20 + args.seconds + 5)
    shape = workload.Shape(2, 1)
    txn, listed = workload.generate(shape, rows, args.seed)
    expected = workload.expected_scores(txn, listed)
    records = list(workload.transaction_records(txn, args.schemas))
    for contender, command in args.contenders:
        name = f"live-{uuid.uuid4().hex[:8]}"
        blacklist = load(f"{name}.blacklist", workload.blacklist_records(listed, args.schemas), len(listed), 1)
        create_topic(name)
        with running(command, name, blacklist) as run:
            time.sleep(20)
            producer, started, sent = new_producer(), time.monotonic(), 0
            while sent < rows:
                due_now = min(rows, int((time.monotonic() - started) * args.rate))
                for record in records[sent:due_now]:
                    send(producer, name, record)
                sent = due_now
                run.read_alerts(0.001)
            producer.flush()
            due = {i: score for i, score in expected.items() if warm_up < i <= warm_up + args.rate * args.seconds}
            run.finish(due, 0, patience=15)
            delays = sorted(run.first_seen[i] - started - i / args.rate for i in due if i in run.first_seen)
            cpu = run.cpu_seconds()
        for deletion in admin.delete_topics([name, blacklist]).values():
            deletion.result()
        quantiles = {f"p{q}_ms": round(delays[len(delays) * q // 100] * 1000, 1) for q in (50, 99) if delays}
        yield {
            "name": contender,
            "rate": args.rate,
            **quantiles,
            "cpu_seconds": round(cpu, 1),
            "alerts": len(due),
            "missing": len(due) - len(delays),
        }


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["throughput", "latency"])
    parser.add_argument("contenders", nargs="+", type=lambda text: text.split("=", 1), metavar="NAME=COMMAND")
    parser.add_argument("--shape", choices=workload.SHAPES, default="wide")
    parser.add_argument("--schemas", action="store_true")
    parser.add_argument("--rows", type=int, default=1_800_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--settle", type=float, default=7, help="seconds left for the last checkpoint")
    parser.add_argument("--rate", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=20)
    return parser.parse_args(arguments)


def main() -> None:
    args = parse()
    for result in {"throughput": throughput, "latency": latency}[args.measure](args):
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
