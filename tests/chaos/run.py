"""One seed's run: a database under load, the workers that score it, and the verdict on what they published."""

import json
import re
import shutil
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from random import Random

from confluent_kafka.admin import AdminClient

from tests.cluster import Follower, wait_for
from tests.worker.rig import FaultyWorker, share_everything
from tests.worker.traffic import Traffic, alerts_among, ask_oracle, compare, repeats

PARTITIONS = 3
TICK_SECONDS, STATEMENTS_PER_TICK = 0.1, 10
# When a fault lasts longer, the load falls to a trickle. A busy machine would otherwise never see the end of it.
FULL_LOAD_SECONDS, TRICKLE_TICK_SECONDS = 5, 1.0
PATIENCE_SECONDS = 300
# Small and frequent, so that sweeps, trims, flushes, evictions and restores of many fetches all meet the faults.
CHURN = {
    "sweep_seconds": 3,
    "cache_bytes": 48_000,
    "fetch_bytes": 256_000,
    "constants": {
        "tables.sweep._STEP_KEYS": 10,
        "tables.owner.TRIM_SECONDS": 3,
        "tables.replica.FLUSH_SECONDS": 1,
        "tables.transactions.TIMEOUT_SECONDS": 10,
    },
}


@dataclass
class Outcome:
    seed: int
    faults: list = field(default_factory=list)
    disks: list = field(default_factory=list)  # what each kill left of the worker's disk
    hand_overs_seconds: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    mistakes: dict = field(default_factory=dict)  # lists of examples, by kind; all are empty after a good run


class Run:
    def __init__(self, stack, seed, directory, sabotage=None):
        self.stack, self.random, self.outcome = stack, Random(seed), Outcome(seed)
        self.signals = directory / "signals.json"
        self.source = stack.create_source(f"chaos_{seed}_{uuid.uuid4().hex[:8]}")
        self.admin = AdminClient({"bootstrap.servers": self.source.broker, "log_level": 0})
        self.verdicts_topic = f"{self.source.name}.verdicts"
        environ = self.source.environ | {"CARDWATCH_VERDICTS_TOPIC": self.verdicts_topic}
        environ |= {"CARDWATCH_PARTITIONS": str(PARTITIONS)}
        self.workers = [FaultyWorker(environ, directory / name, sabotage=sabotage, **CHURN) for name in "abc"]
        self.up = []  # the workers that should be running
        self.fault_began = 0
        self._exits = []
        self._load_ends = threading.Event()
        self._closing = ExitStack()

    def __enter__(self):
        with ExitStack() as closing:
            self._database = closing.enter_context(self.source.connect())
            self._traffic = Traffic(self._database, Random(self.outcome.seed))
            self._traffic.write(1000)  # these arrive as a snapshot
            self.signals.touch()
            signals = {"signal.enabled.channels": "file", "signal.file": str(self.signals)}
            self.stack.capture(self.source, signals | {"signal.poll.interval.ms": "200"})
            closing.callback(self.stack.connect.unregister, self.source.name)
            closing.callback(self.kill_all)
            self._load = threading.Thread(target=self._write)
            self._load.start()
            closing.callback(self._end_load)
            self.start(*self.workers[:2])
            self.settle()
            self._closing = closing.pop_all()
        return self

    def __exit__(self, *error):
        self._closing.close()

    def start(self, *workers):
        self.up += [worker.start() for worker in workers]

    def stop(self, worker):
        self.up.remove(worker)
        worker.process.stop()

    def kill(self, worker):
        self.up.remove(worker)
        worker.process.kill()

    def kill_all(self):
        for worker in list(self.up):
            self.kill(worker)

    def settle(self, workers=None):
        """Wait until the workers share all partitions. One that has exited is a mistake, and is started again."""

        def is_settled():
            for worker in self.up:
                if not worker.running:
                    self._exits.append(worker.wait_for_exit())
                    worker.start()
            return share_everything(workers or self.up, PARTITIONS)

        wait_for(is_settled, PATIENCE_SECONDS, "the workers to share the partitions")

    def judge(self, patience_seconds):
        """Probe each card as the workers hold it, and again as the changelog does. Compare all with the oracle."""
        assert self._load.is_alive(), "the load ended early"
        self._end_load()
        broker, counts = self.source.broker, self.outcome.counts
        with Follower(broker, self.verdicts_topic) as verdicts:
            self._probe(verdicts, patience_seconds)
            for worker in list(self.up):
                self.stop(worker)
            shutil.rmtree(self.workers[2].datadir, ignore_errors=True)
            self.start(self.workers[2])
            self._probe(verdicts, patience_seconds)
            expected = ask_oracle(self._database)
            with Follower(broker, self.source.settings.alerts_topic) as alerts:
                topics = {"alerts": (alerts, alerts_among(expected)), "verdicts": (verdicts, expected)}
                with suppress(AssertionError):
                    pairs = topics.values()
                    wait_for(lambda: not any(compare(t.alerts(), rows) for t, rows in pairs), patience_seconds / 5)
                for name, (topic, rows) in topics.items():
                    mistakes = vars(compare(topic.alerts(), rows)) | {"repeated": repeats(topic.messages)}
                    self.outcome.mistakes |= {f"{kind} {name}": examples for kind, examples in mistakes.items()}
                    counts[name] = len(rows)
        logs = "\n".join(worker.log.read_text(errors="replace") for worker in self.workers)
        self.outcome.mistakes |= {"card ids in logs": re.findall(r".*card-\d.*", logs), "unasked exits": self._exits}
        counts.update(sweeps=logs.count("Sweeping"), evictions=logs.count("Evicting"))
        counts["changes that Debezium repeated"] = self._count_redeliveries()
        return self.outcome

    def _probe(self, verdicts, patience_seconds):
        self.settle()
        probes = self._traffic.probe()
        with suppress(AssertionError):  # a probe with no verdict is counted as missing
            wait_for(lambda: probes <= verdicts.alerts().keys(), patience_seconds)

    def _count_redeliveries(self):
        with Follower(self.source.broker, self.source.settings.transactions_topic) as source:
            changes = (json.loads(message.value())["payload"] for message in source.read() if message.value())
            positions = [change["source"]["lsn"] for change in changes if change["op"] != "r"]
        return len(positions) - len(set(positions))

    def _write(self):
        while not self._load_ends.wait(self._tick_seconds()):
            self._traffic.write(STATEMENTS_PER_TICK)

    def _tick_seconds(self):
        return TICK_SECONDS if time.monotonic() - self.fault_began < FULL_LOAD_SECONDS else TRICKLE_TICK_SECONDS

    def _end_load(self):
        self._load_ends.set()
        self._load.join()


def run_seed(stack, seed, faults, directory, sabotage=None, report=lambda line: None):
    """Inject the faults, which are functions of a run by name, in the seed's order. Return the outcome."""
    directory.mkdir(parents=True)
    with Run(stack, seed, directory, sabotage) as run:
        for name in run.random.sample(sorted(faults), len(faults)):
            began = run.fault_began = time.monotonic()
            time.sleep(run.random.uniform(0, 0.5))
            faults[name](run)
            run.settle()
            run.outcome.faults.append(name)
            report(f"seed {seed}: {name} ({time.monotonic() - began:.1f} s)")
        return run.judge(45 if sabotage else PATIENCE_SECONDS)
