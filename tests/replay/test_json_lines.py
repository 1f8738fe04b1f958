"""Files of records: what is reported, what order counts, and that spilling to disk changes nothing."""

import json
import random

import pytest

from app.replay.ordering import Ordering
from app.replay.spill import BUCKETS
from app.rules_file import read_rules
from fraud.decoding.decoder import TRANSACTIONS, Decoder, Options
from fraud.router import Router
from fraud.scorer import Scorer
from fraud.store import Store
from tests.decoding.events import COMMIT_MS, as_bytes, envelope, payment


def lines(*records):
    return b"".join(as_bytes(record) + b"\n" for record in records)


def test_a_bad_line_is_reported_and_the_rest_are_scored(replay):
    content = b"\xef\xbb\xbf" + lines(envelope(after=payment(id=1)), b"\r", b"{oops", envelope(after=payment(id=2)))

    result = replay({"t.jsonl": content})

    assert (result.status, list(result.verdicts)) == (1, [1, 2])
    assert result.errors.startswith("t.jsonl, line 3: the record is not JSON")


def test_an_empty_file_is_not_taken_silently_for_one_with_no_fraud(replay):
    assert replay({"t.jsonl": b""}).errors == "The input holds no transactions.\n"


def test_a_wrong_setting_does_not_flood_the_terminal(replay):
    result = replay({"t.jsonl": lines(*[envelope(after=payment(amount="BOI="))] * 500)})

    assert len(result.errors.splitlines()) == 102
    assert "400 more: amount is" in result.errors


def test_only_alerts_are_printed_unless_all_are_asked_for(replay):
    burst = lines(*(payment(id=n, amount="500.00", txn_at=f"2026-03-01T10:00:0{n}Z") for n in range(7)))

    assert list(replay({"t.jsonl": burst}, every_verdict=False).verdicts) == [5, 6]


def test_records_with_no_time_are_committed_in_the_order_of_their_lines(replay):
    listing = {"card_id": "card-1", "reason": "lost", "blocked_at": "2026-03-02T00:00:00Z"}
    content = lines(
        payment(id=1),
        {"op": "c", "after": listing},
        payment(id=2),
        {"op": "d", "before": listing},
        payment(id=3),
        payment(id=3, amount="1.00"),
    )

    verdicts = replay({"t.jsonl": content}).verdicts

    assert [verdicts[id_]["is_blacklisted"] for id_ in (1, 2, 3)] == [False, True, False]
    assert verdicts[3]["amount"] == "1.00"


def test_offsets_order_flattened_records_of_one_millisecond(replay):
    records = [
        {"topic": "t", "offset": offset, "ts": COMMIT_MS, "payload": json.dumps(payment(amount=f"{offset}.00"))}
        for offset in (5, 6, 4)
    ]

    assert replay({"t.jsonl": lines(*records)}).verdicts[7]["amount"] == "6.00"


def test_another_table_is_passed_over_but_not_mistaken_for_no_fraud(replay):
    other = envelope(after={"id": 1, "name": "x"}, table="customers")

    mixed = replay({"t.jsonl": lines(other, envelope(after=payment(), table="payments"))})
    alone = replay({"t.jsonl": lines(other)})

    assert (mixed.status, list(mixed.verdicts), alone.status) == (0, [7], 1)
    assert "Passed over 1 changes to customers" in mixed.errors


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps([payment()]), "jq -c"),
        (json.dumps(payment(), indent=2), "jq -c"),
        (json.dumps(payment()).encode("utf-16"), "UTF-16"),
    ],
    ids=["array", "indented", "utf-16"],
)
def test_json_that_is_not_json_lines_is_named(replay, content, words):
    result = replay({"t.json": content})

    assert result.status == 1
    assert words in result.errors


def test_shuffled_changes_spilled_to_disk_give_what_commit_order_gives():
    rng, decoder, rules = random.Random(4), Decoder(TRANSACTIONS, Options()), read_rules(None)
    changes, alive = [], []
    for step in range(1500):
        op = rng.choice("cccud") if alive else "c"
        id_ = step * 77 if op == "c" else alive.pop(rng.randrange(len(alive)))
        alive += [id_] * (op != "d")
        row = payment(id=id_, card_id=f"card-{rng.randrange(150)}", txn_at=COMMIT_MS + rng.randrange(600_000))
        images = {"before": {"id": id_}} if op == "d" else {"after": row}
        value = as_bytes(envelope(op, **images, ts_ms=COMMIT_MS + step // 10, lsn=step + 1))
        changes += decoder.decode(None, value, 0, ())
    router = Router(Store())
    routed = [each for change in changes for each in router.route(change, rules)]
    expected = {verdict.value for verdict in Scorer(Store(), True).apply(routed, rules) if verdict.value}

    ordering = Ordering(rules, max_held_bytes=20_000)
    for change in rng.sample(changes, len(changes)):
        ordering.add(change, 0)
    for bucket in range(BUCKETS):
        ordering.route(bucket)
    scorer = Scorer(Store(), every_verdict=True)
    values = [verdict.value for bucket in range(BUCKETS) for verdict in ordering.score(bucket, scorer)]
    ordering.close()

    assert sorted(values) == sorted(expected)
    assert len(values) == len(alive)
