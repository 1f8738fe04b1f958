"""What the classic verdicts must be, worked out the slow way: replay the database up to each transaction's close."""

from decimal import Decimal

from fraud.decoding.decoder import BLACKLIST, TRANSACTIONS


def final_verdicts(events, open_for):
    """Take events in commit order, and return the fields of every verdict by card and id."""
    verdicts = {}
    for id_, last in _table(events, float("inf"), open_for).items():
        closes = last["first"] + open_for
        table = _table(events, closes, open_for)
        if id_ in table:  # else it was closed when it was first seen
            row = table[id_]
            verdicts[row["card_id"], id_] = _verdict(row, table, _is_marked(row, events, closes), open_for)
    return verdicts


def _table(events, until, open_for):
    table = {}
    for event in events:
        known = table.get(event.key)
        if event.source != TRANSACTIONS or event.commit > until:
            continue
        if known and event.commit > known["first"] + open_for:
            continue
        if event.op == "d":
            table.pop(event.key, None)
        elif known:
            joined = known["joined"] if known["card_id"] == event.row["card_id"] else event.commit
            table[event.key] = event.row | {"first": known["first"], "joined": joined}
        else:
            first = event.commit if event.op == "c" else event.row["txn_at"]
            table[event.key] = event.row | {"first": first, "joined": first}
    return table


def _is_marked(row, events, closes):
    listed, marked = False, False
    for event in events:
        if event.source != BLACKLIST or event.key not in (row["card_id"], None):
            continue
        lists = event.op in "cu"
        if event.commit < row["joined"]:
            listed = lists
        elif lists and event.commit == row["joined"]:
            marked = True
        elif lists and event.commit <= closes:
            blocked_at = event.commit if event.row["blocked_at"] is None else event.row["blocked_at"]
            marked |= row["txn_at"] >= blocked_at - 30
    return listed or marked


def _verdict(row, table, marked, open_for):
    late = row["first"] - row["txn_at"] > open_for
    floor = row["first"] - 2 * open_for - 3600 if late else -float("inf")

    def window(seconds, declined_too=False):
        return [
            other
            for other in table.values()
            if other["card_id"] == row["card_id"]
            and row["txn_at"] - seconds <= other["txn_at"] <= row["txn_at"]
            and max(other["txn_at"], other["first"]) >= floor
            and (declined_too or other["status"] != "declined")
        ]

    verdict = {"is_blacklisted": marked, "late": late, "amount": row["amount"]}
    for name, seconds in ("1min", 60), ("5min", 300), ("1h", 3600):
        total = sum(max(Decimal(other["amount"] or 0), 0) for other in window(seconds))
        verdict |= {f"txn_count_{name}": len(window(seconds)), f"total_amount_{name}": f"{total:.2f}"}
    countries = sorted({other["merchant_country"] for other in window(600, True)} - {None})
    merchants = len({other["merchant_id"] for other in window(300)} - {None})
    points = (
        40 * (verdict["txn_count_1min"] > 5)
        + 30 * (Decimal(verdict["total_amount_1min"]) > 2000)
        + 20 * (merchants > 4)
        + 50 * (len(countries) > 1)
        + 100 * marked
    )
    return verdict | {
        "distinct_merchants_5min": merchants,
        "country_count_10min": len(countries),
        "countries_seen": countries,
        "fraud_score": min(100, points),
    }
