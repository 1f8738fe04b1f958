import csv
import json
from base64 import b64encode

import pytest
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate

from app.desk import api
from app.desk.actions import ACTIONS
from tests.desk.harness import CARD_NUMBER, alert, eventually


def test_the_queue_filters_and_pages_newest_first(desk, card):
    for number, score in enumerate([70, 100, 70, 100, 70]):
        desk.file(alert(f"{card}-{number}", number, score, [card]))
    desk.act(f"{card}-2", "resolve", resolution="fraud")
    desk.sql("UPDATE cardwatch.cases SET opened_at = '2026-03-01 23:59:59Z' WHERE card_id = %s", f"{card}-0")

    def listed(query):
        page = desk.api(f"/cases?rule={card}&{query}")
        return "".join(case["card_id"][-1] for case in page["cases"]), page["next_before"]

    assert listed("") == ("43210", None)
    assert listed("severity=critical") == ("31", None)
    assert listed("unresolved=true&severity=high") == ("40", None)
    assert listed("day=2026-03-01") == ("0", None)
    assert listed("day=2026-03-02") == ("", None)
    first, before = listed("limit=3")
    assert (first, listed(f"limit=3&before={before}")) == ("432", ("10", None))


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/cases?day=yesterday", None, 400, "day"),
        ("/cases?severity=grave", None, 400, "severity"),
        ("/cases?limit=201", None, 400, "limit"),
        ("/cases?rule=%00", None, 400, "NUL"),
        ("/cases?colour=red", None, 400, "colour"),
        ("/cases/999999999", None, 404, "no case"),
        ("/cases/999999999/block", {}, 404, "no case"),
        ("/cases/1/resolve", "[", 400, "JSON"),
        ("/cases/1/resolve", {"resolution": "maybe"}, 400, "resolution"),
        ("/cases/1/block", {"note": "x" * 2001}, 400, "2000"),
        ("/cases/1/block", {"note": "x" * 70_000}, 413, "65536"),
    ],
)
def test_bad_input_is_refused_with_its_cause(desk, path, body, status, cause):
    assert cause in desk.api(path, body, status)["error"]


def test_every_action_is_in_the_trail_and_a_refused_one_is_not(desk, card):
    desk.file(alert(card, 1))

    for action, form in ("block", {}), ("unblock", {}), ("resolve", {"resolution": "fraud"}), ("reopen", {}):
        desk.act(card, action, note=f"'{action}'; --", **form)
        desk.act(card, action, 409, **form)

    assert desk.trail(card) == [("local", name) for name in ("block", "unblock", "resolve as fraud", "reopen")]
    assert desk.case(card)["audit"][0]["note"] == "'reopen'; --"


def test_alerts_that_the_analyst_has_not_seen_are_not_cleared(desk, card):
    desk.file(alert(card, 1), alert(card, 2))

    assert "more alerts" in desk.act(card, "resolve", 409, resolution="genuine", alert_count=1)["error"]


def test_blacklisting_and_flagging_write_the_payments_tables(desk, card):
    desk.sql("INSERT INTO account_profile (card_id, home_country) VALUES (%s, 'US')", card)
    desk.file(alert(card, 1))

    desk.act(card, "flag", risk_level="high")
    case = desk.act(card, "blacklist")
    desk.act(card, "blacklist")

    profile = "SELECT home_country, flagged, risk_level FROM account_profile WHERE card_id = %s"
    listing = "SELECT reason FROM card_blacklist WHERE card_id = %s"
    assert desk.sql(profile, card) == [("US", True, "high")]
    assert desk.sql(listing, card) == [(f"cardwatch case {case['id']}",)]

    desk.act(card, "unblacklist")
    assert desk.sql(listing, card) == []


def test_a_profile_table_keyed_by_account_id_is_written_too(desk, card):
    desk.file(alert(card, 1))
    desk.sql("ALTER TABLE account_profile RENAME card_id TO account_id")
    try:
        desk.act(card, "flag", risk_level="high")

        assert desk.sql("SELECT flagged FROM account_profile WHERE account_id = %s", card) == [(True,)]
    finally:
        desk.sql("ALTER TABLE account_profile RENAME account_id TO card_id")


