import json

from fraud.decoding.decoder import Decoder, Options
from fraud.lookups import Filter
from tests.engine.driver import HOUR, micros


def look_up(engine, now, card=b"card-1", **wanted):
    return json.loads(engine.lookups(now).card(card, Filter(**wanted)))


def propose(engine, now, event):
    (change,) = Decoder(0, Options()).decode(None, event.value, 0, [])
    return json.loads(engine.lookups(now).propose(change))


def test_features_are_those_of_the_present_and_transactions_keep_their_verdicts(db, engine):
    engine.read(db.pay(1, 0), db.pay(2, 100, "5.00"), db.update(2, 101, amount="7.00"), db.profile(0, "85.50"))

    card = look_up(engine, 130)

    assert (card["features"]["txn_count_1min"], card["features"]["total_amount_5min"]) == (1, "17.00")
    assert card["transactions"] == [engine.verdicts["card-1", 2], engine.verdicts["card-1", 1]]
    assert card["profile"]["avg_transaction"] == "85.50"
    assert look_up(engine, 2 * HOUR)["features"]["txn_count_1h"] == 0


def test_transactions_are_filtered_by_time_and_score(db, engine):
    engine.read(*[db.pay(id_, id_ * 100) for id_ in range(1, 6)], db.list(350))

    def ids(**wanted):
        return [verdict["txn_id"] for verdict in look_up(engine, 600, **wanted)["transactions"]]

    assert ids(since_us=micros(200), until_us=micros(400)) == [4, 3, 2]
    assert ids(min_score=70) == [5, 4]
    assert ids(limit=1) == [5]


def test_the_blacklist_status_is_the_present_one(db, engine):
    engine.read(db.list(0, reason="lost"))
    assert look_up(engine, 0)["blacklist_reason"] == "lost"

    engine.read(db.truncate_list(5))
    assert not look_up(engine, 0)["is_blacklisted"]


def test_a_proposal_gets_the_verdict_that_it_would_get_and_changes_nothing(db, engine):
    engine.read(*[db.pay(id_, id_, "400.00") for id_ in range(1, 6)])
    before, sixth = dict(engine.cards.values), db.pay(6, 6, "400.00")

    verdict = propose(engine, 5, sixth)

    assert engine.cards.values == before
    assert verdict["fraud_score"] == 70
    assert verdict == engine.read(sixth)[6]
    assert propose(engine, 6, sixth) == verdict, "once stored, it is not counted twice"


def test_a_proposal_with_debeziums_placeholder_has_a_null_there(db, engine):
    assert propose(engine, 0, db.pay(1, 0, merchant_id="__debezium_unavailable_value"))["merchant_id"] is None
