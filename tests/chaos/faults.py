"""The faults. Each starts from two settled workers, fails unless it takes effect, and leaves two workers up."""

import json
import os
import re
import shutil
import signal
import time
from functools import partial

from tests.chaos.run import PARTITIONS, PATIENCE_SECONDS
from tests.cluster import Follower, wait_for
from tests.worker.rig import refuse_produce

CHECKPOINT_STEPS = ["processed", "sent", "committing", "committed", "written", "flushed", "sweeping"]
DISKS = ["kept", "wiped", "stale", "corrupt"]
OUTAGE_SECONDS = 12  # longer than the workers' session, and than they wait for a transaction


def kill(run, step=None, table=None, disk=None):
    """SIGKILL a worker at a step or at any moment, do something to its disk, and start it again."""
    worker, disk = run.random.choice(run.up), disk or run.random.choice(DISKS)
    backup = worker.directory / "backup"
    if disk == "stale" and (not backup.exists() or run.random.random() < 0.5):
        shutil.rmtree(backup, ignore_errors=True)
        worker.signal(signal.SIGSTOP)
        shutil.copytree(worker.datadir, backup)
        worker.resume()
        time.sleep(1.5)
    if step == "restoring":
        run.stop(worker)
        worker.wipe_disk()
        run.start(worker.set_trap(step, "kill", table or _any_table(run)))
    elif step:
        worker.set_trap(step, "kill", table or _any_table(run))
    if step:
        worker.wait_until_trapped()
        assert "killed by signal 9" in worker.wait_for_exit()
    run.kill(worker)
    if disk in ("wiped", "stale"):
        worker.wipe_disk()
    if disk == "stale":
        shutil.copytree(backup, worker.datadir)
    if disk == "corrupt":
        worker.corrupt_disk(run.random)
    run.outcome.disks.append(disk)
    run.start(worker)


def kill_all(run):
    """With no standby left to take over, each partition is restored from a disk that was cut off mid-checkpoint."""
    workers = list(run.up)
    for worker in workers:
        worker.set_trap("sent", "kill")
    for worker in workers:
        worker.wait_until_trapped()
    run.kill_all()
    run.outcome.disks.append("kept")
    run.start(*workers)


def kill_alone(run):
    """Each partition then returns to the very disk that the kill cut off."""
    for other in run.up[1:]:
        run.stop(other)
    run.settle()
    kill_all(run)


def zombie(run, steps=(None,), table=None):
    """Pause a worker until the other owns everything and has moved on, and then let it carry on where it was."""
    sleeper, other = run.random.sample(run.up, 2)
    if step := run.random.choice(steps):
        sleeper.set_trap(step, "pause", table or _any_table(run)).wait_until_trapped()
    else:
        sleeper.signal(signal.SIGSTOP)
    run.settle([other])
    time.sleep(run.random.uniform(1, 4))  # sometimes past a trim of what the sleeper would read next
    sleeper.resume()
    time.sleep(0.5)


def scale(run):
    """Go to 1 worker, to 3 and to 1."""
    _hand_over(run, run.random.choice(run.up))
    run.start(*_spare(run))
    run.settle()
    for worker in run.random.sample(run.up, 2):
        _hand_over(run, worker)
    run.start(_spare(run)[0])


def rolling_restart(run):
    for worker in list(run.up):
        _hand_over(run, worker)
        run.start(worker)
        run.settle()


def promote_standby(run):
    lost, heir = run.random.sample(run.up, 2)
    wait_for(lambda: len(heir.shards()) == 2 * PARTITIONS, what="the standbys")
    run.kill(lost)
    run.settle()
    run.start(lost)


def rebalance_during_restore(run):
    """A worker with no disk takes over everything, and another joins while one of its restores is half done."""
    (newcomer,), (first, second) = _spare(run), run.up
    run.stop(first)
    run.stop(second)
    shutil.rmtree(newcomer.datadir, ignore_errors=True)
    run.start(newcomer.set_trap("restoring", "hold"))
    newcomer.wait_until_trapped()
    run.start(first)
    wait_for(first.owned, PATIENCE_SECONDS, "the rebalance")
    newcomer.release()


