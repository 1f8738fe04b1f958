"""Draws precision and recall. matplotlib is optional, so this is imported only when curves are asked for."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from app.backtest.results import Row


def draw(runs: list[Row], path: Path) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    by_score, trade_off = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for number, run in enumerate(runs):
        points = [row for row in run["thresholds"] if row["precision"] is not None and row["recall"] is not None]
        scores, precision, recall = ([row[key] for row in points] for key in ("score", "precision", "recall"))
        colour, name = f"C{number}", run["name"]
        by_score.plot(scores, precision, "o-", color=colour, drawstyle="steps-pre", label=f"{name}: precision")
        by_score.plot(scores, recall, "s--", color=colour, drawstyle="steps-pre", label=f"{name}: recall")
        by_score.axvline(run["alert_at"], color=colour, linestyle=":", label=f"{name}: alert_at")
        trade_off.plot(recall, precision, "o-", color=colour, label=name)
        for row in points:
            place = row["recall"], row["precision"]
            trade_off.annotate(row["score"], place, xytext=(4, 4), textcoords="offset points", fontsize=8)
    by_score.set(xlabel="alerting from this score", xlim=(0, 103))
    trade_off.set(xlabel="recall", ylabel="precision", xlim=(-0.02, 1.05))
    trade_off.xaxis.set_major_formatter(PercentFormatter(1))
    for axes in by_score, trade_off:
        axes.set_ylim(-0.02, 1.07)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        axes.legend(fontsize=8)
    figure.savefig(path)
