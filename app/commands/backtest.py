"""`cardwatch backtest`: measure a rules file on past transactions."""

from importlib.util import find_spec
from pathlib import Path

import click
import orjson

from app.backtest import results, tables
from app.backtest.labels import read_labels
from app.backtest.run import Past
from app.commands import replay
from app.replay.report import BadFile, Report
from app.replay.verdicts import STANDARD_INPUT, Spelling
from app.rules_file import read_rules
from app.settings import Settings

PICTURES = (".svg", ".png", ".pdf")


class _SecondReading(Report):
    """The first reading has said all there is to say about the files."""

    def remark(self, message: str) -> None:
        pass


@click.command(params=[option for option in replay.command.params if option.name != "every_verdict"])
@click.option("--against", type=click.Path(path_type=Path), help="Rules to compare with: a file, default or classic.")
@click.option("--labels", type=click.Path(True, dir_okay=False, path_type=Path), help="A file of txn_id,is_fraud.")
@click.option("--label-column", help="The column of the transactions that says which are fraud.")
@click.option("--curves", type=click.Path(dir_okay=False, path_type=Path), help="Draw precision and recall here.")
@click.option("--daily", is_flag=True, help="List each day, however many there are.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def command(
    files: tuple[Path, ...],
    rules: Path | None,
    encoding: str,
    time_format: str | None,
    against: Path | None,
    labels: Path | None,
    label_column: str | None,
    curves: Path | None,
    daily: bool,
    as_json: bool,
) -> None:
    """Run the rules over FILES, which are what `replay` reads, and show what would have alerted.

    With labels, also show precision, recall and the fraud value caught at each threshold.
    """
    if labels and label_column:
        raise click.UsageError("give --labels or --label-column, not both")
    if against and not all(path != STANDARD_INPUT and path.is_file() for path in files):
        raise click.UsageError("--against reads the input twice, which a pipe cannot be: save it to a file")
    if curves:
        _check_curves(curves, bool(labels or label_column))
    rules = rules or Settings.read().rules
    rule_set, old_rules = read_rules(rules), read_rules(against) if against else None
    past = Past(files, Spelling(encoding, time_format), read_labels(labels, encoding) if labels else None, label_column)
    with Report() as report:
        tally = past.count(rule_set, report)
        runs = [results.summarise(str(rules or "default"), rule_set, tally)]
        changes = []
        if old_rules:
            baseline = past.count(old_rules, _SecondReading())
            runs.append(results.summarise(str(against), old_rules, baseline))
            changes = results.compare(tally, baseline)
        report.clear_bar()
        if as_json:
            comparison = {"against": runs[1], "changes": changes} if changes else {}
            click.echo(orjson.dumps(runs[0] | comparison, option=orjson.OPT_INDENT_2))
        else:
            click.echo("\n\n".join("\n".join(tables.lines(run, daily)) for run in runs))
            if changes:
                click.echo(tables.table(f"Alerts of {runs[0]['name']} against {against}", changes))
        if curves:
            _draw(runs, curves)


def _check_curves(path: Path, has_labels: bool) -> None:
    if not has_labels:
        raise click.UsageError("--curves needs --labels or --label-column")
    if path.suffix.lower() not in PICTURES:
        raise click.UsageError(f"--curves must end in {', '.join(PICTURES)}")
    if find_spec("matplotlib") is None:
        raise click.ClickException("--curves needs matplotlib: pip install matplotlib")


def _draw(runs: list[results.Row], path: Path) -> None:
    from app.backtest.curves import draw

    if runs[0]["labels"] is None:
        raise BadFile("the labels", "are all empty, so there are no curves to draw")
    try:
        draw(runs, path)
    except OSError as error:
        raise BadFile(str(path), str(error.strerror)) from None
