"""The doctor on real PostgreSQL, Debezium and Kafka."""

from confluent_kafka.admin import AdminClient

from app.sandbox import free_port
from tests.cluster import Follower, wait_for

INSERT = "INSERT INTO transactions (card_id, amount) VALUES ('card-secret', 12.50)"


def arrive(source):
    with source.connect() as database:
        database.execute(INSERT)
    wait_for(lambda: source.settings.transactions_topic in topics(source))
    with Follower(source.broker, source.settings.transactions_topic) as records:
        wait_for(records.read)


def topics(source):
    return AdminClient({"bootstrap.servers": source.broker}).list_topics(timeout=10).topics


def test_what_deploy_ships_is_healthy_until_it_is_paused(stack, source, cardwatch):
    # Were a topic absent, the doctor would rightly point at the like-named ones that other tests leave on the broker.
    with source.connect() as database:
        for table in "card_blacklist", "account_profile":
            database.execute(f"INSERT INTO {table} (card_id) VALUES ('card-secret')")
    arrive(source)
    wait_for(lambda: set(source.settings.source_topics()) <= set(topics(source)))

    healthy = cardwatch(source.environ, "doctor", "--connect-url", stack.connect.url)
    stack.connect.request("PUT", f"/connectors/{source.name}/pause")

    assert healthy.exit_code == 0
    assert {line.split()[0] for line in healthy.output.splitlines()} == {"ok"}, healthy.output
    for checked in (
        "newest 1 records",
        "is running",
        "wal_level",
        "public.card_blacklist",
        "may replicate",
        "holds back",
    ):
        assert checked in healthy.output
    wait_for(lambda: "/resume" in cardwatch(source.environ, "doctor", "--connect-url", stack.connect.url).output)


def test_each_fault_comes_with_its_fix(stack, new_source, cardwatch):
    source = new_source(
        {
            "value.converter.schemas.enable": "false",
            "message.key.columns": "public.transactions:card_id",
            "skipped.operations": "t",
        }
    )
    arrive(source)
    with source.connect() as database:
        database.execute("ALTER PUBLICATION cardwatch DROP TABLE card_blacklist")
        database.execute("REVOKE SELECT ON account_profile FROM cardwatch_cdc")
        database.execute("ALTER TABLE transactions RENAME merchant_id TO merchant")

    result = cardwatch(source.environ, "doctor", "--connect-url", stack.connect.url)
    misscaled = cardwatch(source.environ | {"CARDWATCH_AMOUNT_SCALE": "4"}, "doctor")

    assert result.exit_code == 1
    assert "card-secret" not in result.output
    for fix in (
        "1 of its newest 1 records cannot be read",
        "set CARDWATCH_AMOUNT_SCALE",
        "skipped.operations=none",
        "ALTER TABLE public.transactions REPLICA IDENTITY FULL",
        "ALTER PUBLICATION cardwatch ADD TABLE public.card_blacklist",
        "GRANT SELECT ON public.account_profile TO cardwatch_cdc",
        "merchant_id=<name> to CARDWATCH_COLUMNS",
    ):
        assert fix in result.output
    assert "numeric(12,2), but CARDWATCH_AMOUNT_SCALE is 4" in misscaled.output


def test_a_database_that_nothing_captures(new_source, cardwatch):
    source = new_source(capture=False)
    with source.connect() as database:
        database.execute("ALTER TABLE card_blacklist DROP CONSTRAINT card_blacklist_pkey")

    result = cardwatch(source.environ, "doctor")

    for fault in f"no topic {source.settings.transactions_topic}", "no replication slot", "no replica identity":
        assert fault in result.output
    assert source.settings.transactions_topic not in topics(source)


def test_services_that_are_down_are_each_named_without_their_passwords(cardwatch):
    nowhere = f"127.0.0.1:{free_port()}"
    urls = "--database-url", f"postgresql://u:hunter2@{nowhere}/d", "--connect-url", f"http://u:hunter2@{nowhere}"

    result = cardwatch({"CARDWATCH_BROKER": nowhere, "CARDWATCH_COLUMNS": "oops"}, "doctor", *urls)

    assert "4 checks failed" in result.output
    assert "hunter2" not in result.output
    for fix in "CARDWATCH_COLUMNS", "CARDWATCH_BROKER", "--connect-url", "database URL":
        assert fix in result.output
