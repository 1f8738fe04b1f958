import csv
from collections import Counter
from datetime import UTC, datetime, timedelta
from statistics import mean, median

import orjson
import psycopg
import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer

from app.commands.simulate import command
from app.sandbox import Source
from app.simulation.attacks import ATTACKS
from app.simulation.rows import Listing, Profile, Transaction
from app.simulation.traffic import Plan, Traffic

START = datetime(2026, 3, 1, tzinfo=UTC)
SMALL = ["--cards=50", "--days=5", "--start=2026-03-01", "--attack-share=0.03"]


def simulate(*arguments, env=None):
    return CliRunner().invoke(command, [str(argument) for argument in arguments], env=env, catch_exceptions=False)


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def month():
    return list(Traffic(Plan(1, 200, 400 / 86_400, 0.004, START, START + timedelta(days=30))))


@pytest.fixture(scope="module")
def honest(month):
    return [row for row in month if isinstance(row, Transaction) and row.attack is None]


def test_rows_come_in_time_order_with_every_attack_among_them(month):
    assert [row.at for row in month] == sorted(row.at for row in month)
    assert {row.attack for row in month if isinstance(row, Transaction)} == {None, *(a.__name__ for a in ATTACKS)}


def test_honest_spending_is_skewed_and_has_declines_refunds_subscriptions_and_holidays(month, honest):
    homes = {row.card_id: row.home_country for row in month if isinstance(row, Profile)}
    amounts = [float(row.amount) for row in honest if row.amount > 0]
    abroad = [row for row in honest if row.channel == "in_store" and row.merchant_country != homes[row.card_id]]

    assert mean(amounts) > 1.4 * median(amounts)
    assert 0.01 < mean(row.status == "declined" for row in honest) < 0.03
    assert 0.005 < mean(row.amount < 0 for row in honest) < 0.03
    assert 0.005 < mean(row.merchant_category == "subscription" for row in honest) < 0.03
    assert 0.005 < len(abroad) / len(honest) < 0.1


def test_honest_cardholders_take_a_day_to_change_country(honest):
    last, gaps = {}, []
    for row in honest:
        if row.channel == "in_store":
            before = last.get(row.card_id, row)
            if before.merchant_country != row.merchant_country:
                gaps.append(row.at - before.at)
            last[row.card_id] = row

    assert min(gaps) > timedelta(hours=23)


def test_nothing_honest_is_paid_on_a_listed_card(month, honest):
    listed_at = {row.card_id: row.at for row in month if isinstance(row, Listing)}

    assert listed_at
    assert [row for row in honest if row.at > listed_at.get(row.card_id, row.at)] == []


def test_a_seed_gives_the_same_bytes_and_another_seed_does_not():
    first, again, other = (simulate("-", *SMALL, f"--seed={seed}").stdout for seed in (1, 1, 2))

    assert first == again != other


def test_both_file_formats_and_the_labels_hold_the_same_transactions(tmp_path):
    simulate(tmp_path / "out.csv", *SMALL, "--labels", tmp_path / "labels.csv")
    simulate(tmp_path / "out.jsonl", *SMALL)

    records = [orjson.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    sent = [orjson.loads(record["value"])["after"] for record in records if record["topic"] == "cdc.transactions"]
    exported, labels = read_csv(tmp_path / "out.csv"), read_csv(tmp_path / "labels.csv")
    assert [(str(row["id"]), row["amount"]) for row in sent] == [(row["id"], row["amount"]) for row in exported]
    assert [label["txn_id"] for label in labels] == [row["id"] for row in exported]
    assert {(label["is_fraud"], bool(label["attack"])) for label in labels} == {("0", False), ("1", True)}
    assert Counter(record["topic"] for record in records) == {
        "cdc.transactions": len(exported),
        "card_blacklist": len(read_csv(tmp_path / "out.card_blacklist.csv")),
        "account_profile": len(read_csv(tmp_path / "out.account_profile.csv")),
    }


def test_runs_and_typed_rows_share_a_database_without_colliding(database_url, tmp_path):
    labels = [tmp_path / "history.csv", tmp_path / "live.csv"]
    assert simulate(database_url, *SMALL, "--labels", labels[0]).exit_code == 0
    with psycopg.connect(database_url, autocommit=True) as database:
        database.execute("INSERT INTO transactions (card_id) VALUES ('typed')")
        database.execute("INSERT INTO transactions (id, card_id) VALUES (1, 'typed')")
        live = ["postgres", "--rate=100", "--seconds=1", "--labels", labels[1]]
        assert simulate(*live, env={"CARDWATCH_DATABASE_URL": database_url}).exit_code == 0
        stored = database.execute("SELECT id FROM transactions WHERE card_id <> 'typed' ORDER BY id").fetchall()

    assert read_csv(labels[1])
    assert stored == [(int(label["txn_id"]),) for path in labels for label in read_csv(path)]


def test_a_database_without_the_tables_is_told_where_they_are(postgres, unique_name):
    result = simulate(postgres.create_database(unique_name, schema=False), *SMALL)

    assert result.exit_code == 1
    assert "deploy/tables.sql" in result.stderr


def test_kafka_gets_an_envelope_for_each_label(kafka, unique_name, tmp_path):
    source = Source(unique_name, "", kafka.address)
    assert simulate("kafka", *SMALL, "--labels", tmp_path / "labels.csv", env=source.environ).exit_code == 0
    labels = read_csv(tmp_path / "labels.csv")

    consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": unique_name, "auto.offset.reset": "earliest"})
    consumer.subscribe([source.settings.transactions_topic])
    envelopes = [orjson.loads(record.value()) for record in consumer.consume(len(labels), timeout=60)]
    consumer.close()

    assert sorted(envelope["after"]["id"] for envelope in envelopes) == [int(label["txn_id"]) for label in labels]
    assert {(envelope["op"], envelope["source"]["table"]) for envelope in envelopes} == {("c", "transactions")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["out.txt"], "TARGET must be"),
        (["postgres"], "set CARDWATCH_DATABASE_URL"),
        (["no-such-folder/out.csv"], "cannot write no-such-folder/out.csv"),
        (["-", "--rate=1", "--days=1"], "neither --days nor --start"),
        (["-", "--seconds=1"], "add --rate"),
        (["-", "--days=nan"], "must be a number"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    result = simulate(*arguments, env={"CARDWATCH_DATABASE_URL": None})

    assert result.exit_code != 0
    assert cause in result.stderr
