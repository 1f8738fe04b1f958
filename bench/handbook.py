"""Checks the rules engine on public labelled data, and the default rules on honest log-normal spending.

    python bench/handbook.py TRANSACTIONS.parquet

The data is from Le Borgne, Siblini, Lebichot and Bontempi, "Reproducible Machine Learning for Credit Card Fraud
Detection: Practical Handbook" (GitHub: Fraud-Detection-Handbook/simulated-data-transformed), its daily files joined
into one. Its authors computed each customer's count and mean with pandas, which makes them an outside oracle.
"""

import csv
import os
import random
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import pyarrow.parquet

from app.backtest.results import Row, summarise
from app.backtest.run import Past
from app.replay.report import Report
from app.replay.verdicts import Spelling, final_verdicts
from app.rules_file import read_rules
from fraud.rules.loading import parse
from fraud.scorer import Scorer
from fraud.store import Store

COLUMNS = "id=TRANSACTION_ID,card_id=CUSTOMER_ID,merchant_id=TERMINAL_ID,amount=TX_AMOUNT,txn_at=TX_DATETIME"
DAYS = (1, 7, 30)
STOLEN_CARD = 3
TUNED = Path(__file__).with_name("handbook.yaml")


def compare_windows(path: Path, source: list[Row]) -> None:
    features = {}
    for days in DAYS:
        window = f"{days * 86_400 - 1}s"  # pandas leaves out the old edge
        features[f"count_{days}"] = {"agg": "count", "window": window}
        features[f"mean_{days}"] = {"agg": "avg", "window": window, "of": "amount"}
    rules = parse(orjson.dumps({"features": features, "rules": {"never": {"when": "False", "points": 1}}}))
    scorer = Scorer(Store(), every_verdict=True)
    verdicts = (orjson.loads(verdict.value or b"") for verdict in final_verdicts([path], rules, Report(), scorer))
    ours = {verdict["txn_id"]: verdict for verdict in verdicts}
    moments = Counter((row["CUSTOMER_ID"], row["TX_DATETIME"]) for row in source)
    untied = [row for row in source if moments[row["CUSTOMER_ID"], row["TX_DATETIME"]] == 1]
    wrong = sum(
        any(
            ours[row["TRANSACTION_ID"]][f"count_{days}"] != row[f"CUSTOMER_ID_NB_TX_{days}DAY_WINDOW"]
            or abs(float(ours[row["TRANSACTION_ID"]][f"mean_{days}"]) - row[f"CUSTOMER_ID_AVG_AMOUNT_{days}DAY_WINDOW"])
            > 1e-6
            for days in DAYS
        )
        for row in untied
    )
    print(f"Count and mean over 1, 7 and 30 days: {wrong} of {len(untied):,} untied rows differ")


def at_alert_threshold(past: Past, rules_path: Path | None) -> Row:
    rules = read_rules(rules_path)
    thresholds = summarise("", rules, past.count(rules, Report()))["thresholds"]
    return next(row for row in thresholds if row["score"] == rules.alert_at)


def measure_stolen_cards(path: Path, source: list[Row]) -> None:
    labels = {row["TRANSACTION_ID"]: {0: False, STOLEN_CARD: True}.get(row["TX_FRAUD_SCENARIO"]) for row in source}
    for name, rules_path in ("Default rules", None), ("Tuned rules", TUNED):
        row = at_alert_threshold(Past([path], Spelling(), labels, None), rules_path)
        print(
            f"{name}: {row['cards_caught']:.1%} of stolen cards, {row['recall']:.1%} of their rows, "
            f"{row['honest_flagged']:.3%} of honest rows"
        )


def measure_honest_spending(per_day: float, payments: int = 100_000, days: int = 60) -> None:
    rng = random.Random(7)
    cards = int(payments / per_day / days)
    with TemporaryDirectory() as directory:
        path = Path(directory, "honest.csv")
        with path.open("w", newline="") as file:
            out = csv.writer(file)
            out.writerow(["id", "card_id", "merchant_id", "merchant_country", "status", "amount", "txn_at"])
            for number in range(payments):
                at = datetime(2026, 1, 1) + timedelta(seconds=rng.randrange(days * 86_400))
                amount = f"{rng.lognormvariate(3.5, 1):.2f}"
                out.writerow([number, rng.randrange(cards), rng.randrange(40), "US", "approved", amount, at])
        row = at_alert_threshold(Past([path], Spelling(), None, None), None)
    print(f"Default rules: {row['alerts'] / payments:.2%} of log-normal payments, at {per_day} a card a day")


def main(path: Path) -> None:
    for per_day in 0.5, 1, 3, 10:
        measure_honest_spending(per_day)
    os.environ["CARDWATCH_COLUMNS"] = COLUMNS
    source = pyarrow.parquet.read_table(path).to_pylist()
    compare_windows(path, source)
    measure_stolen_cards(path, source)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
