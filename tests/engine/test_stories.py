"""What a verdict means, one rule at a time."""

import json

import pytest

from fraud.rules.loading import parse
from tests.engine.driver import DAY, HOUR, Engine, classic, micros

BASELINE = """
features:
  recent: {agg: count, window: 1m}
rules:
  large: {when: amount > 3 * profile.avg_transaction, points: 70, details: large}
"""


def burst(db, at=0):
    return [db.pay(id_, at + id_, "400.00") for id_ in range(1, 7)]


def test_the_old_edge_is_inside_the_window(db, engine):
    #  0s ............ 60s . 60.000001s
    engine.read(db.pay(1, 0), db.pay(2, 60), db.pay(3, 60.000001))

    assert engine.column("txn_count_1min") == {1: 1, 2: 2, 3: 2}


def test_ten_payments_of_ten_cents_total_one(db, engine):
    engine.read(*[db.pay(id_, 0, "0.10") for id_ in range(10)])

    assert set(engine.column("total_amount_1min").values()) == {"1.00"}


def test_an_alert_is_withdrawn_when_a_delete_ends_the_burst(db):
    engine = Engine(every_verdict=False)
    assert list(engine.read(*burst(db))) == [6]

    assert engine.read(db.delete(1, 10)) == {6: None}
    assert engine.read(db.delete(6, 11)) == {}


def test_a_row_that_loses_its_card_leaves_the_windows(db, engine):
    engine.read(db.pay(1, 0), db.pay(2, 1), db.update(1, 2, card_id=None))

    assert engine.column("txn_count_1min") == {2: 1}


def test_a_closed_transaction_never_changes(db, engine):
    engine.read(*burst(db))

    later = DAY + 7
    assert engine.read(db.update(6, later, amount="1.00"), db.update(5, later, card_id="card-2")) == {}
    assert engine.read(db.delete(4, later), db.list(later, blocked_at=0)) == {}
    published = engine.read(db.pay(7, 3, commit=later))
    assert {id_: (v["late"], v["txn_count_1min"]) for id_, v in published.items()} == {7: (True, 4)}


def test_an_id_may_be_used_again_after_its_row_was_archived(db, engine):
    engine.read(db.pay(1, 0), db.delete(1, 2 * DAY))

    assert engine.read(db.pay(1, 2 * DAY + 1, "77.00"))[1]["amount"] == "77.00"
    assert engine.read(db.update(1, 2 * DAY + 2, amount="78.00"))[1]["total_amount_1min"] == "78.00"


def test_a_new_transaction_under_a_closed_ones_id_leaves_its_alert_alone(db):
    engine = Engine(every_verdict=False)
    engine.read(*burst(db), db.delete(6, 2 * DAY))

    assert engine.read(db.pay(6, 2 * DAY + 1)) == {}


def test_a_new_transaction_under_an_open_ones_id_is_not_marked_as_that_was(db, engine):
    engine.read(db.list(0), db.pay(1, 1), db.unlist(2))

    assert not engine.read(db.pay(1, 500))[1]["is_blacklisted"]


