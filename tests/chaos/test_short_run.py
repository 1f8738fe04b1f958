"""One seed of the harness, with the faults that take seconds and leave the shared services alone."""

from functools import partial

from tests.chaos.faults import FAULTS, kill
from tests.chaos.run import run_seed

SHORT = {
    "a corrupt disk": partial(kill, step="written", disk="corrupt"),
    "a stale disk": partial(kill, step="sweeping", table="cards", disk="stale"),
    **{name: FAULTS[name] for name in ["kill of every worker", "zombie from inside a checkpoint", "disk full"]},
}


def test_a_short_run_makes_no_mistake(stack, tmp_path):
    outcome = run_seed(stack, 0, SHORT, tmp_path / "run")

    assert {kind: examples for kind, examples in outcome.mistakes.items() if examples} == {}
    assert min(outcome.counts[name] for name in ("alerts", "verdicts", "sweeps", "evictions")) > 0
