"""The default rules' examples, from SQL through Debezium and a worker that was given no rules file."""

from datetime import UTC, datetime, timedelta

from tests.cluster import Follower, Worker, wait_for

PROFILES = [("modest", "US", "85.50", "450"), ("homebody", "US", "220", "2500"), ("tourist", "US", "220", "2500")]
# id, card, minute, amount, currency, country, status
PAYMENTS = [
    (1, "tourist", 0, "40", "EUR", "DE", "approved"),
    (2, "modest", 0, "2899.99", "USD", "US", "approved"),
    (3, "modest", 2, "1549.00", "USD", "US", "declined"),
    (4, "homebody", 0, "3200", "EUR", "DE", "approved"),
    (5, "westward", 0, "20", "GBP", "GB", "approved"),
    (6, "westward", 60, "20", "USD", "US", "approved"),
    (7, "eastward", 0, "20", "USD", "US", "approved"),
    (8, "eastward", 180, "20", "GBP", "GB", "approved"),
    (9, "tested", 0, "0.99", "USD", "US", "approved"),
    (10, "tested", 2, "1.00", "USD", "US", "declined"),
    (11, "tested", 4, "25.00", "USD", "US", "declined"),
    (12, "tested", 6, "750", "USD", "US", "approved"),
]
EXPECTED = {
    2: ("amount_exceeds_3x_average", "high"),
    3: ("rapid_succession", "critical"),
    4: ("unusual_country", "medium"),
    6: ("impossible_travel", "critical"),
    8: ("impossible_travel", "critical"),
    12: ("card_testing", "high"),
}


def test_each_example_alerts_and_a_new_country_alone_does_not(source, tmp_path):
    start = datetime.now(UTC) - timedelta(hours=4)
    with source.connect() as database:
        for profile in PROFILES:
            database.execute(
                "INSERT INTO account_profile (card_id, home_country, avg_transaction, max_transaction)"
                " VALUES (%s, %s, %s, %s)",
                profile,
            )
        for id_, card, minute, *rest in PAYMENTS:
            database.execute(
                "INSERT INTO transactions"
                " (id, card_id, merchant_id, txn_at, amount, currency, merchant_country, status)"
                " VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
                (id_, card, f"m-{id_}", start + timedelta(minutes=minute), *rest),
            )

    with Worker(source.environ, tmp_path), Follower(source.broker, source.settings.alerts_topic) as follower:

        def hits():
            return {
                txn_id: [(rule["name"], rule.get("severity")) for rule in alert["rules"]]
                for (_, txn_id), alert in follower.alerts().items()
            }

        def has_every_example():
            found = hits()
            return all(rule in found.get(txn_id, []) for txn_id, rule in EXPECTED.items())

        wait_for(has_every_example, what="the examples' alerts")
        assert hits().keys() == EXPECTED.keys()
