"""Times the rules engine alone: an ordinary card with a month of history, and a runaway one.

    python bench/rules.py

Each figure includes one call from Python, which the compiled scorer does not pay.
"""

import random
import time
from collections.abc import Callable

from fraud import rows
from fraud.history import History, Subject
from fraud.rules.loading import PACKAGED, packaged, parse
from fraud.rules.ruleset import RuleSet

DAY_US = 86_400_000_000


def history(rng: random.Random, count: int, span_us: int, extras: list[bytes | None]) -> History:
    stored = []
    for number, at_us in enumerate(sorted(20_000 * DAY_US + rng.randrange(span_us) for _ in range(count))):
        amount = round(rng.lognormvariate(8, 1)) * 10_000
        merchant = b"m-%d" % rng.randrange(count // 3)
        texts = [None, b"declined" if rng.random() < 0.04 else b"approved", b"US", merchant, *extras]
        stored.append(rows.encode(rows.TRANSACTION, 0, at_us, amount, number, at_us, 0, texts))
    return History(b"card", b"".join(stored))


def seconds(work: Callable[[Subject], object], rules: RuleSet, places: list[tuple[History, int]]) -> float:
    subjects = [Subject(card, index, rules.open_for_us, rules.retention_us) for card, index in places]
    began = time.process_time()
    for subject in subjects:
        work(subject)
    return time.process_time() - began


def main() -> None:
    rng = random.Random(1)
    located: list[bytes | None] = [
        b"currency",
        b"EUR",
        b"channel",
        b"pos",
        b"latitude",
        b"40.7",
        b"longitude",
        b"-74.0",
    ]
    for label, extras in ("plain rows", []), ("with currency and coordinates", located):
        latest = [(history(rng, 90, 30 * DAY_US, extras), 89) for _ in range(500)] * 20
        runaway = history(rng, 50_000, DAY_US // 24, extras)
        every = [(runaway, index) for index in range(50_000)]
        for name in PACKAGED:
            rules = parse(packaged(name))
            score, describe = (
                seconds(work, rules, latest) / len(latest) * 1e6 for work in (rules.score, rules.describe)
            )
            print(
                f"{name}, {label}: score {score:.2f} us, describe {describe:.1f} us, "
                f"50,000 verdicts of one card {seconds(rules.describe, rules, every):.1f} s"
            )


if __name__ == "__main__":
    main()
