"""The worker with traps in it: `faust -A tests.worker.faulty worker`. `rig.py` drives it.

A trap is a file in the worker's directory that names a step, a table and an action. It springs once, and is removed.

    assigning   the group has rebalanced
    fenced      the last owner is fenced, and nothing is restored yet
    restoring   part of the changelog is applied
    applied     a batch has changed the cards in memory, and the agent has not returned
    processed   a checkpoint is due, and its transaction has not begun
    sent        output and changelog are acknowledged, and the transaction is open
    committing  the commit is on its way
    committed   Kafka has the checkpoint, and the disk has not
    written     the disk's next file is written, and not yet part of the database
    flushed     the disk has the checkpoint
    sweeping    part of a sweep is committed

FAULTY holds JSON: `constants` to replace, `session_seconds`, `sweep_seconds`, `cache_bytes`, `fetch_bytes`, `sabotage`.
"""

import asyncio
import importlib
import json
import os
import resource
import secrets
import signal
from contextlib import suppress
from contextvars import ContextVar
from hashlib import sha256
from pathlib import Path
from time import monotonic

import rocksdict
from aiohttp import web
from aiokafka import AIOKafkaProducer
from aiokafka.cluster import ClusterMetadata

from agents.score import ScoreJob
from app.worker import app
from tables.owner import Owner
from tables.replica import Replica
from tables.shard import Shard
from tables.table import Table
from tables.transactions import Transactions

OPTIONS = json.loads(os.environ.get("FAULTY", "{}"))
TRAP = Path("trap.json")
HOLD = Path("hold")
FULL_SECONDS = 3

shard = ContextVar("shard")
has_changes = ContextVar("has_changes")


def note(event):
    """Write to the log past the worker's logging, which leaves out lines that repeat."""
    with suppress(OSError):
        os.write(2, f"{event}\n".encode())


def fill_disk():
    """Have the kernel refuse every write to a file for a while."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))

    def make_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        note("The disk has room")

    asyncio.get_running_loop().call_later(FULL_SECONDS, make_room)


def fail():
    card = "card-0"  # which the log must not repeat
    raise ValueError(card)


def cancel():
    raise asyncio.CancelledError


ACTIONS = {
    "cancel": cancel,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "pause": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "raise": fail,
    "fill_disk": fill_disk,
}


def trap():
    return json.loads(TRAP.read_text()) if TRAP.exists() else {}


def springs(step, table=None):
    """Return the action of the trap on this step, if there is one."""
    armed = trap()
    if (armed.get("step"), armed.get("table")) != (step, table or shard.get().table.name):
        return None
    TRAP.unlink()
    return armed["action"]


def reach(step, table=None):
    if action := springs(step, table):
        ACTIONS[action]()


async def reach_async(step):
    """Here a trap can also hold up the one partition until it is released, or until it is cancelled."""
    action = springs(step)
    if action == "hold":
        while HOLD.exists():
            await asyncio.sleep(0.05)
    elif action == "swallow_cancel":
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
    elif action:
        ACTIONS[action]()


def wraps(owner, name):
    """Replace an attribute by a function that takes the original first."""
    original = getattr(owner, name)
    return lambda wrapper: setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


@wraps(Shard, "_run")
async def _(run, self):
    shard.set(self)
    await run(self)


@wraps(Table, "assign")
async def _(assign, self, *partitions):
    reach("assigning", self.name)
    await assign(self, *partitions)


@wraps(Transactions, "fence")
async def _(fence, self):
    await fence(self)
    await reach_async("fenced")


@wraps(Shard, "_follow")
async def _(follow, self, *args):
    more = await follow(self, *args)
    if self.active and self.replica.restored_splices:
        await reach_async("restoring")
    return more


@wraps(ScoreJob, "apply")
def _(apply, self, changes):
    apply(self, changes)
    if changes:
        reach("applied", "cards")


@wraps(Owner, "checkpoint")
async def _(checkpoint, self):
    has_changes.set(self.replica.cache.splice_bytes > 0 and not self._sweep)
    if has_changes.get():
        await reach_async("processed")
        if OPTIONS.get("sabotage") == "order" and self.replica.checkpoint_offset >= 0:
            self.replica.flush(1 << 30)  # the disk before Kafka
    await checkpoint(self)
    if has_changes.get():
        reach("committed")
    if self._sweep:
        reach("sweeping")


@wraps(AIOKafkaProducer, "commit_transaction")
async def _(commit, self):
    if has_changes.get():
        reach("sent")
        if action := springs("committing"):
            asyncio.get_running_loop().call_later(0.001, ACTIONS[action])
    await commit(self)


@wraps(ClusterMetadata, "update_metadata")
def _(update, self, metadata):
    """As from a broker that is starting, the first answer to some of each partition's clients names no broker."""
    if (current := shard.get(None)) and not self.brokers():
        current.clients = vars(current).get("clients", 0) + 1
        if current.clients in OPTIONS.get("brokerless_clients", ()):
            metadata.brokers = []
    update(self, metadata)