def test_a_flattened_row_that_does_not_name_its_operation_still_leaves_its_old_card(db, engine):
    def flattened(event, lsn):
        row = json.loads(event.value)["after"] | {"__lsn": lsn, "__source_ts_ms": micros(event.commit) // 1000}
        return event._replace(value=json.dumps(row).encode())

    engine.read(flattened(db.pay(1, 0), 10), flattened(db.update(1, 5, card_id="card-2"), 20))

    assert list(engine.verdicts) == [("card-2", 1)]


def test_a_row_that_a_second_snapshot_repeats_is_not_scored_again(db, engine):
    engine.read(db.pay(1, 0))
    engine.rules = classic("open_for: 25h")

    assert engine.read(db.pay(1, 0, commit=100, op="r")) == {}


def test_old_snapshot_rows_build_history_and_recent_ones_are_scored(db, engine):
    engine.read(db.pay(1, 0, commit=DAY + 30, op="r"), db.pay(2, 50, commit=DAY + 30, op="r"))

    assert engine.column("txn_count_1min") == {2: 2}


def test_a_streamed_change_that_follows_a_snapshot_wins_and_a_repeated_one_does_not(db, engine):
    insert, stale = db.pay(1, 0, "1.00"), db.update(1, 5, amount="2.00")
    during = db.update(1, 9, amount="3.00")
    engine.read(insert, stale, db.pay(1, 0, "2.00", commit=10, op="r"), during, stale)

    assert engine.column("amount") == {1: "3.00"}


def test_a_listing_that_a_snapshot_shows_early_counts_from_its_own_commit(db, engine):
    #  100s: the snapshot's stamp . 101s: a backdated payment . 102s: the listing, which the snapshot then reads
    engine.read(db.list(100, blocked_at=90, op="r"), db.pay(1, 0, commit=101), db.pay(2, 0, commit=103))
    engine.read(db.list(102, blocked_at=90))

    assert engine.column("is_blacklisted") == {1: False, 2: True}


def test_a_move_that_a_snapshot_shows_first_counts_from_its_own_commit(db, engine):
    engine.read(db.pay(1, 0, card="card-2"), db.list(99, blocked_at=90), db.pay(1, 0, commit=100, op="r"))
    engine.read(db.update(1, 98))

    assert engine.column("is_blacklisted") == {1: False}


def test_a_listing_reaches_thirty_seconds_back_from_blocked_at(db, engine):
    engine.read(db.pay(1, 69), db.pay(2, 70), db.list(500, blocked_at=100, reason=None))

    assert engine.column("is_blacklisted") == {1: False, 2: True}


@pytest.mark.parametrize("clear", ["unlist", "truncate_list"])
def test_clearing_a_card_clears_what_was_committed_later_even_if_it_was_read_first(db, engine, clear):
    listing, before, cleared, after = db.list(0), db.pay(1, 10), getattr(db, clear)(20), db.pay(2, 30)
    engine.read(listing, before, after)

    assert list(engine.read(cleared)) == [2]
    assert engine.column("is_blacklisted") == {1: True, 2: False}


def test_a_reason_that_the_database_left_out_is_the_previous_one(db, engine):
    engine.read(db.list(0, reason="lost"), db.list(1, reason="__debezium_unavailable_value", op="u"), db.pay(1, 2))

    assert engine.column("blacklist_reason") == {1: "lost"}


def test_a_left_out_text_that_no_longer_fits_is_null(db, engine):
    engine.read(db.pay(1, 0, merchant_id="m" * 40_000))
    engine.read(db.update(1, 1, merchant_id="__debezium_unavailable_value", status="s" * 40_000))

    assert engine.column("merchant_id") == {1: None}


def test_a_transaction_uses_the_profile_in_force_when_it_was_first_committed(db):
    engine = Engine(parse(BASELINE))
    early, snapshot = db.pay(1, 0, "100.00"), db.profile(10, "20.00", op="r")
    raised, late = db.profile(20, "50.00", op="u"), db.pay(2, 30, "100.00")

    engine.read(early, late)
    engine.read(snapshot)
    engine.read(raised, db.update(1, 40, amount="101.00"))

    assert engine.column("fraud_score") == {1: 70, 2: 0}


def test_new_rules_rescore_only_what_a_change_touches(db, engine):
    engine.read(db.pay(1, 0), db.pay(2, 2 * HOUR))
    engine.rules = classic("open_for: 25h")

    assert list(engine.read(db.update(1, 3 * HOUR, amount="5.00"), db.pay(3, 4 * HOUR))) == [1, 3]


def test_everything_but_a_standing_listing_is_forgotten_in_the_end(db, engine):
    events = [*burst(db), db.delete(1, 9), db.list(0, "card-2"), db.unlist(5, "card-2"), db.list(0, "card-3")]
    engine.read(*events)

    engine.forget(2 * DAY + HOUR)
    assert b"card-1" in engine.cards.values
    engine.forget(2 * DAY + HOUR + 10)
    assert (list(engine.cards.values), engine.index.values) == ([b"card-3"], {})
    assert engine.read(*events) == {}


def test_a_row_dated_in_the_future_outlasts_the_others(db, engine):
    engine.read(db.pay(1, 0), db.pay(2, 30 * DAY, commit=1))
    engine.forget(10 * DAY)

    assert engine.read(db.pay(3, 30 * DAY + 1))[3]["txn_count_1min"] == 2
