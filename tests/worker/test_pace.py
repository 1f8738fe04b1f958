import pytest

from agents import pace


@pytest.mark.parametrize(("rate", "linger_ms"), [(0, 3), (1000, 3), (5000, 10), (10_000, 20), (500_000, 20)])
def test_the_wait_between_fetches_follows_the_rate_up_and_down(monkeypatch, rate, linger_ms):
    monkeypatch.setattr(pace, "monotonic", iter([0, 2, 2, 4, 4]).__next__)
    paced = pace.Pace()

    paced.count(2 * rate)
    assert paced.linger_seconds == pytest.approx(linger_ms / 1000)
    paced.count(1)
    assert paced.linger_seconds == pace.LEAST_SECONDS
