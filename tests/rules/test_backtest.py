"""`cardwatch backtest` on six payments, few enough to work out on paper."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from app.backtest.labels import read_labels
from app.cli import main
from fraud.decoding.decoder import BLACKLIST, TRANSACTIONS
from tests.engine.driver import DAY, Database

FILES = {
    "past.csv": """\
id,card_id,merchant_id,merchant_country,status,amount,currency,txn_at,chargeback
1,a,m,US,approved,10,USD,2026-03-01 10:00:00,0
2,a,m,US,approved,600,USD,2026-03-01 11:00:00,1
3,b,m,FR,approved,300,EUR,2026-03-01 12:00:00,1
4,c,m,FR,approved,20,USD,2026-03-02 10:00:00,0
5,c,m,FR,approved,800,USD,2026-03-04 10:00:00,0
6,d,m,US,approved,900,XTS,2026-03-04 11:00:00,
""",
    "labels.csv": "txn_id,is_fraud\n2,true\n3,1\n5,0\n6,\n99,1\n",
    "new.yaml": """
currencies: {base: USD, rates: {EUR: 2}}
rules:
  large:  {when: amount > 500, points: 40}
  abroad: {when: merchant_country != 'US', points: 30}
  trial:  {when: amount > 100, points: 30, shadow: true}
""",
    "old.yaml": "rules: {large: {when: 500 < amount < 850, points: 70}}",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    labels = {"txn_id": [2.0, 3.0, 6.0], "is_fraud": [True, True, None]}
    pyarrow.parquet.write_table(pa.table(labels), "labels.parquet")


def run(arguments):
    return CliRunner().invoke(main, ["backtest", "past.csv", "--rules", "new.yaml", *arguments.split()])


def results(arguments=""):
    result = run(f"--json {arguments}")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_alerts_hits_and_overlap_need_no_labels():
    found = results()

    assert (found["alerts"], found["alerts_per_day"], found["labels"]) == (2, 0.5, None)
    assert [(day["day"][-2:], day["alerts"]) for day in found["days"]] == [("01", 1), ("02", 0), ("04", 1)]
    assert [day["transactions"] for day in found["days"]] == [3, 1, 2]
    assert [(rule["hits"], rule["in_alerts"], rule["decisive"]) for rule in found["rules"]] == [
        (3, 2, 2),
        (3, 2, 2),
        (3, 2, 1),
    ]
    assert [(pair["rule"], pair["and"], pair["both"]) for pair in found["overlap"]] == [
        ("large", "trial", 3),
        ("abroad", "trial", 2),
        ("large", "abroad", 2),
    ]
    assert found["unknown_currencies"] == {"XTS": 1}


@pytest.mark.parametrize("labels", ["--labels labels.csv", "--labels labels.parquet", "--label-column chargeback"])
def test_precision_recall_and_value_at_each_threshold(labels):
    assert [list(row.values()) for row in results(labels)["thresholds"]] == [
        # score, alerts, precision, recall, honest flagged, cards caught, value caught, of value
        [30, 4, 2 / 4, 1, 2 / 3, 1, "1200.00", 1],
        [40, 3, 2 / 3, 1, 1 / 3, 1, "1200.00", 1],
        [70, 2, 1 / 2, 1 / 2, 1 / 3, 1 / 2, "600.00", 1 / 2],
    ]


def test_two_files_are_compared_by_the_alerts_gained_and_lost():
    assert results("--against old.yaml --labels labels.csv")["changes"] == [
        {"change": "gained", "alerts": 1, "fraud": 1, "honest": 0, "examples": [3]},
        {"change": "lost", "alerts": 1, "fraud": 1, "honest": 0, "examples": [2]},
        {"change": "kept", "alerts": 1, "fraud": 0, "honest": 1, "examples": [5]},
    ]


def test_tables_and_curves():
    text = run("--against classic --labels labels.csv --curves curves.svg").stdout

    assert "70 2 50.0% 50.0% 33.3% 50.0% 600.00 50.0%" in " ".join(text.split())
    assert "taken as honest: 2\n" in text
    assert "Labels that match no transaction: 1\n" in text
    assert "classic: recall" in Path("curves.svg").read_text()


def test_ids_that_the_desk_guarded_against_spreadsheets_are_read_as_they_were(tmp_path):
    (tmp_path / "labels.csv").write_text('txn_id,is_fraud\n"\'=a",1\n"\'\'b",0\n')

    assert read_labels(tmp_path / "labels.csv", "utf-8") == {"=a": True, "'b": False}


def test_labels_as_a_spreadsheet_saves_them():
    Path("saved.csv").write_text("\ufeffReviewed\r\n\r\nIs_Fraud;Txn_Id\r\nTRUE; 2\r\n;\r\nyes;3.0\r\n;6\r\n")

    assert results("--labels saved.csv")["thresholds"] == results("--labels labels.csv")["thresholds"]


@pytest.mark.parametrize(
    ("arguments", "labels", "complaint"),
    [
        ("--labels bad.csv", b"id,fraud\n1,1\n", "no header with the columns txn_id and is_fraud"),
        ("--labels bad.csv", b"txn_id,is_fraud\n1,maybe\n", "row 2: the label 'maybe'"),
        ("--labels bad.csv", b"txn_id,is_fraud\n1,1\n1,0\n", "row 3: transaction 1 has another label"),
        ("--labels bad.csv", b"txn_id,is_fraud\n77,1\n", "no txn_id in them"),
        ("--labels bad.csv", b"txn_id,is_fraud\n\xe9,1\n", "is not utf-8 text"),
        ("--label-column fraud", b"", "has no column fraud"),
        ("--curves curves.svg", b"", "needs --labels"),
        ("--against old.yaml -", b"", "reads the input twice"),
    ],
)
def test_bad_input_names_its_cause(arguments, labels, complaint):
    Path("bad.csv").write_bytes(labels)

    result = run(arguments)

    assert result.exit_code != 0
    assert complaint in result.stderr


def test_each_transaction_counts_once_though_the_blacklist_is_truncated():
    database = Database()
    database.list(1)
    database.pay(1, 10)
    database.truncate_list(20)
    database.pay(2, 3 * DAY)
    topics = {TRANSACTIONS: "transactions", BLACKLIST: "card_blacklist"}
    records = [{"topic": topics[event.source], "value": event.value.decode()} for event in database.events]
    Path("past.jsonl").write_text("\n".join(map(json.dumps, records)))

    found = json.loads(CliRunner().invoke(main, ["backtest", "past.jsonl", "--rules", "classic", "--json"]).stdout)

    assert [(day["transactions"], day["alerts"]) for day in found["days"]] == [(1, 1), (1, 0)]
