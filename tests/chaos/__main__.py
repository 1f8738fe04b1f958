"""The fault harness: `python -m tests.chaos`. docs/guarantees.md says what it does and checks."""

import shutil
import statistics
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click

from app.sandbox import Sandbox
from tests.chaos.faults import FAULTS, SABOTAGES
from tests.chaos.run import Outcome, run_seed


def run_seeds(seeds, faults, directory, sabotage):
    outcomes = []
    with Sandbox() as stack:
        for seed in seeds:
            try:
                outcome = run_seed(stack.start(), seed, faults, directory / f"seed-{seed}", sabotage, click.echo)
            except Exception:
                outcome = Outcome(seed, mistakes={"unfinished runs": [traceback.format_exc()]})
                shutil.copy(stack.kafka.log, directory / f"seed-{seed}")
            click.echo(f"seed {seed}: done, with {sum(map(len, outcome.mistakes.values()))} mistakes")
            for kind, examples in outcome.mistakes.items():
                if examples:
                    click.echo(f"seed {seed}: {len(examples)} {kind}, such as {examples[0]}")
            outcomes.append(outcome)
    return outcomes


def print_table(title, counts):
    click.echo(f"\n{title}")
    for name, count in counts.items():
        click.echo(f"  {name:<36}{count:>8}")


def summarize(outcomes):
    """Print the tables, and return how many mistakes there were of each kind."""
    faults, mistakes = Counter(sorted(name for outcome in outcomes for name in outcome.faults)), Counter()
    for outcome in outcomes:
        mistakes.update({kind: len(examples) for kind, examples in outcome.mistakes.items()})
    print_table(f"{faults.total()} faults over {len(outcomes)} seeds", faults)
    print_table("Disks after a kill", Counter(sorted(disk for outcome in outcomes for disk in outcome.disks)))
    print_table("Seen", sum((outcome.counts for outcome in outcomes), Counter()))
    print_table("Mistakes", mistakes)
    if times := [seconds for outcome in outcomes for seconds in outcome.hand_overs_seconds]:
        median = statistics.median(times)
        click.echo(f"\n{len(times)} SIGTERM hand-overs: median {median:.1f} s, longest {max(times):.1f} s")
    return +mistakes


@click.command()
@click.option("--seeds", default=10, show_default=True, help="Each seed meets every fault once.")
@click.option("--first-seed", default=1, show_default=True)
@click.option("--jobs", default=2, show_default=True, help="Seeds run at once, each job on a sandbox of its own.")
@click.option("--only", default="", help="Inject only the faults whose names hold this text.")
@click.option("--sabotage", type=click.Choice(sorted(SABOTAGES)), help="Break the worker; succeed if that is caught.")
def main(seeds, first_seed, jobs, only, sabotage):
    """Inject faults into real workers under load, and hold what they publish to the SQL oracle."""
    faults = SABOTAGES[sabotage] if sabotage else {name: fault for name, fault in FAULTS.items() if only in name}
    if not faults:
        raise click.BadParameter(f"the faults are: {'; '.join(FAULTS)}", param_hint="--only")
    began, directory = time.monotonic(), Path(tempfile.mkdtemp(prefix="cardwatch-chaos-"))
    shares = [range(first_seed + job, first_seed + seeds, jobs) for job in range(min(jobs, seeds))]
    with ProcessPoolExecutor(len(shares)) as pool:
        job = partial(run_seeds, faults=faults, directory=directory, sabotage=sabotage)
        mistakes = summarize([outcome for outcomes in pool.map(job, shares) for outcome in outcomes])
    click.echo(f"Took {time.monotonic() - began:.0f} s")
    if sabotage and not any(kind.endswith(("alerts", "verdicts")) for kind in mistakes):
        raise click.ClickException(f"The broken {sabotage} was not caught. The workers' logs are in {directory}")
    if mistakes and not sabotage:
        raise click.ClickException(f"There were mistakes. The workers' logs are in {directory}")
    click.echo(f"The broken {sabotage} was caught." if sabotage else "No mistakes.")
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
