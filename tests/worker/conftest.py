import pytest

from tests.worker.feed import Feed
from tests.worker.rig import FaultyWorker

PROMPT = {"tables.replica.FLUSH_SECONDS": 0.2, "tables.owner.CHECKPOINT_SECONDS": 0.2}


@pytest.fixture
def feed(kafka, unique_name):
    feed = Feed(kafka.address, unique_name)
    return feed.create(feed.transactions)


@pytest.fixture
def new_worker(tmp_path):
    """Return a function that makes a worker, not yet started, which is killed when the test ends."""
    workers = []

    def create(environ, constants=None, **options):
        options = {"session_seconds": 2, "constants": PROMPT | (constants or {})} | options
        workers.append(FaultyWorker(environ, tmp_path / f"worker-{len(workers)}", **options))
        return workers[-1]

    yield create
    for worker in workers:
        if worker.process:
            worker.process.kill()
            print(worker.log.read_text())
    assert not [worker.log for worker in workers if worker.process and "card-" in worker.log.read_text()]


@pytest.fixture
def worker(new_worker, feed):
    return new_worker(feed.environ)
