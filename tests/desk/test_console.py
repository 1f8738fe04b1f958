"""The console in a real browser."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.desk.harness import alert

MARKUP = '<img src=x onerror="alert(1)"></textarea>'


def open_case(desk, page, card):
    page.goto(f"{desk.url}/cases/{desk.cases(card)[0]['id']}")


@pytest.fixture
def worker(desk):
    yield desk.worker
    desk.worker.answer = 503, {}


def test_the_queue_shows_a_new_case_without_a_reload(desk, page, card):
    page.goto(f"{desk.url}/?rule={card}")
    expect(page.get_by_text("No cases here")).to_be_visible()

    desk.file(alert(card, 1, rules=[card]))
    expect(page.get_by_role("link", name=card)).to_be_visible()

    page.get_by_label("Severity").select_option("critical")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_text("No cases here")).to_be_visible()


def test_a_card_is_found_without_its_id_in_the_address(desk, page, card):
    desk.file(alert(card, 1))
    page.goto(desk.url)

    page.get_by_label("Find a card").fill(card)
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", name=card)).to_be_visible()
    assert card not in page.url


def test_the_case_sets_the_workers_history_and_profile_beside_its_alerts(desk, worker, page, card):
    card += "/?#"
    never_scored = alert(card, 1, fraud_score=None, severity=None, amount=None, txn_at="2026-03-01T08:00:00Z", rules=[])
    profile = {"home_country": "FR", "avg_transaction": "89.90", "max_transaction": None}
    worker.answer = 200, {"is_blacklisted": True, "profile": profile, "features": {}, "transactions": [never_scored]}
    in_yen = {"amount": "130290", "currency": "JPY", "base_amount": "899.00"}
    desk.file(alert(card, 2, **in_yen, shadow_rules=[{"name": "night_owl", "points": 5, "details": "at night"}]))

    open_case(desk, page, card)

    expect(page.locator(".bar")).to_have_count(2)
    expect(page.locator("#profile .unusual")).to_have_text(["10.0\N{MULTIPLICATION SIGN}", "US"])
    expect(page.locator("#reasons li")).to_contain_text(["6 transactions in a minute", "Shadow"])
    expect(page.get_by_role("button", name="Remove from blacklist")).to_be_visible()
    assert urlsplit(worker.requests[-1].path).path.endswith("%2F%3F%23")
    assert worker.requests[-1].headers["Authorization"] == "Bearer the-workers-token"


def test_without_a_worker_the_case_says_so_and_charts_its_alerts(desk, page, card):
    desk.file(alert(card, 1, amount="-5"), alert(card, 2, amount="1e30"), alert(card, 3, amount=None))

    open_case(desk, page, card)

    expect(page.get_by_text("only the case's own alerts")).to_be_visible()
    expect(page.locator(".bar")).to_have_count(3)


def test_markup_stays_text_and_a_refused_action_keeps_its_note(desk, page, card):
    desk.file(alert(card + MARKUP, 1, rules=[MARKUP], merchant_id=MARKUP))
    page.route("**/cases/*?page=1", lambda route: route.abort())  # So the page goes stale.
    open_case(desk, page, card + MARKUP)
    desk.act(card + MARKUP, "block")

    page.get_by_label("Note").fill(MARKUP)
    page.get_by_role("button", name="Block card", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("already blocked")
    page.get_by_role("button", name="Resolve as genuine").click()

    expect(page.locator(".note")).to_have_text(MARKUP)
    expect(page.locator("#alerts")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
