"""Forgetting: a pass over a table partition that prunes each value and writes it whole to the changelog.

Once a pass is complete, the changelog from before it is not needed. So the same pass bounds memory, disk and
changelog, for idle keys too, and the changelog needs neither compaction nor a retention time.
"""

from tables.job import Job
from tables.replica import Replica

_STEP_KEYS = 2000  # a few milliseconds
_STEP_BYTES = 4 << 20


class Sweep:
    """Begin straight after a flush, so that the disk has every key that the changelog so far has."""

    def __init__(self, replica: Replica, job: Job) -> None:
        self._cache, self._job = replica.cache, job
        self.base_offset = replica.checkpoint_offset
        self.began_us = job.clock_us()
        self._next_key = b""
        self._puts = self._cache.puts

    def step(self) -> bool:
        """Do a little, and more when much was written since, so as to outrun new keys. Return True at the end."""
        cache = self._cache
        keys_left, byte_limit = max(_STEP_KEYS, 2 * (cache.puts - self._puts)), cache.splice_bytes + _STEP_BYTES
        for key, stored in cache.disk.scan(self._next_key):
            if not keys_left or cache.splice_bytes > byte_limit:
                self._next_key, self._puts = key, cache.puts
                return False
            keys_left -= 1
            value = cache.newest(key, stored)
            pruned = self._job.prune(key, value, self.began_us)
            if len(pruned) == len(value):
                cache.log(key, value, 0)
            else:
                cache.put(key, pruned, 0)
        return True
