"""How long the routers wait between fetches of live traffic.

Each round of fetching, forwarding and scoring has a fixed cost. So the busier a worker is, the more a round should
bring, which also leaves the worker free for lookups.
"""

from time import monotonic

LEAST_SECONDS = 0.003
MOST_SECONDS = 0.020
MOST_FROM_RATE = 10_000  # changes a second


class Pace:
    def __init__(self) -> None:
        self.linger_seconds = LEAST_SECONDS
        self._changes, self._since = 0, monotonic()

    def count(self, changes: int) -> None:
        self._changes += changes
        if (seconds := monotonic() - self._since) >= 1:
            share = min(1.0, self._changes / seconds / MOST_FROM_RATE)
            self.linger_seconds = max(LEAST_SECONDS, share * MOST_SECONDS)
            self._changes, self._since = 0, monotonic()
