from standardwebhooks import Webhook

from tests.desk.harness import WEBHOOK_SECRET, Endpoint, alert, eventually


def sent_for(desk, card):
    return [request for request in desk.receiver.requests if card.encode() in request.body]


def drain(desk):
    eventually(lambda: not desk.sql("SELECT 1 FROM cardwatch.outbox"))


def test_a_case_is_announced_when_it_opens_and_once_when_it_escalates(desk, card):
    for score in 70, 80, 100, 70, 100:
        desk.file(alert(card, 1, score))
    drain(desk)

    events = [Webhook(WEBHOOK_SECRET).verify(sent.body, dict(sent.headers)) for sent in sent_for(desk, card)]

    assert sorted((event["type"], event["data"]["severity"], event["data"]["is_blocked"]) for event in events) == [
        ("case.escalated", "critical", True),
        ("case.opened", "high", False),
    ]


def test_a_failing_endpoint_loses_nothing_and_holds_up_nothing(desk, card):
    desk.receiver.answer = 500, {}
    try:
        desk.file(alert(card, 1))
        eventually(lambda: desk.sql("SELECT 1 FROM cardwatch.outbox WHERE last_error = 'HTTP 500'"))
        desk.file(alert(card, 2))
        assert desk.cases(card)[0]["alert_count"] == 2
        assert "cardwatch_desk_webhook_failures_total 0.0" not in desk.request("/metrics").text
    finally:
        desk.receiver.answer = 200, {}
    drain(desk)

    attempts = sent_for(desk, card)

    assert [attempts[0].status, attempts[-1].status] == [500, 200]
    assert len({attempt.headers["webhook-id"] for attempt in attempts}) == 1


def test_gone_stops_the_sending_and_keeps_the_webhook(new_desk, card):
    newer_secret = "whsec_" + "A" * 32
    with Endpoint(410) as receiver:
        desk = new_desk(webhook_url=receiver.url, webhook_secret=f"{newer_secret} {WEBHOOK_SECRET}")
        with desk.create_topic():
            desk.file(alert(card, 1))
            eventually(lambda: "410 Gone" in desk.log.read_text())
            assert "cardwatch_desk_webhooks_pending 1.0" in desk.request("/metrics").text

    [sent] = receiver.requests
    for secret in newer_secret, WEBHOOK_SECRET:
        assert Webhook(secret).verify(sent.body, dict(sent.headers))["type"] == "case.opened"
