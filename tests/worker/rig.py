"""Drives the worker of `faulty.py`: sets its traps, signals it, looks inside it and damages its disk."""

import json
import os
import shutil
import signal

import psutil
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from app.sandbox import SandboxError
from tests.cluster import CLASSIC_RULES, Worker, wait_for


class FaultyWorker(Worker):
    def __init__(self, environ, directory, **options):
        environ = {"CARDWATCH_RULES": str(CLASSIC_RULES), "FAULTY": json.dumps(options)} | environ
        super().__init__(environ, directory, app="tests.worker.faulty")
        self.directory.mkdir(parents=True, exist_ok=True)
        self._trap = self.directory / "trap.json"

    @property
    def running(self):
        return self.process is not None and self.process.running

    def set_trap(self, step, action, table="cards"):
        (self.directory / "hold").touch()
        draft = self._trap.with_suffix(".draft")
        draft.write_text(json.dumps({"step": step, "action": action, "table": table}))
        draft.rename(self._trap)
        return self

    def release(self):
        (self.directory / "hold").unlink()

    def is_trapped(self):
        return not self._trap.exists()

    def wait_until_trapped(self):
        wait_for(self.is_trapped, 120, f"the trap in {self.directory}")

    def wait_for_exit(self):
        """Return what became of the process, and the end of its log."""
        wait_for(lambda: not self.running, what="the worker to exit")
        try:
            self.process.check()
        except SandboxError as error:
            return str(error)
        finally:
            self.process.kill()

    def wait_for_log(self, text):
        self.process.wait_until(lambda: text in self.log.read_text(), f"log {text!r}", 60)

    def signal(self, number):
        os.kill(self.process.pid, number)

    def resume(self):
        # A SIGCONT that came before the worker's own SIGSTOP would leave it stopped for good.
        wait_for(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED, what="the pause")
        self.signal(signal.SIGCONT)

    def inspect(self, contents=False):
        status, text = self.request("/inspect?contents" if contents else "/inspect")
        return json.loads(text) if status == 200 else {"shards": {}, "failures": 0}

    def shards(self, contents=False):
        return self.inspect(contents)["shards"]

    def owned(self):
        return [name for name, shard in self.shards().items() if shard["owning"]]

    def wipe_disk(self):
        shutil.rmtree(self.datadir)

    def corrupt_disk(self, random):
        """Damage one file of each RocksDB."""
        for current in sorted(self.datadir.rglob("CURRENT")):
            tables = sorted(current.parent.glob("*.sst"))
            file = random.choice([current, *sorted(current.parent.glob("MANIFEST-*")), *tables, *tables])
            contents = file.read_bytes()
            place = random.randrange(len(contents) or 1)
            harm = random.choice(["overwrite", "overwrite", "cut", "delete"])
            if harm == "delete":
                file.unlink()
            else:
                rest = random.randbytes(16) + contents[place + 16 :] if harm == "overwrite" else b""
                file.write_bytes(contents[:place] + rest)


def share_everything(workers, partitions):
    """Say whether every table partition has one owner, and every worker has its share."""
    shares = [worker.owned() for worker in workers]
    owned = [name for share in shares for name in share]
    return all(shares) and len(owned) == len(set(owned)) == 2 * partitions


def refuse_produce(admin, topic, refuse=True):
    """Have the broker refuse whatever is produced to a topic. A transaction's marker is smaller, and still fits."""
    operation, value = (AlterConfigOpType.SET, "100") if refuse else (AlterConfigOpType.DELETE, None)
    entry = ConfigEntry("max.message.bytes", value, incremental_operation=operation)
    (done,) = admin.incremental_alter_configs([ConfigResource("topic", topic, incremental_configs=[entry])]).values()
    done.result(60)