@wraps(rocksdict, "IngestExternalFileOptions")
def _(options):
    reach("written")
    return options()


@wraps(Replica, "flush")
def _(flush, self, budget_bytes):
    if self.cache.size_bytes > budget_bytes:
        note("Evicting")
    flush(self, budget_bytes)
    reach("flushed")


@wraps(Owner, "_sweep_is_due")
def _(is_due, self):
    swept_at = vars(self).setdefault("swept_at", monotonic())
    # Rarer on later partitions, where a disk is then seldom older than the changelog.
    period = OPTIONS.get("sweep_seconds", float("inf")) * (1 + 2 * self.replica.changelog.partition)
    if is_due(self) or monotonic() - swept_at > period or trap().get("step") == "sweeping":
        self.swept_at = monotonic()
        note("Sweeping")
        return True
    return False


@wraps(Table, "budget_bytes")
def _(budget_bytes, self):
    return OPTIONS.get("cache_bytes") or budget_bytes(self)


@wraps(Table, "fetch_bytes")
def _(fetch_bytes, self):
    return OPTIONS.get("fetch_bytes") or fetch_bytes(self)


if OPTIONS.get("sabotage") == "fencing":

    @wraps(AIOKafkaProducer, "__init__")
    def _(init, self, **options):
        if "transactional_id" in options:
            options["transactional_id"] += secrets.token_hex(4)
        init(self, **options)


for name, value in OPTIONS.get("constants", {}).items():
    module, constant = name.rsplit(".", 1)
    assert hasattr(importlib.import_module(module), constant), name
    setattr(importlib.import_module(module), constant, value)

# Below the least that the settings allow, so that a killed worker is missed sooner.
app.conf.broker_session_timeout = OPTIONS.get("session_seconds", 3)


def describe(shard, with_contents):
    facts = {"active": shard.active, "owning": shard.owner is not None}
    if owner := shard.owner:
        facts |= {"clock_us": int(owner.job.clock_us()), "sweeping": owner._sweep is not None}
    if replica := shard.replica:
        facts |= {"offsets": replica.checkpoint.offsets, "base_offset": replica.checkpoint.base_offset}
        facts |= {"swept_us": replica.checkpoint.swept_us, "restored_splices": replica.restored_splices}
        if with_contents:
            values = [(key, value) for key in sorted(replica.cache.all_keys()) if (value := replica.cache.peek(key))]
            facts |= {"keys": len(values), "bytes": sum(len(value) for _, value in values)}
            facts |= {"digest": sha256(repr(values).encode()).hexdigest()}
            facts |= {"disk_bytes": sum(len(value) for _, value in replica.cache.disk.scan())}
            facts |= {"file_bytes": replica.cache.disk.size_bytes()}
    return facts


async def inspect(request):
    shards = {shard.name: describe(shard, "contents" in request.query) for shard in app.tables.shards()}
    return web.json_response({"shards": shards, "failures": sum(table.failures for table in app.tables.all())})


app.http.add_routes([web.get("/inspect", inspect)])
