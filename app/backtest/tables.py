"""A backtest's results as text."""

from collections.abc import Iterator

from tabulate import tabulate

from app.backtest.results import Row

FEW_DAYS = 14
MAX_OVERLAPS = 10
LABEL_NOTES = {
    "unlabelled": "Transactions missing from the labels, taken as honest",
    "left_out": "Transactions with an empty label, left out of the measures",
    "unused": "Labels that match no transaction",
}


def _cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else ""
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3%}" if 0 < value < 0.01 else f"{value:.1%}"
        case list():
            return " ".join(map(str, value[:3]))
    return str(value)


def table(title: str, rows: list[Row]) -> str:
    headers = [key.replace("_", " ") for key in rows[0]]
    sides = ["left" if key in ("rule", "and", "day", "change", "examples") else "right" for key in rows[0]]
    cells = [[_cell(value) for value in row.values()] for row in rows]
    return f"\n{title}\n{tabulate(cells, headers, colalign=sides, disable_numparse=True)}"


def lines(results: Row, daily: bool) -> Iterator[str]:
    days, busiest = results["days"], max(results["days"], key=lambda day: day["alerts"])
    yield f"Rules: {results['name']} (version {results['rules_version']}), alerting from {results['alert_at']} points"
    yield f"Transactions: {results['transactions']:,}, from {days[0]['day']} to {days[-1]['day']}"
    peak = f", at most {busiest['alerts']:,} on {busiest['day']}" if results["alerts"] else ""
    yield f"Alerts: {results['alerts']:,}, or {results['alerts_per_day']:,.1f} a day{peak}"
    if unknown := results["unknown_currencies"]:
        yield "Amounts ignored for want of a rate: " + ", ".join(f"{n:,} in {code}" for code, n in unknown.items())
    if labels := results["labels"]:
        yield f"Labels: {labels['fraud']:,} fraud on {labels['fraud_cards']:,} cards, {labels['honest']:,} honest"
        yield from (f"{note}: {labels[key]:,}" for key, note in LABEL_NOTES.items() if labels[key])
    if daily or len(days) <= FEW_DAYS:
        yield table("Each day (UTC)", days)
    yield table("Each rule", results["rules"])
    if results["overlap"]:
        yield table("Rules that hit together most", results["overlap"][:MAX_OVERLAPS])
    yield table("Alerting from each score", results["thresholds"])
