"""How long a partition waits, for records, between fetches and before it trims."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest
from aiokafka import TopicPartition

from agents import pace, route
from agents.context import Context
from agents.score import ScoreJob
from agents.topics import Directory, Topics
from fraud.decoding.decoder import Options
from fraud.store import Store
from tables import owner
from tables.reader import Fetched
from tables.records import Records
from tests.engine.driver import classic


@pytest.fixture
def context():
    topics = Topics("app", 1, ("transactions", "blacklist", "profiles"), "alerts", "letters", None)
    return Context(topics, {}, Directory(topics, {}), classic(), Options())


@pytest.mark.parametrize(("rate", "linger_ms"), [(0, 3), (1000, 3), (5000, 10), (10_000, 20), (500_000, 20)])
def test_the_wait_between_fetches_follows_the_rate_up_and_down(monkeypatch, rate, linger_ms):
    monkeypatch.setattr(pace, "monotonic", iter([0, 2, 2, 4, 4]).__next__)
    paced = pace.Pace()

    paced.count(2 * rate)
    assert paced.linger_seconds == pytest.approx(linger_ms / 1000)
    paced.count(1)
    assert paced.linger_seconds == pace.LEAST_SECONDS


@pytest.mark.parametrize(("backlog", "pauses"), [(0, 1), (5, 0)])
def test_idle_inputs_do_not_slow_a_backlog(monkeypatch, context, backlog, pauses):
    job = route.RouteJob(context, 0, Store(), {})
    monkeypatch.setattr(job, "_send", AsyncMock())
    monkeypatch.setattr(asyncio, "sleep", sleep := AsyncMock())

    for topic, end in zip(context.topics.sources, [backlog, 0, 0], strict=True):
        job.forward(Fetched(TopicPartition(topic, 0), Records(b"", 0, 0, 0, []), end, end))
    asyncio.run(job.finish_turn())

    assert sleep.await_count == pauses


@pytest.mark.parametrize(("waiting", "seconds"), [({}, 1), ({b"key": None}, 0.25)])
def test_gathering_a_backlog_ends_when_a_waiting_alert_is_due(monkeypatch, context, waiting, seconds):
    job = ScoreJob(context, 0, Store(), {})
    job.on_backlog, job._waiting = True, waiting
    monkeypatch.setattr(owner, "monotonic", iter([10, 10.75]).__next__)

    assert owner.Owner(job, None, None, None, None, None)._wait(gather=True) == seconds


def test_the_input_of_the_newest_commit_is_not_trimmed(context):
    job, trimmed = ScoreJob(context, 0, Store(), {}), {}
    (tp,) = job.inputs()
    trimming = owner.Owner(job, Mock(), None, None, None, trimmed.__setitem__)

    for committed in 10, 20:
        trimming._committed = {tp: committed}
        trimming._trim_late()

    assert trimmed[tp] == 10