def test_labels_are_the_standing_alerts_of_resolved_cases_and_hold_no_formula(desk, card):
    ids = [f"={card}", f"'{card}", f'{card},"x"\n=1', -987654]
    desk.file(*(alert(card, txn_id) for txn_id in ids), alert(card, f"{card}-gone"), (card, f"{card}-gone"))
    desk.file(alert(f"{card}-b", f"{card}-genuine"), alert(f"{card}-c", f"{card}-open"))
    desk.act(card, "resolve", resolution="fraud")
    desk.act(f"{card}-b", "resolve", resolution="genuine")

    header, *rows = csv.reader(desk.request("/api/labels.csv").text.splitlines(keepends=True))

    assert header == ["txn_id", "is_fraud"]
    assert {txn_id: label for txn_id, label in rows if card in txn_id or txn_id == "-987654"} == {
        f"'={card}": "1",
        f"''{card}": "1",
        f'{card},"x"\n=1': "1",
        "-987654": "1",
        f"{card}-genuine": "0",
    }


def test_a_card_number_is_in_no_answer_webhook_metric_or_log(desk):
    repeats = {"blacklist_reason": f"lost {CARD_NUMBER}", "cards_seen": [CARD_NUMBER]}
    desk.file(alert(CARD_NUMBER, 1, 100, **repeats))
    case = desk.act(CARD_NUMBER, "block", note=f"holder of {CARD_NUMBER} and 5555 5555 5555 4444 called")
    webhook = eventually(lambda: [sent.body.decode() for sent in desk.receiver.requests if b"*1111" in sent.body])

    paths = ["/", f"/cases/{case['id']}", "/api/cases", f"/api/cases/{case['id']}", "/metrics"]
    texts = [*(desk.request(path).text for path in paths), *webhook, desk.log.read_text()]

    assert not [text for text in texts if CARD_NUMBER in text]
    assert desk.case(CARD_NUMBER)["audit"][0]["note"] == "holder of ****1111 and ****4444 called"
    assert desk.is_blocked(CARD_NUMBER)


def test_the_description_is_valid_and_fits_the_routes_and_answers(desk, card):
    desk.file(alert(card, 1, 100))
    description = desk.api("/openapi.json")

    validate(description)
    assert len(description["paths"]) == len(api.routes) - 2 + len(ACTIONS)  # Less itself and the actions' one route.
    for name, answer in ("CaseFile", desk.case(card)), ("QueuePage", desk.api("/cases")):
        OAS31Validator({"$ref": f"#/components/schemas/{name}", **description}).validate(answer)


def test_other_sites_are_kept_out(desk, card):
    desk.file(alert(card, 1))
    path = f"/cases/{desk.cases(card)[0]['id']}"

    assert desk.request(f"{path}/block", "", {"Origin": "http://other.example"}).status == 403
    assert desk.request(path, headers={"Host": "rebound.example"}).status == 403
    assert "default-src 'none'" in desk.request(path).headers["Content-Security-Policy"]
    assert not desk.is_blocked(card)


def test_a_desk_with_analysts_and_a_separate_payments_database(new_desk, postgres, unique_name, card):
    payments = postgres.create_database(f"{unique_name}_payments", schema=False)
    signed_in = {"Authorization": "Basic " + b64encode(b"night-shift:a-password-of-some-length").decode()}
    with new_desk(desk_analysts="night-shift:a-password-of-some-length", payments_database_url=payments) as desk:
        eventually(lambda: "does not exist yet" in desk.log.read_text())
        assert (desk.status("/"), desk.status("/readyz"), desk.status("/metrics")) == (401, 503, 200)
        desk.create_topic().file(alert(card, 1, 100))

        refusal = desk.api("/cases/1/blacklist", {}, 502, signed_in)
        with postgres.connect(f"{unique_name}_payments") as database:
            database.execute("CREATE TABLE card_blacklist (card_id text, reason text, blocked_at timestamptz)")
            desk.api("/cases/1/blacklist", {}, 200, signed_in)
            assert database.execute("SELECT card_id FROM card_blacklist").fetchall() == [(card,)]
        file = json.loads(desk.request("/api/cases/1", headers=signed_in).text)

    assert '"card_blacklist" does not exist' in refusal["error"]
    assert [(e["actor"], e["outcome"]) for e in file["audit"]] == [("night-shift", "done"), ("night-shift", "failed")]
    assert file["block"] is None  # No score is set, so even 100 blocks nothing.
