import random

import pytest

from tables.cache import PIECE_BYTES, Cache
from tables.disk import Disk


@pytest.fixture
def new_cache(tmp_path):
    caches = []

    def create(name):
        caches.append(Cache(Disk(tmp_path / name)))
        caches[-1].warm(1 << 20)
        return caches[-1]

    yield create
    for cache in caches:
        cache.disk.close()


@pytest.mark.parametrize("budget_bytes", [20_000, 1 << 30])
def test_the_cache_its_disk_and_a_follower_of_its_splices_all_equal_a_dict(new_cache, budget_bytes):
    rng, model = random.Random(1), {}
    cache, follower = new_cache("owner"), new_cache("follower")
    keys = [b"", "é".encode(), *(b"card-%d" % number for number in range(1500))]
    for _ in range(20):
        batch = rng.sample(keys, 300)
        cache.prefetch(batch)
        for key in batch:
            assert cache.get(key) == model.get(key, b"")
            kept = rng.randint(0, len(model.get(key, b"")))
            model[key] = b"" if rng.random() < 0.3 else model.get(key, b"")[:kept] + rng.randbytes(20)
            cache.put(key, model[key], kept if model[key] else 0)
        for record in cache.take_splices():
            follower.apply_splices(record)
        for each in cache, follower:
            each.flush(b"bookmark", budget_bytes)
            assert each.size_bytes <= budget_bytes

    held = {key: value for key, value in model.items() if value}
    assert dict(cache.disk.scan()) == dict(follower.disk.scan()) == held
    assert {key: cache.peek(key) for key in cache.all_keys()} == held


def test_a_value_of_any_size_crosses_the_changelog_in_records_that_kafka_takes(new_cache):
    cache, follower, value = new_cache("owner"), new_cache("follower"), random.Random(1).randbytes(8 * PIECE_BYTES)

    cache.put(b"small", value[: PIECE_BYTES - 100], 0)
    cache.put(b"card", value, 0)

    for record in cache.take_splices():
        assert len(record) < 1_000_000
        follower.apply_splices(record)
    assert follower.get(b"card") == value