def exception(run):
    worker = run.random.choice(run.up)
    worker.set_trap("applied", "raise").wait_until_trapped()
    assert "exited with status 1" in worker.wait_for_exit()
    run.kill(worker)
    run.start(worker)


def kill_broker(run):
    run.stack.kafka.kill()
    run.stack.kafka.start()


def pause_broker(run):
    os.kill(run.stack.kafka.process.pid, signal.SIGSTOP)
    try:
        time.sleep(OUTAGE_SECONDS)
    finally:
        os.kill(run.stack.kafka.process.pid, signal.SIGCONT)


def refused_produce(run):
    name, before = run.source.name, _failures(run)
    changelogs = [f"{name}-cards-changelog", f"{name}-routes-changelog"]
    topic = run.random.choice([run.source.settings.alerts_topic, f"{name}.changes", *changelogs])
    refuse_produce(run.admin, topic)
    wait_for(lambda: _failures(run) > before + 2, PATIENCE_SECONDS, f"a produce to {topic} to fail")
    refuse_produce(run.admin, topic, refuse=False)


def full_disk(run):
    worker, before = run.random.choice(run.up), _failures(run)
    worker.set_trap(run.random.choice(["committed", "written"]), "fill_disk").wait_until_trapped()
    wait_for(lambda: _failures(run) > before, PATIENCE_SECONDS, "a write to fail")
    worker.wait_for_log("The disk has room")


def kill_connect(run):
    run.stack.connect.kill()
    run.stack.connect.start()
    run.stack.wait_until_streaming(run.source)


def second_snapshot(run):
    """Have Debezium read the tables again, while they are being written."""
    tables = ["public.card_blacklist", "public.transactions"]
    request = {"id": "again", "type": "execute-snapshot", "data": {"type": "blocking", "data-collections": tables}}
    with run.signals.open("a") as signals:
        print(json.dumps(request), file=signals)

    def is_streaming_again():
        # In a partition: the first snapshot, changes, the second snapshot, changes.
        values = [message.value() for message in source.read() if message.partition() == 0 and message.value()]
        return re.fullmatch("r+c+r+c+", "".join("r" if b'"op":"r"' in value else "c" for value in values))

    with Follower(run.source.broker, run.source.settings.transactions_topic) as source:
        wait_for(is_streaming_again, PATIENCE_SECONDS, "the second snapshot")


def _hand_over(run, worker):
    began = time.monotonic()
    run.up.remove(worker)
    worker.signal(signal.SIGTERM)
    run.settle()
    run.outcome.hand_overs_seconds.append(time.monotonic() - began)
    assert "exited with status 0" in worker.wait_for_exit()


def _any_table(run):
    return run.random.choice(["cards", "cards", "routes"])


def _spare(run):
    return [worker for worker in run.workers if worker not in run.up]


def _failures(run):
    return sum(worker.inspect()["failures"] for worker in run.up)


FAULTS = {
    "kill at a random moment": kill,
    **{f"kill at the step '{step}'": partial(kill, step=step) for step in ["restoring", *CHECKPOINT_STEPS]},
    "kill of every worker": kill_all,
    "zombie from a random moment": zombie,
    "zombie from inside a checkpoint": partial(zombie, steps=["processed", "sent", "committed"]),
    "scaling 1, 3, 1": scale,
    "rolling restart": rolling_restart,
    "standby promoted": promote_standby,
    "rebalance during a restore": rebalance_during_restore,
    "exception in an agent": exception,
    "broker killed": kill_broker,
    "broker silent for 12 s": pause_broker,
    "produce refused": refused_produce,
    "disk full": full_disk,
    "Connect killed": kill_connect,
    "second snapshot": second_snapshot,
}

# What each deliberate break is put through.
SABOTAGES = {
    "order": {f"kill of a lone worker ({number})": kill_alone for number in (1, 2)},
    "fencing": {f"zombie ({number})": partial(zombie, steps=["processed"], table="cards") for number in (1, 2)},
}
