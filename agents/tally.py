"""What the agents have done since the worker started, added up once a batch, for the metrics to read."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

LATENCY_BOUNDS_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0)


@dataclass
class Tally:
    records: Counter[tuple[int, str]] = field(default_factory=Counter)  # by source and outcome
    dead_letters: Counter[str] = field(default_factory=Counter)  # by reason
    last_commit_seconds: dict[int, float] = field(default_factory=dict)  # by source
    scores: Counter[int] = field(default_factory=Counter)
    hits: Counter[str] = field(default_factory=Counter)  # by rule
    late: int = 0
    unknown_currencies: int = 0
    alerts: Counter[str] = field(default_factory=Counter)  # by severity
    withdrawals: int = 0
    latencies: Counter[int] = field(default_factory=Counter)  # by index in LATENCY_BOUNDS_SECONDS
    latency_sum_seconds: float = 0.0
    checkpoints: Counter[str] = field(default_factory=Counter)  # by table

    def add_latency(self, seconds: float) -> None:
        self.latencies[bisect_left(LATENCY_BOUNDS_SECONDS, seconds)] += 1
        self.latency_sum_seconds += max(0.0, seconds)
