"""The engine against the naive model, under any order, duplication and batch split."""

import random

import pytest

from fraud.decoding.decoder import TRANSACTIONS
from tests.engine.driver import DAY, Database, Engine, classic
from tests.engine.model import final_verdicts

CARDS = ["card-1", "card-2", "card-3"]
PARTITIONS = 3


def random_history(rng, *, listings=True, steps=(0, 0, 1, 10, 30, 60, 200), ages=(0, 0, 0, 10, 60, 300, 900, -20)):
    """Times are whole tens of seconds more often than not, so that ties and window edges are common."""
    db, now, listed = Database(), 10_000, set()
    text_ids = rng.random() < 0.3

    def columns():
        return {
            "amount": rng.choice(["0.10", "700.00", "1999.90", "-50.00", None]),
            "merchant_id": rng.choice([*"abcdef", None]),
            "merchant_country": rng.choice(["US", "US", "US", "GB", None]),
            "status": rng.choice(["approved"] * 4 + ["declined"]),
        }

    for number in range(rng.randint(10, 70)):
        now += rng.choice(steps)
        card, roll = rng.choice(CARDS), rng.random()
        known = rng.choice(list(db.rows)) if db.rows else None
        if roll < 0.6 or known is None:
            id_ = f"t{number}" if text_ids else number * rng.choice([1, -1]) + 1000 * number
            op = "r" if number < 3 else "c"
            db.pay(id_, now - rng.choice(ages), card=card, commit=now, op=op, **columns())
        elif roll < 0.8:
            change = rng.choice([columns(), {"card_id": card}, {"txn_at": now - rng.choice(ages)}])
            db.update(known, now, **change)
        elif roll < 0.88 or not listings:
            db.delete(known, now)
        elif roll < 0.89:
            listed.clear()
            db.truncate_list(now)
        elif card in listed and rng.random() < 0.7:
            listed.remove(card)
            db.unlist(now, card)
        else:
            db.list(now, card, blocked_at=rng.choice([None, now, now - 100]), op="u" if card in listed else "c")
            listed.add(card)
    return db.events


def partitioned(events, rng):
    """Return the source partitions, each in commit order but with runs repeated, as after a connector's crash."""
    queues, homes = {}, {}
    for event in events:
        home = event.source, homes.setdefault((event.source, event.key), rng.randrange(PARTITIONS))
        queue = queues.setdefault(home, [])
        queue.append(event)
        if rng.random() < 0.1:
            queue += queue[-rng.randint(1, 8) :]
    return queues


def deliver(engine, queues, rng, forget=False):
    """Read the partitions unevenly, and score in batches of any size."""
    pending, batch_end = [], rng.choice([0.02, 0.3, 1])
    while queues:
        home = rng.choice(list(queues))
        for _ in range(min(len(queues[home]), rng.choice([1, 1, 3, 40]))):
            pending += engine.route(queues[home].pop(0), home)
            if rng.random() < batch_end:
                engine.score(pending)
                pending = []
        if not queues[home]:
            del queues[home]
        if forget and queues:
            engine.score(pending)
            pending = []
            engine.forget(min(event.commit for queue in queues.values() for event in queue))
    engine.score(pending)


def assert_matches(engine, expected):
    assert engine.verdicts.keys() == expected.keys()
    for key, fields in expected.items():
        assert {name: engine.verdicts[key][name] for name in fields} == fields, key


@pytest.mark.parametrize("open_for", [600, DAY])
@pytest.mark.parametrize("every_verdict", [True, False])
def test_any_interleaving_of_the_source_partitions_gives_the_result_of_commit_order(open_for, every_verdict):
    rules = classic(f"open_for: {open_for}s")
    for seed in range(150):
        rng = random.Random(seed)
        events, engine = random_history(rng), Engine(rules, every_verdict)

        deliver(engine, partitioned(events, rng), rng)

        expected = final_verdicts(events, open_for)
        assert_matches(engine, {key: v for key, v in expected.items() if every_verdict or v["fraud_score"] >= 70})
        assert engine.read(*events) == {}, "redelivery published something"


def test_even_the_versions_of_one_row_may_come_in_any_order():
    rules = classic()
    for seed in range(150):
        rng = random.Random(seed)
        events, engine = random_history(rng, listings=False), Engine(rules)
        shuffled = events + rng.choices(events, k=10)
        rng.shuffle(shuffled)

        deliver(engine, {0: shuffled}, rng)

        assert_matches(engine, final_verdicts(events, DAY))


def test_forgetting_behind_the_slowest_partition_changes_no_verdict():
    rules, pruned = classic("open_for: 600s"), 0
    for seed in range(150):
        rng = random.Random(seed)
        events = random_history(rng, steps=(0, 10, 60, 600, 3600), ages=(0, 0, 10, 60, 300, 600))
        # A row that changes long after it was forgotten cannot be told from one that was never seen.
        firsts = {}
        events = [e for e in events if e.source != TRANSACTIONS or e.commit - firsts.setdefault(e.key, e.commit) < 4000]
        engine = Engine(rules)

        deliver(engine, partitioned(events, rng), rng, forget=True)

        assert_matches(engine, final_verdicts(events, 600))
        pruned += engine.scorer.forgotten_us > 0
    assert pruned > 75
