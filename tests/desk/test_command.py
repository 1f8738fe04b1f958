"""`cardwatch desk` refuses to start on settings that cannot work, and says which."""

import asyncio

import psycopg
import pytest
from click.testing import CliRunner

from app.cli import main
from app.desk.database import MIGRATIONS, migrate
from app.desk.masking import mask_card
from app.sandbox import free_port


def refusal(*arguments, **settings):
    settings = {"database_url": f"postgresql://user:hunter2@127.0.0.1:{free_port()}/none", **settings}
    environ = {f"CARDWATCH_{name.upper()}": value for name, value in settings.items()}
    result = CliRunner().invoke(main, ["desk", *arguments], env=environ)
    assert result.exit_code == 1
    assert "hunter2" not in result.output
    return result.output


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "CARDWATCH_DATABASE_URL: connection failed"),
        ({"database_url": ""}, "CARDWATCH_DATABASE_URL must name"),
        ({"payments_database_url": "hunter2"}, "CARDWATCH_PAYMENTS_DATABASE_URL"),
        ({"auto_block_score": "0"}, "CARDWATCH_AUTO_BLOCK_SCORE"),
        ({"worker_url": "localhost:6066"}, "CARDWATCH_WORKER_URL"),
        ({"webhook_url": "https://hooks.example"}, "CARDWATCH_WEBHOOK_SECRET"),
        ({"webhook_url": "https://hooks.example", "webhook_secret": "hunter2"}, "CARDWATCH_WEBHOOK_SECRET"),
        ({"desk_analysts": "name:hunter2"}, "CARDWATCH_DESK_ANALYSTS"),
        ({"desk_analysts": "cardwatch:a-password-of-some-length"}, "taken"),
        ({"desk_token": "hunter2"}, "CARDWATCH_DESK_TOKEN"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    assert cause in refusal(**settings)


def test_a_public_address_needs_credentials():
    assert "CARDWATCH_DESK_ANALYSTS" in refusal("--host=0.0.0.0")


def test_desks_migrate_once_and_refuse_a_newer_schema(database_url):
    async def start_together():
        await asyncio.gather(migrate(database_url), migrate(database_url))

    asyncio.run(start_together())
    with psycopg.connect(database_url) as database:
        assert database.execute("SELECT count(*) FROM cardwatch.migrations").fetchone() == (len(MIGRATIONS),)
        database.execute("INSERT INTO cardwatch.migrations VALUES (999)")

    assert "upgrade cardwatch" in refusal(database_url=database_url)


@pytest.mark.parametrize(
    ("card_id", "shown"),
    [
        ("4111111111111111", "****1111"),
        ("4111-1111-1111-1112", "****1112"),
        ("3782 822463 10005", "****0005"),
        ("visa:4111111111111111", "visa:****1111"),
        ("pan:4111111111111111-01", "pan:****1111-01"),
        ("card 4111 1111 1111 1111 12/26", "card ****1111 12/26"),
        ("order 7 4111111111111111", "order 7 ****1111"),
        ("card-1", "card-1"),
        ("12345", "12345"),
    ],
)
def test_ids_that_look_like_card_numbers_are_masked(card_id, shown):
    assert mask_card(card_id) == shown
