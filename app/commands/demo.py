"""`cardwatch demo`."""

import click

from app.demo import run_demo
from app.sandbox.console import until_interrupted


@click.command()
@click.option("--rate", type=click.IntRange(1, 5000), default=20, show_default=True, help="Purchases a second.")
@click.option("--seed", default=1, show_default=True, help="The simulator's seed.")
@click.option("--traffic/--no-traffic", default=True, help="Without traffic, only the rows that you type are scored.")
def command(rate: int, seed: int, traffic: bool) -> None:
    """Run the whole pipeline locally on simulated traffic, and show its alerts. Ctrl-C stops everything."""
    with until_interrupted():
        run_demo(rate if traffic else None, seed)
