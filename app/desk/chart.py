"""Lays out the timeline of a card's transactions; the template draws it as SVG.

A burst lasts seconds and the history before it hours, so the gaps between bars grow with the logarithm of the time
between them. Heights are linear in the amount.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise

from app.desk.models import Verdict

LEFT, RIGHT, TOP, BOTTOM = 56, 780, 18, 196
MARGIN = 48
LABEL_WIDTH = 72


@dataclass(frozen=True)
class Bar:
    x: float
    y: float
    verdict: Verdict
    is_labelled: bool


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    bar_width: float
    grid: list[tuple[float, float]]  # y, amount
    references: list[tuple[float, str]]  # y, name


def lay_out(verdicts: Sequence[Verdict], references: Mapping[str, Decimal | None]) -> Chart:
    verdicts = sorted(verdicts, key=lambda verdict: verdict.txn_at)
    amounts = [*(verdict.spend for verdict in verdicts), *references.values()]
    step = _round_up(max([1.0, *map(_size, amounts)]) / 4)

    def height(amount: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * amount / (4 * step), 1)

    gaps = [2 + math.log1p((later.txn_at - earlier.txn_at).total_seconds()) for earlier, later in pairwise(verdicts)]
    scale = min((RIGHT - LEFT - 2 * MARGIN) / (sum(gaps) or 1), 24)
    start = (LEFT + RIGHT - scale * sum(gaps)) / 2
    bars, labelled_x = [], -math.inf
    for verdict, distance in zip(verdicts, accumulate(gaps, initial=0.0), strict=False):
        x = round(start + scale * distance, 1)
        if is_labelled := x - labelled_x >= LABEL_WIDTH:
            labelled_x = x
        bars.append(Bar(x, min(height(_size(verdict.spend)), BOTTOM - 3), verdict, is_labelled))
    return Chart(
        bars,
        bar_width=round(min(16, max(1.5, 0.75 * scale * min(gaps, default=2))), 1),
        grid=[(height(step * line), step * line) for line in range(5)],
        references=[(height(_size(amount)), name) for name, amount in references.items() if amount],
    )


def _size(amount: Decimal | None) -> float:
    """A refund or a missing amount is drawn as a stub; an absurd one must not overflow."""
    return min(max(float(amount or 0), 0), 1e18)


def _round_up(amount: float) -> float:
    magnitude = 10.0 ** math.floor(math.log10(amount))
    return next(factor * magnitude for factor in (1, 1.5, 2, 2.5, 4, 5, 10) if factor * magnitude >= amount)
